#include "service/systemd.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/fs.h"

void systemd_notify(const char *state)
{
    const char *path = text_or(getenv("NOTIFY_SOCKET"), "");
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    size_t len = strlen(path);
    if (!len || len >= sizeof(address.sun_path)) {
        return;
    }
    memcpy(address.sun_path, path, len);
    if (*path == '@') {
        address.sun_path[0] = '\0';
    }
    SCOPED_FD fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (const struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len));
}

void systemd_feed_watchdog(int64_t *due_ms)
{
    int64_t limit_us = 0;
    if (clock_monotonic_ms() < *due_ms) {
        return;
    }
    if (!text_to_int(text_or(getenv("WATCHDOG_USEC"), ""), &limit_us) || limit_us < 3000) {
        *due_ms = INT64_MAX;
        return;
    }
    systemd_notify("WATCHDOG=1");
    *due_ms = clock_monotonic_ms() + limit_us / 3000;
}
