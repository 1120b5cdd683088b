#include "selfhosted/apply/pause.h"

#include "base/shell.h"
#include "remote/remote.h"

enum {
    CONTROLLER_PAUSE_SECONDS = 280,
    LEAST_PAUSE_SECONDS = 60,
    RESTARTS_PER_SECOND = 8
};

void call_pause(const struct connection *connection, struct script *script, size_t seconds)
{
    struct arena *arena = script->body.arena;
    struct script keeper = script_calling(arena, script->host, TOPIC_PAUSE, ARGV("keep_pause"));
    script->topics |= TOPIC_PAUSE;
    shell_assign(&script->body, "KEEPER", script_text(connection, &keeper));
    shell_assign(&script->body, "PAUSE_SECONDS", strf(arena, "%zu", seconds));
    shell_call(&script->body, ARGV("pause_scheduling"));
}

void call_pause_for_controller(const struct connection *connection, struct script *script)
{
    shell_call(&script->body, ARGV("resume_scheduling_at_exit"));
    call_pause(connection, script, CONTROLLER_PAUSE_SECONDS);
    shell_call(&script->body, ARGV("require_no_deferred_launch"));
}

static bool any_takes_jobs(const struct state *observed, struct strings nodes)
{
    EACH (node, nodes) {
        if (state_node_takes_jobs(observed, *node)) {
            return true;
        }
    }
    return false;
}

struct outcome pause_for_nodes(struct connection *connection, struct arena *arena,
                               const struct state *observed, struct strings nodes)
{
    if (!any_takes_jobs(observed, nodes)) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    struct script script = script_new(arena, connection_controller(connection), 0);
    call_pause(connection, &script, LEAST_PAUSE_SECONDS + nodes.len / RESTARTS_PER_SECOND);
    return on_controller(connection, arena, script);
}

void resume_after_nodes(struct connection *connection, struct arena *arena,
                        const struct state *observed, struct strings nodes)
{
    if (any_takes_jobs(observed, nodes)) {
        on_controller(connection, arena,
                      script_calling(arena, NULL, TOPIC_PAUSE, ARGV("resume_scheduling")));
    }
}
