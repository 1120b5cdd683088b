#include "base/process.h"
#include "cli/command.h"
#include "engine/control.h"
#include "report/json.h"

static int run_approve(struct call *call, struct error *err)
{
    if (!call->options.operands.len) {
        return fail(err, ERR_USAGE, "name the digest that plan or status shows");
    }
    struct event event;
    const char *digest = call->options.operands.items[0];
    if (control_approve(call->arena, call->run.state_dir, process_actor(call->arena), digest,
                        &event, err) < 0) {
        return -1;
    }
    struct page page = call_page(call, stdout);
    if (call_wants_json(call)) {
        buf_puts(&page.text, report_history_json(call->arena, (struct events){ &event, 1, 1 }));
    } else {
        page_print(&page, INK_BOLD, "%s: ", event.cluster);
        page_paragraph(&page, 0, INK_GREEN, "approved", event.summary);
        page_paragraph(&page, 2, INK_BOLD, "next:", "apply or sync makes the change");
    }
    call_show(&page, stdout);
    return STATUS_OK;
}

const struct subcommand approve_command = {
    .name = "approve",
    .usage = "DIGEST",
    .summary = "Release the steps that wait for approval",
    .details = "The digest stands for the steps that a plan showed under it, and for no others.\n"
               "The next apply or sync makes them.",
    .example = "sconverge approve 3f9a1c07be52",
    .syntax = { 0, "text|json", 1, false },
    .run = run_approve,
};
