#include "tir/restart_watch.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/json.h"
#include "slurm/hostlist.h"

enum {
    MOST_WATCH_BYTES = 1024 * 1024
};

bool tir_step_restarts_workers(const struct step *step)
{
    return step->method.drains && step->subject != SUBJECT_CLUSTER &&
           step->subject != SUBJECT_PARTITION;
}

static const char *watch_path(struct arena *arena, const char *folder)
{
    return strf(arena, "%s/" TIR_RESTART_RECORD, folder);
}

/* 0 for a node whose slurmd does not answer, or has yet to register. */
static int64_t start_time(const struct live_node *node)
{
    return node->flags & NODE_NOT_RESPONDING ? 0 : live_node_number(node, "SlurmdStartTime", 0);
}

/* Leaves *watch NULL if there is no file. */
static int read_watch(struct arena *arena, const char *path, json_t **watch, struct error *err)
{
    char *text = NULL;
    if (file_read(arena, path, MOST_WATCH_BYTES, &text, NULL, err) < 0) {
        return access(path, F_OK) == 0 ? -1 : 0;
    }
    *watch = json_loads(text, 0, NULL);
    return *watch ? 0
                  : fail(err, ERR_INVALID,
                         "%s is damaged: remove it once TIR has restarted the workers", path);
}

int tir_restart_watch_begin(const char *folder, int64_t cluster_id, const struct spec *spec,
                            const struct operation *operation, struct error *err)
{
    const struct step *step = operation->steps.items[0];
    const struct live_nodes nodes = operation->observed->seen->live.nodes;
    if (!tir_step_restarts_workers(step) || !nodes.len) {
        return 0;
    }
    SCOPED_ARENA(arena);
    json_t *times = json_object();
    EACH (node, nodes) {
        json_object_set_new(times, node->name, json_integer(start_time(node)));
    }
    int64_t deadline = clock_now() + spec->policy.hook_timeout_seconds + step->method.takes_seconds;
    SCOPED(json_t) *watch =
        json_pack("{sI ss so sI so}", "cluster", (json_int_t)cluster_id, "operation", operation->id,
                  "summary", json_from_text(operation->summary), "deadline", (json_int_t)deadline,
                  "startTimes", times);
    return file_replace(watch_path(arena, folder), json_to_text(arena, watch), 0600, err);
}

void tir_restart_watch_update(const char *folder, const struct operation *operation,
                              enum result result)
{
    SCOPED_ARENA(arena);
    SCOPED(json_t) *watch = NULL;
    const char *path = watch_path(arena, folder);
    struct error ignored; /* the next tir_restart_watch_check reports it, or only waits longer */
    if (read_watch(arena, path, &watch, &ignored) < 0 ||
        !text_equal(json_get_text(arena, watch, "operation"), operation->id)) {
        return;
    }
    if (result == RESULT_REFUSED || result == RESULT_FAILED) {
        unlink(path);
    } else if (result != RESULT_UNKNOWN) {
        json_object_set_new(watch, "accepted", json_true());
        (void)!file_replace(path, json_to_text(arena, watch), 0600, &ignored);
    }
}

struct restart_progress {
    int64_t expected, restarted;
    struct strings drained; /* nodes that have not restarted, and have a drain of ours */
};

/*
 * Nodes are counted, because a name tells little: Slinky may delete a node from Slurm while it
 * restarts, or keep one that a scale-down removed. A node that was dead already is not waited for.
 *
 * From Slurm 23.11 a reconfigure gives slurmd a new start time too, but only a restart erases our
 * drain. So a node that still has the drain has not restarted. Nor has one that is DOWN, which is
 * how Slinky replaces the drain of a worker that is stopping.
 */
static struct restart_progress measure_progress(struct arena *arena, json_t *times,
                                                const struct state *observed)
{
    struct restart_progress progress = { 0 };
    const char *name = NULL;
    const json_t *time = NULL;
    json_object_foreach (times, name, time) {
        progress.expected += json_integer_value(time) > 0;
    }
    int64_t workers = observed->pools.items[0].count;
    progress.expected = workers < progress.expected ? workers : progress.expected;
    EACH (node, observed->seen->live.nodes) {
        const json_t *saved = json_object_get(times, node->name);
        if (saved && !json_integer_value(saved)) {
            continue;
        }
        bool is_new = start_time(node) && start_time(node) != json_integer_value(saved);
        bool keeps_drain = text_after(node->reason, DRAIN_REASON_PREFIX) != NULL;
        if (keeps_drain) {
            PUSH(arena, &progress.drained, node->name);
        } else if (is_new && !(node->flags & NODE_DOWN)) {
            progress.restarted++;
        }
    }
    hostlist_sort(&progress.drained);
    return progress;
}

int tir_restart_watch_check(struct arena *arena, const struct context *context, const char *folder,
                            int64_t cluster_id, const struct state *observed, bool nodes_known,
                            struct tir_restart_wait *out, struct error *err)
{
    SCOPED(json_t) *watch = NULL;
    const char *path = watch_path(arena, folder);
    *out = (struct tir_restart_wait){ 0 };
    if (read_watch(arena, path, &watch, err) < 0) {
        return -1;
    }
    bool overdue = clock_now() >= json_get_int(watch, "deadline");
    /* A login that stays broken is reported as that. The file is kept for when it works again. */
    if (!watch || (overdue && !nodes_known)) {
        return 0;
    }
    const struct restart_progress progress =
        measure_progress(arena, json_object_get(watch, "startTimes"), observed);
    bool given_up = context->ends_waits && (overdue || !json_get_bool(watch, "accepted"));
    bool finished = progress.restarted >= progress.expected || (overdue && !progress.drained.len);
    if (finished || given_up || json_get_int(watch, "cluster") != cluster_id) {
        if (context->writing) {
            unlink(path);
        }
        return 0;
    }
    const char *summary = json_get_text(arena, watch, "summary");
    const char *nodes = hostlist_fold(arena, progress.drained);
    out->overdue = overdue;
    if (overdue) {
        out->reason = strf(arena,
                           "TIR has not restarted %s for \"%s\", so they stay drained: restart the "
                           "workers in its console or, if no restart is coming, run `sconverge "
                           "resume --nodes '%s'`",
                           nodes, summary, nodes);
    } else if (nodes_known) {
        out->reason = strf(arena,
                           "waits until TIR has restarted the workers for \"%s\": %" PRId64
                           " of %" PRId64 " so far",
                           summary, progress.restarted, progress.expected);
    } else {
        out->reason = strf(arena, "waits until Slurm answers again after \"%s\"", summary);
    }
    return 0;
}
