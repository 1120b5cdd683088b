/* `pause` and `unpause`. */
#include "base/log.h"
#include "base/process.h"
#include "cli/client.h"
#include "cli/selection.h"
#include "engine/admin_actions.h"
#include "engine/control.h"
#include "report/json.h"
#include "report/status.h"

/* The clusters that --cluster and --selector name. An empty list means all clusters. */
static int find_names(const struct call *call, struct strings *names, struct error *err)
{
    const struct options *options = &call->options;
    struct cluster_statuses statuses = { 0 };
    if (!options->clusters.len && !options->selectors.len) {
        return 0;
    }
    if ((options->server ? client_statuses : selection_statuses)(call, &statuses, err) < 0) {
        return -1;
    }
    *names = status_names(call->arena, statuses);
    return names->len ? 0 : fail(err, ERR_NOT_FOUND, "no cluster is selected");
}

/* Pauses the clusters, or unpauses them if `reason` is NULL. */
static int change_pauses(const struct call *call, const char *reason, struct events *out,
                         struct error *err)
{
    struct arena *arena = call->arena;
    const char *state_dir = call->run.state_dir;
    struct strings names = { 0 };
    if (find_names(call, &names, err) < 0) {
        return -1;
    }
    if (call->options.server) {
        json_t *body = json_pack("{so so*}", "clusters", json_from_strings(names), "reason",
                                 reason ? json_from_text(reason) : NULL);
        return client_control(call, reason ? "pause" : "unpause", body, out, err);
    }
    return reason ? control_pause(arena, state_dir, process_actor(arena), names, reason, out, err)
                  : control_unpause(arena, state_dir, process_actor(arena), names, out, err);
}

/* After `unpause` with no cluster named: warns of each pause that stays. True if there is one. */
static bool warn_of_other_pauses(const struct call *call)
{
    struct cluster_statuses statuses = { 0 };
    struct error err;
    bool any = false;
    if (call->options.clusters.len || call->options.selectors.len) {
        return false;
    }
    if ((call->options.server ? client_statuses : selection_statuses)(call, &statuses, &err) < 0) {
        log_event(LOG_WARNING, NULL, "cannot tell which clusters stay paused: %s", err.message);
    }
    EACH (status, statuses) {
        const char *name = status->plan->name;
        if (status->pause.reason) {
            log_event(LOG_WARNING, name,
                      "still paused by %s (%s); to end that: %s unpause --cluster %s",
                      status->pause.actor, status->pause.reason, call->program, name);
            any = true;
        }
    }
    return any;
}

static int run_change(struct call *call, const char *reason, struct error *err)
{
    struct events events = { 0 };
    if (client_prepare(call, err) < 0 || change_pauses(call, reason, &events, err) < 0) {
        return -1;
    }
    bool others_stay = !reason && warn_of_other_pauses(call);
    struct page page = call_page(call, stdout);
    if (call_wants_json(call)) {
        buf_puts(&page.text, report_history_json(call->arena, events));
    } else if (events.len || !others_stay) {
        report_pausing(&page, events, reason);
    }
    call_show(&page, stdout);
    return STATUS_OK;
}

static int run_pause(struct call *call, struct error *err)
{
    const char *reason = call->options.reason;
    return admin_check_reason(reason, err) < 0 ? -1 : run_change(call, reason, err);
}

static int run_unpause(struct call *call, struct error *err)
{
    return run_change(call, NULL, err);
}

const struct subcommand pause_command = {
    .name = "pause",
    .usage = "--reason TEXT [--cluster NAME] [--server URL]",
    .summary = "Stop changing clusters until unpause",
    .details =
        "It holds every step of serve, sync and apply: for all clusters, unless you name\n"
        "some. It holds the restarts that were asked for before it too. Work that has started\n"
        "goes on, and drain, resume and a new restart still work.",
    .example = "sconverge pause --reason 'storage outage'",
    .syntax = { FLAG_REASON | FLAGS_SELECT | FLAG_SERVER, "text|json", 0, false },
    .run = run_pause,
};

const struct subcommand unpause_command = {
    .name = "unpause",
    .usage = "[--cluster NAME] [--server URL]",
    .summary = "End a pause",
    .details =
        "With no cluster named it ends the pause of all clusters or, if there is none, your\n"
        "own pauses. It does not override policy.paused.",
    .example = "sconverge unpause --cluster research",
    .syntax = { FLAGS_SELECT | FLAG_SERVER, "text|json", 0, false },
    .run = run_unpause,
};
