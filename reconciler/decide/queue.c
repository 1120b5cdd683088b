#include "decide/queue.h"

#include "plan/job_fit.h"
#include "plan/nodes.h"

enum {
    FIRST_TO_CHECK_EXCLUDED_NODES = 2302
};

struct queue queue_index(struct arena *arena, const struct state *state)
{
    struct queue queue = { .state = state };
    EACH (job, state->seen->live.jobs) {
        for (size_t i = 0; !job->pending && i < job->nodes.len; i++) {
            struct job_refs *jobs = map_get(&queue.by_node, job->nodes.items[i]);
            if (!jobs) {
                jobs = NEW(arena, struct job_refs);
                map_put(arena, &queue.by_node, job->nodes.items[i], jobs);
            }
            PUSH(arena, jobs, job);
        }
    }
    return queue;
}

struct job_refs queue_jobs_on(const struct queue *queue, const char *node)
{
    const struct job_refs *jobs = map_get(&queue->by_node, node);
    return jobs ? *jobs : (struct job_refs){ 0 };
}

int64_t queue_last_end_on(const struct queue *queue, const char *node)
{
    const struct job_refs jobs = queue_jobs_on(queue, node);
    int64_t last = 0;
    EACH (job, jobs) {
        int64_t end = (*job)->end_time ? (*job)->end_time : INT64_MAX;
        last = end > last ? end : last;
    }
    return last;
}

bool queue_node_is_empty(const struct queue *queue, const char *node)
{
    const struct state *state = queue->state;
    const struct live_node *live = state_live_node(state, node);
    if (state->seen->visibility != VISIBILITY_FULL || queue_jobs_on(queue, node).len) {
        return false;
    }
    /* Either witness of a job is enough; a node that Slurm has not loaded can have none. */
    return !live || (state_node_is_closed(state, node) && !(live->flags & NODE_BUSY));
}

static bool node_suits(const struct state *state, const char *name, const struct job *job)
{
    const struct conf_node *node = state_node(state, name);
    return node && job_fits_node(job, node, state_live_node(state, name));
}

/* The nodes of one partition that suit one kind of job. */
struct fit {
    int64_t staying;
    struct strings leaving;
    bool needed;
};

struct fits {
    VEC(struct fit *);
};

struct search {
    struct arena *arena;
    const struct state *state;
    struct strings leaving;
    struct map known; /* partition and job_fit_key to struct fit; many jobs share one */
    struct fits all;
    struct map excluded; /* a job's --exclude, to the leaving nodes among them */
};

static struct fit *find_fit(struct search *search, const char *name, const struct job *job)
{
    struct arena *arena = search->arena;
    const char *kind = strf(arena, "%s %s", name, job_fit_key(arena, job));
    struct fit *fit = map_get(&search->known, kind);
    if (fit) {
        return fit;
    }
    fit = NEW(arena, struct fit);
    map_put(arena, &search->known, kind, fit);
    PUSH(arena, &search->all, fit);
    const struct conf_partition *partition = conf_find_partition(&search->state->conf, name);
    for (size_t i = 0; partition && i < partition->nodes.len; i++) {
        const char *node = partition->nodes.items[i];
        if (!node_suits(search->state, node, job)) {
            continue;
        }
        if (hostlist_has(search->leaving, node)) {
            PUSH(arena, &fit->leaving, node);
        } else {
            fit->staying++;
        }
    }
    return fit;
}

/* Does it fit in one of its partitions today, and in none once the nodes have left? */
static bool would_be_stranded(struct search *search, const struct job *job)
{
    int64_t count = job->node_count > 1 ? job->node_count : 1;
    struct fit *today = NULL;
    EACH (partition, job->partitions) {
        struct fit *fit = find_fit(search, *partition, job);
        if (fit->staying >= count) {
            return false;
        }
        if (fit->staying + (int64_t)fit->leaving.len >= count) {
            today = fit;
        }
    }
    if (today) {
        today->needed = true;
    }
    return today != NULL;
}

/*
 * From 23.02 Slurm refuses to release or update a job that excludes a node which no longer exists.
 * Returns the leaving nodes that this job excludes.
 */
static struct strings leaving_and_excluded(struct search *search, const struct job *job)
{
    int version = search->state->slurm_version;
    if (!job->excluded_nodes || (version && version < FIRST_TO_CHECK_EXCLUDED_NODES)) {
        return (struct strings){ 0 };
    }
    struct strings *found = map_get(&search->excluded, job->excluded_nodes);
    if (found) {
        return *found;
    }
    found = NEW(search->arena, struct strings);
    map_put(search->arena, &search->excluded, job->excluded_nodes, found);
    SCOPED_ARENA(scratch);
    struct strings names = { 0 };
    struct error ignored;
    /* A list that we cannot read may have any of them. */
    bool readable = hostlist_expand(scratch, job->excluded_nodes, &names, &ignored) == 0;
    hostlist_sort(&names);
    EACH (node, search->leaving) {
        if (!readable || hostlist_has(names, *node)) {
            PUSH(search->arena, found, *node);
        }
    }
    return *found;
}

struct needs queue_needing_nodes(struct arena *arena, const struct state *state,
                                 struct strings leaving)
{
    struct search search = { .arena = arena, .state = state, .leaving = leaving };
    struct needs needs = { 0 };
    EACH (job, state->seen->live.jobs) {
        if (!job->pending) {
            continue;
        }
        struct strings pinned = nodes_within(arena, job->required_nodes, leaving);
        struct strings excluded = leaving_and_excluded(&search, job);
        strings_append(arena, &needs.nodes, pinned);
        strings_append(arena, &needs.nodes, excluded);
        if (would_be_stranded(&search, job) || pinned.len || excluded.len) {
            PUSH(arena, &needs.jobs, job);
        }
    }
    EACH (fit, search.all) {
        strings_append(arena, &needs.nodes,
                       (*fit)->needed ? (*fit)->leaving : (struct strings){ 0 });
    }
    EACH (reservation, state->seen->live.reservations) {
        struct strings reserved = nodes_within(arena, reservation->nodes, leaving);
        strings_append(arena, &needs.nodes, reserved);
        if (reserved.len) {
            PUSH(arena, &needs.reservations, reservation->name);
        }
    }
    hostlist_sort(&needs.nodes);
    return needs;
}

struct needs queue_needing_partition(struct arena *arena, const struct state *state,
                                     const char *partition)
{
    struct needs needs = { 0 };
    EACH (job, state->seen->live.jobs) {
        if (strings_contain(job->partitions, partition)) {
            PUSH(arena, &needs.jobs, job);
        }
    }
    EACH (reservation, state->seen->live.reservations) {
        if (text_equal(reservation->partition, partition)) {
            PUSH(arena, &needs.reservations, reservation->name);
        }
    }
    return needs;
}

struct needs queue_needing_resource(struct arena *arena, const struct state *state,
                                    const struct step *step)
{
    struct needs needs = { 0 };
    EACH (job, state->seen->live.jobs) {
        /* Without a test, any job may use it. */
        if (!step->job_tests.uses || step->job_tests.uses(step, job)) {
            PUSH(arena, &needs.jobs, job);
        }
    }
    return needs;
}
