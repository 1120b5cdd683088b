#include "decide/canary.h"

#include <stdio.h>

#include "base/clock.h"

enum {
    LONGEST_GROUP_NAME = 200 /* a goal has 32 characters, and a set's name at most 64 */
};

/* The order in which nodes are made canaries. */
enum preference {
    PREFER_BEGUN, /* half changed or swapped, so it is out of service anyway */
    PREFER_TAKEN,
    PREFER_OPEN,
    PREFER_CLOSED, /* by someone else, so no job would try it */
    PREFER_COUNT,
};

static bool is_closed_by_others(const struct decide_input *input, const char *node)
{
    return state_drain_owner(input->observed, node) == CLOSED_BY_OTHERS;
}

static bool is_being_changed(const struct decide_input *input, const char *node)
{
    const struct host *host = state_host(input->observed, node);
    return (host && (host->needs_health_check || host->busy)) ||
           hostlist_has(input->busy_nodes, node);
}

static bool is_taken(const struct canary_groups *groups, const char *node)
{
    return state_drain_owner(groups->input->observed, node) == CLOSED_BY_US ||
           node_is_booked(groups->bookings, node);
}

static enum preference preference_of(const struct canary_groups *groups, const char *node)
{
    const struct decide_input *input = groups->input;
    const struct host *host = state_host(input->observed, node);
    if (is_closed_by_others(input, node)) {
        return PREFER_CLOSED;
    }
    if (is_being_changed(input, node) || (host && host->swapped && is_taken(groups, node))) {
        return PREFER_BEGUN;
    }
    return is_taken(groups, node) || booked_for_window(groups->bookings, node) ? PREFER_TAKEN
                                                                               : PREFER_OPEN;
}

static bool is_named(const struct decide_input *input, const char *node)
{
    const struct host *host = state_host(input->observed, node);
    bool out_of_reach = host && host->unreachable && !host->needs_health_check;
    return hostlist_has(input->policy.canary.nodes, node) && !out_of_reach &&
           !is_closed_by_others(input, node);
}

static const char *record_name(struct arena *arena, const char *kind, const char *goal,
                               const char *what)
{
    return strf(arena, "%s %s %s", kind, goal, what);
}

static bool has_record(struct arena *arena, const struct decide_input *input, const char *kind,
                       const char *goal, const char *what)
{
    return input->waits.len && map_get(&input->waits, record_name(arena, kind, goal, what));
}

bool canary_was_chosen(struct arena *arena, const struct decide_input *input, const char *goal,
                       const char *node)
{
    return has_record(arena, input, "canary", goal, node);
}

static bool has_named_canary(struct arena *arena, const struct decide_input *input,
                             const struct step *step)
{
    EACH (node, input->policy.canary.nodes) {
        if (hostlist_has(step->nodes, *node) ? is_named(input, *node)
                                             : canary_was_chosen(arena, input, step->goal, *node)) {
            return true;
        }
    }
    return input->policy.canary.nodes.len && has_record(arena, input, "passed", step->goal, "*");
}

/* Writes the name of the group into `name`. False if the node is no worker of a set. */
static bool name_group(const struct canary_groups *groups, const struct step *step,
                       const char *node, char *name)
{
    const struct decide_input *input = groups->input;
    const struct node_set *set = map_get(&input->desired->spec->sets_by_node, node);
    if (!set || !state_node(input->observed, node)) {
        return false;
    }
    snprintf(name, LONGEST_GROUP_NAME, "%s %s", step->goal,
             map_get(&groups->named, step->goal) ? "*" : set->name);
    return true;
}

static void add_nodes(struct arena *arena, const struct decide_input *input,
                      const struct step *step, struct canary_groups *groups)
{
    EACH (node, step->nodes) {
        char name[LONGEST_GROUP_NAME];
        if (!name_group(groups, step, *node, name)) {
            continue;
        }
        struct canary_group *group = map_get(&groups->by_name, name);
        if (!group) {
            group = NEW(arena, struct canary_group);
            group->goal = step->goal;
            group->set = map_get(&groups->named, step->goal)
                             ? NULL
                             : map_get(&input->desired->spec->sets_by_node, *node);
            map_put(arena, &groups->by_name, text_dup(arena, name), group);
            PUSH(arena, groups, group);
        }
        PUSH(arena, &group->left, *node);
        group->open_left += !is_closed_by_others(input, *node);
    }
}

/* How long the node has served with the change. A reboot that we did not see begins that anew. */
static int64_t soaked_seconds(const struct decide_input *input, const char *record,
                              const struct live_node *live)
{
    const int64_t *since = map_get(&input->waits, record);
    int64_t soaked = since ? input->waits_now - *since : 0;
    int64_t boot = live_node_number(live, "BootTime", INT64_MAX);
    if (boot <= input->now && input->now - boot < soaked) {
        return input->now - boot;
    }
    return soaked;
}

/* How a group's canaries that have the change are doing. */
struct trial {
    size_t serving;
    int64_t soak_left;
    bool in_doubt; /* one does not answer just now */
};

static void watch_soak(struct arena *arena, const struct decide_input *input,
                       struct canary_group *group, const char *node, struct trial *trial)
{
    const struct live_node *live = state_live_node(input->observed, node);
    const struct host *host = state_host(input->observed, node);
    if (!live) {
        return;
    }
    if (is_closed_by_others(input, node) || live->flags & NODE_DOWN) {
        group->lost =
            strf(arena,
                 "the rollout has stopped: its canary %s was taken out of service during "
                 "the soak (%s). Revert the change; or resume the node, and it soaks anew",
                 node, text_or(live->reason, "no reason was given"));
        return;
    }
    const char *record = record_name(arena, "soak", group->goal, node);
    int64_t left = input->policy.soak_seconds - soaked_seconds(input, record, live);
    PUSH(arena, &group->records, record);
    trial->serving++;
    trial->soak_left = left > trial->soak_left ? left : trial->soak_left;
    trial->in_doubt |=
        live->flags & NODE_NOT_RESPONDING || (host && (host->unreachable || host->stopped));
}

/* Counts the node among the group's canaries if an earlier round chose it, and it has begun. */
static void recall_canary(struct arena *arena, const struct canary_groups *groups,
                          struct canary_group *group, const char *node, struct trial *trial)
{
    const struct decide_input *input = groups->input;
    bool was_closed = has_record(arena, input, "closed canary", group->goal, node);
    if ((!was_closed && !canary_was_chosen(arena, input, group->goal, node)) ||
        !state_node(input->observed, node)) {
        return;
    }
    bool changing = is_being_changed(input, node);
    /* As with the budget, an admin takes a failed canary out by giving it another Reason. */
    bool set_aside = changing && !was_closed && is_closed_by_others(input, node);
    if (set_aside || (!changing && hostlist_has(group->left, node))) {
        return;
    }
    PUSH(arena, &group->canaries, node);
    PUSH(arena, &group->records,
         record_name(arena, was_closed ? "closed canary" : "canary", group->goal, node));
    if (changing || is_taken(groups, node)) {
        return;
    }
    if (was_closed || !input->policy.soak_seconds) {
        trial->serving++;
    } else {
        watch_soak(arena, input, group, node, trial);
    }
}

static bool has_all_canaries(const struct decide_input *input, const struct canary_group *group)
{
    if (group->set) {
        return group->canaries.len >= (size_t)input->policy.canary.count;
    }
    EACH (node, input->policy.canary.nodes) {
        if (hostlist_has(group->left, *node) && is_named(input, *node)) {
            return false;
        }
    }
    return group->canaries.len > 0;
}

static void judge(struct arena *arena, const struct canary_groups *groups,
                  struct canary_group *group)
{
    const struct decide_input *input = groups->input;
    const char *passed =
        record_name(arena, "passed", group->goal, group->set ? group->set->name : "*");
    hostlist_sort(&group->left);
    group->passed = map_get(&input->waits, passed) != NULL;
    if (!group->passed) {
        struct trial trial = { 0 };
        const struct strings members = group->set ? group->set->nodes : input->policy.canary.nodes;
        EACH (node, members) {
            recall_canary(arena, groups, group, *node, &trial);
        }
        hostlist_sort(&group->canaries);
        group->soaking = trial.serving == group->canaries.len && has_all_canaries(input, group);
        group->soak_left = group->soaking ? trial.soak_left : input->policy.soak_seconds;
        group->passed = group->soaking && !trial.soak_left && !trial.in_doubt;
    }
    if (group->passed) {
        group->records = nodes_one(arena, passed);
    }
}

struct canary_groups canary_groups_find(struct arena *arena, const struct decide_input *input,
                                        const struct booking_index *bookings,
                                        const struct plan *plan)
{
    struct canary_groups groups = { .input = input, .bookings = bookings };
    if (!input->policy.canary.count) {
        return groups;
    }
    EACH (step, plan->steps) {
        if (step_rolls(step) && has_named_canary(arena, input, step)) {
            map_put(arena, &groups.named, step->goal, step);
        }
    }
    EACH (step, plan->steps) {
        if (step_rolls(step)) {
            add_nodes(arena, input, step, &groups);
        }
    }
    EACH (group, groups) {
        judge(arena, &groups, *group);
    }
    return groups;
}

struct canary_group *canary_group_of(const struct canary_groups *groups, const struct step *step,
                                     const char *node)
{
    char name[LONGEST_GROUP_NAME];
    struct canary_group *group =
        groups->len && step_rolls(step) && name_group(groups, step, node, name)
            ? map_get(&groups->by_name, name)
            : NULL;
    return group && !group->passed ? group : NULL;
}

bool canary_group_holds_back(const struct decide_input *input, const struct canary_group *group)
{
    size_t nodes = group->left.len;
    EACH (node, group->canaries) {
        nodes += !hostlist_has(group->left, *node);
    }
    return !group->passed && (!group->set || nodes > (size_t)input->policy.canary.count);
}

void canary_stop_lost(struct round *round, const struct canary_groups *groups)
{
    struct map lost = { 0 };
    EACH (group, *groups) {
        if ((*group)->lost) {
            map_put(round->arena, &lost, (*group)->goal, (*group)->lost);
        }
    }
    EACH (task, round->tasks) {
        const char *error = map_get(&lost, task->step->goal);
        if (error && step_rolls(task->step)) {
            plan_fail_step(round->arena, round->plan, task->step, error);
            task->step->hold = (struct hold){ 0 };
            task->open = task->finishing = false;
        }
    }
}

/* The groups that hold the node back from work that it could otherwise begin. */
static struct canary_groups groups_before(struct round *round, const struct canary_groups *groups,
                                          const char *node)
{
    struct canary_groups found = { 0 };
    const struct step_work_refs tasks = round_tasks_on(round, node);
    EACH (task, tasks) {
        struct canary_group *group = canary_group_of(groups, (*task)->step, node);
        if (group && ((*task)->open || (*task)->finishing)) {
            PUSH(round->arena, &found, group);
        }
    }
    return found;
}

static bool has_room(const struct decide_input *input, const struct canary_group *group,
                     const char *node, enum preference preference)
{
    if (!group->set) {
        /* Nodes that have begun use up the budget, and could keep the named ones from starting. */
        return is_named(input, node) || preference == PREFER_BEGUN;
    }
    return group->canaries.len + group->chosen < (size_t)input->policy.canary.count &&
           (preference != PREFER_CLOSED || !group->open_left);
}

/*
 * A node gets all its changes at once, so it must be a canary for each. One that is out of service
 * as a canary already, which `begun` says, takes a later commit's changes too, or two canaries
 * could wait for each other.
 */
static enum canary_turn choose(struct round *round, const struct canary_groups *groups,
                               const char *node, enum preference preference, bool begun)
{
    const struct decide_input *input = round->input;
    const struct canary_groups before = groups_before(round, groups, node);
    bool room = true;
    bool named = false;
    EACH (group, before) {
        room &= begun || has_room(input, *group, node, preference);
        named |= !(*group)->set;
    }
    if (!room) {
        return named || input->policy.soak_seconds ? TURN_LATER : TURN_NEXT;
    }
    EACH (group, before) {
        if (!hostlist_has((*group)->canaries, node)) {
            (*group)->chosen++;
            PUSH(round->arena, &(*group)->records,
                 record_name(round->arena, preference == PREFER_CLOSED ? "closed canary" : "canary",
                             (*group)->goal, node));
        }
    }
    return before.len ? TURN_FIRST : TURN_NOW;
}

/* Holds the step if all its workers wait for canaries, and one of those is soaking. */
static void hold_for_soak(struct round *round, const struct canary_groups *groups,
                          struct step *step)
{
    const struct canary_group *soaking = NULL;
    EACH (node, step->nodes) {
        const struct canary_group *group = canary_group_of(groups, step, *node);
        if (map_get(&groups->going, *node)) {
            return;
        }
        soaking = !soaking && group && group->soaking ? group : soaking;
    }
    if (soaking) {
        step->hold =
            (struct hold){ HOLD_SOAK,
                           strf(round->arena, "waits until the canary %s has served for %s",
                                hostlist_fold(round->arena, soaking->canaries),
                                duration_format(round->arena, round->input->policy.soak_seconds)) };
    }
}

static struct map find_begun(const struct round *round, const struct canary_groups *groups)
{
    struct map begun = { 0 };
    EACH (group, *groups) {
        for (size_t i = 0; !(*group)->passed && i < (*group)->canaries.len; i++) {
            const char *node = (*group)->canaries.items[i];
            if (is_being_changed(round->input, node) || is_taken(groups, node)) {
                map_put(round->arena, &begun, node, node);
            }
        }
    }
    return begun;
}

enum canary_turn *canary_choose(struct round *round, struct canary_groups *groups,
                                struct strings nodes)
{
    struct arena *arena = round->arena;
    enum canary_turn *turns = NEW_ARRAY(arena, enum canary_turn, nodes.len);
    enum preference *preferences = NEW_ARRAY(arena, enum preference, nodes.len);
    const struct map begun = find_begun(round, groups);
    for (size_t i = 0; i < nodes.len; i++) {
        preferences[i] = preference_of(groups, nodes.items[i]);
    }
    for (enum preference preference = 0; preference < PREFER_COUNT; preference++) {
        for (size_t i = 0; i < nodes.len; i++) {
            const char *node = nodes.items[i];
            if (preferences[i] != preference) {
                continue;
            }
            turns[i] = choose(round, groups, node, preference, map_get(&begun, node) != NULL);
            if (turns[i] <= TURN_NOW) {
                map_put(arena, &groups->going, node, node);
            }
        }
    }
    return turns;
}

void canary_conclude(struct round *round, const struct canary_groups *groups)
{
    EACH (task, round->tasks) {
        if (task->open && step_rolls(task->step)) {
            hold_for_soak(round, groups, task->step);
        }
    }
    EACH (group, *groups) {
        strings_append(round->arena, &round->decision.waits, (*group)->records);
        round->decision.waits_first |=
            !(*group)->passed || !map_get(&round->input->waits, (*group)->records.items[0]);
    }
}
