#include "selfhosted/change.h"

#include <fnmatch.h>

#include "base/shell.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/items.h"
#include "slurm/value.h"

/* A script is read by whoever reads the key that names it. */
static enum readers file_readers(const struct change *change, const char *name)
{
    const char *path = strf(change->arena, "%s/%s", change->connection->layout.conf_dir, name);
    enum readers readers = READ_BY_CONTROLLER;
    bool named = false;
    EACH (setting, change->target->conf.globals) {
        /* A configless cluster names the scripts that it sends without their folder. */
        if (text_equal(setting->value, path) || text_equal(setting->value, name)) {
            readers = readers_max(readers, readers_of_key(setting->key));
            named = true;
        }
    }
    bool unused_script = file_is_script(name) && !named;
    return named || unused_script ? readers : readers_of_file(name);
}

const char *change_gres_lines(const struct change *change, const char *node)
{
    return gres_view_text(change->arena, gres_conf_view(change->arena, &change->new_gres, node));
}

static bool has_new_gres_lines(const struct change *change, const char *node)
{
    SCOPED_ARENA(scratch);
    return !text_equal(gres_view_text(scratch, gres_conf_view(scratch, &change->old_gres, node)),
                       gres_view_text(scratch, gres_conf_view(scratch, &change->new_gres, node)));
}

/*
 * Is this gres.conf, and can we tell which nodes' lines in it change? Not if it is added or
 * removed, since hosts may have their own, nor if we cannot parse it or its Include lines change.
 */
static bool is_known_gres_conf(const struct change *change, const char *name)
{
    return text_equal(name, GRES_CONF) &&
           named_text_find(change->connection->snapshot->on_disk, name) &&
           named_text_find(change->bundle, name) && change->old_gres.readable &&
           change->new_gres.readable &&
           strings_equal(change->old_gres.includes, change->new_gres.includes);
}

/*
 * New gres.conf lines must be tested on a node first. But if the node's line in slurm.conf changes
 * too, they are valid only together, and are tested with that change instead.
 */
static void add_gres_readers(struct change *change)
{
    EACH (node, change->target->conf.nodes) {
        if (change->readers == READ_BY_CONTROLLER && has_new_gres_lines(change, node->name) &&
            !change_alters_node(change, node->name)) {
            change->readers = READ_BY_NODES;
            change->only_gres_lines = true;
        }
    }
}

struct change change_between(const struct connection *connection, struct arena *arena,
                             const struct state *observed, const struct state *target)
{
    struct change change = {
        .connection = connection,
        .arena = arena,
        .observed = observed,
        .target = target,
        .bundle = bundle_of(connection, arena, target),
        .keys =
            settings_differences(arena, KEY_GLOBAL, observed->conf.globals, target->conf.globals),
    };
    for (size_t i = 1; i < change.bundle.len; i++) {
        const struct named_text *file = &change.bundle.items[i];
        if (!text_equal(file->text, named_text_find(connection->snapshot->on_disk, file->name))) {
            PUSH(arena, &change.files, file->name);
        }
    }
    EACH (file, connection->snapshot->on_disk) {
        if (!named_text_find(change.bundle, file->name)) {
            PUSH(arena, &change.files, file->name);
        }
    }
    EACH (key, change.keys) {
        change.readers = readers_max(change.readers, readers_of_key(*key));
    }
    change.old_gres =
        gres_conf_parse(arena, named_text_find(connection->snapshot->on_disk, GRES_CONF));
    change.new_gres = gres_conf_parse(arena, named_text_find(change.bundle, GRES_CONF));
    EACH (name, change.files) {
        /* A file that the transport derives from the nodes' lines changes only with those. */
        bool derived = named_text_find(change.bundle, *name) &&
                       !items_find(target->items, SUBJECT_FILE, *name) &&
                       !items_find(observed->items, SUBJECT_FILE, *name);
        if (!derived && !is_known_gres_conf(&change, *name)) {
            change.readers = readers_max(change.readers, file_readers(&change, *name));
        }
    }
    if (change_alters_script(&change, "PrologSlurmctld")) {
        change.readers = readers_max(change.readers, readers_of_key("PrologSlurmctld"));
    }
    if (strings_contain(change.files, GRES_CONF) &&
        items_find(target->items, SUBJECT_FILE, GRES_CONF)) {
        add_gres_readers(&change);
    }
    return change;
}

bool change_alters_node(const struct change *change, const char *node)
{
    const struct conf_node *before = state_node(change->observed, node);
    const struct conf_node *after = state_node(change->target, node);
    if (!before || !after) {
        return after != NULL;
    }
    for (size_t list = 0; list < CONF_NODE_LISTS; list++) {
        if (!text_equal(conf_node_list_value(before, list), conf_node_list_value(after, list))) {
            return true;
        }
    }
    SCOPED_ARENA(scratch);
    return !settings_identical(before->settings, after->settings) &&
           !text_equal(readers_node_hardware(scratch, before),
                       readers_node_hardware(scratch, after));
}

bool change_affects_node(const struct change *change, const char *node)
{
    bool reads_new = change->only_gres_lines ? has_new_gres_lines(change, node)
                                             : change->readers > READ_BY_CONTROLLER;
    return state_node(change->target, node) && (reads_new || change_alters_node(change, node));
}

/* A node that someone added by hand is in no set, and its machine is not ours to touch. */
bool change_reaches_worker(const struct change *change, const struct host *host)
{
    return change->connection->layout.reaches_workers && host && host->set && !host->unreachable &&
           !host->asleep && state_node(change->target, host->name);
}

int64_t change_script_timeout(const struct conf *conf, const char *key)
{
    SCOPED_ARENA(arena);
    const char *value = text_or(settings_get(conf->globals, strf(arena, "%sTimeout", key)),
                                settings_get(conf->globals, "PrologEpilogTimeout"));
    uint64_t seconds = 0;
    bool limited = (text_equal(key, "Prolog") || text_equal(key, "Epilog")) &&
                   slurm_number_parse(value, &seconds) && seconds < INT64_MAX;
    return limited ? (int64_t)seconds : INT64_MAX;
}

/* May the script at this path or glob, with this text if it is ours, run or read the file? */
static bool may_read(const struct change *change, const char *path, const char *text,
                     const char *name)
{
    const char *file = strf(change->arena, "%s/%s", change->connection->layout.conf_dir, name);
    const struct strings named = shell_paths(change->arena, text);
    bool reads = fnmatch(path, file, FNM_PATHNAME) == 0;
    EACH (each, named) {
        /* The folder may be a variable, so only the name counts, unless that is a bare star. */
        const char *last = strrchr(*each, '/') + 1;
        reads |= text_equal(last, "*") ? fnmatch(*each, file, FNM_PATHNAME) == 0
                                       : fnmatch(last, name, 0) == 0;
    }
    return reads;
}

struct strings change_script_files(const struct change *change, const char *key)
{
    const struct strings paths = settings_get_all(change->arena, change->target->conf.globals, key);
    struct strings files = { 0 };
    EACH (path, paths) {
        const char *text = bundle_text_at(change->connection, change->bundle, *path);
        EACH (name, change->files) {
            /* A configless cluster names the scripts that it sends without their folder. */
            if (text_equal(*path, *name) || may_read(change, *path, text, *name)) {
                PUSH(change->arena, &files, *name);
            }
        }
    }
    return files;
}

bool change_alters_script(const struct change *change, const char *key)
{
    const struct connection *connection = change->connection;
    struct strings paths = settings_get_all(change->arena, change->target->conf.globals, key);
    bool changes = strings_contain(change->keys, key) || change_script_files(change, key).len;
    EACH (path, paths) {
        changes |= change_script_timeout(&change->target->conf, key) <
                   change_script_timeout(&change->observed->conf, key);
        const char *text = bundle_text_at(connection, change->bundle, *path);
        changes |=
            !text_equal(text, bundle_text_at(connection, connection->snapshot->on_disk, *path));
    }
    return changes;
}

bool change_brings_script(const struct change *change, const char *key)
{
    return settings_get(change->target->conf.globals, key) && change_alters_script(change, key);
}

bool change_brings_job_script(const struct change *change)
{
    /* One that stays may need another that changes or goes. */
    bool alters = false;
    bool any = false;
    for (const char *const *key = ARGV("Prolog", "Epilog", "TaskProlog", "PrologSlurmctld"); *key;
         key++) {
        alters |= change_alters_script(change, *key);
        any |= settings_get(change->target->conf.globals, *key) != NULL;
    }
    return alters && any;
}
