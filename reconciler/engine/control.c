#include "engine/control.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "store/approvals.h"
#include "store/instances.h"

const char *control_wakeup_folder(struct arena *arena, const char *state_dir)
{
    return strf(arena, "%s/nudges", state_dir);
}

/*
 * Errors are ignored. Without a service the folder does not exist, and a service that misses a
 * wakeup makes its next pass on schedule.
 */
void control_wakeup(const char *state_dir, const char *cluster)
{
    if (store_is_shared()) {
        SCOPED_STORE *store = NULL;
        struct error ignored;
        (void)!(store_open(state_dir, false, &store, &ignored) < 0 ||
                instances_wake(store, cluster, &ignored) < 0);
        return;
    }
    SCOPED_ARENA(arena);
    const char *path = strf(arena, "%s/%s", control_wakeup_folder(arena, state_dir), cluster);
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    (void)fd;
    unlink(path);
}

static struct event event_now(struct arena *arena, const struct signature *signature,
                              const char *op, const char *summary)
{
    int64_t now = clock_now();
    return (struct event){
        .cluster = signature->cluster,
        .started = now,
        .ended = now,
        .actor = signature->actor,
        .revision = signature->revision,
        .author = signature->author,
        .subject = signature->subject,
        .head = signature->head,
        .ops = strings_split(arena, op, " "),
        .summary = summary,
        .result = "done",
    };
}

int control_approve(struct arena *arena, const char *state_dir, const char *actor,
                    const char *digest, struct event *out, struct error *err)
{
    SCOPED_STORE *store = NULL;
    struct signature signature = { .actor = actor };
    struct approval_request request = { 0 };
    if (store_open(state_dir, false, &store, err) < 0 ||
        approvals_find(store, arena, digest, &signature.cluster, &request, err) < 0) {
        if (err->kind != ERR_NOT_FOUND) {
            return -1;
        }
        return fail(err, ERR_INVALID,
                    "nothing in %s waits for approval under the digest %s: `sconverge plan` and "
                    "`sconverge status` show the current one",
                    store_place(state_dir), digest);
    }
    if (approvals_approve(store, arena, &signature, digest, &request, err) < 0) {
        return -1;
    }
    *out = event_now(arena, &signature, "approve", strings_join(arena, request.titles, "; "));
    control_wakeup(state_dir, signature.cluster);
    return journal_last_note(store, signature.cluster, "approve", &out->id, err);
}

/* What a `pause` or an `unpause` is to do. */
struct pause_change {
    struct arena *arena;
    struct store *store;
    const char *actor;
    struct strings clusters;
    const char *reason;
    struct events *events;
};

static int note(const struct pause_change *change, const char *cluster, const char *op,
                const char *summary, struct error *err)
{
    const struct signature signature = { .cluster = cluster, .actor = change->actor };
    struct event event = event_now(change->arena, &signature, op, summary);
    if (journal_note(change->store, &signature, op, summary, err) < 0 ||
        journal_last_note(change->store, cluster, op, &event.id, err) < 0) {
        return -1;
    }
    PUSH(change->arena, change->events, event);
    return 0;
}

static int write_pauses(void *argument, struct error *err)
{
    const struct pause_change *change = argument;
    const struct pause pause = { change->reason, change->actor, clock_now() };
    const char *summary = strf(change->arena, "pause: %s", change->reason);
    const char *every = EVERY_CLUSTER;
    const struct strings clusters =
        change->clusters.len ? change->clusters : (struct strings){ &every, 1, 1 };
    EACH (cluster, clusters) {
        if (pauses_save(change->store, *cluster, &pause, err) < 0 ||
            note(change, *cluster, "pause", summary, err) < 0) {
            return -1;
        }
    }
    return 0;
}

bool control_names_only_all(struct strings clusters)
{
    return clusters.len == 1 && text_equal(clusters.items[0], EVERY_CLUSTER);
}

static int end_pauses(const struct pause_change *change, struct rows *ended, struct error *err)
{
    struct store *store = change->store;
    struct arena *arena = change->arena;
    struct pause all = { 0 };
    if (pauses_load(store, arena, EVERY_CLUSTER, &all, err) < 0) {
        return -1;
    }
    if (!change->clusters.len) {
        return all.reason ? pauses_end_of_cluster(store, arena, EVERY_CLUSTER, ended, err)
                          : pauses_end_of_actor(store, arena, change->actor, ended, err);
    }
    if (all.reason && !control_names_only_all(change->clusters)) {
        return fail(err, ERR_INVALID,
                    "%s has paused all clusters (%s): end that pause first, by naming none",
                    all.actor, all.reason);
    }
    EACH (cluster, change->clusters) {
        if (pauses_end_of_cluster(store, arena, *cluster, ended, err) < 0) {
            return -1;
        }
    }
    return 0;
}

static int remove_pauses(void *argument, struct error *err)
{
    const struct pause_change *change = argument;
    struct rows ended = { 0 };
    if (end_pauses(change, &ended, err) < 0) {
        return -1;
    }
    EACH (row, ended) {
        const char *summary = strf(change->arena, "unpause: %s", row->items[1]);
        if (note(change, row->items[0], "unpause", summary, err) < 0) {
            return -1;
        }
    }
    return 0;
}

static int change_pauses(const char *state_dir, struct pause_change *change,
                         int (*work)(void *, struct error *), struct error *err)
{
    SCOPED_STORE *store = NULL;
    *change->events = (struct events){ 0 };
    /* Do not create the folder: a pause in a mistyped one would report success and stop nothing. */
    if (store_open(state_dir, false, &store, err) < 0) {
        return err->kind != ERR_NOT_FOUND
                   ? -1
                   : fail(err, ERR_NOT_FOUND,
                          "no cluster is recorded in %s: name the right %s, or a service with "
                          "--server",
                          store_place(state_dir), store_place_flag());
    }
    change->store = store;
    if (store_atomically(store, work, change, err) < 0) {
        return -1;
    }
    EACH (event, *change->events) {
        control_wakeup(state_dir, event->cluster);
    }
    return 0;
}

int control_pause(struct arena *arena, const char *state_dir, const char *actor,
                  struct strings clusters, const char *reason, struct events *out,
                  struct error *err)
{
    struct pause_change change = {
        arena, NULL, actor, clusters, text_printable(arena, reason, false), out
    };
    return change_pauses(state_dir, &change, write_pauses, err);
}

int control_unpause(struct arena *arena, const char *state_dir, const char *actor,
                    struct strings clusters, struct events *out, struct error *err)
{
    struct pause_change change = { arena, NULL, actor, clusters, NULL, out };
    return change_pauses(state_dir, &change, remove_pauses, err);
}
