#include "report/status.h"
#include "cli/client.h"
#include "cli/selection.h"
#include "report/json.h"

static int run_status(struct call *call, struct error *err)
{
    struct cluster_statuses statuses = { 0 };
    const char *server = call->options.server;
    if (client_prepare(call, err) < 0 ||
        (server ? client_statuses : selection_statuses)(call, &statuses, err) < 0) {
        return -1;
    }
    struct page page = call_page(call, stdout);
    if (call_wants_json(call)) {
        buf_puts(&page.text, report_statuses_json(call->arena, statuses));
    } else if (statuses.len) {
        report_statuses(&page, statuses);
    } else {
        page_paragraph(&page, 0, INK_PLAIN, "No cluster is recorded in",
                       text_or(server, store_place(call->run.state_dir)));
    }
    call_show(&page, stdout);
    return STATUS_OK;
}

const struct subcommand status_command = {
    .name = "status",
    .usage = "[--cluster NAME] [--server URL]",
    .summary = "Show what the last pass saw",
    .details = "It reads only the state folder, or asks a service. To look at the clusters now,\n"
               "use plan.",
    .example = "sconverge status --selector env=prod",
    .syntax = { FLAGS_SELECT | FLAG_SERVER, "text|json", 0, false },
    .run = run_status,
};
