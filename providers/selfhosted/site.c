#include "selfhosted/site.h"

struct connection *connection_new(struct arena *arena, const struct site *site,
                                  const struct context *context, const struct spec *spec,
                                  struct layout layout)
{
    struct connection *connection = NEW(arena, struct connection);
    *connection = (struct connection){
        .arena = arena,
        .site = site,
        .context = context,
        .spec = spec,
        .layout = layout,
        .nodes = conf_index_nodes(arena, &spec->conf),
    };
    return connection;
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
