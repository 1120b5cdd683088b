#include "base/process.h"
#include "cli/client.h"
#include "cli/node_commands.h"
#include "engine/request_control.h"

static int run_withdraw(struct call *call, struct error *err)
{
    struct arena *arena = call->arena;
    const struct strings operands = call->options.operands;
    struct node_request request;
    int64_t id = 0;
    if (!operands.len || !text_to_int(operands.items[0], &id) || id < 1) {
        return fail(err, ERR_USAGE, "give the request's number, which `sconverge status` shows");
    }
    if (client_prepare(call, err) < 0 ||
        (call->options.server ? client_withdraw(call, id, &request, err)
                              : request_withdraw(arena, call->run.state_dir, process_actor(arena),
                                                 id, &request, err)) < 0) {
        return -1;
    }
    return node_commands_await(call, NULL, &request, err);
}

const struct subcommand withdraw_command = {
    .name = "withdraw",
    .usage = "ID [--server URL]",
    .summary = "Take back a drain, resume or restart that is still open",
    .details =
        "The nodes that the request has drained or booked go back into service, after their\n"
        "health check. A restart that has begun is finished first. It needs no spec.",
    .example = "sconverge withdraw 12",
    .syntax = { FLAG_TIMEOUT | FLAG_SERVER, "text|json", 1, false },
    .run = run_withdraw,
};
