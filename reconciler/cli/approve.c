#include "base/process.h"
#include "cli/client.h"
#include "engine/control.h"
#include "report/json.h"

static int approve(const struct call *call, const char *digest, struct events *out,
                   struct error *err)
{
    struct arena *arena = call->arena;
    if (call->options.server) {
        json_t *body = json_pack("{so}", "digest", json_from_text(digest));
        return client_control(call, "approve", body, out, err);
    }
    *out = (struct events){ NEW(arena, struct event), 1, 1 };
    return control_approve(arena, call->run.state_dir, process_actor(arena), digest, out->items,
                           err);
}

static int run_approve(struct call *call, struct error *err)
{
    if (!call->options.operands.len) {
        return fail(err, ERR_USAGE, "name the digest that plan or status shows");
    }
    struct events events = { 0 };
    const char *digest = call->options.operands.items[0];
    if (client_prepare(call, err) < 0 || approve(call, digest, &events, err) < 0) {
        return -1;
    }
    struct page page = call_page(call, stdout);
    if (call_wants_json(call)) {
        buf_puts(&page.text, report_history_json(call->arena, events));
    } else {
        EACH (event, events) {
            page_print(&page, INK_BOLD, "%s: ", event->cluster);
            page_paragraph(&page, 0, INK_GREEN, "approved", event->summary);
        }
        page_paragraph(&page, 2, INK_BOLD, "next:",
                       "a service makes the change by itself; without one, run apply or sync");
    }
    call_show(&page, stdout);
    return STATUS_OK;
}

const struct subcommand approve_command = {
    .name = "approve",
    .usage = "DIGEST [--server URL]",
    .summary = "Release the steps that wait for approval",
    .details = "The digest stands for the steps that a plan showed under it, and for no others.\n"
               "A service makes them by itself; without one, the next apply or sync does.",
    .example = "sconverge approve 00a822ac6ab81a9f",
    .syntax = { FLAG_SERVER, "text|json", 1, false },
    .run = run_approve,
};
