#include "gcp/changes.h"

#include <fnmatch.h>
#include <string.h>

#include "slurm/hostlist.h"

#define STATIC_KEY "\"node_count_static\": "
#define DYNAMIC_KEY "\"node_count_dynamic_max\": "

struct resource {
    const char *address;
    bool exists, stays, created, updated, deleted;
    const char *content, *content_after; /* of a bucket object */
};

/* By address; the first match counts. No module id is assumed, as renaming one replaces it all. */
static const struct {
    const char *pattern;
    enum loss_kind kind;
} guarded[] = {
    { "*.google_compute_instance_from_template.controller*", LOSS_CONTROLLER },
    { "*.google_compute_*instance_group_manager.controller*", LOSS_CONTROLLER },
    { "*.google_compute_*disk.controller_disk*", LOSS_QUEUE },
    { "*.module.login\\[*.google_compute_instance_from_template.*", LOSS_LOGIN },
    { "*.google_compute_*disk.*", LOSS_STORAGE },
    { "*.google_filestore_instance.*", LOSS_STORAGE },
    { "*.google_lustre_instance.*", LOSS_STORAGE },
    { "*.google_parallelstore_instance.*", LOSS_STORAGE },
    { "*.google_netapp_volume.*", LOSS_STORAGE },
    { "*.google_sql_database.*", LOSS_STORAGE },
    { "*.google_sql_database_instance.*", LOSS_STORAGE },
    { "*.google_bigquery_table.*", LOSS_STORAGE },
    { "*.google_storage_bucket.*", LOSS_STORAGE },
    { "*.google_compute_instance.*", LOSS_MACHINE },
    { "*.google_compute_instance_from_template.*", LOSS_MACHINE },
    { "*.google_compute_network.*", LOSS_MACHINE },
    { "*.google_compute_subnetwork.*", LOSS_MACHINE },
    { "*.google_compute_reservation.*", LOSS_MACHINE },
    { "*.module.nodeset_cleanup_tpu\\[*.null_resource.script*", LOSS_MACHINE },
};

static bool matches(const struct resource *resource, const char *pattern)
{
    return fnmatch(pattern, resource->address, 0) == 0;
}

/* These hold only what the deployment itself puts there. */
static bool is_toolkit_bucket(const struct resource *resource)
{
    return matches(resource, "*.module.bucket\\[0].google_storage_bucket.buckets*") ||
           matches(resource, "*.google_storage_bucket.configs_bucket*");
}

static void note_loss(struct arena *arena, const struct resource *resource, struct changes *out)
{
    for (size_t i = 0; i < COUNT_OF(guarded) && !is_toolkit_bucket(resource); i++) {
        if (!matches(resource, guarded[i].pattern)) {
            continue;
        }
        out->has_controller |= guarded[i].kind == LOSS_CONTROLLER && resource->exists;
        if (resource->deleted) {
            PUSH(arena, &out->losses, { guarded[i].kind, resource->address, resource->created });
        }
        return;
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
    const char *rest;
};

/* Terraform's yamlencode gives each key of the top level a line. */
static struct description read_description(struct arena *arena, const char *content)
{
    int64_t counts[] = { -1, -1 };
    struct buf rest = { .arena = arena };
    struct strings lines = strings_split(arena, content, "\n");
    EACH (line, lines) {
        if (!text_to_int(text_after(*line, STATIC_KEY), &counts[0]) &&
            !text_to_int(text_after(*line, DYNAMIC_KEY), &counts[1])) {
            buf_printf(&rest, "%s\n", *line);
        }
    }
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i] < 0 || counts[i] > HOSTLIST_MAX_NAMES) {
            return (struct description){ -1, -1, NULL };
        }
    }
    return (struct description){ counts[0], counts[0] + counts[1], buf_text(&rest) };
}

static struct nodeset *nodeset_named(struct arena *arena, struct changes *changes, const char *name)
{
    EACH (set, changes->nodesets) {
        if (text_equal(set->name, name)) {
            return set;
        }
    }
    PUSH(arena, &changes->nodesets,
         { .name = name, .static_count = -1, .total = -1, .total_after = -1 });
    return &changes->nodesets.items[changes->nodesets.len - 1];
}

static void note_nodeset(struct arena *arena, const struct resource *resource, struct changes *out)
{
    const char *name = key_of(arena, resource, "module.nodeset_cleanup");
    if (name && resource->deleted && matches(resource, "*.null_resource.script*")) {
        nodeset_named(arena, out, name)->upset = true;
    }
    name = text_or(key_of(arena, resource, "nodeset_dyn_config"),
                   key_of(arena, resource, "nodeset_tpu_config"));
    if (name && resource->exists) {
        PUSH(arena, &out->other_nodesets, name);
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
        set->total = before.total;
        set->total_after = resource->stays ? after.total : 0;
    }
    if (resource->deleted || resource->updated) {
        set->upset |= !before.rest || !text_equal(before.rest, after.rest);
    }
}

static void note_partition(struct arena *arena, const struct resource *resource,
                           struct changes *out)
{
    /* Toolkit spells it so. */
    const char *name = key_of(arena, resource, "google_storage_bucket_object.parition_config");
    if (name && resource->exists != resource->stays) {
        PUSH(arena, resource->stays ? &out->new_partitions : &out->removed_partitions, name);
    }
}

static struct resource read_resource(struct arena *arena, const json_t *json)
{
    const json_t *change = json_object_get(json, "change");
    const json_t *before = json_object_get(change, "before");
    const json_t *after = json_object_get(change, "after");
    const struct strings actions = json_get_strings(arena, change, "actions");
    const char *address = text_or(json_get_text(arena, json, "address"), "");
    return (struct resource){
        .address = text_printable(arena, address, false),
        .exists = json_is_object(before),
        .stays = json_is_object(after),
        .created = strings_contain(actions, "create"),
        .updated = strings_contain(actions, "update"),
        .deleted = strings_contain(actions, "delete"),
        .content = json_get_text(arena, before, "content"),
        .content_after = json_get_text(arena, after, "content"),
    };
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
    size_t i = 0;
    const json_t *json = NULL;
    json_array_foreach (json_object_get(plan, "resource_changes"), i, json) {
        const struct resource resource = read_resource(arena, json);
        /* A file in the deployment's folder is missing from each new folder. */
        if (text_equal(json_get_text(arena, json, "mode"), "data") ||
            matches(&resource, "*.local_*file.*")) {
            continue;
        }
        out->existing += resource.exists;
        out->added += resource.created;
        out->changed += resource.updated;
        out->destroyed += resource.deleted;
        note_loss(arena, &resource, out);
        note_nodeset(arena, &resource, out);
        note_partition(arena, &resource, out);
    }
    return 0;
}

bool changes_any(const struct changes *changes)
{
    return changes->added || changes->changed || changes->destroyed;
}
