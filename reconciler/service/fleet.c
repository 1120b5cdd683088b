#include "service/fleet.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "slurm/bookings.h"
#include "store/status.h"

enum {
    FIRST_BACK_OFF_MS = 2000,
    LONGEST_BACK_OFF_MS = 10 * 60 * 1000,
    MOST_DOUBLINGS = 20,
    SHORTEST_WAIT_MS = 250,
    WAIT_MS_PER_SECOND_LEFT = 50,
    /* A placeholder job that has started must be seen before it runs out. */
    LONGEST_WAIT_FOR_NODE_MS = PLACEHOLDER_SECONDS * 1000 / 3,
};

#define NEVER INT64_MAX

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

int64_t jitter_ms(int64_t ms)
{
    return ms - ms * randombytes_uniform(1000) / 10000;
}

int64_t backoff_ms(unsigned failures, int64_t longest_ms)
{
    int64_t doublings = least(failures ? failures - 1 : 0, MOST_DOUBLINGS);
    return jitter_ms(least((int64_t)FIRST_BACK_OFF_MS << doublings, longest_ms));
}

static int compare_members(const void *a, const void *b)
{
    return strcmp(((const struct fleet_member *)a)->name, ((const struct fleet_member *)b)->name);
}

struct fleet_member *fleet_find(const struct fleet *fleet, const char *name)
{
    const struct fleet_member key = { .name = name };
    return fleet->len ? bsearch(&key, fleet->items, fleet->len, sizeof(key), compare_members)
                      : NULL;
}

size_t fleet_running(const struct fleet *fleet)
{
    size_t running = 0;
    EACH (member, *fleet) {
        running += member->pass.pid != 0;
    }
    return running;
}

size_t fleet_own(const struct fleet *fleet)
{
    size_t own = 0;
    EACH (member, *fleet) {
        own += !member->elsewhere && !member->gone;
    }
    return own;
}

void member_hurry(struct fleet_member *member, int64_t now_ms)
{
    member->due_ms = least(member->due_ms, now_ms);
    member->quiet_since_ms = now_ms;
    member->urgent = member->asked = true;
}

static void add_member(struct fleet *fleet, struct fleet_member member, const char *name,
                       const char *digest)
{
    member.name = text_dup(fleet->arena, name);
    member.digest = text_dup(fleet->arena, digest);
    member.gone = !digest;
    PUSH(fleet->arena, fleet, member);
}

void fleet_update(struct fleet *fleet, const json_t *digests, bool all_due, int64_t now_ms)
{
    struct fleet next = { .arena = arena_new() };
    const char *name = NULL;
    const json_t *digest = NULL;
    json_object_foreach ((json_t *)digests, name, digest) {
        const struct fleet_member *known = fleet_find(fleet, name);
        struct fleet_member member = known ? *known : (struct fleet_member){ .due_ms = now_ms };
        if (!text_equal(member.digest, json_string_value(digest))) {
            worker_stop(&member.pass);
            member_hurry(&member, now_ms);
            member.failures = 0;
            member.outdated = true;
            *member.unrecorded = '\0';
        } else if (all_due) {
            member.due_ms = least(member.due_ms, now_ms);
            member.asked = true;
        }
        add_member(&next, member, name, json_string_value(digest));
    }
    EACH (member, *fleet) {
        if (member->pass.pid && !json_object_get(digests, member->name)) {
            worker_stop(&member->pass);
            add_member(&next, *member, member->name, NULL);
        }
    }
    SORT(&next, compare_members);
    fleet_free(fleet);
    *fleet = next;
}

/* Rendezvous hashing: a cluster goes to the instance with which its name hashes highest. */
static const char *owner_of(const char *cluster, struct strings instances)
{
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    SCOPED_ARENA(arena);
    unsigned char best[crypto_shorthash_BYTES] = { 0 };
    const char *owner = NULL;
    EACH (instance, instances) {
        unsigned char hash[crypto_shorthash_BYTES];
        const char *pair = strf(arena, "%s %s", cluster, *instance);
        crypto_shorthash(hash, (const unsigned char *)pair, strlen(pair), key);
        if (memcmp(hash, best, sizeof(hash)) >= 0) {
            memcpy(best, hash, sizeof(hash));
            owner = *instance;
        }
    }
    return owner;
}

void fleet_share(struct fleet *fleet, const json_t *shares, int64_t now_ms)
{
    SCOPED_ARENA(arena);
    const char *self = json_get_text(arena, shares, "self");
    const struct strings instances = json_get_strings(arena, shares, "instances");
    EACH (member, *fleet) {
        const char *pinned = json_get_text(arena, json_object_get(shares, "pinned"), member->name);
        bool ours = self && text_equal(self, pinned ? pinned : owner_of(member->name, instances));
        if (ours && member->elsewhere) {
            member_hurry(member, now_ms);
            member->failures = 0;
            member->said = 0;
        }
        if (!ours) {
            *member->unrecorded = '\0';
        }
        member->elsewhere = !ours;
    }
    fleet->is_shared_out = true;
}

void fleet_hurry(struct fleet *fleet, const char *cluster, int64_t now_ms)
{
    EACH (member, *fleet) {
        if (!cluster || text_equal(cluster, EVERY_CLUSTER) || text_equal(cluster, member->name)) {
            member_hurry(member, now_ms);
        }
    }
}

void fleet_free(struct fleet *fleet)
{
    arena_free(fleet->arena);
    *fleet = (struct fleet){ 0 };
}

static bool goes_before(const struct fleet_member *a, const struct fleet_member *b)
{
    if (a->urgent != b->urgent) {
        return a->urgent;
    }
    return a->due_ms < b->due_ms;
}

struct fleet_member *fleet_next(const struct fleet *fleet, size_t concurrency, int64_t now_ms,
                                int64_t *wake_ms)
{
    size_t slow = 0;
    EACH (member, *fleet) {
        slow += member->pass.pid && member->slow;
    }
    if (fleet_running(fleet) >= concurrency) {
        return NULL;
    }
    struct fleet_member *next = NULL;
    EACH (member, *fleet) {
        if (member->pass.pid || member->gone || member->elsewhere ||
            (member->slow && slow && slow >= concurrency / 2)) {
            continue;
        }
        if (member->due_ms > now_ms) {
            *wake_ms = least(*wake_ms, member->due_ms);
        } else if (!next || goes_before(member, next)) {
            next = member;
        }
    }
    return next;
}

void member_start(struct fleet_member *member)
{
    member->due_ms = NEVER;
    member->awaited = member->asked;
    member->urgent = member->asked = member->outdated = false;
}

/* An empty node idles until a pass sees it, so passes come more often as its jobs near their
 * limits. */
static int64_t longest_wait_for_node_ms(int64_t due_seconds)
{
    due_seconds = least(due_seconds, LONGEST_WAIT_FOR_NODE_MS / WAIT_MS_PER_SECOND_LEFT);
    return least(SHORTEST_WAIT_MS + due_seconds * WAIT_MS_PER_SECOND_LEFT,
                 LONGEST_WAIT_FOR_NODE_MS);
}

static int64_t pause_after(const struct fleet_member *member, struct pass_result pass_result,
                           int64_t interval_ms, int64_t now_ms)
{
    /*
     * An unreachable cluster is tried at least once per interval, which is cheap. Other failures
     * back off for longer, because a retry may restart a daemon or run a hook.
     */
    int64_t longest_ms = interval_ms > LONGEST_BACK_OFF_MS ? interval_ms : LONGEST_BACK_OFF_MS;
    if (pass_result.failed || pass_result.refused) {
        return backoff_ms(member->failures, pass_result.slow ? interval_ms : longest_ms);
    }
    if (pass_result.node_due_seconds) {
        interval_ms = least(interval_ms, longest_wait_for_node_ms(pass_result.node_due_seconds));
    }
    /* While a change waits, as for jobs, the pause grows with the time waited so far. */
    int64_t waited_ms = now_ms - member->quiet_since_ms;
    return jitter_ms(pass_result.waiting ? least(SHORTEST_WAIT_MS + waited_ms / 10, interval_ms)
                                         : interval_ms);
}

void member_schedule(struct fleet_member *member, struct pass_result pass_result,
                     int64_t interval_ms, int64_t now_ms)
{
    member->slow = pass_result.slow;
    if (pass_result.acted) {
        member->quiet_since_ms = now_ms;
    }
    /*
     * A pass that only waits does not reset the back-off: the hook that it waits for may yet fail.
     */
    if (pass_result.failed || pass_result.refused) {
        member->failures++;
    } else if (!pass_result.waiting) {
        member->failures = 0;
    }
    int64_t pause_ms = pause_after(member, pass_result, interval_ms, now_ms);
    if (pass_result.window_in_ms) {
        pause_ms = least(pause_ms, pass_result.window_in_ms);
    }
    member->due_ms = least(member->due_ms, now_ms + pause_ms);
}
