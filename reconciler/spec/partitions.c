/* From `partitions` to Slurm's partitions: defaults filled in, and `nodes` expanded. */
#include <string.h>

#include "slurm/conf_parse.h"
#include "slurm/hostlist.h"
#include "slurm/timelimit.h"
#include "slurm/value.h"
#include "spec/decode.h"
#include "spec/slurm_settings.h"
#include "spec/types.h"

struct builder {
    struct decoder *decoder;
    const struct spec *spec;
    const struct node_index *index;
    const struct tree *tree; /* `partitions` */
    struct map sets;         /* name to struct node_set */
    struct map slurm_sets;   /* a NodeSet's name to its struct strings */
    struct strings all;      /* sorted; filled when first needed */
    bool hidden;             /* the platform does not tell its nodes' names */
};

/* The `nodes` of a partition or reservation. */
struct node_selection {
    const char *owner; /* for messages */
    struct strings nodes;
    struct strings words; /* the same, in terms that Slurm knows */
    bool all, names_slurm_set;
};

static struct strings all_nodes(struct builder *builder)
{
    if (!builder->all.len) {
        EACH (node, builder->spec->conf.nodes) {
            PUSH(builder->decoder->arena, &builder->all, node->name);
        }
        hostlist_sort(&builder->all);
    }
    return builder->all;
}

static const char *first_unknown(const struct builder *builder, struct strings names, size_t from)
{
    for (size_t i = from; builder->index->complete && !builder->hidden && i < names.len; i++) {
        if (!map_get(&builder->index->sets_by_node, names.items[i])) {
            return names.items[i];
        }
    }
    return NULL;
}

static void hint_at_nodes(struct builder *builder, const char *name)
{
    struct decoder *decoder = builder->decoder;
    struct strings sets = { 0 };
    EACH (set, builder->spec->sets) {
        if (strings_contain(set->hosts, name)) {
            diag_hint(decoder->diags,
                      "it is a spare host of \"%s\": only the first `workers` are in Slurm",
                      set->name);
            return;
        }
        PUSH(decoder->arena, &sets, set->name);
    }
    const char *closest = strings_closest(sets, name);
    if (closest && !strpbrk(name, "0123456789")) {
        diag_hint(decoder->diags, "did you mean \"%s\"?", closest);
    } else {
        diag_hint(decoder->diags, "the sets are %s; the nodes are %s",
                  strings_join(decoder->arena, sets, ", "),
                  text_or(hostlist_fold(decoder->arena, all_nodes(builder)), "none"));
    }
}

/* The NodeSet lines of slurmConf. */
static void read_slurm_sets(struct builder *builder)
{
    struct decoder *decoder = builder->decoder;
    const struct spec *spec = builder->spec;
    struct position at = AT(spec->tree, "slurmConf", "NodeSet");
    EACH (setting, spec->slurm_conf) {
        if (!text_equal(setting->key, "NodeSet")) {
            continue;
        }
        const char *name =
            text_slice(decoder->arena, setting->value, strcspn(setting->value, " \t"));
        struct strings *nodes = NEW(decoder->arena, struct strings);
        struct error err;
        if (map_get(&builder->slurm_sets, name) || map_get(&builder->index->sets_by_node, name)) {
            diag_error(decoder->diags, at, "conflict",
                       "NodeSet \"%s\" has the name of a node or another NodeSet", name);
        } else if (!names_allow(decoder, at, spec->conf.nodes.len)) {
            return;
        } else if (conf_expand_nodes(decoder->arena, &spec->conf, name, nodes, &err) < 0) {
            if (builder->index->complete && !builder->hidden) {
                diag_error(decoder->diags, at, "unknown-node", "NodeSet \"%s\": %s", name,
                           err.message);
            }
        } else if (first_unknown(builder, *nodes, 0)) {
            diag_error(decoder->diags, at, "unknown-node",
                       "NodeSet \"%s\" names unknown node \"%s\"", name,
                       first_unknown(builder, *nodes, 0));
        }
        map_put(decoder->arena, &builder->slurm_sets, name, nodes);
    }
}

static void select_names(struct builder *builder, struct node_selection *selection,
                         struct position at, struct strings names)
{
    if (names_allow(builder->decoder, at, names.len)) {
        EACH (name, names) {
            PUSH(builder->decoder->arena, &selection->nodes, *name);
        }
    }
}

static void select_word(struct builder *builder, struct node_selection *selection,
                        struct position at, const char *word)
{
    struct decoder *decoder = builder->decoder;
    const struct node_set *set = map_get(&builder->sets, word);
    const struct strings *slurm_set = map_get(&builder->slurm_sets, word);
    const struct node_set *holder = map_get(&builder->index->sets_by_node, word);
    size_t first = selection->nodes.len;
    if (text_equal_nocase(word, "ALL") || (set && builder->hidden)) {
        selection->all = true;
    } else if (set && (slurm_set || (holder && (holder != set || set->nodes.len > 1)))) {
        diag_error(decoder->diags, at, "conflict", "\"%s\" is both a node set and %s", word,
                   slurm_set ? "a NodeSet in slurmConf" : "a node");
        diag_hint(decoder->diags, "rename the set");
    } else if (set || slurm_set) {
        select_names(builder, selection, at, set ? set->nodes : *slurm_set);
        selection->names_slurm_set |= !set;
    } else if (names_expand(decoder, at, word, &selection->nodes)) {
        const char *unknown = first_unknown(builder, selection->nodes, first);
        if (unknown) {
            diag_error(decoder->diags, at, "unknown-node", "%s names unknown %s \"%s\"",
                       selection->owner, strchr(word, '[') ? "node" : "node or node set", unknown);
            hint_at_nodes(builder, unknown);
        }
    }
    PUSH(decoder->arena, &selection->words, word);
}

/* Splits at the commas and spaces outside brackets. */
static void select_text(struct builder *builder, struct node_selection *selection,
                        const struct tree *item)
{
    for (const char *start = item->text; *start;) {
        const char *end = start;
        for (bool inside = false; *end && (inside || !strchr(", \t\n", *end)); end++) {
            inside = *end == '[' || (inside && *end != ']');
        }
        if (end > start) {
            select_word(builder, selection, item->at,
                        text_slice(builder->decoder->arena, start, (size_t)(end - start)));
        }
        start = end + (*end != '\0');
    }
}

/* Slurm does not know our sets, so they are written as their nodes. */
static const char *slurm_text(struct builder *builder, struct strings words)
{
    struct arena *arena = builder->decoder->arena;
    struct strings parts = { 0 };
    EACH (word, words) {
        const struct node_set *set = map_get(&builder->sets, *word);
        if (!set || set->nodes.len) {
            PUSH(arena, &parts, set ? hostlist_fold(arena, set->nodes) : *word);
        }
    }
    return strings_join(arena, parts, ",");
}

/* The partition's own entry for a key, else DEFAULT's. */
static const struct tree *holder_of(const struct builder *builder, const char *partition,
                                    const char *key)
{
    const struct tree *own = tree_get(builder->tree, partition);
    const struct tree *defaults = tree_get(builder->tree, "DEFAULT");
    return tree_get(own, key) || !tree_get(defaults, key) ? own : defaults;
}

static void resolve_nodes(struct builder *builder, struct conf_partition *partition, bool readable)
{
    const struct tree *written = tree_get(holder_of(builder, partition->name, "Nodes"), "Nodes");
    if (!written) {
        diag_warning(
            builder->decoder->diags, KEY_AT(builder->tree, partition->name), "empty-partition",
            "partition \"%s\" has no nodes, so its jobs will never start", partition->name);
        diag_hint(builder->decoder->diags, "add nodes: ALL, or nodes: \"\" if that is meant");
        return;
    }
    struct node_selection selection = { .owner = strf(builder->decoder->arena, "partition \"%s\"",
                                                      partition->name) };
    for (size_t i = 0; readable && i < tree_count(written); i++) {
        if (tree_item(written, i)->text) {
            select_text(builder, &selection, tree_item(written, i));
        }
    }
    /* For ALL, and for a NodeSet's Feature, rendering and planning go through every node. */
    if ((selection.all || selection.names_slurm_set) &&
        !names_allow(builder->decoder, written->at, builder->spec->conf.nodes.len)) {
        return;
    }
    if (selection.all) {
        partition->nodes = all_nodes(builder);
        partition->nodes_text = "ALL";
        return;
    }
    hostlist_sort(&selection.nodes);
    partition->nodes = selection.nodes;
    partition->nodes_text = selection.names_slurm_set ? slurm_text(builder, selection.words) : NULL;
}

/*
 * Where the partition's Priority is written, or NULL. Normalizing has replaced it by
 * PriorityJobFactor and PriorityTier, both at that position.
 */
static const struct position *priority_at(const struct tree *partition)
{
    const struct tree_entry *factor = tree_find(partition, "PriorityJobFactor");
    const struct tree_entry *tier = tree_find(partition, "PriorityTier");
    bool one = factor && tier && tier->value->kind != TREE_NULL &&
               factor->at.file == tier->at.file && factor->at.line == tier->at.line &&
               factor->at.column == tier->at.column && tier->at.line;
    return one ? &tier->at : NULL;
}

/* In Slurm even DEFAULT's Priority beats a partition's PriorityJobFactor and PriorityTier. */
static void yield_to_priority(const struct builder *builder, struct conf_partition *written)
{
    const struct position *priority = priority_at(tree_get(builder->tree, "DEFAULT"));
    const struct tree *own = tree_get(builder->tree, written->name);
    if (!priority || priority_at(own)) {
        return;
    }
    for (const char *const *key = ARGV("PriorityJobFactor", "PriorityTier"); *key; key++) {
        if (settings_get(written->settings, *key)) {
            slurm_warn_priority_wins(builder->decoder->diags, tree_find(own, *key), *priority);
            written->settings =
                settings_with(builder->decoder->arena, written->settings, *key, NULL);
        }
    }
}

static struct settings read_defaults(const struct builder *builder)
{
    struct decoder *decoder = builder->decoder;
    struct settings written = { 0 };
    EACH (partition, builder->spec->partitions) {
        written = text_equal(partition->name, "DEFAULT") ? partition->settings : written;
    }
    struct settings inherited = partition_defaults_inherited(decoder->arena, written);
    EACH (setting, written) {
        if (!settings_get(inherited, setting->key)) {
            diag_warning(decoder->diags, KEY_AT(builder->tree, "DEFAULT", setting->key),
                         "ignored-slurm-key", "Slurm passes %s from DEFAULT to no partition",
                         setting->key);
            diag_hint(decoder->diags, "set it in each partition");
        }
    }
    return inherited;
}

static struct conf_partition resolve(struct builder *builder, const struct conf_partition *written,
                                     struct settings defaults)
{
    struct arena *arena = builder->decoder->arena;
    struct conf_partition partition = { .name = written->name };
    EACH (setting, written->settings) {
        if (!text_equal(setting->key, "Nodes")) {
            PUSH(arena, &partition.settings, *setting);
        }
    }
    EACH (setting, defaults) {
        if (!text_equal(setting->key, "Nodes") && !settings_get(written->settings, setting->key)) {
            PUSH(arena, &partition.settings, *setting);
        }
    }
    resolve_nodes(builder, &partition,
                  settings_get(written->settings, "Nodes") || settings_get(defaults, "Nodes"));
    return partition;
}

static void check_times(const struct builder *builder, const struct conf_partition *partition)
{
    const char *usual = settings_get(partition->settings, "DefaultTime");
    const char *most = settings_get(partition->settings, "MaxTime");
    if (timelimit_exceeds(usual, most)) {
        diag_error(builder->decoder->diags,
                   AT(holder_of(builder, partition->name, "DefaultTime"), "DefaultTime"),
                   "default-time", "partition \"%s\" has DefaultTime %s, above its MaxTime %s",
                   partition->name, usual, most);
        diag_hint(builder->decoder->diags, "lower DefaultTime, or raise MaxTime");
    }
}

static void check_one_default(const struct builder *builder)
{
    const char *first = NULL;
    EACH (partition, builder->spec->conf.partitions) {
        if (!slurm_is_yes(settings_get(partition->settings, "Default"))) {
            continue;
        }
        if (first) {
            diag_error(builder->decoder->diags,
                       KEY_AT(holder_of(builder, partition->name, "Default"), "Default"),
                       "two-defaults", "partitions \"%s\" and \"%s\" are both the default", first,
                       partition->name);
            diag_hint(builder->decoder->diags, "keep default: true in one of them");
        }
        first = text_or(first, partition->name);
    }
}

static struct builder builder_for(struct decoder *decoder, const struct spec *spec,
                                  const struct node_index *nodes)
{
    struct builder builder = {
        .decoder = decoder,
        .spec = spec,
        .index = nodes,
        .tree = tree_get(spec->tree, "partitions"),
        .hidden = !spec->platform->node_prefix && !(spec->platform->features & FEATURE_HOSTS),
    };
    EACH (set, spec->sets) {
        map_put(decoder->arena, &builder.sets, set->name, set);
    }
    read_slurm_sets(&builder);
    return builder;
}

struct strings spec_select_nodes(struct decoder *decoder, const struct spec *spec,
                                 const struct node_index *nodes, const char *owner,
                                 const struct tree *written, bool *all)
{
    struct builder builder = builder_for(decoder, spec, nodes);
    struct node_selection selection = { .owner = owner };
    for (size_t i = 0; i < tree_count(written); i++) {
        if (tree_item(written, i)->text) {
            select_text(&builder, &selection, tree_item(written, i));
        }
    }
    *all = selection.all;
    if (selection.all && names_allow(decoder, written->at, spec->conf.nodes.len)) {
        return all_nodes(&builder);
    }
    hostlist_sort(&selection.nodes);
    return selection.nodes;
}

void spec_build_partitions(struct decoder *decoder, struct spec *spec,
                           const struct node_index *nodes)
{
    struct builder builder = builder_for(decoder, spec, nodes);
    const struct settings defaults = read_defaults(&builder);
    EACH (written, spec->partitions) {
        if (!text_equal_nocase(written->name, "DEFAULT")) {
            yield_to_priority(&builder, written);
            struct conf_partition partition = resolve(&builder, written, defaults);
            check_times(&builder, &partition);
            PUSH(decoder->arena, &spec->conf.partitions, partition);
        } else if (!text_equal(written->name, "DEFAULT")) {
            diag_error(decoder->diags, KEY_AT(builder.tree, written->name), "reserved-name",
                       "Slurm cannot have a partition named \"%s\"", written->name);
            diag_hint(decoder->diags, "write DEFAULT for every partition's defaults, or choose "
                                      "another name and set default: true");
        }
    }
    check_one_default(&builder);
}
