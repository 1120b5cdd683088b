#include "gcp/changes.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "slurm/hostlist.h"

#define STATIC_KEY "\"node_count_static\": "
#define TEMPLATE_KEY "\"instance_template\": "
#define RESERVATION_KEY "\"reservation_name\": "
#define DYNAMIC_KEY "\"node_count_dynamic_max\": "
#define NODE_CONF_KEY "\"node_conf\":"
#define NODE_NAME_KEY "  \"NodeName\": "

struct resource {
    const char *address;
    const char *local; /* TYPE.NAME, without the modules that it is in */
    bool exists, stays, created, updated, deleted;
    bool recreates;                      /* updating it makes Google recreate its VMs */
    const char *content, *content_after; /* of a bucket object */
    const json_t *before, *after;
};

/*
 * What is lost when each resource is destroyed. The first match counts, and jobs may depend on a
 * resource that matches none. No pattern has a module's id, since the user chooses those.
 */
static const struct {
    enum loss_kind kind;
    const char *local, *address;
} loss_rules[] = {
    { LOSS_CONTROLLER, "google_compute_instance_from_template.controller", "*" },
    { LOSS_CONTROLLER, "google_compute_*instance_group_manager.controller*", "*" },
    { LOSS_CONTROLLER, "google_compute_*per_instance_config.controller*", "*" },
    { LOSS_QUEUE, "google_compute_*disk.controller_disk", "*" },
    { LOSS_LOGIN, "google_compute_instance_from_template.*", "*.module.login\\[*" },
    { LOSS_MACHINE, "null_resource.script", "*.module.nodeset_cleanup_tpu\\[*" },

    /* These buckets hold only what the deployment itself puts there. */
    { LOSS_NONE, "google_storage_bucket.buckets", "*.module.bucket\\[0].*" },
    { LOSS_NONE, "google_storage_bucket.configs_bucket", "*" },
    { LOSS_NONE, "google_storage_bucket_object.*", "*" },
    { LOSS_NONE, "google_*_iam_*.*", "*" },
    { LOSS_NONE, "google_compute_*instance_template.*", "*" },
    { LOSS_NONE, "google_compute_firewall.*", "*" },
    { LOSS_NONE, "google_monitoring_*", "*" },
    { LOSS_NONE, "google_secret_manager_secret_version.*", "*" },
    { LOSS_NONE, "null_resource.*", "*" },
    { LOSS_NONE, "random_*", "*" },
    { LOSS_NONE, "terraform_data.*", "*" },
    { LOSS_NONE, "time_*", "*" },

    { LOSS_STORAGE, "google_artifact_registry_repository.*", "*" },
    { LOSS_STORAGE, "google_bigquery_dataset.*", "*" },
    { LOSS_STORAGE, "google_bigquery_table.*", "*" },
    { LOSS_STORAGE, "google_compute_*disk.*", "*" },
    { LOSS_STORAGE, "google_compute_snapshot.*", "*" },
    { LOSS_STORAGE, "google_filestore_*", "*" },
    { LOSS_STORAGE, "google_kms_crypto_key*", "*" },
    { LOSS_STORAGE, "google_lustre_*", "*" },
    { LOSS_STORAGE, "google_netapp_*", "*" },
    { LOSS_STORAGE, "google_parallelstore_*", "*" },
    { LOSS_STORAGE, "google_redis_*", "*" },
    { LOSS_STORAGE, "google_spanner_*", "*" },
    { LOSS_STORAGE, "google_sql_database*", "*" },
    { LOSS_STORAGE, "google_storage_bucket.*", "*" },
};

static bool is_a(const struct resource *resource, const char *pattern)
{
    return fnmatch(pattern, resource->local, 0) == 0;
}

static enum loss_kind loss_kind_of(const struct resource *resource)
{
    for (size_t i = 0; i < COUNT_OF(loss_rules); i++) {
        if (is_a(resource, loss_rules[i].local) &&
            fnmatch(loss_rules[i].address, resource->address, 0) == 0) {
            return loss_rules[i].kind;
        }
    }
    return LOSS_MACHINE;
}

static void note_loss(struct arena *arena, const struct resource *resource, struct changes *out)
{
    enum loss_kind kind = loss_kind_of(resource);
    out->has_controller |= kind == LOSS_CONTROLLER && resource->exists;
    if (kind != LOSS_NONE && (resource->deleted || resource->recreates)) {
        PUSH(arena, &out->losses, { kind, resource->address, resource->stays });
    }
}

/* The KEY of `NAME["KEY"]` in the address, or NULL. */
static const char *key_of(struct arena *arena, const struct resource *resource, const char *name)
{
    const char *opening = strf(arena, ".%s[\"", name);
    const char *key = text_after(strstr(resource->address, opening), opening);
    return key ? text_slice(arena, key, strcspn(key, "\"")) : NULL;
}

struct description {
    int64_t static_count, total; /* negative: not known */
    int64_t named;               /* `total`, and the withdrawn nodes that only node_conf names */
    const char *template, *reservation, *rest; /* lines; `rest` is NULL if they are not known */
};

/* Terraform's yamlencode gives each key of the top level a line. */
static struct description read_description(struct arena *arena, const char *content)
{
    int64_t counts[] = { -1, -1, 0 };
    struct buf rest = { .arena = arena };
    const char *template = NULL;
    const char *reservation = NULL;
    struct strings lines = strings_split(arena, content, "\n");
    EACH (line, lines) {
        if (text_after(*line, TEMPLATE_KEY)) {
            template = *line;
        } else if (text_after(*line, RESERVATION_KEY)) {
            reservation = *line;
        } else if (text_after(*line, NODE_NAME_KEY) && strstr(*line, "[0-")) {
            long long last = strtoll(text_after(strstr(*line, "[0-"), "[0-"), NULL, 10);
            counts[2] = last < HOSTLIST_MAX_NAMES ? last + 1 : -1;
        } else if (!text_after(*line, NODE_CONF_KEY) && /* it has "{}" only while it is empty */
                   !text_to_int(text_after(*line, STATIC_KEY), &counts[0]) &&
                   !text_to_int(text_after(*line, DYNAMIC_KEY), &counts[1])) {
            buf_printf(&rest, "%s\n", *line);
        }
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i] < 0 || counts[i] > HOSTLIST_MAX_NAMES) {
            return (struct description){ .static_count = -1, .total = -1, .named = -1 };
        }
    }
    int64_t total = counts[0] + counts[1];
    int64_t named = counts[2] > total ? counts[2] : total;
    return (struct description){ counts[0], total, named, template, reservation, buf_text(&rest) };
}

static struct nodeset *nodeset_named(struct arena *arena, struct changes *changes, const char *name)
{
    EACH (set, changes->nodesets) {
        if (text_equal(set->name, name)) {
            return set;
        }
    }
    PUSH(arena, &changes->nodesets,
         { .name = name, .static_count = -1, .total = -1, .total_after = -1, .in_partitions = -1 });
    return &changes->nodesets.items[changes->nodesets.len - 1];
}

/* A value in a template's first block of this name. JSON's null counts as missing. */
static const json_t *block_value(const json_t *template, const char *block, const char *key)
{
    const json_t *value = json_object_get(json_array_get(json_object_get(template, block), 0), key);
    return json_is_null(value) ? NULL : value;
}

/* Toolkit works out a node's line in slurm.conf from these. Terraform has 0 for an unset number. */
static bool has_same_hardware(const json_t *before, const json_t *after)
{
    static const char *const numbers[][2] = {
        { "advanced_machine_features", "threads_per_core" },
        { "advanced_machine_features", "visible_core_count" },
        { "guest_accelerator", "count" },
    };
    bool same =
        json_equal(json_object_get(before, "machine_type"), json_object_get(after, "machine_type"));
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        same &= (int64_t)json_number_value(block_value(before, numbers[i][0], numbers[i][1])) ==
                (int64_t)json_number_value(block_value(after, numbers[i][0], numbers[i][1]));
    }
    return same;
}

static void note_template(struct arena *arena, const struct resource *resource, struct changes *out)
{
    const char *name = key_of(arena, resource, "module.slurm_nodeset_template");
    if (name && resource->exists && resource->stays && resource->created &&
        is_a(resource, "google_compute_instance_template.*")) {
        nodeset_named(arena, out, name)->keeps_hardware =
            has_same_hardware(resource->before, resource->after);
    }
}

static void note_nodeset(struct arena *arena, const struct resource *resource, struct changes *out)
{
    const char *name = key_of(arena, resource, "module.nodeset_cleanup");
    if (name && resource->deleted && is_a(resource, "null_resource.script")) {
        struct nodeset *cleaned = nodeset_named(arena, out, name);
        cleaned->redefined = cleaned->may_end_jobs = true;
    }
    name = text_or(key_of(arena, resource, "nodeset_dyn_config"),
                   key_of(arena, resource, "nodeset_tpu_config"));
    if (name && resource->exists) {
        PUSH(arena, &out->other_nodesets, name);
        if (resource->deleted || resource->updated) {
            PUSH(arena, &out->changed_other_nodesets, name);
        }
    }
    name = key_of(arena, resource, "google_storage_bucket_object.nodeset_config");
    if (!name) {
        return;
    }
    struct nodeset *set = nodeset_named(arena, out, name);
    const struct description before = read_description(arena, resource->content);
    const struct description after = read_description(arena, resource->content_after);
    if (resource->exists) {
        set->exists = true;
        set->static_count = before.static_count;
        set->total = before.named;
        set->in_partitions = before.total;
        set->total_after = resource->stays ? after.total : 0;
    }
    if (resource->deleted || resource->updated) {
        set->may_end_jobs |= !before.rest || !resource->stays ||
                             (after.rest && !text_equal(before.rest, after.rest));
        set->has_new_template =
            !after.rest || !text_equal(text_or(before.template, ""), text_or(after.template, ""));
        set->redefined |=
            set->may_end_jobs || set->has_new_template ||
            !text_equal(text_or(before.reservation, ""), text_or(after.reservation, ""));
    }
}

static void note_partition(struct arena *arena, const struct resource *resource,
                           struct changes *out)
{
    /* "parition" is Toolkit's own spelling. */
    const char *name = key_of(arena, resource, "google_storage_bucket_object.parition_config");
    if (name && resource->content) {
        PUSH(arena, &out->partition_files, { name, resource->content });
    }
    if (name && resource->exists != resource->stays) {
        PUSH(arena, resource->stays ? &out->new_partitions : &out->removed_partitions, name);
    }
}

static void note_config(const struct resource *resource, struct changes *out)
{
    bool is_main = is_a(resource, "google_storage_bucket_object.config") &&
                   strstr(resource->address, ".module.slurm_files.");
    out->deployed_config = is_main ? resource->content : out->deployed_config;
    if (!resource->created && !resource->updated && !resource->deleted) {
        return;
    }
    out->reloads |= is_main || is_a(resource, "google_storage_bucket_object.nodeset*_config") ||
                    is_a(resource, "google_storage_bucket_object.parition_config");
    if (is_main) {
        out->config = resource->content;
        out->config_after = resource->content_after;
    }
}

static struct resource read_resource(struct arena *arena, const json_t *json)
{
    const json_t *change = json_object_get(json, "change");
    const json_t *before = json_object_get(change, "before");
    const json_t *after = json_object_get(change, "after");
    const struct strings actions = json_get_strings(arena, change, "actions");
    const char *address = text_or(json_get_text(arena, json, "address"), "");
    struct resource resource = {
        .address = text_printable(arena, address, false),
        .local = strf(arena, "%s.%s", text_or(json_get_text(arena, json, "type"), ""),
                      text_or(json_get_text(arena, json, "name"), "")),
        .exists = json_is_object(before),
        .stays = json_is_object(after),
        .created = strings_contain(actions, "create"),
        .updated = strings_contain(actions, "update"),
        .deleted = strings_contain(actions, "delete"),
        .before = before,
        .after = after,
        .content = json_get_text(arena, before, "content"),
        .content_after = json_get_text(arena, after, "content"),
    };
    /* A controller with a backup is a managed instance group, whose `version` names its template.
     */
    resource.recreates =
        resource.updated && is_a(&resource, "google_compute_*instance_group_manager.*") &&
        !json_equal(json_object_get(before, "version"), json_object_get(after, "version"));
    return resource;
}

int changes_read(struct arena *arena, const json_t *plan, struct changes *out, struct error *err)
{
    *out = (struct changes){ 0 };
    const char *format = json_get_text(arena, plan, "format_version");
    if (!text_after(format, "1.")) {
        return fail(err, ERR_PROVIDER,
                    "Terraform's plan is not JSON of format 1, so we cannot tell what it would "
                    "destroy: use Terraform 1.x");
    }
    if (json_is_false(json_object_get(plan, "complete"))) {
        return fail(err, ERR_INVALID,
                    "Terraform planned only a part of the deployment: take -target out of "
                    "TF_CLI_ARGS and TF_CLI_ARGS_plan");
    }
    size_t i = 0;
    const json_t *json = NULL;
    json_array_foreach (json_object_get(plan, "resource_changes"), i, json) {
        const struct resource resource = read_resource(arena, json);
        /* Every plan starts from a new folder, so Terraform always wants to create its local files.
         */
        if (text_equal(json_get_text(arena, json, "mode"), "data") || is_a(&resource, "local_*")) {
            continue;
        }
        out->existing += resource.exists;
        out->added += resource.created;
        out->changed += resource.updated;
        out->destroyed += resource.deleted;
        note_loss(arena, &resource, out);
        note_template(arena, &resource, out);
        note_nodeset(arena, &resource, out);
        note_partition(arena, &resource, out);
        note_config(&resource, out);
    }
    return 0;
}

bool nodeset_changes_only_new_vms(const struct nodeset *set)
{
    return !set->may_end_jobs && (!set->has_new_template || set->keeps_hardware);
}

bool changes_any(const struct changes *changes)
{
    return changes->added || changes->changed || changes->destroyed;
}
