#include "gcp/closing.h"

#include "gcp/blueprint/read.h"
#include "gcp/folder.h"

/*
 * The partitions that the last plan closed, each with its deployed file. This only saves Terraform
 * a plan: without it, the plan for the spec alone shows which they are.
 */

static const struct tree *parse_file(struct arena *arena, const char *text)
{
    return text ? blueprint_parse_text(arena, text) : NULL;
}

/* False too if Terraform has no such file, or its plan does not show the content. */
static bool is_open(const struct gcp *gcp, struct arena *arena, const char *name)
{
    return parse_file(arena, named_text_find(gcp->changes.partition_files, name)) &&
           !closing_is_deployed(gcp, arena, name);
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

static struct named_texts load(const struct gcp *gcp, struct arena *arena)
{
    struct named_texts closing = { 0 };
    SCOPED(json_t) *json =
        json_load_file(path_in(arena, gcp->deployment.folder, CLOSING_RECORD), 0, NULL);
    const char *name = NULL;
    json_t *file = NULL;
    json_object_foreach (json, name, file) {
        if (may_close(gcp) && json_is_string(file)) {
            PUSH(arena, &closing, { text_dup(arena, name), json_get_text(arena, json, name) });
        }
    }
    return closing;
}

static int save(const struct gcp *gcp, struct arena *arena, struct named_texts closing,
                struct error *err)
{
    SCOPED(json_t) *json = json_object();
    EACH (partition, closing) {
        json_object_set_new(json, partition->name, json_from_text(partition->text));
    }
    return folder_put(gcp->deployment.folder, CLOSING_RECORD, json_to_text(arena, json), err);
}

static void count_as_removed(struct gcp *gcp, struct arena *arena, const struct gcp_files *files)
{
    strings_append(arena, &gcp->changes.removed_partitions, files->closed_partitions);
    strings_sort_unique(&gcp->changes.removed_partitions);
}

static int plan_closing(struct gcp *gcp, struct arena *arena, struct named_texts closing,
                        struct error *err)
{
    struct deployment staged = gcp->deployment;
    if (gcp_render(arena, gcp->spec, closing, &staged.toolkit.files, err) < 0 ||
        deployment_plan(&staged, arena, &gcp->changes, err) < 0) {
        return -1;
    }
    gcp->deployment.planned = staged.planned;
    count_as_removed(gcp, arena, &staged.toolkit.files);
    return 0;
}

int closing_plan(struct gcp *gcp, struct arena *arena, struct error *err)
{
    const struct named_texts guessed = load(gcp, arena);
    if (plan_closing(gcp, arena, guessed, err) < 0) {
        return -1;
    }
    struct named_texts closing = { 0 };
    bool guessed_right = true;
    EACH (name, gcp->changes.removed_partitions) {
        if (may_close(gcp) && is_open(gcp, arena, *name)) {
            const char *file = named_text_find(gcp->changes.partition_files, *name);
            PUSH(arena, &closing, { *name, file });
            guessed_right &= text_equal(named_text_find(guessed, *name), file);
        }
    }
    if (guessed_right && closing.len == guessed.len) {
        return 0;
    }
    if (gcp->deployment.context->writing && save(gcp, arena, closing, err) < 0) {
        return -1;
    }
    return plan_closing(gcp, arena, closing, err);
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
