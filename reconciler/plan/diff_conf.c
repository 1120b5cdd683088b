#include <inttypes.h>

#include "plan/diff_builder.h"
#include "slurm/redact.h"
#include "slurm/secrets.h"
#include "slurm/value.h"

static bool is_unknown(const struct diff_builder *builder, enum subject subject)
{
    return builder->from->unknown & 1U << subject;
}

static const char *set_of(const struct diff_builder *builder, const char *node)
{
    const struct host *host = state_host(builder->to, node);
    host = host && host->set ? host : state_host(builder->from, node);
    return text_or(host ? host->set : NULL, "workers");
}

static void add_size_step(struct diff_builder *builder, const char *set, int64_t before,
                          int64_t after, struct strings nodes)
{
    struct arena *arena = builder->arena;
    const char *names = nodes.len ? strf(arena, " (%s)", hostlist_fold(arena, nodes)) : "";
    const struct step step = {
        .op = OP_SCALE,
        .verb = after > before ? VERB_ADD : VERB_REMOVE,
        .subject = SUBJECT_SIZE,
        .target = set,
        .summary = strf(arena, "%" PRId64 " -> %s%s", before,
                        text_count(arena, (size_t)after, "worker"), names),
        .before = strf(arena, "%" PRId64, before),
        .after = strf(arena, "%" PRId64, after),
        .nodes = nodes,
    };
    const char *bought = after > before ? diff_purchase(builder, set) : "";
    diff_add_step(builder, &step,
                  strf(arena, "%s\n%s\n%s", set, nodes.len ? "" : step.after, bought));
}

struct set_change {
    const char *name;
    int64_t before, after;
    struct strings joining, leaving;
};

struct set_changes {
    VEC(struct set_change *);
    struct map by_name;
};

static struct set_change *set_change(struct arena *arena, struct set_changes *sets,
                                     const char *name)
{
    struct set_change *set = map_get(&sets->by_name, name);
    if (!set) {
        set = NEW(arena, struct set_change);
        set->name = name;
        map_put(arena, &sets->by_name, name, set);
        PUSH(arena, sets, set);
    }
    return set;
}

static void diff_counts(struct diff_builder *builder)
{
    struct set_changes sets = { 0 };
    EACH (pool, builder->from->pools) {
        set_change(builder->arena, &sets, pool->name)->before = pool->count;
    }
    EACH (pool, builder->to->pools) {
        set_change(builder->arena, &sets, pool->name)->after = pool->count;
    }
    EACH (each, sets) {
        const struct set_change *set = *each;
        if (set->before != set->after) {
            add_size_step(builder, set->name, set->before, set->after, (struct strings){ 0 });
        }
    }
}

static void diff_members(struct diff_builder *builder)
{
    struct arena *arena = builder->arena;
    struct set_changes sets = { 0 };
    EACH (node, builder->from->conf.nodes) {
        set_change(arena, &sets, set_of(builder, node->name))->before++;
    }
    EACH (name, builder->joining) {
        struct set_change *set = set_change(arena, &sets, set_of(builder, *name));
        PUSH(arena, &set->joining, *name);
    }
    EACH (name, builder->leaving) {
        struct set_change *set = set_change(arena, &sets, set_of(builder, *name));
        PUSH(arena, &set->leaving, *name);
    }
    EACH (each, sets) {
        const struct set_change *set = *each;
        int64_t grown = set->before + (int64_t)set->joining.len;
        if (set->joining.len) {
            add_size_step(builder, set->name, set->before, grown, set->joining);
        }
        if (set->leaving.len) {
            add_size_step(builder, set->name, grown, grown - (int64_t)set->leaving.len,
                          set->leaving);
        }
    }
}

/* One step's worth of differing keys. */
struct key_changes {
    struct strings summary, before, after;
};

static const char *value_arrow(struct arena *arena, enum key_scope scope, const char *key,
                               const char *before, const char *after)
{
    return diff_arrow(arena, slurm_value_beside(arena, scope, key, before, after),
                      slurm_value_beside(arena, scope, key, after, before));
}

static void add_key_change(struct arena *arena, struct key_changes *changes, const char *key,
                           const char *before, const char *after)
{
    /* A node has no key that is a time. */
    const char *arrow = value_arrow(arena, KEY_PARTITION, key, before, after);
    PUSH(arena, &changes->summary, strf(arena, "%s %s", key, arrow));
    if (before) {
        PUSH(arena, &changes->before, strf(arena, "%s=%s", key, before));
    }
    if (after) {
        PUSH(arena, &changes->after, strf(arena, "%s=%s", key, after));
    }
}

/* Plans are posted on pull requests, so a value that holds a password is hidden. */
static const char *shown_value(const char *key, const char *value)
{
    return slurm_setting_holds_secret(key, value) ? REDACTED : value;
}

/* A cluster's own value was never reviewed, so more of it is hidden than of a spec's. */
static const char *shown_before(const struct diff_builder *builder, enum key_scope scope,
                                const char *key, const char *before, const char *after)
{
    return builder->from->seen ? redact_found_value(builder->arena, scope, key, before, after)
                               : shown_value(key, before);
}

static struct key_changes compare_keys(const struct diff_builder *builder, enum key_scope scope,
                                       struct settings before, struct settings after)
{
    struct arena *arena = builder->arena;
    struct key_changes changes = { 0 };
    struct strings keys = settings_differences(arena, scope, before, after);
    EACH (key, keys) {
        const char *wanted = settings_get(after, *key);
        add_key_change(arena, &changes, *key,
                       shown_before(builder, scope, *key, settings_get(before, *key), wanted),
                       wanted);
    }
    return changes;
}

static struct step *add_keys_step(struct diff_builder *builder, enum op op, enum subject subject,
                                  const char *target, const struct key_changes *changes)
{
    struct arena *arena = builder->arena;
    const struct step step = {
        .op = op,
        .verb = VERB_CHANGE,
        .subject = subject,
        .target = target,
        .summary = strings_join(arena, changes->summary, ", "),
        .before = strings_join(arena, changes->before, " "),
        .after = strings_join(arena, changes->after, " "),
    };
    return diff_add_step(builder, &step, strf(arena, "%s\n%s", text_or(target, ""), step.after));
}

static const char *describe_nodes(struct arena *arena, const struct conf_partition *partition)
{
    return text_or(hostlist_fold(arena, partition->nodes), text_or(partition->nodes_text, ""));
}

static const char *describe_partition(struct arena *arena, const struct conf_partition *partition)
{
    struct buf text = { .arena = arena };
    buf_printf(&text, "Nodes=%s", describe_nodes(arena, partition));
    EACH (setting, partition->settings) {
        buf_printf(&text, " %s=%s", setting->key, setting->value);
    }
    return buf_text(&text);
}

static void compare_partition_state(const struct diff_builder *builder,
                                    const struct conf_partition *old,
                                    const struct conf_partition *new, struct key_changes *changes)
{
    struct arena *arena = builder->arena;
    if (!settings_get(new->settings, "State") && state_admin_closure(arena, builder->from, old)) {
        return;
    }
    const struct live_partition *live = state_live_partition(builder->from, old->name);
    const char *wanted = partition_file_state(arena, new);
    const char *written = partition_file_state(arena, old);
    if (live && !text_equal(live->state, wanted)) {
        add_key_change(arena, changes, "State", live->state, wanted);
    } else if (!text_equal(written, wanted) || old->mark != MARK_NONE) {
        add_key_change(arena, changes, live ? "State in slurm.conf" : "State", written, wanted);
    }
}

/* With the same static nodes, ALL or a NodeSet still decides which dynamic nodes join. */
static void compare_selectors(const struct diff_builder *builder, const struct conf_partition *old,
                              const struct conf_partition *new, struct key_changes *changes)
{
    struct arena *arena = builder->arena;
    const struct conf *now = &builder->from->conf;
    struct strings wanted = conf_dynamic_selectors(arena, &builder->to->conf, new);
    /* While other steps are due, the new text may mean other static nodes, and cannot be written.
     */
    bool writable = !wanted.len || conf_text_means_nodes(now, new->nodes_text, old->nodes);
    if (writable && !strings_equal(conf_dynamic_selectors(arena, now, old), wanted)) {
        add_key_change(arena, changes, "Nodes",
                       text_or(old->nodes_text, describe_nodes(arena, old)),
                       text_or(new->nodes_text, describe_nodes(arena, new)));
    }
}

static void compare_partitions(struct diff_builder *builder, const struct conf_partition *old,
                               const struct conf_partition *new)
{
    struct arena *arena = builder->arena;
    struct key_changes changes =
        compare_keys(builder, KEY_PARTITION, settings_with(arena, old->settings, "State", NULL),
                     settings_with(arena, new->settings, "State", NULL));
    compare_partition_state(builder, old, new, &changes);
    /* Nodes that join or leave Slurm take their partitions with them, in the step that scales. */
    if (!strings_equal(nodes_without(arena, old->nodes, builder->leaving),
                       nodes_without(arena, new->nodes, builder->joining))) {
        add_key_change(arena, &changes, "Nodes", describe_nodes(arena, old),
                       describe_nodes(arena, new));
    } else if (conf_takes_dynamic_nodes(&builder->from->conf) &&
               conf_takes_dynamic_nodes(&builder->to->conf)) {
        compare_selectors(builder, old, new, &changes);
    }
    if (changes.summary.len) {
        add_keys_step(builder, OP_PARTITION, SUBJECT_PARTITION, new->name, &changes);
    }
}

static void diff_partitions(struct diff_builder *builder)
{
    struct arena *arena = builder->arena;
    struct step step = { .op = OP_PARTITION, .subject = SUBJECT_PARTITION };
    EACH (new, builder->to->conf.partitions) {
        const struct conf_partition *old = state_partition(builder->from, new->name);
        if (old) {
            compare_partitions(builder, old, new);
            continue;
        }
        step.verb = VERB_ADD;
        step.target = new->name;
        step.summary = step.after = describe_partition(arena, new);
        diff_add_step(builder, &step, strf(arena, "%s\n%s", new->name, step.after));
    }
    EACH (old, builder->from->conf.partitions) {
        if (!state_partition(builder->to, old->name)) {
            step.verb = VERB_REMOVE;
            step.target = old->name;
            step.summary = old->mark == MARK_CLOSING ? "remove; takes no new jobs" : "remove";
            step.brief = "remove";
            step.before = describe_partition(arena, old);
            step.after = NULL;
            diff_add_step(builder, &step, old->name);
        }
    }
}

static const char *all_values(struct arena *arena, struct settings settings, const char *key)
{
    struct strings values = settings_get_all(arena, settings, key);
    return values.len ? strings_join(arena, values, "; ") : NULL;
}

static void diff_globals(struct diff_builder *builder)
{
    struct arena *arena = builder->arena;
    struct settings old = builder->from->conf.globals;
    struct settings new = builder->to->conf.globals;
    struct strings keys = settings_differences(arena, KEY_GLOBAL, old, new);
    EACH (key, keys) {
        const char *wanted = all_values(arena, new, *key);
        struct step step = {
            .op = OP_RECONFIGURE,
            .verb = VERB_CHANGE,
            .subject = SUBJECT_SETTING,
            .target = *key,
            .before = shown_before(builder, KEY_GLOBAL, *key, all_values(arena, old, *key), wanted),
            .after = shown_value(*key, wanted),
        };
        step.summary = value_arrow(arena, KEY_GLOBAL, *key, step.before, step.after);
        diff_add_step(builder, &step, strf(arena, "%s\n%s", *key, text_or(wanted, "")));
    }
}

static bool same_addresses(const struct conf_node *a, const struct conf_node *b)
{
    return text_equal(a->addr, b->addr) && text_equal(a->hostname, b->hostname) &&
           text_equal(a->bcast_addr, b->bcast_addr) && text_equal(a->port, b->port);
}

/* The step that makes this change, shared by all nodes that need the same; NULL if none is. */
static struct step *node_step(struct diff_builder *builder, const struct conf_node *old,
                              const struct conf_node *new)
{
    struct arena *arena = builder->arena;
    struct key_changes changes = compare_keys(builder, KEY_NODE, conf_node_settings(arena, old),
                                              conf_node_settings(arena, new));
    if (!changes.summary.len) {
        return NULL;
    }
    const char *key = strf(arena, "node\n%s", strings_join(arena, changes.summary, "\n"));
    struct step *step = map_get(&builder->groups, key);
    if (!step) {
        step = add_keys_step(builder, OP_RECONFIGURE, SUBJECT_NODE, NULL, &changes);
        map_put(arena, &builder->groups, key, step);
    }
    return step;
}

static void diff_nodes(struct diff_builder *builder)
{
    /* The nodes of one NodeName line share their settings, so a run of them is compared once. */
    const struct conf_node *last_old = NULL;
    const struct conf_node *last_new = NULL;
    struct step *step = NULL;
    EACH (new, builder->to->conf.nodes) {
        const struct conf_node *old = state_node(builder->from, new->name);
        if (!old) {
            continue;
        }
        bool as_last = last_old && old->settings.items == last_old->settings.items &&
                       new->settings.items == last_new->settings.items &&same_addresses(old, new) &&
                       same_addresses(last_old, last_new);
        step = as_last ? step : node_step(builder, old, new);
        if (step) {
            PUSH(builder->arena, &step->nodes, new->name);
        }
        last_old = old;
        last_new = new;
    }
}

void diff_conf(struct diff_builder *builder)
{
    if (!is_unknown(builder, SUBJECT_SIZE)) {
        bool named = builder->from->conf.nodes.len || builder->to->conf.nodes.len;
        (named ? diff_members : diff_counts)(builder);
    }
    if (!is_unknown(builder, SUBJECT_PARTITION)) {
        diff_partitions(builder);
    }
    if (!is_unknown(builder, SUBJECT_SETTING)) {
        diff_globals(builder);
    }
    if (!is_unknown(builder, SUBJECT_NODE)) {
        diff_nodes(builder);
    }
}
