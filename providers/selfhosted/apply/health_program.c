#include "selfhosted/apply/health_program.h"

#include "selfhosted/apply/host_changes.h"
#include "selfhosted/connection.h"
#include "slurm/hostlist.h"
#include "slurm/value.h"

static bool runs_health_check(const struct conf *conf)
{
    uint64_t interval = 0;
    return settings_get(conf->globals, "HealthCheckProgram") &&
           slurm_number_parse(settings_get(conf->globals, "HealthCheckInterval"), &interval) &&
           interval > 0;
}

/*
 * Slurm ignores the program's exit status, so only a drain shows its verdict. It may leave a
 * drained node alone, so our own drain is lifted first.
 */
struct outcome health_program_try(const struct load *load)
{
    struct arena *arena = load->arena;
    const struct conf *conf = &load->target->conf;
    bool is_new =
        runs_health_check(conf) && (!runs_health_check(&load->observed->conf) ||
                                    change_alters_script(&load->change, "HealthCheckProgram"));
    struct strings nodes = { 0 };
    EACH (node, load->tried) {
        if (is_new && !state_node_is_closed(load->observed, *node)) {
            PUSH(arena, &nodes, *node);
        }
    }
    if (!nodes.len) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    const char *path = settings_get(conf->globals, "HealthCheckProgram");
    struct outcome outcome =
        on_controller(load->connection, arena,
                      script_calling(arena, NULL, TOPIC_NODES,
                                     ARGV("resume_nodes", hostlist_fold(arena, nodes))));
    if (outcome.result == RESULT_DONE) {
        const struct script run =
            script_calling(arena, NULL, TOPIC_SLURMD, ARGV("run_health_check", path));
        outcome = remote_change(load->connection, arena, scripts_for_hosts(arena, nodes, run));
    }
    if (outcome.result == RESULT_DONE) {
        outcome = take_over_faults(load->connection, arena, nodes, "any",
                                   "the new HealthCheckProgram drains it: ");
    }
    outcome.nodes = (struct strings){ 0 };
    if (outcome.result == RESULT_FAILED) {
        outcome.detail = strf(arena,
                              "%s\nIf that node is really at fault, `sconverge drain` it, and "
                              "another is tried",
                              outcome.detail);
    }
    return outcome;
}
