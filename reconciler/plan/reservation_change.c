#include "plan/reservation_change.h"

#include <inttypes.h>

#include "base/zone.h"
#include "plan/job_rules.h"
#include "plan/nodes.h"
#include "slurm/timelimit.h"

enum {
    /* scontrol takes a start that has passed by up to a minute. */
    GRACE_SECONDS = 20,
    /* The flags that `scontrol update` cannot take away. */
    LASTING_FLAGS = RESERVE_OVERLAP | RESERVE_REPLACE | RESERVE_REPLACE_DOWN | RESERVE_NO_HOLD_JOBS,
};

/* What changes */

/* The times that Slurm should have at `now`. */
static struct time_span times_due(const struct reservation *old, const struct reservation *wanted,
                                  int64_t first_start, int64_t now)
{
    struct time_span span = { wanted->start_time, wanted->end_time };
    if (!now) {
        return span;
    }
    const bool begun = old && old->start_time <= now;
    if (!(wanted->flags & RESERVE_RECURRING)) {
        /* Nothing can start in the past, so one that is made late starts at once. */
        span.start = span.start > now ? span.start : (begun ? old->start_time : now);
        return span;
    }
    const bool start_is_edited = first_start && first_start != wanted->start_time;
    if (old && (begun || !start_is_edited) &&
        reservation_recurs_at(wanted, old->start_time, &span)) {
        return span;
    }
    return reservation_starting_from(wanted, now - GRACE_SECONDS);
}

struct reservation reservation_change_comparable(const struct reservation_change *change)
{
    struct reservation old = *change->old;
    old.all_nodes &= change->made.all_nodes || !change->now;
    if (change->now && change->made.node_count && !change->made.partition) {
        old.partition = NULL;
    }
    return old;
}

static bool shuts_out(struct strings names)
{
    return names.len && *names.items[0] == '-';
}

/* scontrol reads "-mei" in an update as "take mei off the list". */
static bool list_needs_replacing(struct strings old, struct strings new)
{
    return (shuts_out(old) || shuts_out(new)) && !strings_equal(old, new);
}

static bool has_nodes(const struct reservation *reservation)
{
    return reservation->nodes.len || reservation->node_count || reservation->all_nodes;
}

static bool needs_replacing(const struct reservation *old, const struct reservation *new,
                            int64_t now)
{
    return old->unsupported || old->flags & ~new->flags &LASTING_FLAGS ||
           (old->start_time != new->start_time && old->start_time <= now) ||
           !old->node_count != !new->node_count || !text_equal(old->features, new->features) ||
           !text_equal(old->partition, new->partition) || has_nodes(old) != has_nodes(new) ||
           /* Slurm keeps the members of Users and of Groups in one list, which either can empty. */
           !old->groups.len != !new->groups.len || list_needs_replacing(old->users, new->users) ||
           list_needs_replacing(old->accounts, new->accounts);
}

static void note_difference(struct arena *arena, struct reservation_change *change, const char *key,
                            const char *before, const char *after)
{
    if (!text_equal(before, after)) {
        const char *text =
            strf(arena, "%s: %s -> %s", key, text_or(before, "unset"), text_or(after, "unset"));
        PUSH(arena, &change->differences, text_printable(arena, text, false));
    }
}

static const char *time_shown(struct arena *arena, const char *zone, int64_t time)
{
    return strf(arena, "%s %s", zone_format(arena, zone, time), text_or(zone, "UTC"));
}

static void find_differences(struct arena *arena, struct reservation_change *change)
{
    const struct reservation old = reservation_change_comparable(change);
    const struct reservation *new = &change->made;
    const struct settings before = reservation_settings(arena, &old);
    const struct settings after = reservation_settings(arena, new);
    for (size_t i = 0; i < after.len; i++) {
        note_difference(arena, change, after.items[i].key, before.items[i].value,
                        after.items[i].value);
    }
    const char *zone = new->time_zone;
    const char *old_zone = change->now ? zone : old.time_zone;
    note_difference(arena, change, "StartTime", time_shown(arena, old_zone, old.start_time),
                    time_shown(arena, zone, new->start_time));
    note_difference(arena, change, "EndTime", time_shown(arena, old_zone, old.end_time),
                    time_shown(arena, zone, new->end_time));
    if (old.unsupported) {
        PUSH(arena, &change->differences, strf(arena, "loses %s", old.unsupported));
    }
    if (change->differences.len) {
        change->action =
            needs_replacing(&old, new, change->now) ? RESERVATION_REPLACE : RESERVATION_UPDATE;
    }
}

struct reservation_change reservation_change_find(struct arena *arena,
                                                  const struct reservation *old,
                                                  const struct reservation *wanted,
                                                  int64_t first_start, int64_t now)
{
    struct reservation_change change = { .old = old, .wanted = wanted, .now = now };
    if (!wanted) {
        change.action = old ? RESERVATION_DELETE : RESERVATION_KEEP;
        return change;
    }
    const struct time_span span = times_due(old, wanted, first_start, now);
    change.made = *wanted;
    change.made.start_time = span.start;
    change.made.end_time = span.end;
    if (old) {
        find_differences(arena, &change);
    } else {
        change.action = RESERVATION_CREATE;
    }
    return change;
}

static void put_flags(struct arena *arena, const char *key, unsigned flags, struct strings *words)
{
    if (flags) {
        const char *list = strings_join(arena, reservation_flag_list(arena, flags), ",");
        PUSH(arena, words, strf(arena, "%s=%s", key, list));
    }
}

struct strings reservation_change_words(struct arena *arena,
                                        const struct reservation_change *change,
                                        unsigned more_flags)
{
    const struct reservation *new = &change->made;
    const bool updates = change->action == RESERVATION_UPDATE;
    const struct reservation old =
        updates ? reservation_change_comparable(change) : (struct reservation){ 0 };
    const struct settings before = reservation_settings(arena, &old);
    const struct settings after = reservation_settings(arena, new);
    struct strings words = { 0 };
    PUSH(arena, &words, strf(arena, "ReservationName=%s", new->name));
    /* "uts" gives seconds since 1970, so the time zone of the host does not matter. */
    if (old.start_time != new->start_time) {
        PUSH(arena, &words, strf(arena, "StartTime=uts%" PRId64, new->start_time));
    }
    if (old.start_time != new->start_time || old.end_time != new->end_time) {
        PUSH(arena, &words, strf(arena, "EndTime=uts%" PRId64, new->end_time));
    }
    EACH (setting, after) {
        if (!text_equal(setting->key, "Flags") &&
            !text_equal(setting->value, settings_get(before, setting->key))) {
            PUSH(arena, &words, strf(arena, "%s=%s", setting->key, setting->value));
        }
    }
    const unsigned flags = new->flags | more_flags;
    put_flags(arena, updates ? "Flags+" : "Flags", flags & ~old.flags, &words);
    put_flags(arena, "Flags-", old.flags & ~flags, &words);
    return words;
}

/* Jobs that the change waits for */

/* Was the job submitted to the reservation of this name? */
static bool job_is_in_reservation(const struct job *job, const char *name)
{
    SCOPED_ARENA(scratch);
    /* A pending job may name several. */
    return job->reservation && strings_contain(strings_split(scratch, job->reservation, ","), name);
}

bool reservation_change_overlaps(const struct reservation_change *change, const struct job *job)
{
    const struct reservation *new = &change->made;
    if (!change->wanted || job->pending || job_is_in_reservation(job, new->name) ||
        !(new->all_nodes || nodes_overlap(job->nodes, new->nodes))) {
        return false;
    }
    struct time_span span = { new->start_time, new->end_time };
    if (!job->end_time || job->limit_seconds == TIMELIMIT_UNLIMITED) {
        return true;
    }
    /* A plan between two specs has no time, but a running job shows it. */
    const int64_t now = job->end_time - job->limit_seconds + job->elapsed_seconds;
    return (change->now || reservation_ending_after(new, now, &span)) && job->end_time > span.start;
}

static bool admits(struct arena *arena, struct strings names, const char *name)
{
    if (shuts_out(names)) {
        return !strings_contain(names, strf(arena, "-%s", text_or(name, "")));
    }
    return !names.len || strings_contain(names, name);
}

/*
 * A job may also be let in by a parent of its account, or by another group of its user. We see
 * neither, so such a job is taken to lose its access if the list loses any name.
 */
static bool loses_access(struct arena *arena, struct strings old, struct strings new,
                         const char *name)
{
    bool narrows = !old.len;
    EACH (each, old) {
        narrows |= !strings_contain(new, *each);
    }
    return narrows && !admits(arena, new, name);
}

bool reservation_change_displaces(const struct reservation_change *change, const struct job *job)
{
    const struct reservation *old = change->old;
    const struct reservation *new = &change->made;
    if (!old || !job_is_in_reservation(job, old->name)) {
        return false;
    }
    SCOPED_ARENA(scratch);
    return change->action == RESERVATION_DELETE || change->action == RESERVATION_REPLACE ||
           loses_access(scratch, old->users, new->users, job->user) ||
           loses_access(scratch, old->groups, new->groups, job->group) ||
           loses_access(scratch, old->accounts, new->accounts, job->account);
}

/* Jobs that the change harms */

static int64_t last_second(const struct reservation *reservation, const struct state *observed)
{
    const char *text = settings_get(observed->seen->live.config, "ResvOverRun");
    SCOPED_ARENA(scratch);
    const int64_t minutes =
        job_limit(text ? text_slice(scratch, text, strcspn(text, " ")) : NULL, 0);
    return reservation->flags & RESERVE_FLEX || minutes == INT64_MAX
               ? INT64_MAX
               : reservation->end_time + minutes * 60;
}

int64_t reservation_change_deadline(const struct reservation_change *change,
                                    const struct state *observed)
{
    if (change->action != RESERVATION_UPDATE) {
        return INT64_MAX;
    }
    const int64_t deadline = last_second(&change->made, observed);
    return deadline < last_second(change->old, observed) ? deadline : INT64_MAX;
}

static bool confines_to_nodes(const struct reservation *reservation)
{
    return !reservation->all_nodes && !(reservation->flags & (RESERVE_ANY_NODES | RESERVE_FLEX));
}

static bool is_too_small(const struct reservation *reservation, const struct job *job)
{
    const int64_t count =
        reservation->node_count ? reservation->node_count : (int64_t)reservation->nodes.len;
    return confines_to_nodes(reservation) && job->node_count > count;
}

static bool lacks_required_node(const struct reservation *reservation, const struct job *job)
{
    SCOPED_ARENA(scratch);
    return confines_to_nodes(reservation) && !reservation->node_count &&
           nodes_without(scratch, job->required_nodes, reservation->nodes).len;
}

static bool is_too_short(const struct reservation *reservation, const struct job *job)
{
    return !(reservation->flags & RESERVE_FLEX) &&
           job_least_seconds(job) > reservation->end_time - reservation->start_time;
}

/* What can keep a pending job from running in its reservation. */
static const struct {
    bool (*holds)(const struct reservation *reservation, const struct job *job);
    const char *cause;
} misfits[] = {
    { is_too_small, "its reservation would have too few nodes" },
    { lacks_required_node, "its reservation would lack a node that it asks for" },
    { is_too_short, "its reservation would be shorter than its time limit" },
};

/* Is the pending job too long for the gaps between this recurring one, with nowhere else to run? */
static bool never_fits(struct arena *arena, const struct reservation *reservation,
                       const struct state *observed, const struct job *job)
{
    const int64_t period = reservation ? reservation_longest_period(reservation->flags) : 0;
    if (!period ||
        job_least_seconds(job) <= period - (reservation->end_time - reservation->start_time)) {
        return false;
    }
    if (reservation->all_nodes || nodes_overlap(job->required_nodes, reservation->nodes)) {
        return true;
    }
    bool is_in_the_way = false;
    EACH (name, job->partitions) {
        const struct live_partition *partition = state_live_partition(observed, *name);
        const struct strings nodes = partition ? partition->nodes : (struct strings){ 0 };
        if ((int64_t)nodes_without(arena, nodes, reservation->nodes).len >= job->node_count) {
            return false;
        }
        is_in_the_way |= (int64_t)nodes.len >= job->node_count;
    }
    return is_in_the_way;
}

const char *reservation_change_harms(struct arena *arena, const struct reservation_change *change,
                                     const struct state *observed, const struct job *job)
{
    const struct reservation *new = &change->made;
    if (!change->wanted || change->action == RESERVATION_KEEP) {
        return NULL;
    }
    if (!job_is_in_reservation(job, new->name)) {
        SCOPED_ARENA(scratch);
        return job->pending && !job->reservation && never_fits(scratch, new, observed, job) &&
                       !never_fits(scratch, change->old, observed, job)
                   ? strf(arena, "its time limit is longer than the gaps in reservation %s",
                          new->name)
                   : NULL;
    }
    if (change->action != RESERVATION_UPDATE || reservation_change_displaces(change, job)) {
        return NULL;
    }
    if (!job->pending) {
        return (job->end_time ? job->end_time : INT64_MAX) >
                       reservation_change_deadline(change, observed)
                   ? "its reservation would end before it does"
                   : NULL;
    }
    for (size_t i = 0; i < COUNT_OF(misfits); i++) {
        if (misfits[i].holds(new, job) && !misfits[i].holds(change->old, job)) {
            return misfits[i].cause;
        }
    }
    return NULL;
}
