#include "selfhosted/project.h"

#include "plan/node_changes.h"
#include "plan/nodes.h"
#include "selfhosted/access.h"
#include "selfhosted/configless.h"
#include "selfhosted/items.h"
#include "selfhosted/secret_files.h"
#include "selfhosted/trial_conf.h"
#include "selfhosted/users.h"
#include "slurm/effect.h"
#include "slurm/plugin_files.h"

static void project_files(struct arena *arena, const struct spec *spec,
                          const struct host_layout *layout, struct state *out)
{
    EACH (file, spec->files) {
        if (!secret_file_is_named(spec, file->name)) {
            PUSH(arena, &out->items, file_item(arena, file->name, file->text));
        }
    }
    EACH (script, spec->scripts) {
        const char *key = script_slurm_key(script->name);
        if (key) {
            const char *name = script_file_name(arena, script->name);
            PUSH(arena, &out->items, file_item(arena, name, script->text));
            const char *path = script_is_pushed(spec, script->name)
                                   ? name
                                   : strf(arena, "%s/%s", layout->conf_dir, name);
            out->conf.globals = settings_with(arena, out->conf.globals, key, path);
        }
    }
}

static struct items items_for(struct arena *arena, const struct spec *spec, unsigned roles,
                              bool keeps_keys, const struct node_set *set)
{
    struct items items = { 0 };
    struct item image;
    for (size_t i = 0; roles & (ROLE_LOGIN | ROLE_WORKER) && i < spec->volumes.len; i++) {
        PUSH(arena, &items, volume_item(arena, &spec->volumes.items[i]));
    }
    for (size_t i = 0; roles && i < spec->users.len; i++) {
        PUSH(arena, &items, user_item(arena, spec, &spec->users.items[i], keeps_keys));
    }
    if (keeps_keys && spec->ssh_keys.len) {
        PUSH(arena, &items, keys_item(arena, spec->ssh_keys));
    }
    if (set && image_item(arena, &set->image, &image)) {
        PUSH(arena, &items, image);
    }
    return items;
}

static unsigned service_roles(const struct host_layout *layout, const char *name)
{
    return (strings_contain(layout->controllers, name) ? ROLE_CONTROLLER : 0U) |
           (strings_contain(layout->logins, name) ? ROLE_LOGIN : 0U);
}

/* The items of a plain worker. Sets that have the same image share them. */
static struct items worker_items(struct arena *arena, const struct spec *spec,
                                 const struct host_layout *layout, const struct node_set *set,
                                 struct map *by_image)
{
    struct item image;
    const char *key = image_item(arena, &set->image, &image) ? image.value : "";
    struct items *items = map_get(by_image, key);
    if (!items) {
        items = NEW(arena, struct items);
        *items = items_for(arena, spec, layout->reaches_workers ? ROLE_WORKER : 0, false, set);
        secret_files_project(arena, spec, layout, NULL, ROLE_WORKER, items);
        map_put(arena, by_image, key, items);
    }
    return *items;
}

static void project_hosts(struct arena *arena, const struct spec *spec,
                          const struct host_layout *layout, struct state *out)
{
    struct strings others = strings_copy(arena, layout->controllers);
    strings_append(arena, &others, layout->logins);
    strings_sort_unique(&others);
    struct map placed = { 0 };
    struct map items_by_image = { 0 };
    EACH (set, spec->sets) {
        struct items shared = worker_items(arena, spec, layout, set, &items_by_image);
        EACH (node, set->nodes) {
            struct host host = { .name = *node, .set = set->name, .items = shared };
            host.roles = service_roles(layout, *node) | ROLE_WORKER;
            if (host.roles != ROLE_WORKER) {
                host.items =
                    items_for(arena, spec, host.roles, layout_keeps_keys(layout, *node), set);
                secret_files_project(arena, spec, layout, *node, host.roles, &host.items);
                map_put(arena, &placed, *node, *node);
            }
            PUSH(arena, &out->hosts, host);
        }
    }
    EACH (name, others) {
        unsigned roles = service_roles(layout, *name);
        if (!map_get(&placed, *name)) {
            struct items items =
                items_for(arena, spec, roles, layout_keeps_keys(layout, *name), NULL);
            secret_files_project(arena, spec, layout, *name, roles, &items);
            PUSH(arena, &out->hosts, { .name = *name, .roles = roles, .items = items });
        }
    }
}

void selfhosted_project(struct arena *arena, const struct spec *spec,
                        const struct host_layout *layout, struct state *out)
{
    state_from_spec(arena, spec, out);
    project_files(arena, spec, layout, out);
    project_hosts(arena, spec, layout, out);
}

/* Methods */

static struct method loading(struct effect effect, enum scope scope)
{
    static const char *const notes[] = {
        [LOAD_RECONFIGURE] = NULL,
        [LOAD_RESTART_CONTROLLER] = "restarts slurmctld; jobs keep running",
        [LOAD_RESTART_ALL] = "restarts slurmctld and slurmd; jobs keep running",
    };
    struct method method = {
        .scope = scope,
        .impact = effect.load == LOAD_RECONFIGURE ? IMPACT_NONE : IMPACT_SERVICE,
        .staged = true,
        .batch = BATCH_FILES,
        .note = notes[effect.load],
    };
    if (effect.risk != RISK_NONE) {
        method.drains = true;
        method.loses_queue = effect.risk == RISK_LOSES_QUEUE;
        method.impact = method.loses_queue ? IMPACT_DESTRUCTIVE : IMPACT_JOBS;
        method.note = scope == SCOPE_PER_NODE ? "drains first" : "drains every node first";
    }
    return method;
}

static struct effect node_effect(struct arena *arena, int version, const struct conf_node *old,
                                 const struct conf_node *new)
{
    struct settings before = conf_node_settings(arena, old);
    struct settings after = conf_node_settings(arena, new);
    struct strings keys = settings_differences(arena, KEY_NODE, before, after);
    struct effect worst = { 0 };
    EACH (key, keys) {
        struct effect effect = effect_of_key(version, KEY_NODE, *key, settings_get(before, *key),
                                             settings_get(after, *key));
        worst.load = load_need_max(effect.load, worst.load);
        worst.risk = effect.risk > worst.risk ? effect.risk : worst.risk;
    }
    return worst;
}

static struct method setting_method(struct arena *arena, int version, const struct state *from,
                                    const struct state *to, const char *key)
{
    if (text_equal(key, "ClusterName") && from->presence != FORMING) {
        return (struct method){
            .how = HOW_UNSUPPORTED,
            .impact = IMPACT_DESTRUCTIVE,
            .note = "slurmctld refuses to start under another name: set slurmConf.ClusterName to "
                    "the name that it has",
        };
    }
    struct effect effect =
        effect_of_key(version, KEY_GLOBAL, key, settings_get_lines(arena, from->conf.globals, key),
                      settings_get_lines(arena, to->conf.globals, key));
    if (trial_needs_restart(version, &to->conf, KEY_GLOBAL, key)) {
        effect.load = load_need_max(effect.load, LOAD_RESTART_CONTROLLER);
    }
    return loading(effect, SCOPE_WHOLE_CLUSTER);
}

static struct method partition_method(int version, const struct state *from, const struct state *to,
                                      const struct step *step)
{
    struct effect effect = { .risk = step->verb == VERB_REMOVE ? RISK_ENDS_JOBS : RISK_NONE };
    const struct conf_partition *old = state_partition(from, step->target);
    const struct conf_partition *wanted = state_partition(to, step->target);
    if (wanted && trial_partition_needs_restart(version, &to->conf, old, wanted)) {
        effect.load = LOAD_RESTART_CONTROLLER;
    }
    struct method method = loading(effect, SCOPE_PER_NODE);
    method.note = method.drains ? "closes it first" : method.note;
    return method;
}

static struct method node_method(struct arena *arena, int version, const struct state *from,
                                 const struct state *to, const struct step *step)
{
    struct effect effect = node_effect(arena, version, state_node(from, step->nodes.items[0]),
                                       state_node(to, step->nodes.items[0]));
    /* If gres.conf cannot change node by node, the Gres of these nodes must change at once too. */
    struct gres_change gres = step->node_changes->gres;
    bool at_once = !gres.by_node && nodes_overlap(step->nodes, gres.with_gres);
    return loading(effect, at_once ? SCOPE_WHOLE_CLUSTER : SCOPE_PER_NODE);
}

static struct method file_method(struct arena *arena, int version, const struct state *to,
                                 const struct step *step)
{
    for (const struct plugin_file *row = plugin_files; row->key; row++) {
        if (step->verb == VERB_REMOVE && row->on_controller &&
            text_equal(row->file, step->target) && plugin_file_is_needed(row, to->conf.globals) &&
            !items_find(to->items, SUBJECT_FILE, row->unless_file)) {
            return (struct method){
                .how = HOW_UNSUPPORTED,
                .impact = IMPACT_SERVICE,
                .note = strf(arena,
                             "slurmctld does not start without %s while %s is %s: keep the file, "
                             "or remove the key too",
                             row->file, row->key, settings_get(to->conf.globals, row->key)),
            };
        }
    }
    /* The step's nodes are those whose devices change. */
    const struct effect effect = { effect_of_file(version, step->target),
                                   step->nodes.len ? RISK_ENDS_JOBS : RISK_NONE };
    return loading(effect, step->nodes.len ? SCOPE_PER_NODE : SCOPE_WHOLE_CLUSTER);
}

static struct method files_method(struct arena *arena, const struct state *from,
                                  const struct state *to, const struct step *step)
{
    int version = from->slurm_version ? from->slurm_version : to->slurm_version;
    enum job_risk removal = step->verb == VERB_REMOVE ? RISK_ENDS_JOBS : RISK_NONE;
    struct effect effect = { 0 };
    switch (step->subject) {
    case SUBJECT_CONTROLLER:
        /*
         * Starting slurmctld, or finishing its recovery, must not wait for a window or an approval.
         * So it is rated as a reconfigure, which needs neither.
         */
        effect.load = state_seen(from)->controller_down || state_seen(from)->controller_recovering
                          ? LOAD_RECONFIGURE
                          : state_seen(from)->unloaded_need;
        return loading(effect, SCOPE_WHOLE_CLUSTER);
    case SUBJECT_SIZE:
        return loading((struct effect){ effect_of_node_list(version), removal }, SCOPE_PER_NODE);
    case SUBJECT_PARTITION:
        return partition_method(version, from, to, step);
    case SUBJECT_SETTING:
        return setting_method(arena, version, from, to, step->target);
    case SUBJECT_NODE:
        return node_method(arena, version, from, to, step);
    default:
        return file_method(arena, version, to, step);
    }
}

static struct method cluster_method(const struct state *from, const struct step *step)
{
    struct method method = { .scope = SCOPE_WHOLE_CLUSTER };
    if (step->op == OP_ADOPT) {
        method.impact = IMPACT_DESTRUCTIVE;
        method.note = "restarts nothing; keeps a copy of the old files";
    } else if (step->op == OP_DELETE) {
        method.impact = IMPACT_DESTRUCTIVE;
        method.drains = method.loses_queue = from->presence == PRESENT;
        method.note = method.drains ? "once no job is left" : NULL;
    }
    return method;
}

/* Does it start a slurmctld that someone may have stopped on purpose? */
static bool starts_stopped_controller(const struct state *from, const struct step *step)
{
    if (step->subject == SUBJECT_DAEMON) {
        return state_host(from, step->nodes.items[0])->stop_cause != NULL;
    }
    return step->subject == SUBJECT_CONTROLLER && state_seen(from)->controller_down &&
           state_seen(from)->stop_cause;
}

static struct method start_method(struct arena *arena, const struct state *from,
                                  const struct state *to, const struct step *step)
{
    struct method method = { 0 };
    if (step_changes_files(step)) {
        method = files_method(arena, from, to, step);
    }
    method.asks = true;
    method.note = "starts it again";
    return method;
}

static struct method unmount_method(struct arena *arena, const struct state *to,
                                    const struct step *step, struct method method)
{
    const char *user = step->new_item ? NULL : volume_named_by(to, step->old_item);
    if (volume_is_in_memory(step->old_item)) {
        method.impact = IMPACT_DESTRUCTIVE;
        method.note = "drains first; its files are lost";
    }
    /* A prolog that fails without it would cancel the first job on each node. */
    if (user) {
        method.asks = true;
        method.note = strf(arena, "%s; %s still names it, so jobs may fail", method.note, user);
    }
    return method;
}

static struct method method_by_subject(struct arena *arena, const struct state *from,
                                       const struct state *to, const struct step *step)
{
    const struct method rolling = { .impact = IMPACT_JOBS,
                                    .drains = true,
                                    .spares_placeholder = step->subject != SUBJECT_RESTART,
                                    .note = "drains first" };
    if (starts_stopped_controller(from, step)) {
        return start_method(arena, from, to, step);
    }
    if (step_changes_files(step)) {
        return files_method(arena, from, to, step);
    }
    if (step->subject == SUBJECT_SECRET) {
        return secret_file_method(to, step);
    }
    if (step->subject == SUBJECT_CLUSTER) {
        return cluster_method(from, step);
    }
    if (step->subject == SUBJECT_RESTART && step->restart != RESTART_MACHINES) {
        return (struct method){ .impact = IMPACT_SERVICE, .note = "jobs keep running" };
    }
    if (step->old_item && step->old_item->condition == ITEM_UNRECORDED) {
        return (struct method){ .note = "only records it" };
    }
    if (step->subject == SUBJECT_IMAGE || step->subject == SUBJECT_RESTART) {
        return rolling;
    }
    if (step->subject == SUBJECT_VOLUME && step->old_item &&
        step->old_item->condition == ITEM_PLAIN_FOLDER) {
        struct method method = rolling;
        method.note = "drains first; hides the folder that is there";
        return method;
    }
    if (step->subject == SUBJECT_VOLUME && step->old_item && volume_is_mounted(step->old_item)) {
        return unmount_method(arena, to, step, rolling);
    }
    return (struct method){ 0 };
}

struct method selfhosted_method(struct arena *arena, const struct state *from,
                                const struct state *to, const struct step *step)
{
    struct method method = method_by_subject(arena, from, to, step);
    if (step->subject == SUBJECT_VOLUME && method.drains) {
        method.node_batch = "volumes";
    } else if (step->subject == SUBJECT_VOLUME) {
        method.batch = "volumes";
    }
    access_mark_method(arena, from, step, &method);
    return method;
}
