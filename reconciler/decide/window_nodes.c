/*
 * Has the nodes that a change waits for empty when its window opens. While the window is open,
 * those that still wait for their turn run only jobs that will have ended by then.
 */
#include "decide/booking.h"
#include "decide/canary.h"
#include "decide/forecast.h"

enum {
    /* A node whose turn comes sooner than this stays empty. */
    SHORTEST_SPAN_SECONDS = 10 * 60,
    SPANS = 12, /* each is twice as long as the last */
};

struct waiting_node {
    const char *name;
    int64_t reserved_from; /* INT64_MAX if it is not reserved yet */
    int64_t free_at;
    int64_t turn_in; /* seconds from the opening or, in an open window, from now */
};

struct waiting_nodes {
    VEC(struct waiting_node);
};

/* The choice of an earlier round stands, or long jobs would get onto each node in turn. */
static int compare_waiting(const void *left, const void *right)
{
    const struct waiting_node *a = left;
    const struct waiting_node *b = right;
    int64_t order = a->reserved_from != b->reserved_from ? a->reserved_from - b->reserved_from
                                                         : a->free_at - b->free_at;
    return order ? (order > 0) - (order < 0) : hostlist_compare(a->name, b->name);
}

static struct waiting_nodes in_order(const struct round *round, struct strings nodes)
{
    struct waiting_nodes waiting = { 0 };
    EACH (node, nodes) {
        if (!state_node(round->observed, *node) || state_node_is_closed(round->observed, *node) ||
            map_get(&round->kept_drained, *node)) {
            continue;
        }
        const struct reservation *reserved = booked_for_window(&round->bookings, *node);
        PUSH(round->arena, &waiting,
             { .name = *node,
               .reserved_from = reserved ? reserved->start_time : INT64_MAX,
               .free_at = reserved ? 0 : queue_last_end_on(&round->queue, *node) });
    }
    SORT(&waiting, compare_waiting);
    return waiting;
}

static int64_t longest_soak(const struct canary_groups *groups, struct step_refs steps,
                            const char *node)
{
    int64_t soak = 0;
    EACH (step, steps) {
        const struct canary_group *group = canary_group_of(groups, *step, node);
        soak = group && group->soak_left > soak ? group->soak_left : soak;
    }
    return soak;
}

/*
 * Those of the nodes that the window has time for, in the order of their turns. After a window on a
 * date no other may come, so there the estimate of a change's length leaves no node out.
 */
static struct waiting_nodes due_in_window(struct round *round, struct strings nodes)
{
    const struct decide_input *input = round->input;
    const struct opening window = input->next_window;
    const struct waiting_nodes waiting = in_order(round, nodes);
    struct strings names = { 0 };
    EACH (node, waiting) {
        PUSH(round->arena, &names, node->name);
    }
    struct canary_groups groups =
        canary_groups_find(round->arena, input, &round->bookings, round->plan);
    const enum canary_turn *turns = canary_choose(round, &groups, names);
    size_t *ahead = NEW_ARRAY(round->arena, size_t, round->budgets.len);
    int64_t length = window.until - window.time;
    struct waiting_nodes due = { 0 };
    for (enum canary_turn turn = TURN_FIRST; turn <= TURN_LATER; turn++) {
        EACH (node, waiting) {
            if (turns[node - waiting.items] != turn) {
                continue;
            }
            const struct step_refs steps = round_rolling_steps_on(round, node->name);
            bool learned = true;
            int64_t change = forecast_change_seconds(input, steps, &learned);
            int64_t soak = turn == TURN_LATER ? longest_soak(&groups, steps, node->name) : 0;
            size_t budget = budget_of(&round->budgets, node->name);
            /* In an open window, the nodes that are taken come before all of these. */
            size_t batches =
                ahead[budget]++ / round->budgets.limits[budget] + (window.time <= input->now);
            node->turn_in = soak + (int64_t)batches * change;
            if ((window.on_date ? soak : node->turn_in) < length) {
                PUSH(round->arena, &due, *node);
            }
        }
    }
    return due;
}

static void reserve_from_opening(struct round *round, struct strings rolling, struct strings nodes)
{
    const struct waiting_nodes due = due_in_window(round, rolling);
    EACH (node, due) {
        PUSH(round->arena, &nodes, node->name);
    }
    hostlist_sort(&nodes);
    booking_get_at_window(round, nodes);
}

/* Nodes share a few reservations: each is in the latest one that begins before its turn. */
static void reserve_until_turns(struct round *round, struct strings rolling)
{
    struct strings reserved = { 0 };
    EACH (node, rolling) {
        if (booked_for_window(&round->bookings, *node)) {
            PUSH(round->arena, &reserved, *node);
        }
    }
    if (!reserved.len) {
        return;
    }
    struct strings spans[SPANS] = { 0 };
    const struct waiting_nodes due = due_in_window(round, reserved);
    EACH (node, due) {
        size_t span = 0;
        while (span + 1 < SPANS && node->turn_in > (int64_t)SHORTEST_SPAN_SECONDS << span) {
            span++;
        }
        PUSH(round->arena, &spans[span], node->name);
    }
    for (size_t span = 0; span < SPANS; span++) {
        hostlist_sort(&spans[span]);
        booking_get_in(round, spans[span], span ? (int64_t)SHORTEST_SPAN_SECONDS << (span - 1) : 0);
    }
}

void window_nodes_prepare(struct round *round)
{
    struct arena *arena = round->arena;
    const struct opening window = round->input->next_window;
    bool is_open = window.time <= round->input->now;
    struct strings rolling = { 0 };
    struct strings others = { 0 };
    if (!window.words) {
        return;
    }
    EACH (task, round->tasks) {
        const struct step *step = task->step;
        /* A deletion waits for the pending jobs too, so those must go on starting. */
        if (!(is_open ? task->open : task->finishing) || step->method.loses_queue ||
            step_drains_resource(step) || step->subject == SUBJECT_PARTITION) {
            continue;
        }
        strings_append(arena, step_rolls(step) ? &rolling : &others,
                       step_empties_cluster(step) ? state_node_names(arena, round->observed)
                                                  : step->nodes);
    }
    /* The rollout has stopped, so no other node's turn is coming. */
    if (nodes_being_retried(arena, round->input).len) {
        rolling.len = 0;
    }
    hostlist_sort(&rolling);
    if (is_open) {
        reserve_until_turns(round, rolling);
    } else {
        reserve_from_opening(round, rolling, others);
    }
}
