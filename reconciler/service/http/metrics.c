#include "service/http/metrics.h"

#include "plan/rows.h"
#include "report/status.h"

/* Prometheus's format needs all samples of a metric together, below its HELP and TYPE lines. */
struct metrics_text {
    struct buf text;
    const char *metric;
    const char *cluster; /* the first label of each sample; NULL for the service's own */
};

static void begin(struct metrics_text *sheet, const char *metric, const char *help)
{
    sheet->metric = metric;
    buf_printf(&sheet->text, "# HELP sconverge_%s %s\n# TYPE sconverge_%s %s\n", metric, help,
               metric, text_ends_with(metric, "_total") ? "counter" : "gauge");
}

static void put_label(struct buf *out, char before, const char *name, const char *value)
{
    buf_printf(out, "%c%s=\"", before, name);
    for (const char *at = text_printable(out->arena, value, false); *at; at++) {
        buf_puts(out, *at == '"' || *at == '\\' ? "\\" : "");
        buf_append(out, at, 1);
    }
    buf_puts(out, "\"");
}

static void put_labelled(struct metrics_text *sheet, const char *label, const char *text,
                         double value)
{
    struct buf *out = &sheet->text;
    buf_printf(out, "sconverge_%s", sheet->metric);
    if (sheet->cluster) {
        put_label(out, '{', "cluster", sheet->cluster);
    }
    if (label) {
        put_label(out, sheet->cluster ? ',' : '{', label, text_or(text, ""));
    }
    buf_printf(out, "%s %.15g\n", sheet->cluster || label ? "}" : "", value);
}

static void put(struct metrics_text *sheet, double value)
{
    put_labelled(sheet, NULL, NULL, value);
}

/* A sample for each distinct word, whose value is how often it occurs. */
static void put_tally(struct metrics_text *sheet, const char *label, struct strings words)
{
    struct strings distinct = strings_copy(sheet->text.arena, words);
    strings_sort_unique(&distinct);
    EACH (word, distinct) {
        size_t count = 0;
        EACH (other, words) {
            count += text_equal(*word, *other);
        }
        put_labelled(sheet, label, *word, (double)count);
    }
}

static void put_status(struct metrics_text *sheet, const struct cluster_status *status)
{
    static const char *const words[] = { "converged", "absent",  "pending", "drifted",
                                         "held",      "stalled", "paused",  "failed" };
    const char *current = report_status_word(status);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        put_labelled(sheet, "status", words[i], text_equal(words[i], current));
    }
}

static void put_health(struct metrics_text *sheet, const struct cluster_status *status)
{
    for (enum health health = HEALTH_UNKNOWN; health < HEALTH_COUNT; health++) {
        put_labelled(sheet, "health", health_name(health), health == status->facts.health);
    }
}

static void put_provider(struct metrics_text *sheet, const struct cluster_status *status)
{
    put_labelled(sheet, "provider", status->plan->provider, 1);
}

static void put_steps(struct metrics_text *sheet, const struct cluster_status *status)
{
    put(sheet, (double)plan_change_count(status->plan));
}

static void put_held_steps(struct metrics_text *sheet, const struct cluster_status *status)
{
    struct strings reasons = { 0 };
    EACH (step, status->plan->steps) {
        if (step->hold.reason != HOLD_NONE && !step->folded) {
            PUSH(sheet->text.arena, &reasons, hold_reason_name(step->hold.reason));
        }
    }
    put_tally(sheet, "reason", reasons);
}

static void put_jobs(struct metrics_text *sheet, const struct cluster_status *status)
{
    struct strings ids = { 0 };
    EACH (step, status->plan->steps) {
        for (size_t i = 0; step->hold.reason == HOLD_JOBS && i < step->jobs.len; i++) {
            PUSH(sheet->text.arena, &ids, step->jobs.items[i].id);
        }
    }
    strings_sort_unique(&ids);
    put(sheet, (double)ids.len);
}

static void put_nodes(struct metrics_text *sheet, const struct cluster_status *status)
{
    struct arena *arena = sheet->text.arena;
    struct strings states = { 0 };
    EACH (node, status->nodes) {
        PUSH(arena, &states, text_lower(arena, text_or(node->state, "unknown")));
    }
    put_tally(sheet, "state", states);
}

static void put_cost(struct metrics_text *sheet, const struct cluster_status *status)
{
    const struct cost *cost = &status->plan->cost;
    if (cost->known) {
        put_labelled(sheet, "currency", cost->currency, cost->before);
    }
}

static void put_last_pass(struct metrics_text *sheet, const struct cluster_status *status)
{
    if (status->plan->time) {
        put(sheet, (double)status->plan->time);
    }
}

static void put_paused(struct metrics_text *sheet, const struct cluster_status *status)
{
    put(sheet, status->pause.reason != NULL);
}

static void put_drifted(struct metrics_text *sheet, const struct cluster_status *status)
{
    put(sheet, status->drifted);
}

static void put_invalid(struct metrics_text *sheet, const struct cluster_status *status)
{
    put(sheet, status->spec_invalid || status->orphaned);
}

static const struct {
    const char *name;
    void (*put)(struct metrics_text *sheet, const struct cluster_status *status);
    const char *help;
} cluster_metrics[] = {
    { "cluster_info", put_provider, "Always 1." },
    { "cluster_status", put_status, "1 for the status that the last pass left, else 0." },
    { "cluster_health", put_health, "1 for the health that the last pass found, else 0." },
    { "cluster_steps", put_steps, "Steps left to do." },
    { "cluster_held_steps", put_held_steps, "Steps that wait, by reason." },
    { "cluster_awaited_jobs", put_jobs, "Jobs that a held step waits for." },
    { "cluster_nodes", put_nodes, "Nodes, by Slurm's state." },
    { "cluster_hourly_cost", put_cost, "What the cluster costs as it stands, where known." },
    { "cluster_last_pass_timestamp_seconds", put_last_pass, "When the cluster was last read." },
    { "cluster_paused", put_paused, "1 while `sconverge pause` holds." },
    { "cluster_drifted", put_drifted, "1 if it has left a spec that had converged." },
    { "cluster_spec_invalid", put_invalid, "1 if the newest commit has no valid spec for it." },
};

static void put_service(struct metrics_text *sheet, const struct service *service, bool readable)
{
    const struct counters *counters = &service->counters;
    const struct {
        const char *name;
        double value;
        const char *help;
    } rows[] = {
        { "start_time_seconds", (double)service->started, "When the service started." },
        { "ready", service->ready && !service->cut_off,
          "1 if the fleet is known and the service is not stopping." },
        { "state_readable", readable, "0 if the state folder cannot be read." },
        { "fetch_failing", service->fetch_failing, "1 if the last fetch failed or was refused." },
        { "last_fetch_timestamp_seconds", (double)service->fetched,
          "When git last gave a trusted commit; 0 if it has not since the start." },
        { "fetches_total", (double)counters->fetches, "Fetches." },
        { "failed_fetches_total", (double)counters->failed_fetches, "Fetches that failed." },
        { "force_pushes_total", (double)counters->force_pushes, "Rewrites of the branch." },
        { "webhooks_total", (double)counters->webhooks, "Webhooks accepted." },
        { "refused_webhooks_total", (double)counters->refused_webhooks, "Webhooks refused." },
        { "instances", store_is_shared() ? (double)service->instances : 1,
          "Instances that share the fleet; 0 while this one is not among them." },
        { "own_clusters", (double)fleet_own(&service->fleet),
          "Clusters in this instance's share." },
        { "passes_running", (double)fleet_running(&service->fleet), "Passes under way." },
        { "passes_total", (double)counters->passes, "Passes that have ended." },
        { "failed_passes_total", (double)counters->failed_passes, "Passes that failed." },
        { "killed_passes_total", (double)counters->killed_passes,
          "Passes that crashed or ran out of time." },
        { "pass_seconds_total", (double)counters->pass_ms / 1000, "Time spent in passes." },
    };
    begin(sheet, "build_info", "Always 1.");
    put_labelled(sheet, "version", service->settings->version, 1);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        begin(sheet, rows[i].name, rows[i].help);
        put(sheet, rows[i].value);
    }
}

static void put_origin(struct metrics_text *sheet, const struct origin *origin)
{
    if (origin->revision) {
        begin(sheet, "revision_info", "The newest trusted commit. Always 1.");
        put_labelled(sheet, "revision", origin->revision, 1);
    }
    begin(sheet, "revision_invalid", "1 if any spec of that commit is invalid.");
    put(sheet, origin->errors != NULL);
    begin(sheet, "commit_refused", "1 if the branch's newest commit is not trusted.");
    put(sheet, origin->refused != NULL);
}

const char *metrics_render(struct arena *arena, const struct service *service,
                           const struct fleet_status *fleet_status)
{
    struct metrics_text sheet = { .text.arena = arena };
    put_service(&sheet, service, fleet_status != NULL);
    if (!fleet_status) {
        return buf_text(&sheet.text);
    }
    put_origin(&sheet, &fleet_status->origin);
    for (size_t i = 0; i < COUNT_OF(cluster_metrics); i++) {
        begin(&sheet, cluster_metrics[i].name, cluster_metrics[i].help);
        EACH (status, fleet_status->clusters) {
            sheet.cluster = status->plan->name;
            cluster_metrics[i].put(&sheet, status);
        }
    }
    return buf_text(&sheet.text);
}
