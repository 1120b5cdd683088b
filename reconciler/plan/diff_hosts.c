#include "base/fs.h"
#include "plan/diff_builder.h"
#include "slurm/gres_conf.h"

/* Running jobs are waited for, as the nodes are emptied first. */
static const char *loses_work_dir(struct arena *arena, const struct state *observed,
                                  const struct step *step, const struct job *job)
{
    (void)observed;
    const struct item *volume = step->new_item ? step->new_item : step->old_item;
    if (!job->pending || !job->work_dir || !path_is_within(job->work_dir, volume->id)) {
        return NULL;
    }
    const char *cause = !step->new_item             ? "it would fail without"
                        : step->new_item->read_only ? "it could not write to"
                                                    : "the new source may lack";
    return strf(arena, "%s its working directory, %s", cause, job->work_dir);
}

static bool takes_files_away(const struct item *old, const struct item *new)
{
    return !new || (new->read_only && !old->read_only) ||
           (old->source && !text_equal(old->source, new->source));
}

static struct step *add_item_step(struct diff_builder *builder, const struct item *old,
                                  const struct item *new, const char *goal, bool on_host)
{
    const struct item *item = new ? new : old;
    struct step step = {
        .verb = VERB_CHANGE,
        .subject = item->subject,
        .target = item->label,
        .summary = item->shown,
        .before = old ? old->shown : NULL,
        .after = new ? new->shown : NULL,
        .old_item = old,
        .new_item = new,
    };
    if (item->subject == SUBJECT_IMAGE) {
        step.target = on_host ? NULL : item->label;
        step.summary = old && old->condition == ITEM_UNRECORDED
                           ? strf(builder->arena, "%s is running already", step.after)
                           : diff_arrow(builder->arena, step.before, step.after);
    } else if (old && new) {
        step.summary = diff_arrow(builder->arena, step.before, step.after);
    } else {
        step.verb = new ? VERB_ADD : VERB_REMOVE;
    }
    /* A title has no sign before it, as a plan's row has. */
    if (step.verb != VERB_CHANGE && item->subject != SUBJECT_VOLUME) {
        step.brief = strf(builder->arena, "%s %s", new ? "add, as" : "remove, was", item->shown);
    }
    if (item->subject == SUBJECT_VOLUME && old && takes_files_away(old, new)) {
        step.job_tests.harms = loses_work_dir;
    }
    if (item->subject == SUBJECT_FILE && text_equal(item->id, GRES_CONF)) {
        step.nodes = builder->node_changes->gres.rolling;
        if (step.nodes.len) {
            step.summary = strf(builder->arena, "other devices for %s",
                                hostlist_fold(builder->arena, step.nodes));
        }
    }
    step.op = kind_op(item->subject, step.verb);
    return diff_add_step(builder, &step, goal);
}

/* One side may be NULL. Hosts that need the same change share a step. */
static struct step *change_item(struct diff_builder *builder, const struct item *old,
                                const struct item *new, const char *host)
{
    struct arena *arena = builder->arena;
    const struct item *item = new ? new : old;
    const char *goal = strf(arena, "%s\n%s", item->id, new ? new->value : "");
    const char *key = strf(arena, "%d %d\n%s\n%s", (int)item->subject,
                           old ? (int)old->condition : -1, old ? old->value : "", goal);
    struct step *step = map_get(&builder->groups, key);
    if (!step) {
        step = add_item_step(builder, old, new, goal, host != NULL);
        map_put(arena, &builder->groups, key, step);
    }
    if (host) {
        PUSH(arena, &step->nodes, host);
    }
    return step;
}

struct item_index {
    struct map by_id[SUBJECT_COUNT];
};

static void index_put(struct arena *arena, struct item_index *index, const struct item *item)
{
    map_put(arena, &index->by_id[item->subject], item->id, item);
}

/* The item with the same subject and id as `like`, or NULL. */
static const struct item *index_get(const struct item_index *index, const struct item *like)
{
    return map_get(&index->by_id[like->subject], like->id);
}

/* Of two with one subject and id, the first counts. */
static struct item_index index_items(struct arena *arena, struct items items)
{
    struct item_index index = { 0 };
    for (size_t i = items.len; i-- > 0;) {
        index_put(arena, &index, &items.items[i]);
    }
    return index;
}

/* Returns the steps that the differences belong to. */
static struct step_refs diff_items(struct diff_builder *builder, struct items old_items,
                                   struct items new_items, unsigned unknown, const char *host)
{
    SCOPED_ARENA(scratch);
    const struct item_index old_index = index_items(scratch, old_items);
    const struct item_index new_index = index_items(scratch, new_items);
    struct step_refs steps = { 0 };
    EACH (new, new_items) {
        const struct item *old = index_get(&old_index, new);
        if (!(unknown & 1U << new->subject) && !item_matches(old, new)) {
            struct step *step = change_item(builder, old, new, host);
            PUSH(builder->arena, &steps, step);
        }
    }
    EACH (old, old_items) {
        /* A spec that names no image leaves nodes with the one that they have. */
        if (old->subject != SUBJECT_IMAGE && !index_get(&new_index, old)) {
            struct step *step = change_item(builder, old, NULL, host);
            PUSH(builder->arena, &steps, step);
        }
    }
    return steps;
}

static bool share_items(const struct host *a, const struct host *b)
{
    return a && a->items.items == b->items.items && a->items.len == b->items.len &&
           a->unknown == b->unknown;
}

/* Projected workers share their lists of items, so a run of such hosts is compared once. */
static void diff_host_items(struct diff_builder *builder)
{
    static const struct host bare = { 0 };
    const struct state *from = builder->from;
    const struct host *last_old = NULL;
    const struct host *last_new = NULL;
    struct step_refs steps = { 0 };
    EACH (new, builder->to->hosts) {
        const struct host *old = state_host(from, new->name);
        old = old ? old : &bare;
        /* A joining node gets its items in the step that scales. */
        if (!state_host_in_service(from, new)) {
            continue;
        }
        if (share_items(last_old, old) && share_items(last_new, new)) {
            EACH (step, steps) {
                PUSH(builder->arena, &(*step)->nodes, new->name);
            }
            continue;
        }
        steps =
            diff_items(builder, old->items, new->items, old->unknown | from->unknown, new->name);
        last_old = old;
        last_new = new;
    }
}

/* The items of `to`'s plain workers, and those that only other hosts have. */
struct wanted_items {
    struct item_index on_workers, elsewhere;
};

static struct wanted_items index_wanted_items(struct arena *arena, const struct state *to)
{
    struct wanted_items wanted = { 0 };
    const struct host *last = NULL;
    EACH (host, to->hosts) {
        if (share_items(last, host) && last->roles == host->roles) {
            continue;
        }
        last = host;
        EACH (item, host->items) {
            if (host->roles == ROLE_WORKER && !index_get(&wanted.on_workers, item)) {
                index_put(arena, &wanted.on_workers, item);
            } else if (host->roles & ROLE_WORKER || item->subject == SUBJECT_USER) {
                index_put(arena, &wanted.elsewhere, item);
            }
        }
    }
    return wanted;
}

/* The item as a plain worker is to have it, else `old` if another node is to have one, else NULL.
 */
static const struct item *wanted_on_nodes(const struct wanted_items *wanted, const struct item *old)
{
    const struct item *item = index_get(&wanted->on_workers, old);
    return !item && index_get(&wanted->elsewhere, old) ? old : item;
}

/*
 * Compares users, keys and secret files on hosts that are joining or leaving. A node keeps the
 * spec's users until it has left, since their jobs may run there. Any other such host loses them
 * all.
 */
static void diff_access_elsewhere(struct diff_builder *builder)
{
    SCOPED_ARENA(scratch);
    const struct wanted_items wanted = index_wanted_items(scratch, builder->to);
    EACH (host, builder->from->hosts) {
        if (state_host(builder->to, host->name) && state_host_in_service(builder->from, host)) {
            continue;
        }
        bool is_node = host->roles & ROLE_WORKER && !host->former;
        EACH (old, host->items) {
            bool jobs_need_it = old->subject == SUBJECT_USER || old->subject == SUBJECT_SECRET;
            const struct item *new = jobs_need_it &&is_node ? wanted_on_nodes(&wanted, old) : NULL;
            if ((jobs_need_it || old->subject == SUBJECT_KEYS) && !item_matches(old, new)) {
                change_item(builder, old, new, host->name);
            }
        }
    }
}

/* Adds the host to the step for this kind of trouble. */
static void add_trouble(struct diff_builder *builder, enum op op, enum subject subject,
                        const char *summary, const char *host)
{
    struct arena *arena = builder->arena;
    const char *key = strf(arena, "%d\n%s", kind_row(subject)->goal_number, summary);
    struct step *step = map_get(&builder->groups, key);
    if (!step) {
        enum verb verb = subject == SUBJECT_RETIRE ? VERB_REMOVE : VERB_CHANGE;
        const struct step new = { .op = op, .verb = verb, .subject = subject, .summary = summary };
        step = diff_add_step(builder, &new, key);
        map_put(arena, &builder->groups, key, step);
    }
    PUSH(arena, &step->nodes, host);
}

/*
 * Has an admin drained this worker, and is it free of jobs? Then we leave it alone if it is down.
 */
static bool is_set_aside(const struct state *state, const struct host *host)
{
    return host->roles == ROLE_WORKER && state_drain_owner(state, host->name) == CLOSED_BY_OTHERS &&
           !(state_live_node(state, host->name)->flags & NODE_BUSY);
}

void diff_daemons(struct diff_builder *builder)
{
    const struct state *from = builder->from;
    EACH (host, from->hosts) {
        /* A node that awaits its health check has its daemon started by that check. */
        bool left_alone = host->busy || host->needs_health_check || is_set_aside(from, host);
        /* A login node or controller that is to be a worker too gets its slurmd as it joins. */
        left_alone |= text_equal(host->stopped, "slurmd") && !state_node(from, host->name);
        /* The other nodes have steps of their own, and the new one starts in a later round. */
        left_alone |= host->unknown_to_others;
        if (host->stopped && !left_alone && state_host_in_service(from, host)) {
            add_trouble(builder, OP_RESTART, SUBJECT_DAEMON,
                        strf(builder->arena, "%s %s", host->stopped,
                             text_or(host->stop_cause, "is not running")),
                        host->name);
        }
    }
}

static void diff_troubles(struct diff_builder *builder)
{
    const struct state *from = builder->from;
    EACH (host, from->hosts) {
        const char *name = host->name;
        if (host->former && host->unreachable) {
            add_trouble(builder, OP_USER, SUBJECT_UNSEEN,
                        "has left, and loses its access once it answers", name);
            continue;
        }
        if (host->revoked_sessions) {
            add_trouble(builder, OP_SSH_KEYS, SUBJECT_SESSIONS,
                        "end any session that a removed key opened", name);
        }
        if (host->unread) {
            add_trouble(builder, OP_RECONFIGURE, SUBJECT_UNSEEN, "cannot be compared in full",
                        name);
        }
        if (!state_host_in_service(from, host)) {
            if (!state_node(builder->to, name) && (!host->former || host->stage)) {
                add_trouble(builder, OP_SCALE, SUBJECT_RETIRE, "release (not in Slurm)", name);
            }
            continue;
        }
        bool leaving = hostlist_has(builder->leaving, name);
        if (host->unreachable && !leaving && !is_set_aside(from, host)) {
            add_trouble(builder, OP_RECONFIGURE, SUBJECT_UNSEEN, "catches up once it answers",
                        name);
        }
        if (host->stale && !host->unreachable) {
            add_trouble(builder, OP_RECONFIGURE, SUBJECT_STALE,
                        host->asleep ? "slept through a change, and is powered up to catch up"
                                     : "behind the controller's files",
                        name);
        }
    }
}

void diff_drains(struct diff_builder *builder)
{
    const struct state *from = builder->from;
    struct map needed = { 0 };
    EACH (each, builder->steps) {
        const struct step *step = *each;
        if (step_empties_cluster(step)) {
            return;
        }
        for (size_t i = 0; step->method.drains && i < step->nodes.len; i++) {
            map_put(builder->arena, &needed, step->nodes.items[i], step);
        }
    }
    struct strings names = state_node_names(builder->arena, from);
    EACH (name, names) {
        const struct host *host = state_host(from, *name);
        bool ours = (host && host->needs_health_check) ||
                    state_drain_owner(from, *name) == CLOSED_BY_US ||
                    state_node_awaits_return(from, *name);
        if (ours && !(host && (host->unreachable || host->lacks)) && !map_get(&needed, *name)) {
            add_trouble(builder, OP_RESTART, SUBJECT_RESUME, "check health, then resume", *name);
        }
    }
}

/*
 * Is a daemon of a controller, such as munged, to be started? That would explain why slurmctld does
 * not answer.
 */
static bool restarts_on_a_controller(const struct diff_builder *builder)
{
    EACH (step, builder->steps) {
        for (size_t i = 0; (*step)->subject == SUBJECT_DAEMON && i < (*step)->nodes.len; i++) {
            if (state_host(builder->from, (*step)->nodes.items[i])->roles & ROLE_CONTROLLER) {
                return true;
            }
        }
    }
    return false;
}

void diff_hosts(struct diff_builder *builder)
{
    const struct state *from = builder->from;
    diff_items(builder, from->items, builder->to->items, from->unknown, NULL);
    diff_host_items(builder);
    diff_access_elsewhere(builder);
    diff_daemons(builder);
    diff_troubles(builder);
    if (state_seen(from)->visibility == VISIBILITY_LOST && !state_seen(from)->controller_down &&
        !restarts_on_a_controller(builder)) {
        const struct step step = {
            .op = OP_RECONFIGURE,
            .verb = VERB_CHANGE,
            .subject = SUBJECT_UNSEEN,
            .target = "slurmctld",
            .summary = "does not answer",
        };
        diff_add_step(builder, &step, step.target);
    }
}
