/* Drops the parts of a slurm.conf that Slurm would refuse, with a warning for each. */
#include <string.h>

#include "import/importer.h"
#include "slurm/hostlist.h"
#include "slurm/line.h"
#include "slurm/timelimit.h"
#include "slurm/value.h"

/* One thing that is dropped for one reason, from any number of nodes or partitions. */
struct drop {
    const char *what, *why;
    enum key_scope scope;
    struct strings owners;
};

struct cleaner {
    struct importer *importer;
    struct arena *arena;
    struct {
        VEC(struct drop *);
    } drops;
    struct map drops_by_text;
    struct map nodes;
    enum key_scope scope;  /* of the settings at hand */
    struct strings owners; /* the nodes or the partition that they belong to */
};

static void drop(struct cleaner *cleaner, const char *what, const char *why)
{
    const char *text = strf(cleaner->arena, "%u %s: %s", cleaner->scope, what, why);
    struct drop *found = map_get(&cleaner->drops_by_text, text);
    if (!found) {
        found = NEW(cleaner->arena, struct drop);
        *found = (struct drop){ .what = what, .why = why, .scope = cleaner->scope };
        map_put(cleaner->arena, &cleaner->drops_by_text, text, found);
        PUSH(cleaner->arena, &cleaner->drops, found);
    }
    strings_append(cleaner->arena, &found->owners, cleaner->owners);
}

static void report_drops(const struct cleaner *cleaner)
{
    struct arena *arena = cleaner->arena;
    EACH (each, cleaner->drops) {
        const struct drop *dropped = *each;
        const char *from = "";
        if (dropped->scope != KEY_GLOBAL) {
            bool nodes = dropped->scope == KEY_NODE;
            from = strf(arena, " from %s%s %s", nodes ? "node" : "partition",
                        dropped->owners.len > 1 ? "s" : "",
                        nodes ? hostlist_fold(arena, dropped->owners)
                              : strings_join(arena, dropped->owners, ", "));
        }
        import_warn(cleaner->importer, "dropped %s%s: %s", dropped->what, from, dropped->why);
    }
}

/* Keys and values */

/* Why Slurm would not start with this key, or NULL. */
static const char *key_problem(const struct cleaner *cleaner, const struct slurm_key *key,
                               const char *value)
{
    struct arena *arena = cleaner->arena;
    int version = cleaner->importer->slurm_version;
    enum key_status status = key ? slurm_key_status(key, version, value) : KEY_REMOVED;
    if (status == KEY_OK || status == KEY_DEPRECATED || status == KEY_IGNORED) {
        return NULL;
    }
    const char *why = "no supported Slurm accepts it";
    if (key && version) {
        why = strf(arena, "Slurm %s does not accept it", slurm_version_format(arena, version));
    }
    if (key && key->use_instead) {
        return strf(arena, "%s; see %s", why, key->use_instead);
    }
    return why;
}

/* Why Slurm refuses the value. NULL if it accepts it, or if a newer Slurm may. */
static const char *value_problem(const struct cleaner *cleaner, const struct slurm_key *key,
                                 const char *value)
{
    struct value_problem problem =
        slurm_value_check(cleaner->arena, key, cleaner->importer->slurm_version, value);
    if (problem.may_be_newer) {
        return NULL;
    }
    return problem.hint ? strf(cleaner->arena, "%s; %s", problem.message, problem.hint)
                        : problem.message;
}

static const char *join_kept(struct arena *arena, struct strings options, const bool *kept)
{
    struct strings list = { 0 };
    for (size_t i = 0; i < options.len; i++) {
        if (kept[i]) {
            PUSH(arena, &list, options.items[i]);
        }
    }
    return list.len ? strings_join(arena, list, ",") : NULL;
}

/* The comma-separated value without the options that Slurm refuses. NULL if none is left. */
static const char *good_options(struct cleaner *cleaner, const struct slurm_key *key,
                                const char *value)
{
    struct arena *arena = cleaner->arena;
    struct strings options = strings_split(arena, value, ",");
    bool *kept = NEW_ARRAY(arena, bool, options.len);
    /* Twice, because an option may need a later one, as SUSPEND needs GANG. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < options.len; i++) {
            kept[i] = true;
            const char *why = value_problem(cleaner, key, join_kept(arena, options, kept));
            kept[i] = !why;
            if (why && pass) {
                const char *alone = value_problem(cleaner, key, options.items[i]);
                drop(cleaner, strf(arena, "the option %s of %s", options.items[i], key->name),
                     text_or(alone, why));
            }
        }
    }
    return join_kept(arena, options, kept);
}

/* Drops the names that no NodeName line defines. In the warning, `what` follows those names. */
static struct strings known_nodes(struct cleaner *cleaner, struct strings names, const char *what)
{
    struct strings known = { 0 };
    struct strings unknown = { 0 };
    EACH (name, names) {
        struct strings *list = map_get(&cleaner->nodes, *name) ? &known : &unknown;
        PUSH(cleaner->arena, list, *name);
    }
    if (unknown.len) {
        drop(cleaner, strf(cleaner->arena, "%s%s", hostlist_fold(cleaner->arena, unknown), what),
             "no NodeName line has such a node");
    }
    return known;
}

static const char *clean_members(struct cleaner *cleaner, const char *set, const char *text)
{
    struct arena *arena = cleaner->arena;
    struct strings names = { 0 };
    struct error ignored;
    if (text_equal_nocase(text, "ALL") || hostlist_expand(arena, text, &names, &ignored) < 0) {
        return text;
    }
    return hostlist_fold(arena, known_nodes(cleaner, names, strf(arena, " from NodeSet %s", set)));
}

/* The rest of a line such as NodeSet's, with one space between its pairs. */
static const char *clean_line(struct cleaner *cleaner, const struct slurm_key *key,
                              const char *value)
{
    struct settings pairs;
    struct error ignored;
    if (line_split_value(cleaner->arena, key->name, value, &pairs, &ignored) < 0) {
        return value;
    }
    struct buf out = { .arena = cleaner->arena };
    buf_puts(&out, line_quote(cleaner->arena, pairs.items[0].value));
    for (const struct setting *pair = pairs.items + 1; pair < pairs.items + pairs.len; pair++) {
        bool members = text_equal(key->name, "NodeSet") && text_equal_nocase(pair->key, "Nodes");
        const char *text =
            members ? clean_members(cleaner, pairs.items[0].value, pair->value) : pair->value;
        buf_printf(&out, " %s=%s", pair->key, line_quote(cleaner->arena, text));
    }
    return out.data;
}

/* The value to keep, or NULL if the whole setting is dropped. */
static const char *clean_value(struct cleaner *cleaner, const struct setting *setting)
{
    const struct slurm_key *key = slurm_key_find(cleaner->scope, setting->key);
    if (!key && !slurm_key_is_obsolete(cleaner->scope, setting->key)) {
        key = slurm_key_unknown(cleaner->arena, cleaner->scope, setting->key);
    }
    const char *why = key_problem(cleaner, key, setting->value);
    if (!key || why) {
        bool by_value = key && key->harmless_value;
        drop(cleaner,
             by_value ? strf(cleaner->arena, "%s=%s", key->name, setting->value) : setting->key,
             why);
        return NULL;
    }
    const char *value = text_trim(cleaner->arena, setting->value);
    if (!text_equal(value, setting->value)) {
        drop(cleaner, strf(cleaner->arena, "the spaces around %s", key->name),
             "a spec cannot hold them");
    }
    value = key->type == KEY_TYPE_LINE ? clean_line(cleaner, key, value) : value;
    why = value_problem(cleaner, key, value);
    if (why && strchr(value, ',') && slurm_key_lists_words(key)) {
        return good_options(cleaner, key, value);
    }
    if (why) {
        drop(cleaner, key->name, why);
    }
    return why ? NULL : value;
}

static struct settings clean_settings(struct cleaner *cleaner, struct settings settings)
{
    struct settings kept = { 0 };
    EACH (setting, settings) {
        const char *value = clean_value(cleaner, setting);
        if (value) {
            PUSH(cleaner->arena, &kept, (struct setting){ setting->key, value });
        }
    }
    return kept;
}

static bool states_default(enum key_scope scope, struct settings settings)
{
    const char *state = settings_get(settings, "State");
    return state && slurm_value_equal(scope, "State", state, NULL);
}

/* Nodes */

static void clean_nodes(struct cleaner *cleaner, struct conf_nodes nodes)
{
    struct arena *arena = cleaner->arena;
    cleaner->scope = KEY_NODE;
    for (size_t start = 0, end = 0; start < nodes.len; start = end) {
        struct settings settings = nodes.items[start].settings;
        cleaner->owners = (struct strings){ 0 };
        for (; end < nodes.len && settings_identical(settings, nodes.items[end].settings); end++) {
            PUSH(arena, &cleaner->owners, nodes.items[end].name);
        }
        settings = clean_settings(cleaner, settings);
        if (states_default(KEY_NODE, settings)) {
            import_tell(cleaner->importer, "left out the nodes' State=UNKNOWN: it is the default");
            settings = settings_with(arena, settings, "State", NULL);
        }
        for (size_t i = start; i < end; i++) {
            struct conf_node node = nodes.items[i];
            node.settings = settings;
            PUSH(arena, &cleaner->importer->conf.nodes, node);
        }
    }
}

/* Partitions */

static void drop_key(struct cleaner *cleaner, struct conf_partition *partition, const char *key,
                     const char *why)
{
    cleaner->owners = (struct strings){ &partition->name, 1, 1 };
    drop(cleaner, strf(cleaner->arena, "%s=%s", key, settings_get(partition->settings, key)), why);
    partition->settings = settings_with(cleaner->arena, partition->settings, key, NULL);
}

static bool read_limit(struct settings settings, const char *key, int64_t *seconds)
{
    const char *text = settings_get(settings, key);
    return text && timelimit_parse(text, seconds);
}

/*
 * A Nodes value that names NodeSets, without the unknown nodes beside them. NULL if it no longer
 * means the partition's nodes, as when one of its NodeSets has been left out.
 */
static const char *clean_members_text(struct cleaner *cleaner,
                                      const struct conf_partition *partition)
{
    const char *text = partition->nodes_text;
    struct strings names = { 0 };
    struct strings kept = { 0 };
    struct error ignored;
    if (hostlist_expand(cleaner->arena, text, &names, &ignored) < 0) {
        return text;
    }
    EACH (name, names) {
        if (map_get(&cleaner->nodes, *name) ||
            conf_nodes_text_follows(&cleaner->importer->conf, *name)) {
            PUSH(cleaner->arena, &kept, *name);
        }
    }
    text = kept.len == names.len ? text : strings_join(cleaner->arena, kept, ",");
    return conf_text_means_nodes(&cleaner->importer->conf, text, partition->nodes) ? text : NULL;
}

static void clean_partition(struct cleaner *cleaner, struct conf_partition *partition)
{
    cleaner->owners = (struct strings){ &partition->name, 1, 1 };
    partition->settings = clean_settings(cleaner, partition->settings);
    partition->nodes = known_nodes(cleaner, partition->nodes, "");
    if (partition->nodes_text) {
        partition->nodes_text = clean_members_text(cleaner, partition);
    }
    if (states_default(KEY_PARTITION, partition->settings)) {
        import_tell(cleaner->importer,
                    "left out the partitions' State=UP: it is the default, and in a spec it would "
                    "reopen a partition that an admin has closed");
        partition->settings = settings_with(cleaner->arena, partition->settings, "State", NULL);
    } else if (partition->mark == MARK_KEPT && settings_get(partition->settings, "State")) {
        drop_key(cleaner, partition, "State", "sconverge wrote it for an admin who had closed it");
    }
    int64_t usual = 0;
    int64_t most = 0;
    if (read_limit(partition->settings, "DefaultTime", &usual) &&
        read_limit(partition->settings, "MaxTime", &most) &&
        timelimit_round_up(usual) > timelimit_round_up(most)) {
        drop_key(cleaner, partition, "DefaultTime", "it is above MaxTime, so Slurm ignores it");
    }
}

static void clean_partitions(struct cleaner *cleaner, struct conf_partitions written)
{
    struct conf_partitions *partitions = &cleaner->importer->conf.partitions;
    cleaner->scope = KEY_PARTITION;
    EACH (partition, written) {
        PUSH(cleaner->arena, partitions, *partition);
    }
    struct conf_partition *earlier = NULL;
    EACH (partition, *partitions) {
        clean_partition(cleaner, partition);
        if (!slurm_is_yes(settings_get(partition->settings, "Default"))) {
            continue;
        }
        if (earlier) {
            drop_key(cleaner, earlier, "Default", "Slurm takes the last default partition");
        }
        earlier = partition;
    }
}

void import_clean(struct importer *importer)
{
    const struct conf *conf = importer->request->conf;
    struct cleaner cleaner = {
        .importer = importer,
        .arena = importer->arena,
        .nodes = conf_index_nodes(importer->arena, conf),
        .scope = KEY_GLOBAL,
    };
    importer->conf.globals =
        clean_settings(&cleaner, import_translate_old_keys(importer, conf->globals));
    clean_nodes(&cleaner, conf->nodes);
    clean_partitions(&cleaner, conf->partitions);
    report_drops(&cleaner);
}
