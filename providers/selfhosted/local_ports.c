#include "selfhosted/local_ports.h"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/digest.h"
#include "base/fs.h"

/* Below the ports that the kernel hands out by itself. */
enum {
    FIRST_PORT = 10000,
    PORT_COUNT = 22000,
    MOST_BYTES = 1024 * 1024
};

static void record(struct ports *ports, const char *host, const char *port)
{
    map_put(ports->arena, &ports->by_host, host, port);
    map_put(ports->arena, &ports->taken, port, port);
    buf_printf(&ports->text, "%s %s\n", host, port);
}

int ports_load(struct arena *arena, const char *path, struct ports *out, struct error *err)
{
    *out = (struct ports){
        .arena = arena,
        .path = path,
        .text = { .arena = arena },
        .next = (unsigned)strtoul(digest_short(arena, path, 6), NULL, 16),
    };
    char *text = NULL;
    if (file_read(arena, path, MOST_BYTES, &text, NULL, err) < 0) {
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    }
    struct strings words = strings_split(arena, text, " \n");
    for (size_t i = 0; i + 1 < words.len; i += 2) {
        record(out, words.items[i], words.items[i + 1]);
    }
    return 0;
}

static bool is_free(unsigned port)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons((uint16_t)port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    SCOPED_FD fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof(address)) == 0;
}

int ports_get(struct ports *ports, const char *host, const char **port, struct error *err)
{
    *port = map_get(&ports->by_host, host);
    for (unsigned tries = 0; !*port && tries < PORT_COUNT; tries++) {
        unsigned number = FIRST_PORT + ports->next++ % PORT_COUNT;
        const char *text = strf(ports->arena, "%u", number);
        if (!map_get(&ports->taken, text) && is_free(number)) {
            record(ports, text_dup(ports->arena, host), text);
            *port = text;
        }
    }
    return *port ? 0 : fail(err, ERR_SYSTEM, "no loopback port is free for %s", host);
}

int ports_save(const struct ports *ports, struct error *err)
{
    return file_replace(ports->path, buf_text(&ports->text), 0644, err);
}

int ports_check_machine(struct error *err)
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0) {
        return fail_errno(err, "cannot list this machine's addresses");
    }
    bool found = false;
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        found |=
            each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
            ((const struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr != htonl(INADDR_LOOPBACK);
    }
    freeifaddrs(all);
    return found ? 0
                 : fail(err, ERR_SYSTEM,
                        "Slurm cannot resolve even 127.0.0.1 on a machine with no other address: "
                        "as root, run `ip addr add 127.0.0.2/8 dev lo`");
}
