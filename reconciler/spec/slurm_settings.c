#include "spec/slurm_settings.h"

#include <ctype.h>
#include <string.h>

#include "slurm/timelimit.h"
#include "slurm/value.h"
#include "spec/platform.h"
#include "yaml/boolean.h"

static void add_once(struct arena *arena, struct tree *map, struct tree_entry entry,
                     struct diags *diags)
{
    const struct tree_entry *first = tree_find(map, entry.key);
    if (first) {
        tree_report_duplicate(diags, &entry, first);
    } else {
        tree_add(arena, map, entry);
    }
}

void slurm_warn_priority_wins(struct diags *diags, const struct tree_entry *loser,
                              struct position priority)
{
    diag_warning(diags, loser->at, "ignored-slurm-key", "Slurm ignores %s where Priority is set",
                 loser->key);
    diag_hint(diags, "Priority is at %s; write PriorityJobFactor and PriorityTier in its place",
              position_text(diags->arena, priority));
}

/* Reports the entry if it is a key that the same map's Priority overrides. */
static bool loses_to_priority(const struct tree *map, const struct tree_entry *entry,
                              struct diags *diags)
{
    if (!text_equal_nocase(entry->key, "PriorityJobFactor") &&
        !text_equal_nocase(entry->key, "PriorityTier")) {
        return false;
    }
    EACH (other, *map) {
        if (other->merged == entry->merged && other->value->kind != TREE_NULL &&
            text_equal_nocase(other->key, "Priority")) {
            slurm_warn_priority_wins(diags, entry, other->at);
            return true;
        }
    }
    return false;
}

const struct tree *slurm_keys_normalize(struct arena *arena, enum key_scope scope,
                                        const struct tree *map, struct diags *diags)
{
    if (map->kind != TREE_MAP) {
        return map;
    }
    struct tree *normal = tree_map_like(arena, map);
    for (int merged = 0; merged < 2; merged++) {
        EACH (entry, *map) {
            if (entry->merged != merged ||
                (scope == KEY_PARTITION && loses_to_priority(map, entry, diags))) {
                continue;
            }
            const struct slurm_key *key = slurm_key_find(scope, entry->key);
            const char *written = entry->key;
            struct strings targets =
                key ? slurm_key_targets(key) : (struct strings){ &written, 1, 1 };
            EACH (target, targets) {
                /* A map's own key beats one from `<<`, however each is spelt. */
                if (!merged || !tree_find(normal, *target)) {
                    add_once(arena, normal,
                             (struct tree_entry){ *target, entry->at, .value = entry->value },
                             diags);
                }
            }
        }
    }
    return normal;
}

/* Keys */

static const char *const scope_names[] = {
    [KEY_GLOBAL] = "slurmConf",
    [KEY_NODE] = "nodeConf",
    [KEY_PARTITION] = "a partition",
};

/* Only on local and ssh does `plan` have the cluster's own Slurm check slurm.conf. */
static bool slurm_can_judge(const struct decoder *decoder)
{
    const struct platform *platform = decoder->platform;
    return !platform || platform->features & FEATURE_HOSTS || platform->add_defaults;
}

static bool takes_unknown(const struct decoder *decoder)
{
    return decoder->imported || (decoder->slurm_version > SLURM_NEWEST && slurm_can_judge(decoder));
}

static void warn_unchecked(struct decoder *decoder, struct position at, const char *what)
{
    const char *newest = slurm_version_format(decoder->arena, SLURM_NEWEST);
    diag_warning(decoder->diags, at, "unchecked-slurm-key", "Slurm up to %s does not know %s",
                 newest, what);
    if (decoder->slurm_version > SLURM_NEWEST) {
        diag_hint(decoder->diags, "`plan` lets the cluster's own Slurm judge it");
    } else {
        diag_hint(decoder->diags,
                  "`validate` refuses it until you correct it, or set "
                  "slurmVersion to your release after %s",
                  newest);
    }
}

/* Could a newer Slurm have a key of this name? */
static bool may_be_newer(enum key_scope scope, const char *name)
{
    return slurm_key_name_is_valid(name) && !slurm_key_is_obsolete(scope, name);
}

static void report_unknown(struct decoder *decoder, enum key_scope scope,
                           const struct tree_entry *entry)
{
    diag_error(decoder->diags, entry->at, "unknown-slurm-key", "Slurm has no key \"%s\" for %s",
               entry->key, scope_names[scope]);
    for (enum key_scope other = KEY_GLOBAL; other <= KEY_PARTITION; other++) {
        if (slurm_key_find(other, entry->key)) {
            diag_hint(decoder->diags, "it belongs in %s", scope_names[other]);
            return;
        }
    }
    if (strchr(entry->key, '=')) {
        diag_hint(decoder->diags, "write \"Key: value\" in a map");
    } else if (text_equal(entry->value->text, "") &&
               !strings_closest(slurm_key_names(scope), entry->key)) {
        diag_hint(decoder->diags, "inside { }, quote a value that holds a comma");
    } else if (slurm_key_is_obsolete(scope, entry->key)) {
        diag_hint(decoder->diags, "it is obsolete: remove it");
    } else if (!strings_closest(slurm_key_names(scope), entry->key) && slurm_can_judge(decoder) &&
               may_be_newer(scope, entry->key)) {
        diag_hint(decoder->diags,
                  "if it is from a Slurm after %s, set slurmVersion to that release",
                  slurm_version_format(decoder->arena, SLURM_NEWEST));
    } else {
        diag_suggest(decoder->diags, slurm_key_names(scope), entry->key);
    }
}

static bool check_is_ours(struct decoder *decoder, const struct tree_entry *entry)
{
    static const struct named_text elsewhere[] = {
        { "NodeName", "declare nodes with hosts, workers or nodeSets, and their keys in nodeConf" },
        { "PartitionName", "declare partitions under partitions, each by its name" },
        { "Include", "paste the included lines here" },
    };
    for (size_t i = 0; i < COUNT_OF(elsewhere); i++) {
        if (text_equal_nocase(entry->key, elsewhere[i].name)) {
            diag_error(decoder->diags, entry->at, "misplaced-slurm-key", "%s cannot be set here",
                       elsewhere[i].name);
            diag_hint(decoder->diags, "%s", elsewhere[i].text);
            return false;
        }
    }
    return true;
}

static bool check_status(struct decoder *decoder, const struct slurm_key *key,
                         const struct tree_entry *entry)
{
    enum key_status status = slurm_key_status(key, decoder->slurm_version, entry->value->text);
    if (status == KEY_OK) {
        return true;
    }
    struct diags *diags = decoder->diags;
    const char *since = slurm_version_format(decoder->arena, key->status_since);
    if (status == KEY_TOO_NEW) {
        diag_error(diags, entry->at, "slurm-key-version", "%s needs Slurm %s or later", key->name,
                   slurm_version_format(decoder->arena, key->first));
        diag_hint(diags, "remove it, or correct slurmVersion");
        return false;
    }
    if (status == KEY_DEPRECATED) {
        diag_warning(diags, entry->at, "deprecated-slurm-key", "%s is deprecated", key->name);
    } else if (status == KEY_IGNORED) {
        diag_warning(diags, entry->at, "ignored-slurm-key", "Slurm %s and later ignore %s", since,
                     key->name);
    } else if (status == KEY_FATAL) {
        diag_error(diags, entry->at, "slurm-key-version", "Slurm %s and later do not start with %s",
                   since, key->name);
    } else {
        diag_error(diags, entry->at, "slurm-key-version", "%s was removed after Slurm %s",
                   key->name, slurm_version_format(decoder->arena, key->last));
    }
    diag_hint(diags, "%s",
              key->use_instead ? strf(decoder->arena, "use %s", key->use_instead) : "remove it");
    return status == KEY_DEPRECATED || status == KEY_IGNORED;
}

/* Values */

static const char *in_slurms_words(struct arena *arena, const struct slurm_key *key,
                                   const char *text)
{
    bool on = false;
    const char *word = switch_parse(text, &on) ? slurm_value_of_bool(key, on) : NULL;
    if (word) {
        return word;
    }
    char *value = text_trim(arena, text);
    if (text_equal(key->name, "State") || text_equal(key->name, "OverSubscribe") ||
        text_equal(key->name, "Exclusive") || text_equal(key->name, "PreemptMode")) {
        for (char *at = value; *at; at++) {
            *at = (char)toupper((unsigned char)*at);
        }
    }
    return slurm_value_from_alias(arena, key->name, value);
}

static void add_value(struct decoder *decoder, const struct slurm_key *key, const char *text,
                      struct position at, struct settings *settings)
{
    const char *value = in_slurms_words(decoder->arena, key, text);
    struct value_problem problem =
        slurm_value_check(decoder->arena, key, decoder->slurm_version, value);
    if (problem.may_be_newer && takes_unknown(decoder)) {
        PUSH(decoder->arena, settings, (struct setting){ key->name, value });
        warn_unchecked(decoder, at,
                       strf(decoder->arena, "a word in %s=%s", key->name,
                            text_head(decoder->arena, value, 80)));
        return;
    }
    if (problem.message) {
        diag_error(decoder->diags, at, "bad-slurm-value", "%s", problem.message);
    } else {
        PUSH(decoder->arena, settings, (struct setting){ key->name, value });
        problem = slurm_value_surprise(decoder->arena, key, value);
        if (problem.message) {
            diag_warning(decoder->diags, at, "surprising-value", "%s", problem.message);
        }
    }
    if (problem.message && problem.hint) {
        diag_hint(decoder->diags, "%s", problem.hint);
    }
}

static void add_values(struct decoder *decoder, const struct slurm_key *key,
                       const struct tree_entry *entry, struct settings *settings)
{
    const struct tree *values = entry->value;
    bool repeats = slurm_key_repeats(key, 0);
    if (tree_count(values) > 1 && repeats && !slurm_key_repeats(key, decoder->slurm_version)) {
        diag_error(decoder->diags, entry->at, "slurm-key-version",
                   "more than one %s needs Slurm %s or later", key->name,
                   slurm_version_format(decoder->arena, key->repeats_since));
        return;
    }
    struct strings texts = { 0 };
    for (size_t i = 0; i < tree_count(values); i++) {
        const struct tree *item = tree_item(values, i);
        if (item->kind != TREE_SCALAR) {
            diag_error(decoder->diags, item->at, "bad-slurm-value",
                       "%s takes text or a list of texts, not %s", key->name,
                       tree_describe(decoder->arena, item));
            return;
        }
        if (repeats || item == values) {
            add_value(decoder, key, item->text, item->at, settings);
        } else {
            PUSH(decoder->arena, &texts, item->text);
        }
    }
    if (texts.len) {
        add_value(decoder, key, strings_join(decoder->arena, texts, ","), values->at, settings);
    }
}

static bool settings_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                          void *out)
{
    if (tree->kind != TREE_MAP) {
        return type_mismatch(decoder, type, tree);
    }
    EACH (entry, *tree) {
        const struct slurm_key *key = slurm_key_find(type->scope, entry->key);
        if (!check_is_ours(decoder, entry)) {
            continue;
        }
        if (!key && takes_unknown(decoder) && may_be_newer(type->scope, entry->key)) {
            warn_unchecked(decoder, entry->at,
                           strf(decoder->arena, "%s in %s", entry->key, scope_names[type->scope]));
            key = slurm_key_unknown(decoder->arena, type->scope, entry->key);
        }
        if (!key) {
            report_unknown(decoder, type->scope, entry);
        } else if (entry_has_value(decoder, entry) && check_status(decoder, key, entry)) {
            add_values(decoder, key, entry, out);
        }
    }
    return true;
}

static const char *normal_form(struct arena *arena, enum key_scope scope,
                               const struct setting *setting)
{
    int64_t seconds = 0;
    if (scope == KEY_PARTITION &&
        (text_equal(setting->key, "MaxTime") || text_equal(setting->key, "DefaultTime")) &&
        timelimit_parse(setting->value, &seconds)) {
        return timelimit_format(arena, seconds);
    }
    return setting->value;
}

static json_t *settings_show(const struct type *type, const struct tree *tree, const void *value)
{
    (void)tree;
    SCOPED_ARENA(scratch);
    json_t *object = json_object();
    EACH (setting, *(const struct settings *)value) {
        json_t *shown = json_string(normal_form(scratch, type->scope, setting));
        json_t *earlier = json_object_get(object, setting->key);
        if (json_is_array(earlier)) {
            json_array_append_new(earlier, shown);
        } else {
            json_object_set_new(object, setting->key,
                                earlier ? json_pack("[Oo]", earlier, shown) : shown);
        }
    }
    return object;
}

#define SETTINGS_TYPE(key_scope, what, json_types)                                                 \
    .expected = (what), .read = settings_read, .show = settings_show, .scope = (key_scope),        \
    .slurm_keys = true, .schema = "{\"type\": " json_types "}"

const struct type type_slurm_conf = {
    SETTINGS_TYPE(KEY_GLOBAL, "a map of Slurm's keys, or a block of slurm.conf lines",
                  "[\"object\", \"string\"]"),
};
const struct type type_node_conf = {
    SETTINGS_TYPE(KEY_NODE, "a map of Slurm's node keys", "\"object\""),
};
const struct type type_partition_conf = {
    SETTINGS_TYPE(KEY_PARTITION, "a map of Slurm's partition keys", "\"object\""),
};
