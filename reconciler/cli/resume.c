#include "cli/node_commands.h"

static int run_resume(struct call *call, struct error *err)
{
    return node_commands_run(call, REQUEST_RESUME, err);
}

const struct subcommand resume_command = {
    .name = "resume",
    .usage = "[PATH] [--cluster NAME] --nodes LIST [--reason TEXT] [--server URL]",
    .summary = "Put drained or down nodes back into service",
    .details =
        "Each node first catches up on files, volumes and users, and must pass its health\n"
        "check. It does not matter who drained it. With --reason it takes only the nodes\n"
        "that have exactly that reason, so one that is out for repair stays out.\n" REQUEST_HELP,
    .example = "sconverge resume --nodes gpu07",
    .syntax = { FLAGS_SELECT | FLAG_NODES | FLAG_REASON | FLAG_TIMEOUT | FLAG_SERVER, "text|json",
                1, false },
    .run = run_resume,
};
