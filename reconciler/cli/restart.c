#include "cli/node_commands.h"

static int run_restart(struct call *call, struct error *err)
{
    const struct options *options = &call->options;
    if ((options->nodes != NULL) + options->login + options->all != 1) {
        return fail(err, ERR_USAGE, "say what to restart with one of --nodes, --login and --all");
    }
    if (options->reboot && !options->nodes) {
        return fail(err, ERR_USAGE, "--reboot goes with --nodes");
    }
    if (options->nodes) {
        return node_commands_run(call, options->reboot ? REQUEST_REBOOT : REQUEST_RESTART, err);
    }
    return node_commands_run(call, options->login ? REQUEST_RESTART_LOGIN : REQUEST_RESTART_ALL,
                             err);
}

const struct subcommand restart_command = {
    .name = "restart",
    .usage = "[PATH] [--cluster NAME] --nodes LIST [--reboot] | --login | --all",
    .summary = "Restart daemons or reboot nodes, without ending a job",
    .details =
        "Jobs keep running while a daemon restarts. A reboot drains each node, waits for its\n"
        "jobs, and resumes it after a health check, within policy.maxUnavailable.\n"
        "--cancel-jobs counts only where we cannot see jobs, as on TIR without SSH.\n" REQUEST_HELP,
    .example = "sconverge restart --nodes 'gpu[01-04]' --reboot --timeout 12h",
    .syntax = { FLAGS_SELECT | FLAG_NODES | FLAG_RESTART | FLAG_CANCEL_JOBS | FLAG_TIMEOUT |
                    FLAG_SERVER,
                "text|json", 1, false },
    .run = run_restart,
};
