#include "gcp/closing.h"

#include <unistd.h>

#include "gcp/blueprint/read.h"
#include "gcp/folder.h"

static const struct tree *parse_file(struct arena *arena, const char *text)
{
    return text ? blueprint_parse_text(arena, text) : NULL;
}

bool closing_is_deployed(const struct gcp *gcp, struct arena *arena, const char *partition)
{
    const struct tree *file =
        parse_file(arena, named_text_find(gcp->changes.partition_files, partition));
    return text_equal(tree_text(tree_get(file, "partition_conf"), "State"), "DRAIN");
}

static bool may_close(const struct gcp *gcp)
{
    return gcp->login && !gcp->deployment.toolkit.deleting;
}

static struct gcp_open load(const struct gcp *gcp, struct arena *arena)
{
    struct gcp_open open = { 0 };
    if (!may_close(gcp)) {
        return open;
    }
    SCOPED(json_t) *json =
        json_load_file(path_in(arena, gcp->deployment.folder, OPEN_RECORD), 0, NULL);
    json_t *partitions = json_object_get(json, "partitions");
    json_t *nodesets = json_object_get(json, "nodesets");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (partitions, name, value) {
        PUSH(arena, &open.partitions,
             { text_dup(arena, name), json_get_text(arena, partitions, name) });
    }
    json_object_foreach (nodesets, name, value) {
        PUSH(arena, &open.nodesets,
             { text_dup(arena, name), json_get_int(value, "total"),
               json_get_int(value, "inPartitions") });
    }
    return open;
}

static int save(const struct gcp *gcp, struct arena *arena, struct gcp_open open, struct error *err)
{
    json_t *partitions = json_object();
    json_t *nodesets = json_object();
    EACH (partition, open.partitions) {
        json_object_set_new(partitions, partition->name, json_from_text(partition->text));
    }
    EACH (set, open.nodesets) {
        json_object_set_new(nodesets, set->name,
                            json_pack("{sI sI}", "total", (json_int_t)set->total, "inPartitions",
                                      (json_int_t)set->in_partitions));
    }
    SCOPED(json_t) *json = json_pack("{so so}", "partitions", partitions, "nodesets", nodesets);
    const char *text = json_to_text(arena, json);
    const char *folder = gcp->deployment.folder;
    return text_equal(folder_get(arena, folder, OPEN_RECORD), text)
               ? 0
               : folder_put(folder, OPEN_RECORD, text, err);
}

/* By name, those that a deployed partition has. */
static struct map nodesets_in_partitions(struct arena *arena, const struct changes *changes)
{
    struct map names = { 0 };
    EACH (file, changes->partition_files) {
        const struct tree *sets = tree_get(parse_file(arena, file->text), "partition_nodeset");
        for (size_t i = 0; i < tree_count(sets); i++) {
            map_put(arena, &names, text_or(tree_item(sets, i)->text, ""), file);
        }
    }
    return names;
}

/* Makes the changes of a first deploy read as those of both deploys together. */
static void count_as_removed(struct gcp *gcp, struct arena *arena, const struct gcp_files *files)
{
    struct changes *changes = &gcp->changes;
    strings_append(arena, &changes->removed_partitions, files->closed_partitions);
    strings_sort_unique(&changes->removed_partitions);
    const struct map used = nodesets_in_partitions(arena, changes);
    EACH (set, changes->nodesets) {
        if (strings_contain(files->kept_nodesets, set->name)) {
            set->total_after = 0;
            set->redefined = set->may_end_jobs = true;
        }
        if (set->total > 0 && !set->total_after && used.len && !map_get(&used, set->name)) {
            set->in_partitions = 0;
        }
    }
}

/* It lacks whatever Terraform's plan does not show the deployed file of. */
static struct gcp_open find_open(const struct gcp *gcp, struct arena *arena)
{
    struct gcp_open open = { 0 };
    if (!may_close(gcp)) {
        return open;
    }
    EACH (file, gcp->changes.partition_files) {
        if (parse_file(arena, file->text) && !closing_is_deployed(gcp, arena, file->name)) {
            PUSH(arena, &open.partitions, *file);
        }
    }
    const struct map used = nodesets_in_partitions(arena, &gcp->changes);
    EACH (set, gcp->changes.nodesets) {
        if (set->in_partitions > 0 && map_get(&used, set->name)) {
            PUSH(arena, &open.nodesets, { set->name, set->total, set->in_partitions });
        }
    }
    return open;
}

static int plan_files(struct gcp *gcp, struct arena *arena, const struct gcp_files *files,
                      struct error *err)
{
    struct deployment staged = gcp->deployment;
    staged.toolkit.files = *files;
    if (deployment_plan(&staged, arena, &gcp->changes, err) < 0) {
        return -1;
    }
    gcp->deployment.planned = staged.planned;
    count_as_removed(gcp, arena, files);
    return 0;
}

int closing_plan(struct gcp *gcp, struct arena *arena, struct error *err)
{
    /* Once the saved plan has been applied, the record is out of date. */
    bool saved = access(path_in(arena, gcp->deployment.folder, SAVED_PLAN), F_OK) == 0;
    struct gcp_files guessed;
    if (gcp_render(arena, gcp->spec, saved ? load(gcp, arena) : (struct gcp_open){ 0 }, &guessed,
                   err) < 0 ||
        plan_files(gcp, arena, &guessed, err) < 0) {
        return -1;
    }
    const struct gcp_open open = find_open(gcp, arena);
    struct gcp_files files;
    if (gcp_render(arena, gcp->spec, open, &files, err) < 0 ||
        (gcp->deployment.context->writing && save(gcp, arena, open, err) < 0)) {
        return -1;
    }
    return text_equal(files.blueprint, guessed.blueprint) ? 0 : plan_files(gcp, arena, &files, err);
}

bool closing_recall(struct gcp *gcp, struct arena *arena)
{
    struct deployment staged = gcp->deployment;
    struct error ignored;
    if (gcp_render(arena, gcp->spec, load(gcp, arena), &staged.toolkit.files, &ignored) < 0 ||
        !deployment_recall(&staged, arena, &gcp->changes)) {
        return false;
    }
    count_as_removed(gcp, arena, &staged.toolkit.files);
    return true;
}
