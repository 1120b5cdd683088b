#include "store/history_match.h"

#include "slurm/hostlist.h"
#include "spec/spec.h"

#define BETWEEN_WORDS " ,;:=()\"\n"

/* The ops that carry out each top-level key of a spec. */
static const struct named_text ops_of_keys[] = {
    { "accounting", "account qos" },
    { "determined", "determined" },
    { "files", "reconfigure" },
    { "image", "image-update" },
    { "nodeSets", "scale image-update reconfigure" },
    { "partitions", "partition" },
    { "scripts", "reconfigure" },
    { "slurmConf", "reconfigure" },
    { "slurmReservations", "reservation" },
    { "sshKeys", "ssh-keys" },
    { "users", "user" },
    { "volumes", "mount unmount" },
    { "workers", "scale" },
};

static bool has_word(struct strings words, const char *word)
{
    EACH (each, words) {
        if (text_equal_nocase(*each, word)) {
            return true;
        }
    }
    return false;
}

static bool lists_node(struct arena *arena, const char *hostlist, struct strings wanted)
{
    struct strings names = { 0 };
    struct error no_hostlist;
    if (hostlist_expand(arena, hostlist, &names, &no_hostlist) < 0) {
        return false;
    }
    EACH (name, names) {
        if (hostlist_has(wanted, *name)) {
            return true;
        }
    }
    return false;
}

/* An approval, and an event of format 1, has its nodes only in its summary. */
static bool names_node(struct arena *arena, const struct event *event, struct strings wanted)
{
    if (event->nodes) {
        return lists_node(arena, event->nodes, wanted);
    }
    const struct strings words = strings_split(arena, event->summary, " ;:=()");
    EACH (word, words) {
        size_t len = strlen(*word) - text_ends_with(*word, ",");
        if (lists_node(arena, text_slice(arena, *word, len), wanted)) {
            return true;
        }
    }
    return false;
}

static bool carries_out(struct arena *arena, struct strings ops, const char *key)
{
    for (size_t i = 0; i < COUNT_OF(ops_of_keys); i++) {
        if (text_equal_nocase(ops_of_keys[i].name, key)) {
            const struct strings wanted = strings_split(arena, ops_of_keys[i].text, " ");
            EACH (op, wanted) {
                if (strings_contain(ops, *op)) {
                    return true;
                }
            }
        }
    }
    return false;
}

/* A key is one word, such as "cgroup.conf", or a path, such as "partitions.main.maxTime". */
static bool text_has_key(struct arena *arena, struct strings ops, const char *text, const char *key)
{
    const struct strings words = strings_split(arena, text, BETWEEN_WORDS);
    if (has_word(words, key) || has_word(ops, key)) {
        return true;
    }
    const struct strings path = strings_split(arena, key, ".");
    if (!path.len || !carries_out(arena, ops, path.items[0])) {
        return false;
    }
    if (path.len > 1 && has_word(words, strchr(key, '.') + 1)) {
        return true;
    }
    for (size_t i = 1; i < path.len; i++) {
        /* These parts of a path are in no summary. */
        bool implied = has_word(strings_split(arena, "version accounts", " "), path.items[i]) ||
                       carries_out(arena, ops, path.items[i]);
        if (!implied && !has_word(words, path.items[i])) {
            return false;
        }
    }
    return true;
}

static bool has_key(struct arena *arena, const struct event *event, const json_t *changes,
                    const char *key)
{
    if (!json_array_size(changes)) {
        return text_has_key(arena, event->ops, event->summary, key);
    }
    size_t i = 0;
    const json_t *change = NULL;
    json_array_foreach (changes, i, change) {
        struct buf text = { .arena = arena };
        for (const char *const *part = ARGV("target", "summary", "before", "after"); *part;
             part++) {
            buf_printf(&text, "%s ", text_or(json_get_text(arena, change, *part), ""));
        }
        const struct strings op = strings_split(arena, json_get_text(arena, change, "op"), " ");
        if (text_has_key(arena, op, buf_text(&text), key)) {
            return true;
        }
    }
    return false;
}

static bool has_commit(const struct event *event, const json_t *changes, const char *commit)
{
    bool found = text_after(event->revision, commit) != NULL;
    size_t i = 0;
    const json_t *change = NULL;
    json_array_foreach (changes, i, change) {
        found |= text_after(json_string_value(json_object_get(change, "revision")), commit) != NULL;
    }
    return found;
}

bool history_matches(struct arena *arena, const struct history_query *query,
                     const struct event *event)
{
    if (query->nodes.len && !names_node(arena, event, query->nodes)) {
        return false;
    }
    if (!query->key && !query->commit) {
        return true;
    }
    SCOPED(json_t) *changes = event->changes ? json_loads(event->changes, 0, NULL) : NULL;
    return (!query->key || has_key(arena, event, changes, query->key)) &&
           (!query->commit || has_commit(event, changes, query->commit));
}
