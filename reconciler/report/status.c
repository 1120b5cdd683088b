#include "report/status.h"

#include <string.h>

#include "base/clock.h"
#include "base/map.h"
#include "report/plan.h"
#include "report/requests.h"
#include "slurm/hostlist.h"

/* NULL if no request is open. */
static const char *word_for_requests(struct node_requests requests)
{
    const char *word = NULL;
    EACH (request, requests) {
        if (request->state != REQUEST_OPEN) {
            continue;
        }
        for (size_t i = 0; request->plan && i < request->plan->steps.len; i++) {
            if (request->plan->steps.items[i].hold.reason != HOLD_NONE) {
                return "held";
            }
        }
        word = "pending";
    }
    return word;
}

const char *report_status_word(const struct cluster_status *status)
{
    enum verdict verdict = plan_verdict(status->plan);
    if (verdict == VERDICT_FAILED || status->spec_invalid) {
        return "failed";
    }
    if (status->pause.reason) {
        return "paused";
    }
    if (verdict == VERDICT_CONVERGED) {
        const char *settled = status->exists ? "converged" : "absent";
        return text_or(word_for_requests(status->requests),
                       status->spec_changed ? "pending" : settled);
    }
    EACH (step, status->plan->steps) {
        /* With policy.selfHeal off, drift is held as paused. Call that "drifted", not "held". */
        bool left_alone = status->drifted && step->hold.reason == HOLD_PAUSED;
        if (step->hold.reason != HOLD_NONE && !left_alone) {
            return status->plan->stalled ? "stalled" : "held";
        }
    }
    return status->drifted ? "drifted" : "pending";
}

static const char *local_time(struct arena *arena, int64_t time)
{
    return time ? time_format_local(arena, time, "%F %T") : "-";
}

/* Nodes that are out of service; neighbours with one state and reason share a row. */
static struct table closed_nodes(struct arena *arena, struct node_statuses nodes)
{
    struct table table = { 0 };
    struct strings names = { 0 };
    EACH (node, nodes) {
        const struct node_status *next = node + 1 < nodes.items + nodes.len ? node + 1 : NULL;
        if (!node->reason) {
            continue;
        }
        PUSH(arena, &names, node->name);
        if (!next || !text_equal(next->state, node->state) ||
            !text_equal(next->reason, node->reason)) {
            table_add(arena, &table,
                      ARGV(hostlist_fold(arena, names), text_or(node->state, "-"), node->reason));
            names.len = 0;
        }
    }
    return table;
}

typedef const char *remark_of(struct arena *arena, const struct cluster_status *status);

static const char *pause_remark(struct arena *arena, const struct cluster_status *status)
{
    const struct pause *pause = &status->pause;
    return pause->reason ? strf(arena, "paused by %s since %s: %s", text_or(pause->actor, "-"),
                                local_time(arena, pause->since), pause->reason)
                         : NULL;
}

static const char *policy_remark(struct arena *arena, const struct cluster_status *status)
{
    (void)arena;
    return status->facts.policy_paused ? "paused by policy.paused in the spec" : NULL;
}

static const char *health_remark(struct arena *arena, const struct cluster_status *status)
{
    const struct status_facts *facts = &status->facts;
    return facts->health >= HEALTH_DOWN ? strf(arena, "%s: %s", health_name(facts->health),
                                               text_or(facts->health_detail, "-"))
                                        : NULL;
}

static const char *problem_remark(struct arena *arena, const struct cluster_status *status)
{
    return status->problem ? strf(arena, "behind git: %s", status->problem) : NULL;
}

static const char *new_spec_remark(struct arena *arena, const struct cluster_status *status)
{
    (void)arena;
    return status->spec_changed ? "the service has another spec for it, which waits for a pass"
                                : NULL;
}

static const char *drift_remark(struct arena *arena, const struct cluster_status *status)
{
    (void)arena;
    return status->drifted ? "drifted from a spec that had converged" : NULL;
}

/* Prints each distinct remark once, with the clusters that it applies to. */
static void print_remarks(struct page *page, struct cluster_statuses statuses, remark_of *find)
{
    struct arena *arena = page->text.arena;
    struct strings remarks = { 0 };
    struct map clusters = { 0 };
    EACH (status, statuses) {
        const char *remark = find(arena, status);
        struct strings *names = remark ? map_get(&clusters, remark) : NULL;
        if (remark && !names) {
            names = NEW(arena, struct strings);
            map_put(arena, &clusters, remark, names);
            PUSH(arena, &remarks, remark);
        }
        if (names) {
            PUSH(arena, names, status->plan->name);
        }
    }
    EACH (remark, remarks) {
        const struct strings *names = map_get(&clusters, *remark);
        bool all = names->len > 1 && names->len == statuses.len;
        page_end_line(page);
        page_print(page, INK_BOLD, "%s", all ? "all of these" : strings_join(arena, *names, ", "));
        page_paragraph(page, 0, INK_PLAIN, ":", *remark);
    }
}

static void print_details(struct page *page, const struct cluster_status *status)
{
    const struct plan *plan = status->plan;
    if (plan_verdict(plan) != VERDICT_CONVERGED || plan->notes.len) {
        page_end_line(page);
        report_plan(page, plan);
    }
    EACH (request, status->requests) {
        page_end_line(page);
        report_request(page, request);
    }
    const struct table closed = closed_nodes(page->text.arena, status->nodes);
    if (closed.len) {
        page_end_line(page);
        page_paragraph(page, 0, INK_BOLD, plan->name, "has nodes out of service:");
        page_table(page, 2, closed);
    }
}

/* "converged" alone would hide that no job can run, or that there is no spec to converge to. */
static const char *status_cell(struct arena *arena, const struct cluster_status *status)
{
    const char *word = report_status_word(status);
    if (status->orphaned) {
        word = text_equal(word, "converged") ? "no spec" : strf(arena, "%s, no spec", word);
    }
    enum health health = status->facts.health;
    return health >= HEALTH_DOWN ? strf(arena, "%s, %s", word, health_name(health)) : word;
}

void report_statuses(struct page *page, struct cluster_statuses statuses)
{
    struct arena *arena = page->text.arena;
    struct table table = { 0 };
    table_add(arena, &table, ARGV("CLUSTER", "PROVIDER", "STATUS", "NODES", "REVISION", "SEEN"));
    EACH (status, statuses) {
        const char *revision = revision_short(arena, status->revision);
        if (status->applied_revision && !text_equal(status->applied_revision, status->revision)) {
            revision = strf(arena, "%s (applied: %s)", revision,
                            revision_short(arena, status->applied_revision));
        }
        table_add(arena, &table,
                  ARGV(status->plan->name, text_or(status->plan->provider, "-"),
                       status_cell(arena, status),
                       status->nodes.len ? strf(arena, "%zu", status->nodes.len) : "-", revision,
                       local_time(arena, status->plan->time)));
    }
    page_table(page, 0, table);
    print_remarks(page, statuses, health_remark);
    print_remarks(page, statuses, pause_remark);
    print_remarks(page, statuses, policy_remark);
    print_remarks(page, statuses, problem_remark);
    print_remarks(page, statuses, new_spec_remark);
    print_remarks(page, statuses, drift_remark);
    EACH (status, statuses) {
        print_details(page, status);
    }
}

void report_pausing(struct page *page, struct events events, const char *reason)
{
    EACH (event, events) {
        bool all = text_equal(event->cluster, EVERY_CLUSTER);
        page_print(page, INK_BOLD, "%s: ", all ? "all clusters" : event->cluster);
        page_paragraph(page, 0, reason ? INK_YELLOW : INK_GREEN, reason ? "paused" : "unpaused",
                       reason ? strf(page->text.arena, "(%s)", reason) : NULL);
    }
    if (!events.len) {
        page_paragraph(page, 0, INK_PLAIN, "Nothing was paused.", NULL);
    }
}
