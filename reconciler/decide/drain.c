/*
 * Prepares the steps that remove a partition, nodes or another resource, or that need an empty
 * cluster. Slurm kills every job, running or pending, whose partition or required node leaves
 * slurm.conf. So we first close it to new jobs, then see in a later round that it has none, and
 * only then remove it.
 */
#include "decide/round.h"

/* What all removals of a plan have in common. */
struct removals {
    struct needs needs; /* of the nodes that leave */
    struct strings withdrawable;
    /* The first step that adds nodes, or a partition, if all that the cluster has now are removed.
     */
    const struct step *new_nodes, *new_partition;
};

static void clear_partition(struct round *round, struct step_work *task)
{
    struct step *step = task->step;
    const struct state *observed = round->observed;
    const struct conf_partition *partition = state_partition(observed, step->target);
    struct needs needs = queue_needing_partition(round->arena, observed, step->target);
    round_hold_for(round, step, &needs);

    /* A live State=DRAIN is not enough: any reconfigure would undo it. */
    bool closed = partition->mark == MARK_CLOSING ||
                  state_admin_closure(round->arena, observed, partition) || !step->method.staged;
    if (!task->open && !(task->finishing && partition->mark == MARK_CLOSING)) {
        return;
    }
    if (!closed) {
        PUSH(round->arena, &round->staging.closing, step->target);
    } else if (needs.jobs.len || needs.reservations.len) {
        /* A requeued job would come back in the same partition. */
        round_wait(round, strf(round->arena, "partition %s", step->target), needs.jobs, false);
    } else {
        task->ready = true;
    }
}

/*
 * Those of these leaving nodes that a load can still take out of a partition. A partition that
 * dynamic nodes join must keep its Nodes=ALL or NodeSet, so its nodes stay in it until they leave
 * slurm.conf.
 */
static struct strings find_withdrawable(const struct round *round, struct strings leaving)
{
    struct arena *arena = round->arena;
    const struct conf *conf = &round->observed->conf;
    struct strings members = { 0 };
    EACH (partition, conf->partitions) {
        if (!conf_dynamic_selectors(arena, conf, partition).len) {
            strings_append(arena, &members, nodes_within(arena, partition->nodes, leaving));
        }
    }
    hostlist_sort(&members);
    return members;
}

static struct strings withdrawable(const struct round *round, struct strings nodes)
{
    return nodes_within(round->arena, nodes, round->removals->withdrawable);
}

/*
 * A job can ask for a node by name just before we take that node out of its partition. The job
 * could then never start, so the node is put back.
 */
static void readmit(struct round *round, const struct needs *needs, struct strings leaving)
{
    struct arena *arena = round->arena;
    EACH (each, needs->jobs) {
        const struct job *job = *each;
        struct strings pinned = nodes_within(arena, job->required_nodes, leaving);
        const char *name = job->partitions.len ? job->partitions.items[0] : NULL;
        const struct conf_partition *partition =
            name ? state_partition(round->observed, name) : NULL;
        if (job->held || !partition) {
            continue;
        }
        struct strings outside = nodes_without(arena, pinned, withdrawable(round, pinned));
        outside = nodes_without(arena, outside, partition->nodes);
        EACH (node, outside) {
            PUSH(arena, &round->staging.readmitted, { *node, name });
        }
    }
}

static void wait_for_leaver(struct round *round, const char *node, const struct needs *needs)
{
    const char *thing = wait_name_of_node(round->arena, node);
    if (hostlist_has(needs->nodes, node)) {
        round_wait(round, thing, needs->jobs, false);
        return;
    }
    struct job_refs jobs = queue_jobs_on(&round->queue, node);
    bool pinned = false;
    EACH (job, jobs) {
        pinned |= nodes_overlap((*job)->required_nodes, nodes_one(round->arena, node));
    }
    if (jobs.len && state_node_is_closed(round->observed, node)) {
        round_wait(round, thing, jobs, !pinned);
    }
}

static void clear_nodes(struct round *round, struct step_work *task)
{
    struct arena *arena = round->arena;
    struct step *step = task->step;
    struct needs needs = round->removals->needs;
    if (!nodes_overlap(step->nodes, needs.nodes)) {
        needs = (struct needs){ 0 };
    }
    struct needs in_the_way = { round_jobs_on(round, step->nodes), needs.reservations, { 0 } };
    EACH (job, needs.jobs) {
        PUSH(arena, &in_the_way.jobs, *job);
    }
    round_hold_for(round, step, &in_the_way);

    struct strings going = { 0 };
    EACH (node, step->nodes) {
        bool begun = state_drain_owner(round->observed, *node) == CLOSED_BY_US;
        if (task->open || (task->finishing && begun)) {
            wait_for_leaver(round, *node, &needs);
            PUSH(arena, &going, *node);
        }
    }
    /* A node that a pending job needs stays in service, or that job would wait for ever. */
    going = nodes_without(arena, going, needs.nodes);
    round_drain(round, going, step->op == OP_SCALE ? "scale down" : op_name(step->op));
    if (step->method.staged) {
        struct strings members = withdrawable(round, going);
        strings_append(arena, &round->staging.withdrawn, members);
        going = nodes_without(arena, going, members);
        if (task->open || task->finishing) {
            readmit(round, &needs, step->nodes);
        }
    }
    EACH (node, going) {
        if (queue_node_is_empty(&round->queue, *node) && !round_node_is_busy(round, *node)) {
            PUSH(arena, &task->on, *node);
        }
    }
    task->ready = task->on.len > 0;
}

static void clear_cluster(struct round *round, struct step_work *task)
{
    struct arena *arena = round->arena;
    const struct state *observed = round->observed;
    /* The queue outlives a restart, but not the cluster or the controller's saved state. */
    bool loses_queue = task->step->method.loses_queue;
    bool runnable = false;
    struct needs needs = { 0 };
    EACH (job, observed->seen->live.jobs) {
        if (!job->pending || loses_queue) {
            PUSH(arena, &needs.jobs, job);
            runnable |= job->pending && !job->held;
        }
    }
    round_hold_for(round, task->step, &needs);

    struct strings nodes = { 0 };
    bool all_closed = true;
    bool begun = false;
    bool empty = !needs.jobs.len;
    EACH (node, observed->seen->live.nodes) {
        PUSH(arena, &nodes, node->name);
        all_closed &= state_node_is_closed(observed, node->name);
        begun |= state_drain_owner(observed, node->name) == CLOSED_BY_US;
        empty &= queue_node_is_empty(&round->queue, node->name);
    }
    if (!task->open && !(task->finishing && begun && all_closed)) {
        return;
    }
    if (needs.jobs.len) {
        round_wait(round, "cluster", needs.jobs, !loses_queue);
    }
    if (!runnable) {
        round_drain(round, nodes, op_name(task->step->op));
    }
    task->ready = empty && !round->input->busy_nodes.len;
    task->on = task->step->nodes;
}

/* Steps of one batch are closed in one operation. */
static void close_resource(struct round *round, struct step *step)
{
    const char *batch = step->method.batch;
    EACH (closing, round->closings) {
        if (batch && text_equal(closing->steps.items[0]->method.batch, batch)) {
            PUSH(round->arena, &closing->steps, step);
            return;
        }
    }
    struct operation closing = { .action = ACTION_CLOSE };
    PUSH(round->arena, &closing.steps, step);
    PUSH(round->arena, &round->closings, closing);
}

static void clear_resource(struct round *round, struct step_work *task)
{
    struct step *step = task->step;
    struct needs needs = queue_needing_resource(round->arena, round->observed, step);
    round_hold_for(round, step, &needs);
    if (!task->open && !(task->finishing && step->closed)) {
        return;
    }
    if (!step->closed) {
        if (!round_failed_attempt(round, step->goal, NULL)) {
            close_resource(round, step);
        }
    } else if (needs.jobs.len) {
        /* A requeued job would still use it. */
        round_wait(round, strf(round->arena, "step %s", step->goal), needs.jobs, false);
    } else {
        task->ready = true;
    }
}

static const struct removals *find_removals(const struct round *round)
{
    struct arena *arena = round->arena;
    const struct conf *conf = &round->observed->conf;
    struct removals *removals = NEW(arena, struct removals);
    struct strings leaving = { 0 };
    size_t partitions = 0;
    EACH (step, round->plan->steps) {
        bool of_nodes = step->subject == SUBJECT_SIZE;
        if (!of_nodes && step->subject != SUBJECT_PARTITION) {
            continue;
        }
        const struct step **successor = of_nodes ? &removals->new_nodes : &removals->new_partition;
        if (step->verb == VERB_ADD && !*successor) {
            *successor = step;
        } else if (step->verb == VERB_REMOVE && of_nodes) {
            strings_append(arena, &leaving, step->nodes);
        } else if (step->verb == VERB_REMOVE) {
            partitions++;
        }
    }
    hostlist_sort(&leaving);
    removals->withdrawable = leaving.len ? find_withdrawable(round, leaving) : leaving;
    removals->needs = queue_needing_nodes(arena, round->observed, leaving);
    removals->new_nodes = leaving.len == conf->nodes.len ? removals->new_nodes : NULL;
    removals->new_partition = partitions == conf->partitions.len ? removals->new_partition : NULL;
    return removals;
}

/* If all nodes or all partitions are replaced, the old ones stay open until new ones are there. */
static void await_successor(struct round *round, struct step_work *task)
{
    const struct step *successor = NULL;
    if (task->step->subject == SUBJECT_SIZE) {
        successor = round->removals->new_nodes;
    } else if (task->step->subject == SUBJECT_PARTITION) {
        successor = round->removals->new_partition;
    }
    if (successor && !task->step->method.together) {
        round_close_behind(round, task, successor);
    }
}

void drain_prepare(struct round *round, struct step_work *task)
{
    if (step_drains_resource(task->step)) {
        clear_resource(round, task);
        return;
    }
    if (step_empties_cluster(task->step)) {
        /* Once every node is drained, the earlier step could not roll, nor its pending jobs start.
         */
        const struct step *earlier = order_before_emptying(round, task);
        if (earlier) {
            round_hold_behind(round, task, earlier);
        } else {
            clear_cluster(round, task);
        }
        return;
    }
    round->removals = round->removals ? round->removals : find_removals(round);
    await_successor(round, task);
    if (task->step->subject == SUBJECT_PARTITION) {
        clear_partition(round, task);
    } else {
        clear_nodes(round, task);
    }
}
