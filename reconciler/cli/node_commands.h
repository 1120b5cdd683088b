/* What drain, resume, restart and withdraw share. */
#pragma once

#include "cli/command.h"

#define REQUEST_HELP                                                                               \
    "This is a request: if the command ends first, the service or the next apply or sync\n"        \
    "carries it on. `status` shows it, and `withdraw` takes it back."

/* Makes a request of the one cluster that is selected, from --nodes and --reason, and waits. */
MUST_CHECK int node_commands_run(struct call *call, enum request_kind kind, struct error *err);
/*
 * Waits until the request has ended or the time is up, shows what is left, and returns the exit
 * status. `spec` is as for engine_carry_on.
 */
MUST_CHECK int node_commands_await(struct call *call, const struct spec *spec,
                                   struct node_request *request, struct error *err);
