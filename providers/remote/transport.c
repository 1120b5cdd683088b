#include "remote/transport.h"

#include <stdlib.h>

#include "base/embed.h"
#include "base/shell.h"

EMBED(enter_sh, "providers/remote/scripts/enter.sh");

bool layout_keeps_keys(const struct host_layout *layout, const char *host)
{
    return layout->logins.len ? strings_contain(layout->logins, host)
                              : text_equal(layout->controllers.items[0], host);
}

bool layout_copies_files(const struct host_layout *layout, unsigned roles)
{
    return !layout->shared_files && (layout->reaches_workers || roles & ROLE_CONTROLLER);
}

struct command transport_reach_this_machine(struct connection *connection, struct arena *arena,
                                            const char *host, bool fresh)
{
    (void)connection, (void)host, (void)fresh;
    static const char *const shell[] = { "sh", "-s", NULL };
    const char **env = NEW_ARRAY(arena, const char *, 2);
    env[0] = strf(arena, "HOME=%s", text_or(getenv("HOME"), "/"));
    return (struct command){ .argv = shell, .env = env };
}

const char *transport_login_line(struct arena *arena, enum sudo_use sudo)
{
    static const char *const names[] = {
        [SUDO_NEVER] = "never", [SUDO_IF_ALLOWED] = "if-allowed", [SUDO_ALWAYS] = "always"
    };
    const char *words[] = { "sh", "-c", shell_as_one_line(arena, enter_sh), names[sudo] };
    return shell_login_line(arena, (struct strings){ words, COUNT_OF(words), COUNT_OF(words) });
}

struct connection *connection_new(struct arena *arena, const struct transport *transport,
                                  const struct context *context, const struct spec *spec,
                                  struct host_layout layout)
{
    struct connection *connection = NEW(arena, struct connection);
    *connection = (struct connection){
        .arena = arena,
        .transport = transport,
        .context = context,
        .spec = spec,
        .layout = layout,
        .nodes = conf_index_nodes(arena, &spec->conf),
    };
    EACH (node, spec->conf.nodes) {
        connection_learn_address(connection, node);
    }
    return connection;
}

void connection_learn_address(struct connection *connection, const struct conf_node *node)
{
    const char *address = conf_node_address(node);
    struct arena *arena = connection->arena;
    if (address != node->name && !map_get(&connection->addresses, node->name)) {
        map_put(arena, &connection->addresses, text_dup(arena, node->name),
                text_dup(arena, address));
    }
}

const char *connection_address(const struct connection *connection, const char *host)
{
    bool only_a_worker = connection_roles(connection, host) == ROLE_WORKER;
    return text_or(only_a_worker ? map_get(&connection->addresses, host) : NULL, host);
}

unsigned connection_roles(const struct connection *connection, const char *host)
{
    unsigned roles = 0;
    if (strings_contain(connection->layout.controllers, host)) {
        roles |= ROLE_CONTROLLER;
    }
    if (strings_contain(connection->layout.logins, host)) {
        roles |= ROLE_LOGIN;
    }
    return !roles || map_get(&connection->nodes, host) ? roles | ROLE_WORKER : roles;
}

const char *connection_controller(const struct connection *connection)
{
    return connection->layout.controllers.items[0];
}
