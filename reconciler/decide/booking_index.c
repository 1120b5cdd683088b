#include "decide/booking_index.h"

#include "slurm/hostlist.h"

bool reason_is_nodes(const char *reason)
{
    return text_starts_with_any(text_or(reason, "None"),
                                ARGV("None", "Resources", "Priority", "ReqNodeNotAvail",
                                     "Nodes required", "PartitionDown", "PartitionInactive"));
}

static void put_if_first(struct arena *arena, struct map *map, const char *key,
                         const struct job *job)
{
    const struct job *other = map_get(map, key);
    if (!other || job->priority > other->priority) {
        map_put(arena, map, key, job);
    }
}

static bool starts_jobs(const struct live_partition *live)
{
    return live && text_starts_with_any(live->state, ARGV("UP", "DRAIN"));
}

/* For each partition that starts jobs: how many of its nodes nobody else has closed. */
static struct map count_usable(struct arena *arena, const struct state *observed)
{
    struct map counts = { 0 };
    EACH (partition, observed->conf.partitions) {
        int64_t *count = NEW(arena, int64_t);
        const struct live_partition *live = state_live_partition(observed, partition->name);
        EACH (node, partition->nodes) {
            *count += state_drain_owner(observed, *node) != CLOSED_BY_OTHERS;
        }
        if (starts_jobs(live)) {
            map_put(arena, &counts, partition->name, count);
        }
    }
    return counts;
}

static void index_pending_job(struct arena *arena, struct booking_index *index,
                              const struct map *usable, const struct job *job)
{
    EACH (node, job->planned_nodes) {
        put_if_first(arena, &index->planned, *node, job);
    }
    EACH (name, job->partitions) {
        const int64_t *count = map_get(usable, *name);
        if (count && job->node_count * 2 > *count && job->node_count <= *count) {
            put_if_first(arena, &index->large, *name, job);
        }
    }
}

struct booking_index booking_index(struct arena *arena, const struct state *observed)
{
    const struct live *live = &observed->seen->live;
    struct booking_index index = { .arena = arena,
                                   .partitions = NEW(arena, struct map),
                                   .shortest_pending = INT64_MAX,
                                   .observed = observed };
    EACH (placeholder, live->placeholders) {
        const struct placeholder *other = map_get(&index.placeholders, placeholder->node);
        if (!text_equal(placeholder->job.state, "COMPLETING") && (!other || other->job.pending)) {
            map_put(arena, &index.placeholders, placeholder->node, placeholder);
        }
        if (placeholder->changing && placeholder->job.pending) {
            map_put(arena, &index.rebooting, placeholder->node, placeholder);
        }
        index.pending += placeholder->job.pending;
    }
    EACH (reservation, live->our_reservations) {
        map_put(arena, &index.reservations, reservation->name, reservation);
        const struct strings nodes = reservation_is_for_window(reservation->name)
                                         ? reservation->nodes
                                         : (struct strings){ 0 };
        EACH (node, nodes) {
            map_put(arena, &index.for_window, *node, reservation);
        }
    }
    struct map usable = { 0 };
    EACH (job, live->jobs) {
        if (!job->pending || job->held || !reason_is_nodes(job->reason)) {
            continue;
        }
        if (job->limit_seconds < index.shortest_pending) {
            index.shortest_pending = job->limit_seconds;
        }
        if (job->node_count > 1) {
            usable = usable.len ? usable : count_usable(arena, observed);
            index_pending_job(arena, &index, &usable, job);
        }
    }
    return index;
}

static void index_partitions(const struct booking_index *index)
{
    EACH (partition, index->observed->conf.partitions) {
        const struct live_partition *live = state_live_partition(index->observed, partition->name);
        if (!starts_jobs(live)) {
            continue;
        }
        EACH (node, partition->nodes) {
            struct open_partitions *found = map_get(index->partitions, *node);
            if (!found) {
                found = NEW(index->arena, struct open_partitions);
                map_put(index->arena, index->partitions, *node, found);
            }
            PUSH(index->arena, found, { partition, live->state });
        }
    }
}

struct open_partitions open_partitions_of(const struct booking_index *index, const char *node)
{
    if (!index->partitions->len) {
        index_partitions(index);
    }
    const struct open_partitions *found = map_get(index->partitions, node);
    return found ? *found : (struct open_partitions){ 0 };
}

const struct placeholder *booked_placeholder(const struct booking_index *index, const char *node)
{
    return map_get(&index->placeholders, node);
}

const struct reservation *booked_reservation(const struct booking_index *index,
                                             enum reserved_for purpose, const char *node)
{
    if (!index->reservations.len) {
        return NULL;
    }
    SCOPED_ARENA(scratch);
    return map_get(&index->reservations, our_reservation_name(scratch, purpose, node));
}

bool node_is_booked(const struct booking_index *index, const char *node)
{
    return booked_placeholder(index, node) || booked_reservation(index, RESERVED_WAITING, node) ||
           booked_reservation(index, RESERVED_FALLBACK, node);
}

const struct reservation *booked_for_window(const struct booking_index *index, const char *node)
{
    return map_get(&index->for_window, node);
}

bool booked_as_changing(const struct booking_index *index, const char *node)
{
    const struct placeholder *placeholder = booked_placeholder(index, node);
    return placeholder && placeholder->changing && text_equal(placeholder->job.state, "RUNNING");
}

const struct job *large_job_on(const struct booking_index *index, const char *node)
{
    const struct job *first = NULL;
    const struct open_partitions partitions =
        index->large.len ? open_partitions_of(index, node) : (struct open_partitions){ 0 };
    EACH (partition, partitions) {
        const struct job *job = map_get(&index->large, partition->conf->name);
        if (job && (!first || job->priority > first->priority) &&
            (job->required_nodes.len < (size_t)job->node_count ||
             hostlist_has(job->required_nodes, node))) {
            first = job;
        }
    }
    return first;
}

const struct job *job_with_place_on(const struct booking_index *index, const char *node)
{
    const struct job *large = large_job_on(index, node);
    return large ? large : map_get(&index->planned, node);
}
