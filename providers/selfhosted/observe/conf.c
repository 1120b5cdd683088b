/*
 * The configuration has three sources, which may disagree: slurm.conf, our copy of the last one
 * that we loaded, and what scontrol reports. The observed state has every node and partition that
 * may have jobs according to any of them, so that none is removed without being drained first.
 */
#include <string.h>

#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/items.h"
#include "selfhosted/observe/observe.h"
#include "slurm/conf_parse.h"
#include "slurm/drift.h"
#include "slurm/effect.h"
#include "slurm/redact.h"

struct includes {
    struct arena *arena;
    const struct reply *reply;
    struct named_texts read;
};

static int read_include(void *context, const char *path, const char **text, struct error *err)
{
    struct includes *includes = context;
    *text = reply_text(includes->reply, strf(includes->arena, "include %s", path));
    PUSH(includes->arena, &includes->read, { text_dup(includes->arena, path), *text });
    return *text ? 0 : fail(err, ERR_NOT_FOUND, "cannot read the Include %s", path);
}

static int parse_section(struct arena *arena, const struct reply *reply, const char *name,
                         int version, struct conf *out, struct error *err)
{
    struct includes includes = { .arena = arena, .reply = reply };
    const struct conf_reader reader = { read_include, &includes, .version = version };
    const char *text = reply_text(reply, name);
    if (!text) {
        return fail(err, ERR_NOT_FOUND, "slurm.conf is missing");
    }
    return conf_parse(arena, "slurm.conf", text, &reader, out, err);
}

static bool is_loaded(struct arena *arena, const struct reply *reply, const char *section)
{
    struct settings config = { 0 };
    struct error unread;
    const char *text = reply_text(reply, section);
    if (!text || live_parse_config(arena, text, &config, &unread) < 0) {
        return false;
    }
    /* After we change partitions with scontrol, HASH_VAL is not "Match", but load.sh records it. */
    const char *hashes = settings_get(config, "HASH_VAL");
    const char *noted = reply_text(reply, "hashes");
    return text_equal(hashes, "Match") || (noted && text_equal(hashes, text_trim(arena, noted)));
}

static bool endangers_jobs(struct arena *arena, int version, enum key_scope scope,
                           struct settings before, struct settings after)
{
    struct strings keys = settings_differences(arena, scope, before, after);
    EACH (key, keys) {
        const char *one = settings_get_lines(arena, before, *key);
        const char *other = settings_get_lines(arena, after, *key);
        if (effect_of_key(version, scope, *key, one, other).risk ||
            effect_of_key(version, scope, *key, other, one).risk) {
            return true;
        }
    }
    return false;
}

/*
 * Could going from one of these to the other end jobs? If so, the caller takes the loaded one for
 * the observed state. Undoing the edit then needs no drain, and loading it does.
 */
static bool edit_endangers_jobs(struct arena *arena, int version, const struct conf *loaded,
                                const struct conf *file)
{
    struct map nodes = conf_index_nodes(arena, loaded);
    EACH (node, file->nodes) {
        const struct conf_node *old = map_get(&nodes, node->name);
        if (!old || endangers_jobs(arena, version, KEY_NODE, conf_node_settings(arena, old),
                                   conf_node_settings(arena, node))) {
            return true;
        }
    }
    return file->nodes.len != loaded->nodes.len ||
           endangers_jobs(arena, version, KEY_GLOBAL, loaded->globals, file->globals);
}

static void add_missing(struct arena *arena, struct conf *conf, const struct conf *other)
{
    struct map nodes = conf_index_nodes(arena, conf);
    struct conf_nodes more = { 0 };
    EACH (node, other->nodes) {
        if (!map_get(&nodes, node->name)) {
            PUSH(arena, &more, *node);
        }
    }
    EACH (node, more) {
        PUSH(arena, &conf->nodes, *node);
    }
    EACH (partition, other->partitions) {
        if (!conf_find_partition(conf, partition->name)) {
            PUSH(arena, &conf->partitions, *partition);
        }
    }
}

static void set_unloaded(struct state *observed, const char *how, enum load_need need)
{
    observed->seen->unloaded = observed->seen->unloaded ? observed->seen->unloaded : how;
    observed->seen->unloaded_need = load_need_max(need, observed->seen->unloaded_need);
}

/*
 * Chooses between the copy and the file when slurmctld does not answer. If the file has an edit
 * that could end jobs, we assume that slurmctld never ran with it.
 */
static void choose_unasked(struct arena *arena, const struct conf *copy, const struct conf *file,
                           struct state *observed)
{
    bool risky = edit_endangers_jobs(arena, observed->slurm_version, copy, file);
    observed->conf = risky ? *copy : *file;
    add_missing(arena, &observed->conf, risky ? file : copy);
    set_unloaded(observed, risky ? "was edited" : NULL,
                 effect_of_conf(observed->slurm_version, copy, file));
}

static int choose_conf(struct arena *arena, const struct reply *reply, struct state *observed,
                       struct error *err)
{
    int version = observed->slurm_version;
    const struct section *syntax = reply_section(reply, "syntax");
    struct conf file = { 0 };
    struct conf copy = { 0 };
    struct error no_copy;
    bool has_copy = parse_section(arena, reply, "loaded", version, &copy, &no_copy) == 0;
    bool has_file = parse_section(arena, reply, "conf", version, &file, err) == 0;
    if (!has_file && !has_copy) {
        return observed->presence == FORMING ? 0
                                             : fail(err, err->kind, "on %s: %s", reply->host,
                                                    redact_parse_errors(arena, err->message));
    }
    bool copy_runs = has_copy && is_loaded(arena, reply, "loaded-config");
    if (!has_file || (has_copy && syntax && syntax->status)) {
        observed->conf = copy;
        set_unloaded(observed,
                     strf(arena, "is broken: %s",
                          redact_parse_errors(arena, has_file ? syntax->errors : err->message)),
                     copy_runs ? LOAD_RECONFIGURE : LOAD_RESTART_ALL);
        return 0;
    }
    observed->conf = file;
    if (observed->seen->visibility == VISIBILITY_LOST) {
        if (has_copy) {
            choose_unasked(arena, &copy, &file, observed);
        }
    } else if (copy_runs) {
        bool risky = edit_endangers_jobs(arena, version, &copy, &file);
        observed->conf = risky ? copy : file;
        set_unloaded(observed, "was edited, and is not what slurmctld runs with",
                     risky ? LOAD_RECONFIGURE : effect_of_conf(version, &copy, &file));
    } else if (!is_loaded(arena, reply, "config")) {
        set_unloaded(observed, "is not what slurmctld runs with", LOAD_RESTART_ALL);
    }
    return 0;
}

static void forget_partition(struct arena *arena, struct state *observed, const char *name)
{
    struct conf_partitions others = { 0 };
    EACH (partition, observed->conf.partitions) {
        if (!text_equal(partition->name, name)) {
            PUSH(arena, &others, *partition);
        }
    }
    observed->conf.partitions = others;
    state_index(arena, observed);
}

/*
 * Applies what scontrol reports on top of the file. If a partition or node is in only one of the
 * two, as after `scontrol delete`, the file must be loaded again. That is not so for a partition
 * which the spec lacks too: like a key that scontrol has set, it is then as the spec says.
 */
static void overlay_live(struct connection *connection, struct arena *arena,
                         const struct state *desired, struct state *observed)
{
    struct strings drifted = { 0 };
    struct conf written = observed->conf;
    struct live live = observed->seen->live;
    /* `slurmctld -v` in a unit file looks the same as `scontrol setdebug`, and never goes away. */
    if (!connection->transport->starts_daemons) {
        live.config = settings_with(arena, live.config, "SlurmctldDebug", NULL);
    }
    observed->conf = drift_overlay(arena, &written, &live, &drifted);
    connection->snapshot->differs_from_disk |= drifted.len > 0;
    state_index(arena, observed);
    struct map named = conf_index_nodes(arena, &written);
    EACH (node, observed->conf.nodes) {
        if (!state_live_node(observed, node->name) || !map_get(&named, node->name)) {
            set_unloaded(observed, strf(arena, "and slurmctld disagree about node %s", node->name),
                         effect_of_node_list(observed->slurm_version));
        }
    }
    bool file_is_loaded = !observed->seen->unloaded;
    EACH (partition, written.partitions) {
        if (state_live_partition(observed, partition->name)) {
            continue;
        }
        if (file_is_loaded && observed->presence == PRESENT && partition->mark != MARK_CLOSING &&
            desired->conf.partitions.len && !conf_find_partition(&desired->conf, partition->name)) {
            forget_partition(arena, observed, partition->name);
            connection->snapshot->differs_from_disk = true;
        } else {
            if (file_is_loaded) {
                PUSH(arena, &observed->seen->deleted_partitions, partition->name);
            }
            set_unloaded(observed,
                         strf(arena, "has partition %s, which slurmctld lacks", partition->name),
                         LOAD_RECONFIGURE);
        }
    }
}

static void read_files(struct connection *connection, struct arena *arena,
                       const struct reply *reply, const struct state *desired,
                       struct state *observed)
{
    struct named_texts derived = { 0 };
    if (connection->transport->derive_files) {
        derived = connection->transport->derive_files(connection, arena, &observed->conf);
    }
    struct strings names = strings_split(arena, reply_text(reply, "managed"), "\n");
    EACH (file, desired->items) {
        PUSH(arena, &names, file->id);
    }
    strings_sort_unique(&names);
    /* observe.sh does not read a file that holds a secret, and no load may touch it. */
    struct strings read = { 0 };
    EACH (name, names) {
        if (reply_section(reply, strf(arena, "file %s", *name))) {
            PUSH(arena, &read, *name);
        }
    }
    names = read;
    struct strings present = strings_split(arena, reply_text(reply, "folder"), "\n");
    EACH (name, present) {
        if (!strings_contain(names, *name)) {
            PUSH(arena, &connection->snapshot->foreign, *name);
        }
    }
    EACH (name, names) {
        const struct section *file = reply_section(reply, strf(arena, "file %s", *name));
        const char *text = file && !file->status ? file->text : NULL;
        const char *expected = named_text_find(derived, *name);
        if (text) {
            PUSH(arena, &connection->snapshot->on_disk, { *name, text });
        }
        if (file && file->status == 1) {
            observed->unknown |= 1U << SUBJECT_FILE;
            PUSH(arena, &observed->seen->notes,
                 strf(arena, "files are not compared: %s", file->errors));
        } else if (expected && !items_find(desired->items, SUBJECT_FILE, *name)) {
            if (!text_equal(text, expected)) {
                set_unloaded(observed, strf(arena, "no longer agrees with %s", *name),
                             effect_of_file(observed->slurm_version, *name));
            }
        } else if (text) {
            PUSH(arena, &observed->items, file_item(arena, *name, text));
            if (file_is_script(*name) && !reply_text(reply, strf(arena, "runs %s", *name))) {
                set_unloaded(observed, strf(arena, "names %s, which is not executable", *name),
                             LOAD_RECONFIGURE);
            }
        }
    }
}

/* Until our first load, slurm.conf is the site's own, and a host needs what it includes too. */
static void find_included(struct connection *connection, struct arena *arena,
                          const struct reply *reply, int version)
{
    struct includes includes = { .arena = arena, .reply = reply };
    const struct conf_reader reader = { read_include, &includes, version,
                                        &connection->snapshot->site_lines };
    const char *text = connection->snapshot->conf_text;
    struct conf conf = { 0 };
    struct error broken;
    bool ours = text_after(text, BUNDLE_HEADER) != NULL;
    if (!text || ours || conf_parse(arena, "slurm.conf", text, &reader, &conf, &broken) < 0) {
        return;
    }
    EACH (file, includes.read) {
        const char *name = text_or(
            text_after(text_after(file->name, connection->layout.conf_dir), "/"), file->name);
        if (strchr(name, '/')) {
            connection->snapshot->included_afar = file->name;
        } else if (!named_text_find(connection->snapshot->on_disk, name) &&
                   !named_text_find(connection->snapshot->included, name)) {
            PUSH(arena, &connection->snapshot->included, { name, file->text });
        }
    }
}

int observe_conf(struct connection *connection, struct arena *arena, const struct reply *reply,
                 const struct state *desired, struct state *observed, struct error *err)
{
    connection->snapshot->conf_text = reply_text(reply, "conf");
    connection->snapshot->on_disk = connection->snapshot->included = (struct named_texts){ 0 };
    connection->snapshot->included_afar = NULL;
    connection->snapshot->site_lines = (struct lines){ 0 };
    connection->snapshot->foreign = (struct strings){ 0 };
    connection->snapshot->differs_from_disk = false;
    if (observed->presence == ABSENT) {
        return 0;
    }
    /* Until Slurm has run, a file can only be left from a start that failed. */
    if (observed->presence == FORMING && observed->seen->controller_down) {
        return 0;
    }
    if (choose_conf(arena, reply, observed, err) < 0) {
        return -1;
    }
    if (observed->presence == FORMING) {
        set_unloaded(observed, "is being loaded for the first time", LOAD_RESTART_ALL);
    }
    if (observed->seen->live.partitions.len || observed->seen->live.nodes.len) {
        overlay_live(connection, arena, desired, observed);
    }
    read_files(connection, arena, reply, desired, observed);
    find_included(connection, arena, reply, observed->slurm_version);
    connection->snapshot->differs_from_disk |= observed->seen->unloaded != NULL;
    return 0;
}
