#include "cli/selection.h"

static int run_exec(struct call *call, struct error *err)
{
    const char *const *program = call->options.program;
    const struct spec *spec = NULL;
    if (!program || !*program) {
        return fail(err, ERR_USAGE, "put the command to run after --, as in `exec -- sinfo`");
    }
    if (selection_one(call, &spec, err) < 0) {
        return -1;
    }
    return engine_exec(call->arena, &call->run, spec, program, err);
}

const struct subcommand exec_command = {
    .name = "exec",
    .usage = "[PATH] [--cluster NAME] -- COMMAND...",
    .summary = "Run a command on a cluster's login node",
    .details = "It exits with the command's status. With --cluster and no PATH it needs no spec\n"
               "at hand: it uses that of the cluster's last pass.",
    .example = "sconverge exec --cluster research -- srun -N3 hostname",
    .syntax = { FLAGS_SELECT, NULL, 1, true },
    .run = run_exec,
};
