#include "report/history.h"
#include "cli/client.h"
#include "cli/selection.h"

/* A cluster's history may outlive its status, so a name is unknown only if it has neither. */
static int choose_clusters(const struct call *call, struct store *store, struct strings *out,
                           struct error *err)
{
    struct call checked = *call;
    struct cluster_statuses statuses = { 0 };
    if (!call->options.selectors.len) {
        *out = call->options.clusters;
        checked.options.clusters = (struct strings){ 0 };
        if (history_find_unknown(store, call->arena, *out, &checked.options.clusters, err) < 0) {
            return -1;
        }
        return checked.options.clusters.len ? selection_statuses(&checked, &statuses, err) : 0;
    }
    if (selection_statuses(call, &statuses, err) < 0) {
        return -1;
    }
    *out = status_names(call->arena, statuses);
    return 0;
}

static int run_history(struct call *call, struct error *err)
{
    const struct options *options = &call->options;
    const struct history_words words = {
        options->nodes, options->changed_key, options->commit, options->since, options->until, "--",
        false,
    };
    struct history_query query = { .limit = options->limit };
    SCOPED_STORE *store = NULL;
    if (client_prepare(call, err) < 0 || history_parse(call->arena, &words, &query, err) < 0) {
        return -1;
    }
    if (!options->server &&
        ((store_open(call->run.state_dir, false, &store, err) < 0 && err->kind != ERR_NOT_FOUND) ||
         choose_clusters(call, store, &query.clusters, err) < 0)) {
        return -1;
    }
    struct history_report report = { .stream = stdout, .json = call_wants_json(call) };
    if (report_history(&report, options->server ? client_history(call) : history_in_store(store),
                       &query, err) < 0) {
        return -1;
    }
    if (!report.count && !report.json) {
        bool filtered = words.nodes || words.key || words.commit || words.since || words.until;
        struct page page = call_page(call, stdout);
        page_paragraph(&page, 0, INK_PLAIN,
                       filtered ? "No such change is recorded in" : "No change is recorded in",
                       text_or(options->server, store_place(call->run.state_dir)));
        call_show(&page, stdout);
    }
    return STATUS_OK;
}

const struct subcommand history_command = {
    .name = "history",
    .usage = "[--cluster NAME] [--nodes LIST] [--key KEY] [--since TIME] [--limit N]",
    .summary = "Show who changed what, when, and for which commit",
    .details = "It reads only the state folder, or asks a service, and lists the oldest first.\n"
               "TIME is a date, a time such as 2027-01-11T09:30, or an age such as 7d.",
    .example = "sconverge history --cluster research --key MaxTime --since 30d",
    .syntax = { FLAG_HISTORY | FLAGS_SELECT | FLAG_SERVER, "text|json", 0, false },
    .run = run_history,
};
