#include "gcp/project.h"

#include <string.h>

#include "base/digest.h"
#include "gcp/blueprint/slurm.h"
#include "gcp/blueprint/vm_setup.h"
#include "gcp/platform.h"
#include "plan/generic.h"
#include "slurm/hostlist.h"

static const char *field_text(const struct blueprint *blueprint, const struct tree *map,
                              const char *key)
{
    const struct tree *value = blueprint_resolve(blueprint, tree_get(map, key));
    return value && value->kind == TREE_SCALAR ? value->text : NULL;
}

static struct item image_item(const struct blueprint *blueprint, const struct gcp_nodeset *nodeset)
{
    const struct tree *input = module_input(blueprint, nodeset->module, "instance_image");
    const struct tree *image = blueprint_resolve(blueprint, input);
    const char *name =
        text_or(field_text(blueprint, image, "name"), field_text(blueprint, image, "family"));
    const char *shown = input ? "the blueprint's" : "Toolkit's";
    if (name) {
        shown =
            strf(blueprint->arena, "%s/%s%s", text_or(field_text(blueprint, image, "project"), ""),
                 tree_get(image, "name") ? "" : "family/", name);
    }
    return (struct item){ .subject = SUBJECT_IMAGE,
                          .id = "image",
                          .label = nodeset->set,
                          .value = shown,
                          .shown = shown };
}

static struct item machine_item(const struct blueprint *blueprint,
                                const struct gcp_nodeset *nodeset)
{
    const struct module *module = nodeset->module;
    struct buf shown = { .arena = blueprint->arena };
    buf_puts(&shown, text_or(module_text(blueprint, module, "machine_type", "c2-standard-60"),
                             "the blueprint's machine"));
    const struct tree *gpus =
        blueprint_resolve(blueprint, module_input(blueprint, module, "guest_accelerator"));
    for (size_t i = 0; i < tree_count(gpus); i++) {
        buf_printf(&shown, " with %s %s",
                   text_or(field_text(blueprint, tree_item(gpus, i), "count"), "?"),
                   text_or(field_text(blueprint, tree_item(gpus, i), "type"), "GPUs"));
    }
    const char *reservation = module_text(blueprint, module, "reservation_name", NULL);
    if (reservation && *reservation) {
        buf_printf(&shown, ", reservation %s", reservation);
    }
    return (struct item){ .subject = SUBJECT_NODE,
                          .id = "machine",
                          .label = nodeset->set,
                          .value = shown.data,
                          .shown = shown.data };
}

bool gcp_same_machine(const struct item *one, const struct item *other)
{
    /* A value is "MACHINE" or "MACHINE, reservation NAME". */
    size_t length = strcspn(one->value, ",");
    return length == strcspn(other->value, ",") && strncmp(one->value, other->value, length) == 0;
}

struct item gcp_vm_item(struct arena *arena, const char *made_from)
{
    const char *shown = strf(arena, "VM %s", digest_short(arena, made_from, 8));
    return (struct item){ .subject = SUBJECT_IMAGE,
                          .id = GCP_VM_ITEM,
                          .label = "VM",
                          .value = made_from,
                          .shown = shown };
}

static struct items worker_items(const struct blueprint *blueprint,
                                 const struct gcp_nodeset *nodeset)
{
    struct arena *arena = blueprint->arena;
    const struct item machine = machine_item(blueprint, nodeset);
    const struct item image = image_item(blueprint, nodeset);
    struct items items = { 0 };
    PUSH(arena, &items, machine);
    PUSH(arena, &items, image);
    /* This text is stored. If its form changed, every VM would be rebuilt. */
    PUSH(arena, &items,
         gcp_vm_item(arena, strf(arena, "%s, image %s, setup %s", machine.value, image.value,
                                 vm_setup_digest(blueprint, nodeset->module))));
    return items;
}

static void add_nodes(const struct blueprint *blueprint, const struct spec *spec,
                      const struct map *written, const struct gcp_nodeset *nodeset,
                      struct state *out)
{
    struct arena *arena = blueprint->arena;
    const struct conf_node *first =
        nodeset->nodes.len ? map_get(written, nodeset->nodes.items[0]) : NULL;
    struct settings fixed = first ? first->settings : (struct settings){ 0 };
    struct settings told = module_conf(blueprint, nodeset->module);
    EACH (setting, told) {
        fixed = settings_with(arena, fixed, setting->key, setting->value);
    }
    const struct settings dynamic = settings_with(arena, fixed, "State", "CLOUD");
    const struct items items = worker_items(blueprint, nodeset);
    for (size_t i = 0; i < nodeset->nodes.len; i++) {
        const char *name = nodeset->nodes.items[i];
        PUSH(arena, &out->conf.nodes,
             { .name = name, .settings = i < nodeset->static_count ? fixed : dynamic });
        PUSH(arena, &out->hosts,
             { .name = name, .set = nodeset->set, .roles = ROLE_WORKER, .items = items });
    }
    if (!spec_find_set(spec, nodeset->set)) {
        const struct node_type type = {
            .name = module_text(blueprint, nodeset->module, "machine_type", NULL),
            .id = -1,
            .price_id = -1,
            .cpus = -1,
            .memory_mib = -1,
            .gpus = -1,
            .price = -1,
        };
        PUSH(arena, &out->pools, { nodeset->set, (int64_t)nodeset->static_count, type });
    }
}

static void add_partition(const struct blueprint *blueprint, const struct module *module,
                          struct gcp_nodesets nodesets, struct state *out)
{
    struct arena *arena = blueprint->arena;
    struct conf_partition partition = {
        .name = module_partition_name(blueprint, module),
        .settings = settings_with(arena, module_conf(blueprint, module), "Default",
                                  module_is_default(blueprint, module) ? "YES" : NULL),
    };
    EACH (nodeset, nodesets) {
        if (module_is_using(module, nodeset->module)) {
            strings_append(arena, &partition.nodes, nodeset->nodes);
        }
    }
    hostlist_sort(&partition.nodes);
    PUSH(arena, &out->conf.partitions, partition);
}

static void add_text(struct arena *arena, const char *name, const char *text, struct state *out)
{
    /* Only a digest: a blueprint may hold passwords, and items are stored in the database. */
    PUSH(arena, &out->items,
         { .subject = SUBJECT_FILE,
           .id = name,
           .label = name,
           .value = digest_short(arena, text, 32),
           .shown = digest_short(arena, text, 8) });
}

static void add_part(struct arena *arena, const char *name, const struct tree *map,
                     struct state *out)
{
    add_text(arena, strf(arena, "blueprint %s", name), yaml_document(arena, map), out);
}

static void add_slurm_conf(const struct blueprint *blueprint, const struct spec *spec,
                           struct state *out)
{
    struct arena *arena = blueprint->arena;
    const struct gcp_settings *settings = spec->settings;
    const struct module written = { .tree = blueprint->controller->written };
    const struct tree *inputs = NULL;
    for (const char *const *key =
             ARGV("slurm_conf_template", "slurm_conf_tpl", "cloud_parameters", "enable_slurm_auth");
         *key; key++) {
        const struct tree *input = module_input(blueprint, &written, *key);
        const struct tree *value = blueprint_resolve(blueprint, input);
        inputs = yaml_with(arena, inputs, *key, value ? value : input);
    }
    /* slurm_conf_tpl may be an expression, so any file of provider.files may be the template. */
    for (size_t i = 0; tree_get(inputs, "slurm_conf_tpl") && i < settings->files.len; i++) {
        const struct named_text *file = &settings->files.items[i];
        inputs = yaml_with(arena, inputs, file->name, yaml_expression(arena, file->text));
    }
    add_text(arena, GCP_SLURM_CONF_ITEM, yaml_document(arena, inputs), out);
}

/* Adds an item for each part of the blueprint, so that any edit of it shows in a plan. */
static void add_rest(const struct blueprint *blueprint, const struct spec *spec, struct state *out)
{
    struct arena *arena = blueprint->arena;
    const struct gcp_settings *settings = spec->settings;
    const struct tree *root = yaml_with(arena, blueprint->root, "vars", blueprint->vars);
    const struct tree *groups = NULL;
    EACH (group, *tree_get(root, "deployment_groups")) {
        groups = yaml_appended(arena, groups, yaml_with(arena, group->value, "modules", NULL));
    }
    root = yaml_with(arena, root, "deployment_groups", groups);
    add_part(arena, "settings", yaml_with(arena, root, "validators", NULL), out);
    EACH (module, blueprint->modules) {
        if ((*module)->written) {
            add_part(arena, strf(arena, "module %s", (*module)->id), (*module)->written, out);
        }
    }
    if (settings->node_set_module) {
        add_text(arena, "blueprint nodeSetModule", settings->node_set_module, out);
    }
    EACH (file, settings->files) {
        add_text(arena, strf(arena, "blueprint file %s", file->name), file->text, out);
    }
}

void gcp_project(struct arena *arena, const struct spec *spec, struct state *out)
{
    state_from_spec(arena, spec, out);
    struct blueprint blueprint;
    if (spec->state != SPEC_PRESENT ||
        !gcp_blueprint_build(arena, spec, &blueprint, &(struct diags){ .arena = arena })) {
        return;
    }
    out->conf = (struct conf){ .globals = spec->conf.globals };
    const struct map written = conf_index_nodes(arena, &spec->conf);
    const struct gcp_nodesets nodesets = blueprint_nodesets(&blueprint);
    EACH (nodeset, nodesets) {
        add_nodes(&blueprint, spec, &written, nodeset, out);
    }
    struct modules used = module_uses(&blueprint, blueprint.controller);
    EACH (module, used) {
        if ((*module)->kind == MODULE_PARTITION) {
            add_partition(&blueprint, *module, nodesets, out);
        }
    }
    EACH (volume, spec->volumes) {
        PUSH(arena, &out->items, generic_volume_item(arena, volume));
    }
    generic_add_scripts(arena, spec, out);
    /* On gcp the lifecycle script is deployed to the bucket, so a change of it is a step. */
    const char *lifecycle = named_text_find(spec->scripts, "lifecycle");
    if (lifecycle) {
        add_text(arena, "scripts.lifecycle", lifecycle, out);
    }
    add_slurm_conf(&blueprint, spec, out);
    add_rest(&blueprint, spec, out);
}
