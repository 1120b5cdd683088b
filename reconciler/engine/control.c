#include "engine/control.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "store/cluster_record.h"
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
        cluster_record_find_request(store, arena, digest, &signature.cluster, &request, err) < 0) {
        if (err->kind != ERR_NOT_FOUND) {
            return -1;
        }
        return fail(err, ERR_INVALID,
                    "nothing in %s waits for approval under the digest %s: `sconverge plan` and "
                    "`sconverge status` show the current one",
                    store_place(state_dir), digest);
    }
    if (cluster_record_approve(store, arena, &signature, digest, &request, err) < 0) {
        return -1;
    }
    *out = event_now(arena, &signature, "approve", strings_join(arena, request.titles, "; "));
    control_wakeup(state_dir, signature.cluster);
    return 0;
}

/* A request to pause or unpause. */
struct control_request {
    struct arena *arena;
    struct store *store;
    const char *actor;
    struct strings clusters;
    const char *reason;
    struct events *events;
};

static int note(const struct control_request *order, const char *cluster, const char *op,
                const char *summary, struct error *err)
{
    const struct signature signature = { .cluster = cluster, .actor = order->actor };
    PUSH(order->arena, order->events, event_now(order->arena, &signature, op, summary));
    return journal_note(order->store, &signature, op, summary, err);
}

static int write_pauses(void *argument, struct error *err)
{
    const struct control_request *order = argument;
    struct arena *arena = order->arena;
    const char *every = EVERY_CLUSTER;
    const struct strings clusters =
        order->clusters.len ? order->clusters : (struct strings){ &every, 1, 1 };
    EACH (cluster, clusters) {
        if (store_run(
                order->store,
                "INSERT INTO pauses (cluster, reason, actor, since) VALUES (?, ?, ?, ?)"
                " ON CONFLICT (cluster) DO UPDATE SET reason = excluded.reason,"
                " actor = excluded.actor, since = excluded.since",
                ARGV(*cluster, order->reason, order->actor, store_from_int(arena, clock_now())),
                err) < 0 ||
            note(order, *cluster, "pause", strf(arena, "pause: %s", order->reason), err) < 0) {
            return -1;
        }
    }
    return 0;
}

bool control_names_only_all(struct strings clusters)
{
    return clusters.len == 1 && text_equal(clusters.items[0], EVERY_CLUSTER);
}

/* `condition` is SQL with one parameter, which is `value`. */
static int end_pauses(const struct control_request *order, const char *condition, const char *value,
                      struct error *err)
{
    struct arena *arena = order->arena;
    struct rows ended = { 0 };
    if (store_query(order->store, arena,
                    strf(arena, "DELETE FROM pauses WHERE %s RETURNING cluster, reason", condition),
                    ARGV(value), &ended, err) < 0) {
        return -1;
    }
    EACH (row, ended) {
        if (note(order, row->items[0], "unpause", strf(arena, "unpause: %s", row->items[1]), err) <
            0) {
            return -1;
        }
    }
    return 0;
}

static int remove_pauses(void *argument, struct error *err)
{
    const struct control_request *order = argument;
    struct pause all = { 0 };
    if (status_pause(order->store, order->arena, EVERY_CLUSTER, &all, err) < 0) {
        return -1;
    }
    if (!order->clusters.len) {
        return all.reason ? end_pauses(order, "cluster = ?", EVERY_CLUSTER, err)
                          : end_pauses(order, "actor = ?", order->actor, err);
    }
    if (all.reason && !control_names_only_all(order->clusters)) {
        return fail(err, ERR_INVALID,
                    "%s has paused all clusters (%s): end that pause first, by naming none",
                    all.actor, all.reason);
    }
    EACH (cluster, order->clusters) {
        if (end_pauses(order, "cluster = ?", *cluster, err) < 0) {
            return -1;
        }
    }
    return 0;
}

static int give_order(const char *state_dir, struct control_request *order,
                      int (*work)(void *, struct error *), struct error *err)
{
    SCOPED_STORE *store = NULL;
    *order->events = (struct events){ 0 };
    /* Do not create the folder: a pause in a mistyped one would report success and stop nothing. */
    if (store_open(state_dir, false, &store, err) < 0) {
        return err->kind != ERR_NOT_FOUND
                   ? -1
                   : fail(err, ERR_NOT_FOUND,
                          "no cluster is recorded in %s: name the right %s, or a service with "
                          "--server",
                          store_place(state_dir), store_place_flag());
    }
    order->store = store;
    if (store_atomically(store, work, order, err) < 0) {
        return -1;
    }
    EACH (event, *order->events) {
        control_wakeup(state_dir, event->cluster);
    }
    return 0;
}

int control_pause(struct arena *arena, const char *state_dir, const char *actor,
                  struct strings clusters, const char *reason, struct events *out,
                  struct error *err)
{
    struct control_request order = {
        arena, NULL, actor, clusters, text_printable(arena, reason, false), out
    };
    return give_order(state_dir, &order, write_pauses, err);
}

int control_unpause(struct arena *arena, const char *state_dir, const char *actor,
                    struct strings clusters, struct events *out, struct error *err)
{
    struct control_request order = { arena, NULL, actor, clusters, NULL, out };
    return give_order(state_dir, &order, remove_pauses, err);
}
