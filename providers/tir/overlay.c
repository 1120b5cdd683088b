#include "tir/overlay.h"

#include <string.h>

#include "slurm/value.h"

/* A mount point shows that a volume is there, but not which: a change of volume needs `resolve`. */
static void see_volumes(struct arena *arena, const struct state *desired, struct strings mounts,
                        struct state *observed)
{
    struct items items = { 0 };
    EACH (item, observed->items) {
        if (item->subject != SUBJECT_VOLUME || strings_contain(mounts, item->id)) {
            PUSH(arena, &items, *item);
        }
    }
    EACH (item, desired->items) {
        if (item->subject == SUBJECT_VOLUME && strings_contain(mounts, item->id) &&
            !items_find(items, SUBJECT_VOLUME, item->id)) {
            PUSH(arena, &items, *item);
        }
    }
    observed->items = items;
}

/* A key that the spec has changed keeps the value that we remember, until Slurm shows the new. */
static struct settings see_keys(struct arena *arena, const struct conf_partition *wanted,
                                const struct conf_partition *remembered,
                                const struct live_partition *live)
{
    struct settings seen = wanted->settings;
    struct strings keys = settings_differences(arena, KEY_PARTITION, remembered->settings, seen);
    EACH (key, keys) {
        const char *shown = settings_get(live->reported, *key);
        bool made = shown && slurm_value_equal(KEY_PARTITION, *key, shown,
                                               settings_get(wanted->settings, *key));
        bool by_admin = remembered->mark == MARK_KEPT && text_equal(*key, "State");
        if (!made && !by_admin) {
            seen = settings_with(arena, seen, *key, settings_get(remembered->settings, *key));
        }
    }
    return seen;
}

static struct conf_partition see_partition(struct arena *arena, const struct state *observed,
                                           const struct conf_partition *known,
                                           const struct live_partition *live)
{
    struct conf_partition seen = *known;
    const struct conf_partition *remembered = conf_find_partition(&observed->conf, live->name);
    seen.settings = remembered ? see_keys(arena, known, remembered, live) : seen.settings;
    const char *time = settings_get(live->reported, "MaxTime");
    if (time && !slurm_value_equal(KEY_PARTITION, "MaxTime", time,
                                   settings_get(seen.settings, "MaxTime"))) {
        seen.settings = settings_with(arena, seen.settings, "MaxTime", time);
    }
    /* TIR stores ALL as a list of names, which lacks the nodes of a later scale-up. */
    if (!known->nodes_text || !strings_equal(live->nodes, state_node_names(arena, observed))) {
        seen.nodes = live->nodes;
        seen.nodes_text = NULL;
    }
    return seen;
}

/* A partition that we do not remember and the spec does not name is TIR's or an admin's, and is
 * left alone. */
static void see_partitions(struct arena *arena, const struct state *desired, struct state *observed)
{
    struct conf_partitions partitions = { 0 };
    EACH (live, observed->seen->live.partitions) {
        const struct conf_partition *known = conf_find_partition(&desired->conf, live->name);
        /* A spec's ALL has no names here, and so would equal a partition that has lost its nodes.
         */
        if (known && !known->nodes.len && !live->nodes.len && observed->seen->live.nodes.len) {
            continue;
        }
        known = known ? known : conf_find_partition(&observed->conf, live->name);
        if (known) {
            PUSH(arena, &partitions, see_partition(arena, observed, known, live));
        }
    }
    observed->conf.partitions = partitions;
}

/* Slurm prints many values in another form than they were given. So a value that matches the spec
 * is believed, but one that differs is believed only if both are numbers. */
static void see_settings(struct arena *arena, const struct state *desired, struct state *observed)
{
    EACH (setting, desired->conf.globals) {
        const char *shown = settings_get(observed->seen->live.config, setting->key);
        const char *value = shown ? text_slice(arena, shown, strcspn(shown, " ")) : NULL;
        int64_t number = 0;
        bool counts = text_to_int(value, &number) && text_to_int(setting->value, &number);
        if (value &&
            (counts || slurm_value_equal(KEY_GLOBAL, setting->key, value, setting->value))) {
            observed->conf.globals =
                settings_with(arena, observed->conf.globals, setting->key, value);
        }
    }
}

void tir_overlay_live(struct arena *arena, const struct state *desired, struct strings mounts,
                      struct state *observed)
{
    see_volumes(arena, desired, mounts, observed);
    see_settings(arena, desired, observed);
    /* PrivateData can hide the partitions, and while workers restart they lack some nodes. */
    if (observed->seen->live.partitions.len && !observed->seen->busy) {
        see_partitions(arena, desired, observed);
    }
}
