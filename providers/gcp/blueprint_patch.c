/*
 * Changing a blueprint to what a spec says. What the spec does not name is kept, and so is the
 * spelling of an input that already has the right value. `validate` runs this too, on specs with
 * errors, so whatever Toolkit cannot be told is reported here and nowhere else.
 */
#include <inttypes.h>
#include <string.h>

#include "gcp/blueprint_slurm.h"
#include "gcp/names.h"
#include "gcp/platform.h"
#include "slurm/hostlist.h"
#include "slurm/value.h"
#include "spec/types.h"
#include "spec/yaml_write.h"

struct patch {
    struct arena *arena;
    const struct spec *spec;
    const struct gcp_settings *settings;
    struct blueprint *blueprint;
    struct diags *diags;
    struct map modules; /* by the name of their set */
};

static void set_text(struct patch *patch, struct module *module, const char *key, const char *text)
{
    module_set(patch->blueprint, module, key, yaml_literal(patch->arena, text));
}

static void set_typed(struct patch *patch, struct module *module, const char *key, const char *text)
{
    module_set(patch->blueprint, module, key, yaml_typed(patch->arena, text));
}

static struct module *add_module(struct patch *patch, const char *id, enum module_kind kind)
{
    const struct tree *source = yaml_expression(patch->arena, module_source(kind));
    return blueprint_add(patch->blueprint, id, yaml_with(patch->arena, NULL, "source", source));
}

/* A map or list that we are to add to. NULL if it is unset, or is reported as unreadable. */
static const struct tree *collection(struct patch *patch, const struct module *module,
                                     const char *key, enum tree_kind kind)
{
    const struct tree *input = module_input(patch->blueprint, module, key);
    const struct tree *value = blueprint_resolve(patch->blueprint, input);
    if (input && (!value || value->kind != kind)) {
        diag_error(patch->diags, input->at, "bad-blueprint",
                   "the spec adds to %s of \"%s\", which is not written as a %s", key, module->id,
                   kind == TREE_MAP ? "map" : "list");
        diag_hint(patch->diags, "write it out, here or in a variable");
        return NULL;
    }
    return value;
}

/* An explicit setting turns off what `use` would wire to that input. */
static void wire(struct patch *patch, struct module *module, const struct module *used,
                 const char *input)
{
    const struct tree_entry *entry = tree_find(tree_get(module->tree, "settings"), input);
    if (entry && !module_is_using(module, used)) {
        diag_error(patch->diags, entry->at, "bad-blueprint",
                   "\"%s\" sets %s itself, so Toolkit would ignore its use of \"%s\"", module->id,
                   input, used->id);
        diag_hint(patch->diags, "name modules in `use`, and remove this setting");
    } else if (used->group > module->group) {
        diag_error(patch->diags, AT(module->written, "id"), "bad-blueprint",
                   "\"%s\" cannot use \"%s\", which is in a later group", module->id, used->id);
        diag_hint(patch->diags, "move it to the controller's group");
    }
    module_use(patch->blueprint, module, used, true);
}

/* Toolkit joins keys and values as they are, and overrides its own only in the same spelling. */
static void set_conf(struct patch *patch, struct module *module, struct settings settings)
{
    struct arena *arena = patch->arena;
    enum key_scope scope = module->kind == MODULE_NODESET ? KEY_NODE : KEY_PARTITION;
    const char *input = scope == KEY_NODE ? "node_conf" : "partition_conf";
    const struct settings old = module_conf(patch->blueprint, module);
    EACH (setting, settings) {
        const char *had = settings_get(old, setting->key);
        if (had && slurm_value_equal(scope, setting->key, had, setting->value)) {
            continue;
        }
        const struct tree *map = collection(patch, module, input, TREE_MAP);
        const struct tree *changed = map;
        for (size_t i = 0; map && i < map->len; i++) {
            const struct slurm_key *key = slurm_key_find(scope, map->items[i].key);
            if (key && strings_contain(slurm_key_targets(key), setting->key)) {
                changed = yaml_with(arena, changed, map->items[i].key, NULL);
            }
        }
        const char *value = setting->value;
        value = strpbrk(value, " \t#") ? strf(arena, "\"%s\"", value) : value;
        module_set(patch->blueprint, module, input,
                   yaml_with(arena, changed, setting->key, yaml_literal(arena, value)));
    }
}

/* Node sets */

static void set_image(struct patch *patch, struct module *module, const struct image *image)
{
    struct arena *arena = patch->arena;
    if (!image->name && !image->id) {
        return;
    }
    const char *exact = image->id;
    if (!exact && image->version) {
        exact = strf(arena, "%s-%s", image->name, image->version);
    }
    const char *project = text_or(image->project, text_or(patch->settings->project, ""));
    const struct tree *map = yaml_with(arena, NULL, "project", yaml_literal(arena, project));
    module_set(patch->blueprint, module, "instance_image",
               yaml_with(arena, map, exact ? "name" : "family",
                         yaml_literal(arena, text_or(exact, image->name))));
}

/* Only N1 machines have their GPUs attached; every other type brings its own. */
static void set_machine(struct patch *patch, struct module *module, const struct node_set *set)
{
    struct arena *arena = patch->arena;
    const struct node_type *type = &set->type;
    if (!type->name) {
        return;
    }
    set_text(patch, module, "machine_type", type->name);
    if (!text_after(type->name, "n1-") || type->gpus <= 0) {
        return;
    }
    if (type->gpu_type) {
        const struct tree *gpu =
            yaml_with(arena, NULL, "type", yaml_literal(arena, type->gpu_type));
        gpu =
            yaml_with(arena, gpu, "count", yaml_typed(arena, strf(arena, "%" PRId64, type->gpus)));
        module_set(patch->blueprint, module, "guest_accelerator", yaml_appended(arena, NULL, gpu));
    } else if (!module_input(patch->blueprint, module, "guest_accelerator")) {
        diag_error(patch->diags, AT(gcp_holder(patch->spec, set, "plan"), "plan"), "missing-key",
                   "%s has no GPUs of its own, so the plan needs \"gpuType\"", type->name);
        diag_hint(patch->diags, "give Google's name for it, such as nvidia-tesla-t4");
    }
}

static const char *rival_of_reservation(const struct blueprint *blueprint,
                                        const struct module *module)
{
    const struct tree *flex =
        blueprint_resolve(blueprint, module_input(blueprint, module, "dws_flex"));
    const struct tree *enabled = blueprint_resolve(blueprint, tree_get(flex, "enabled"));
    const struct tree *zones =
        blueprint_resolve(blueprint, module_input(blueprint, module, "zones"));
    if (enabled && text_equal(enabled->text, "true")) {
        return "dws_flex";
    }
    if (zones && zones->len) {
        return "zones";
    }
    if (module_switch(blueprint, module, "enable_spot_vm", false)) {
        return "enable_spot_vm";
    }
    const char *future = module_text(blueprint, module, "future_reservation", "");
    return future && *future ? "future_reservation" : NULL;
}

static void set_reservation(struct patch *patch, struct module *module, const struct node_set *set)
{
    if (!set->reservation) {
        /* A copy must not compete for its model's machines. */
        if (!module->written && module_input(patch->blueprint, module, "reservation_name")) {
            set_text(patch, module, "reservation_name", "");
        }
        return;
    }
    set_text(patch, module, "reservation_name", set->reservation);
    const char *rival = rival_of_reservation(patch->blueprint, module);
    if (rival) {
        diag_error(patch->diags, AT(gcp_holder(patch->spec, set, "reservation"), "reservation"),
                   "conflict", "node set \"%s\" cannot have both a reservation and %s", set->name,
                   rival);
        diag_hint(patch->diags, "turn %s off in the blueprint", rival);
    }
}

static bool has_startup_script(const struct blueprint *blueprint, const struct module *module)
{
    bool has = module_input(blueprint, module, "startup_script") != NULL;
    struct modules used = module_uses(blueprint, module);
    EACH (each, used) {
        has |= strstr(tree_text((*each)->tree, "source"), "modules/scripts/") != NULL;
    }
    return has;
}

static void set_lifecycle(struct patch *patch, struct module *module)
{
    const char *script = named_text_find(patch->spec->scripts, "lifecycle");
    if (script && has_startup_script(patch->blueprint, module)) {
        diag_error(patch->diags, KEY_AT(patch->spec->tree, "scripts", "lifecycle"), "conflict",
                   "scripts.lifecycle would replace the blueprint's startup script of \"%s\"",
                   module->id);
        diag_hint(patch->diags, "a nodeset has only one: add yours to it in the blueprint");
    } else if (script) {
        set_text(patch, module, "startup_script", script);
    }
}

/* What a new set starts from, or NULL after reporting that there is nothing. */
static const struct tree *model_for(struct patch *patch, const struct node_set *set)
{
    const char *id = patch->settings->node_set_module;
    if (!patch->settings->blueprint.tree) {
        return gcp_nodeset_model(patch->blueprint, text_or(set->type.name, ""));
    }
    const struct module *model = id ? blueprint_nodeset(patch->blueprint, id) : NULL;
    if (model && model->written) {
        return yaml_with(patch->arena, model->written, "outputs", NULL);
    }
    if (!id) {
        diag_error(patch->diags, KEY_AT(patch->spec->tree, "nodeSets", set->name), "unknown-module",
                   "the blueprint has no nodeset \"%s\", and provider.nodeSetModule names none to "
                   "copy",
                   set->name);
        diag_suggest(patch->diags, blueprint_nodeset_ids(patch->blueprint), set->name);
    }
    return NULL;
}

static void check_model(struct patch *patch)
{
    const char *id = patch->settings->node_set_module;
    if (!id || !patch->settings->blueprint.tree || blueprint_nodeset(patch->blueprint, id)) {
        return;
    }
    diag_error(patch->diags, AT(patch->spec->tree, "provider", "nodeSetModule"), "unknown-module",
               "the blueprint has no nodeset \"%s\"", id);
    diag_suggest(patch->diags, blueprint_nodeset_ids(patch->blueprint), id);
}

static struct module *add_nodeset(struct patch *patch, const struct node_set *set)
{
    const struct tree *model = model_for(patch, set);
    if (!model) {
        return NULL;
    }
    struct module *module = blueprint_add(patch->blueprint, set->name, model);
    if (!text_equal(module_text(patch->blueprint, module, "name", module->id), set->name)) {
        set_text(patch, module, "name", set->name);
    }
    /* Unless told, Toolkit adds 10 nodes that are started, and billed, on demand. */
    set_typed(patch, module, "node_count_dynamic_max", "0");
    return module;
}

static void set_size(struct patch *patch, struct module *module, const struct node_set *set)
{
    struct blueprint *blueprint = patch->blueprint;
    if (set->workers < 0) {
        return;
    }
    if (module_static_count(blueprint, module) != set->workers) {
        set_typed(patch, module, "node_count_static", strf(patch->arena, "%" PRId64, set->workers));
    }
    if (!set->workers && !module_dynamic_count(blueprint, module)) {
        diag_error(patch->diags, AT(set->tree, "workers"), "worker-count",
                   "on gcp, a node set needs at least 1 worker");
        diag_hint(patch->diags, "remove the set%s; to delete the cluster, set state: absent",
                  module->written ? " here and in the blueprint" : "");
    } else if (set->workers && !module_input(blueprint, module, "node_count_dynamic_max")) {
        diag_warning(patch->diags, AT(set->tree, "workers"), "dynamic-nodes",
                     "Toolkit adds 10 on-demand nodes to the workers of \"%s\"", set->name);
        diag_hint(patch->diags, "set node_count_dynamic_max in its module, to 0 for none");
    }
}

static void patch_set(struct patch *patch, const struct node_set *set)
{
    struct module *module = blueprint_nodeset(patch->blueprint, set->name);
    module = module && module->written ? module : add_nodeset(patch, set);
    if (!module) {
        return;
    }
    map_put(patch->arena, &patch->modules, set->name, module);
    set_size(patch, module, set);
    set_machine(patch, module, set);
    set_reservation(patch, module, set);
    set_image(patch, module, &set->image);
    set_conf(patch, module, set->node_conf);
    set_lifecycle(patch, module);
}

/* Partitions */

/* A set with no workers has only its name to show that it is in a partition. */
static bool names_set(const struct patch *patch, const struct conf_partition *partition,
                      const struct node_set *set)
{
    const char *text = NULL;
    for (const char *const *name = ARGV("DEFAULT", partition->name); *name; name++) {
        EACH (written, patch->spec->partitions) {
            const char *nodes = settings_get(written->settings, "Nodes");
            text = nodes && text_equal(written->name, *name) ? nodes : text;
        }
    }
    return text_equal(partition->nodes_text, "ALL") ||
           strings_contain(yaml_split_list(patch->arena, text_or(text, "")), set->name);
}

static void set_members(struct patch *patch, struct module *module,
                        const struct conf_partition *partition)
{
    struct position at = KEY_AT(patch->spec->tree, "partitions", partition->name, "Nodes");
    size_t errors = patch->diags->errors;
    EACH (set, patch->spec->sets) {
        size_t inside = 0;
        EACH (node, set->nodes) {
            inside += hostlist_has(partition->nodes, *node);
        }
        const struct module *nodeset = map_get(&patch->modules, set->name);
        if (inside && inside < set->nodes.len) {
            diag_error(patch->diags, at, "partial-set",
                       "partition \"%s\" has only %zu of the %zu nodes of \"%s\"", partition->name,
                       inside, set->nodes.len, set->name);
            diag_hint(patch->diags, "on gcp a partition holds whole sets: split the set in two");
        }
        if (nodeset && (inside || names_set(patch, partition, set))) {
            wire(patch, module, nodeset, "nodeset");
        } else if (nodeset) {
            module_use(patch->blueprint, module, nodeset, false);
        }
    }
    if (!errors && !tree_count(tree_get(module->tree, "use"))) {
        diag_error(patch->diags, at, "empty-partition", "on gcp, partition \"%s\" needs nodes",
                   partition->name);
        diag_hint(patch->diags, "name a node set, or remove the partition");
    }
}

static void set_default(struct patch *patch, struct module *module, bool is_default)
{
    struct blueprint *blueprint = patch->blueprint;
    if (module_is_default(blueprint, module) == is_default) {
        return;
    }
    set_typed(patch, module, "is_default", is_default ? "true" : "false");
    if (module_is_default(blueprint, module) != is_default) {
        set_conf(patch, module,
                 settings_with(patch->arena, (struct settings){ 0 }, "Default",
                               is_default ? "YES" : "NO"));
    }
}

static void patch_partition(struct patch *patch, const struct conf_partition *partition)
{
    struct module *module = blueprint_partition(patch->blueprint, partition->name);
    if (!module) {
        module = add_module(patch, strf(patch->arena, "%s_partition", partition->name),
                            MODULE_PARTITION);
    }
    set_members(patch, module, partition);
    set_text(patch, module, "partition_name", partition->name);
    wire(patch, patch->blueprint->controller, module, "partitions");
    const char *text = settings_get(partition->settings, "Default");
    bool is_default = false;
    if (text && slurm_bool_parse(text, &is_default)) {
        EACH (other, patch->blueprint->modules) {
            if ((*other)->kind == MODULE_PARTITION && (*other == module || is_default)) {
                set_default(patch, *other, is_default && *other == module);
            }
        }
    }
    set_conf(patch, module, settings_with(patch->arena, partition->settings, "Default", NULL));
}

/* Toolkit's default deletes a node after each job, and is refused beside static nodes. */
static void keep_static_nodes(struct patch *patch)
{
    EACH (module, patch->blueprint->modules) {
        struct modules used = module_uses(patch->blueprint, *module);
        for (size_t i = 0; (*module)->kind == MODULE_PARTITION && i < used.len; i++) {
            if (used.items[i]->kind == MODULE_NODESET &&
                module_static_count(patch->blueprint, used.items[i]) > 0) {
                set_typed(patch, *module, "exclusive", "false");
            }
        }
    }
}

static void patch_partitions(struct patch *patch)
{
    const struct spec *spec = patch->spec;
    EACH (partition, spec->conf.partitions) {
        patch_partition(patch, partition);
    }
    /* Toolkit makes no node that is not in a partition. */
    if (!spec->conf.partitions.len && !patch->settings->blueprint.tree && spec->sets.len) {
        const struct conf_partition batch = {
            .name = "batch",
            .settings = settings_with(patch->arena, (struct settings){ 0 }, "Default", "YES"),
            .nodes_text = "ALL",
        };
        patch_partition(patch, &batch);
    }
    keep_static_nodes(patch);
    size_t errors = patch->diags->errors;
    EACH (set, spec->sets) {
        const struct module *module = map_get(&patch->modules, set->name);
        if (!errors && module && !module_is_deployed(patch->blueprint, module)) {
            diag_error(patch->diags, KEY_AT(spec->tree, "nodeSets", set->name), "unused-set",
                       "node set \"%s\" is in no partition, so Toolkit would not create it",
                       set->name);
            diag_hint(patch->diags, "add it to the nodes of one");
        }
    }
}

/* The controller */

/* Toolkit wants the server apart: "HOST:/PATH", "HOST@tcp:/NAME", or a bucket with none. */
static void patch_volume(struct patch *patch, const struct volume *volume)
{
    struct arena *arena = patch->arena;
    struct blueprint *blueprint = patch->blueprint;
    const char *type = text_or(volume->type, "nfs");
    const char *source = text_or(volume->source, volume->name);
    bool bucket = text_equal(type, "gcsfuse");
    const char *colon = bucket ? NULL : strstr(source, ":/");
    if (!bucket && (!colon || colon == source)) {
        diag_error(patch->diags, AT(patch->spec->tree, "volumes", volume->name, "source"),
                   "bad-value", "the source of %s volume \"%s\" must be SERVER:/PATH", type,
                   volume->name);
        diag_hint(patch->diags, "for a bucket, set type: gcsfuse");
        return;
    }
    struct module *module = map_get(&blueprint->by_id, volume->name);
    if (!module || module->kind != MODULE_MOUNT || !module->written) {
        module = add_module(patch, strf(arena, "%s_volume", volume->name), MODULE_MOUNT);
    }
    struct modules used = module_uses(blueprint, blueprint->controller);
    EACH (other, used) {
        if (*other != module && (*other)->written &&
            strstr(tree_text((*other)->tree, "source"), "file-system/") &&
            text_equal(module_text(blueprint, *other, "local_mount", NULL), volume->mount)) {
            diag_error(patch->diags, AT(patch->spec->tree, "volumes", volume->name, "mount"),
                       "conflict", "the blueprint's module \"%s\" is mounted at %s already",
                       (*other)->id, volume->mount);
            diag_hint(patch->diags, "keep one of the two");
        }
    }
    if (colon) {
        set_text(patch, module, "server_ip", text_slice(arena, source, (size_t)(colon - source)));
    }
    set_text(patch, module, "remote_mount",
             colon ? colon + 1 : text_or(text_after(source, "gs://"), source));
    set_text(patch, module, "local_mount", volume->mount);
    set_text(patch, module, "fs_type", type);
    const char *options = volume->options;
    if (volume->read_only) {
        const char *kept = module_text(blueprint, module, "mount_options", NULL);
        options = strf(arena, "%s,ro", text_or(options, text_or(kept, "defaults,_netdev")));
    }
    if (options) {
        set_text(patch, module, "mount_options", options);
    }
    wire(patch, blueprint->controller, module, "network_storage");
}

static void patch_script(struct patch *patch, const struct named_text *script)
{
    static const char *const inputs[][2] = {
        { "prolog", "prolog_scripts" },
        { "epilog", "epilog_scripts" },
        { "taskProlog", "task_prolog_scripts" },
        { "taskEpilog", "task_epilog_scripts" },
    };
    struct arena *arena = patch->arena;
    struct module *controller = patch->blueprint->controller;
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        if (text_equal(script->name, inputs[i][0])) {
            const struct tree *item =
                yaml_with(arena, NULL, "filename", yaml_literal(arena, "sconverge.sh"));
            item = yaml_with(arena, item, "content", yaml_literal(arena, script->text));
            const struct tree *list = collection(patch, controller, inputs[i][1], TREE_LIST);
            module_set(patch->blueprint, controller, inputs[i][1],
                       yaml_appended(arena, list, item));
            return;
        }
    }
    if (script_slurm_key(script->name)) {
        diag_error(patch->diags, KEY_AT(patch->spec->tree, "scripts", script->name), "unsupported",
                   "provider gcp has no scripts.%s", script->name);
        diag_hint(patch->diags, "Toolkit installs prologs and epilogs only on the workers");
    }
}

static const struct tree *cloud_value(struct patch *patch, const struct cloud_parameter *parameter)
{
    struct arena *arena = patch->arena;
    struct strings lines = settings_get_all(arena, patch->spec->slurm_conf, parameter->key);
    const char *text = strings_join(arena, lines, ",");
    if (parameter->type == CLOUD_STRING) {
        return yaml_literal(arena, text);
    }
    if (parameter->type == CLOUD_LIST) {
        struct tree *list = tree_new(arena, TREE_LIST, (struct position){ 0 });
        struct strings words = strings_split(arena, text, ",");
        EACH (word, words) {
            tree_add(arena, list, (struct tree_entry){ .value = yaml_literal(arena, *word) });
        }
        return list;
    }
    uint64_t number = 0;
    if (!slurm_number_parse(text, &number) || number == SLURM_NUMBER_UNLIMITED) {
        diag_error(patch->diags, AT(patch->spec->tree, "slurmConf", parameter->key), "bad-value",
                   "on gcp, %s must be a number", parameter->key);
    }
    return yaml_typed(arena, strf(arena, "%" PRIu64, number));
}

static void patch_global(struct patch *patch, const char *key)
{
    struct module *controller = patch->blueprint->controller;
    struct strings known = { 0 };
    for (const struct cloud_parameter *parameter = cloud_parameters; parameter->key; parameter++) {
        if (text_equal(key, parameter->key)) {
            const struct tree *map = collection(patch, controller, "cloud_parameters", TREE_MAP);
            module_set(
                patch->blueprint, controller, "cloud_parameters",
                yaml_with(patch->arena, map, parameter->input, cloud_value(patch, parameter)));
            return;
        }
        PUSH(patch->arena, &known, parameter->key);
    }
    diag_error(patch->diags, KEY_AT(patch->spec->tree, "slurmConf", key), "managed-slurm-key",
               "Cluster Toolkit has no input for %s", key);
    diag_hint(patch->diags,
              "put it in slurm_conf_template, in a blueprint of your own; slurmConf takes "
              "ClusterName, %s",
              strings_join(patch->arena, known, ", "));
}

/* Toolkit refuses a blueprint with a variable that nothing reads, as one may now be. */
static void allow_unused_vars(struct blueprint *blueprint)
{
    static const char name[] = "test_deployment_variable_not_used";
    struct arena *arena = blueprint->arena;
    const struct tree *old = tree_get(blueprint->root, "validators");
    struct tree *validators = tree_new(arena, TREE_LIST, blueprint->root->at);
    for (size_t i = 0; i < tree_count(old); i++) {
        if (!text_equal(tree_text(tree_item(old, i), "validator"), name)) {
            tree_add(arena, validators, old->items[i]);
        } else if (text_equal(tree_text(tree_item(old, i), "skip"), "true")) {
            return;
        }
    }
    const struct tree *skip = yaml_with(arena, NULL, "validator", yaml_expression(arena, name));
    skip = yaml_with(arena, skip, "skip", yaml_typed(arena, "true"));
    blueprint->root =
        yaml_with(arena, blueprint->root, "validators", yaml_appended(arena, validators, skip));
}

bool gcp_blueprint_build(struct arena *arena, const struct spec *spec, struct blueprint *out,
                         struct diags *diags)
{
    if (!gcp_blueprint_base(arena, spec, out, diags)) {
        return false;
    }
    struct patch patch = { arena, spec, spec->settings, out, diags, { 0 } };
    check_model(&patch);
    EACH (set, spec->sets) {
        patch_set(&patch, set);
    }
    patch_partitions(&patch);
    EACH (volume, spec->volumes) {
        if (volume->mount) {
            patch_volume(&patch, volume);
        }
    }
    EACH (script, spec->scripts) {
        if (script->text) {
            patch_script(&patch, script);
        }
    }
    EACH (setting, spec->slurm_conf) {
        if (!text_equal(setting->key, "ClusterName")) {
            patch_global(&patch, setting->key);
        }
    }
    if (out->displaced) {
        allow_unused_vars(out);
    }
    return true;
}
