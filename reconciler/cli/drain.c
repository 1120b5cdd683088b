#include "cli/node_commands.h"

static int run_drain(struct call *call, struct error *err)
{
    return node_commands_run(call, REQUEST_DRAIN, err);
}

const struct subcommand drain_command = {
    .name = "drain",
    .usage = "[PATH] [--cluster NAME] --nodes LIST [--reason TEXT] [--server URL]",
    .summary = "Take nodes out of service, and wait for their jobs",
    .details =
        "The drain is yours: no apply or sync lifts it. A node that someone else has drained\n"
        "keeps their reason. It exits 3 if jobs still run when the time is up.\n" REQUEST_HELP,
    .example = "sconverge drain --nodes gpu07 --reason 'fan failure'",
    .syntax = { FLAGS_SELECT | FLAG_NODES | FLAG_REASON | FLAG_TIMEOUT | FLAG_SERVER, "text|json",
                1, false },
    .run = run_drain,
};
