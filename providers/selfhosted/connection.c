#include "selfhosted/connection.h"

#include "base/log.h"
#include "selfhosted/observe/readings.h"

struct connection *selfhosted_connection_new(struct arena *arena, const struct transport *transport,
                                             const struct context *context, const struct spec *spec,
                                             struct host_layout layout)
{
    struct connection *connection = connection_new(arena, transport, context, spec, layout);
    connection->keeps_writer = "keep_writer";
    connection->snapshot = NEW(arena, struct hosts_snapshot);
    connection->checks = NEW(arena, struct check_history);
    connection->readings = NEW(arena, struct readings);
    return connection;
}

bool connection_excuse(struct connection *connection, const char *what, const char *reason)
{
    bool is_new = !strings_contain(connection->checks->excused, what);
    if (is_new) {
        PUSH(connection->arena, &connection->checks->excused, text_dup(connection->arena, what));
    }
    if (is_new && reason) {
        log_event(LOG_WARNING, connection->spec->name,
                  "this failure happens without the change too, so it does not block it: %s",
                  reason);
    }
    return is_new;
}

bool connection_host_had_keys(const struct connection *connection, const char *host)
{
    return connection_roles(connection, host) != ROLE_WORKER ||
           map_get(&connection->snapshot->had_keys, host);
}
