/* The parts of blueprint.h that run every patch, and write the result. */
#include <fnmatch.h>
#include <string.h>

#include "gcp/blueprint/blueprint.h"
#include "gcp/blueprint/patch.h"
#include "gcp/blueprint/read.h"
#include "gcp/platform.h"

/* Toolkit refuses a variable that nothing reads, and the spec may have replaced a variable's last
 * use. */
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

static bool is_reservation_var(const char *name)
{
    for (const char *const *pattern =
             ARGV("reservation", "reservation_name", "*_reservation", "*_reservation_name");
         *pattern; pattern++) {
        if (fnmatch(*pattern, name, 0) == 0) {
            return true;
        }
    }
    return false;
}

static bool is_var_read(const struct blueprint *blueprint, const char *name)
{
    struct arena *arena = blueprint->arena;
    const char *text = yaml_document(arena, blueprint_tree(blueprint));
    /* "vars.NAME" in Toolkit's expressions, "var.NAME" in HCL. */
    if (fnmatch(strf(arena, "*vars.%s[!A-Za-z0-9_]*", name), text, 0) == 0 ||
        fnmatch(strf(arena, "*var.%s[!A-Za-z0-9_]*", name), text, 0) == 0) {
        return true;
    }
    /* A variable also fills each input of the same name that a module leaves unset. */
    bool is_input = text_equal(name, "reservation_name") || text_equal(name, "future_reservation");
    EACH (module, blueprint->modules) {
        if (is_input && (*module)->kind != MODULE_PARTITION &&
            strstr(tree_text((*module)->tree, "source"), "compute/") &&
            !tree_find(tree_get((*module)->tree, "settings"), name)) {
            return true;
        }
    }
    return false;
}

/*
 * Toolkit asks Google for the reservation in every variable with such a name, whether or not a
 * module reads it. One that the spec has replaced would fail every plan once that reservation has
 * ended.
 */
static void clear_unread_reservations(struct blueprint *blueprint)
{
    for (bool again = true; again;) {
        again = false;
        const struct tree *vars = blueprint->vars;
        EACH (var, *vars) {
            if (is_reservation_var(var->key) && text_or(var->value->text, NULL) &&
                !is_var_read(blueprint, var->key)) {
                blueprint->vars = yaml_with(blueprint->arena, blueprint->vars, var->key,
                                            yaml_expression(blueprint->arena, ""));
                again = true;
            }
        }
    }
}

bool gcp_blueprint_build(struct arena *arena, const struct spec *spec, struct blueprint *out,
                         struct diags *diags)
{
    if (!gcp_blueprint_base(arena, spec, out, diags)) {
        return false;
    }
    struct patch patch = { arena, spec, spec->settings, out, diags, { 0 } };
    patch_nodesets(&patch);
    patch_partitions(&patch);
    patch_controller(&patch);
    if (out->displaced) {
        allow_unused_vars(out);
        clear_unread_reservations(out);
    }
    return true;
}

static const char *deployment_text(const struct blueprint *blueprint)
{
    struct arena *arena = blueprint->arena;
    const struct tree *vars = NULL;
    for (const char *const *name = ARGV("project_id", "deployment_name", "region", "zone"); *name;
         name++) {
        vars = yaml_with(arena, vars, *name, tree_get(blueprint->vars, *name));
    }
    const struct tree *file = yaml_with(arena, NULL, BACKEND, tree_get(blueprint->root, BACKEND));
    return yaml_document(arena, yaml_with(arena, file, "vars", vars));
}

int gcp_render(struct arena *arena, const struct spec *spec, struct gcp_open open,
               struct gcp_files *out, struct error *err)
{
    const struct gcp_settings *settings = spec->settings;
    struct diags diags = { .arena = arena };
    struct blueprint blueprint;
    if (!gcp_blueprint_build(arena, spec, &blueprint, &diags)) {
        return fail(err, ERR_INVALID, "cannot make a blueprint for %s: %s", spec->name,
                    diags.len ? diags.items[0].message : "its own cannot be read");
    }
    struct patch patch = { arena, spec, settings, &blueprint, &diags, { 0 } };
    struct strings closed = { 0 };
    EACH (partition, open.partitions) {
        if (patch_closed_partition(&patch, partition->name,
                                   blueprint_parse_text(arena, partition->text))) {
            PUSH(arena, &closed, partition->name);
        }
    }
    const struct strings kept = patch_leaving_nodes(&patch, open.nodesets);
    const struct tree *tree = blueprint_tree(&blueprint);
    const struct tree *groups = tree_get(tree, "deployment_groups");
    *out = (struct gcp_files){
        .blueprint = yaml_document(arena, tree),
        .deployment = deployment_text(&blueprint),
        .staged = settings->files,
        .closed_partitions = closed,
        .kept_nodesets = kept,
        .deployment_name = blueprint_var(&blueprint, "deployment_name"),
        .controller_group = tree_text(tree_item(groups, blueprint.controller->group), "group"),
    };
    EACH (group, *groups) {
        PUSH(arena, &out->groups, tree_text(group->value, "group"));
    }
    return 0;
}

int gcp_blueprint_text(struct arena *arena, const struct spec *spec, const char **text,
                       struct error *err)
{
    struct gcp_files files;
    if (gcp_render(arena, spec, (struct gcp_open){ 0 }, &files, err) < 0) {
        return -1;
    }
    *text = files.blueprint;
    return 0;
}
