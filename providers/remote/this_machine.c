#include "remote/this_machine.h"

#include "base/embed.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "remote/task.h"

EMBED(plain_host_sh, "providers/remote/scripts/plain_host.sh");

#define HOOK_TASK "hook"

static const char *const functions[] = { plain_host_sh, NULL };

const char *cluster_folder(struct arena *arena, const struct context *context,
                           const struct spec *spec)
{
    return strf(arena, "%s/%s/%s", context->state_dir, spec->platform->name, spec->name);
}

static void own_variables(const struct connection *connection, const char *host, struct buf *script)
{
    (void)host;
    shell_assign(script, "RECORDS_DIR", connection->own);
}

static const struct transport own_transport = {
    .functions = functions,
    .reach = transport_reach_this_machine,
    .explain = command_failure,
    .variables = own_variables,
};

struct connection *own_connection(struct arena *arena, const struct spec *spec, const char *folder)
{
    const struct host_layout layout = { .controllers = nodes_one(arena, "localhost") };
    struct connection *connection = connection_new(arena, &own_transport, NULL, spec, layout);
    connection->own = text_dup(arena, folder);
    return connection;
}

struct outcome own_hook_start(struct arena *arena, const struct spec *spec, const char *folder,
                              const struct operation *operation)
{
    struct connection *connection = own_connection(arena, spec, folder);
    const struct step *step = operation->steps.items[0];
    struct task task = { HOOK_TASK, script_new(arena, "localhost", 0) };
    task_call_named_hook(connection, &task, op_name(step->op), "",
                         text_or(spec->sets.items[0].image.version, ""), step);
    return *tasks_start(connection, arena, operation->id, (struct tasks){ &task, 1, 1 }, "0.3");
}

struct outcome own_hook_poll(struct arena *arena, const struct spec *spec, const char *folder,
                             const struct operation *operation)
{
    struct task task = { HOOK_TASK, script_new(arena, "localhost", 0) };
    return *tasks_poll(own_connection(arena, spec, folder), arena, operation->id,
                       (struct tasks){ &task, 1, 1 }, "0");
}
