#include "gcp/toolkit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "gcp/folder.h"

#define BLUEPRINT "sconverge-blueprint.yaml"
#define VARIABLES "sconverge-deployment.yaml"
#define DATA_FOLDER ".terraform"
#define NO_DOWNLOADS "--download-dependencies=false"

enum {
    COMMAND_TIMEOUT_MS = 15 * 60 * 1000
};

/* What the commands that lead to one plan share. */
struct planner {
    const struct toolkit *toolkit;
    struct arena *arena;
    const char *folder;
};

static const char *group_folder(const struct planner *planner, const char *group)
{
    return strf(planner->arena, "%s/out/%s/%s", planner->folder,
                planner->toolkit->files.deployment_name, group);
}

/* Google's credentials come from our environment. */
struct command toolkit_command(const struct toolkit *toolkit, struct arena *arena,
                               const char *const *argv)
{
    struct strings env = { 0 };
    PUSH(arena, &env, "CHECKPOINT_DISABLE=1");
    PUSH(arena, &env, "TF_IN_AUTOMATION=1");
    /* With a TF_DATA_DIR from our environment, all clusters would share one backend setting. */
    PUSH(arena, &env, "TF_DATA_DIR=" DATA_FOLDER);
    /* Each plan starts from a new folder, which has no lock file. */
    PUSH(arena, &env, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE=1");
    if (toolkit->plugin_cache && !getenv("TF_PLUGIN_CACHE_DIR")) {
        PUSH(arena, &env, strf(arena, "TF_PLUGIN_CACHE_DIR=%s", toolkit->plugin_cache));
    }
    PUSH(arena, &env, NULL);
    return (struct command){
        .argv = argv, .env = env.items, .inherit_env = true, .timeout_ms = COMMAND_TIMEOUT_MS
    };
}

/* `out` may be NULL. */
static int run_tool(const struct planner *planner, const char *const *argv, const char **out,
                    struct error *err)
{
    struct arena *arena = planner->arena;
    const struct command command = toolkit_command(planner->toolkit, arena, argv);
    const struct command_result result = command_run(arena, &command);
    if (result.status == 127) {
        return fail(err, ERR_INVALID, "%s: put %s on PATH", command_failure(arena, &result),
                    text_equal(argv[0], "gcluster") ? "Cluster Toolkit's gcluster"
                                                    : "Terraform 1.12.2 or newer");
    }
    if (result.status && strstr(result.err, "packer is missing")) {
        return fail(err, ERR_INVALID,
                    "gcluster needs Packer to read the outputs of a blueprint's earlier groups: "
                    "put packer on PATH");
    }
    if (result.status || result.timed_out) {
        const char *said = result.timed_out ? NULL : text_tail(arena, result.err, TOOL_ERROR_LINES);
        return fail(err, ERR_PROVIDER, "%s %s failed: %s", argv[0], argv[argv[1][0] == '-' ? 2 : 1],
                    text_or(said, command_failure(arena, &result)));
    }
    if (out) {
        *out = result.out;
    }
    return 0;
}

static int write_source(struct arena *arena, const char *folder, const char *name, const char *text,
                        struct error *err)
{
    const char *path = path_in(arena, folder, name);
    const char *parent = text_slice(arena, path, (size_t)(strrchr(path, '/') - path));
    return folder_make(parent, 0700, err) < 0 ? -1 : file_replace(path, text, 0644, err);
}

/* Starts from an empty folder: gcluster refuses to overwrite one that another version wrote. */
static int create_folder(const struct planner *planner, struct error *err)
{
    struct arena *arena = planner->arena;
    const struct toolkit *toolkit = planner->toolkit;
    const char *in = path_in(arena, planner->folder, "in");
    const char *out = path_in(arena, planner->folder, "out");
    if (folder_remove(in, err) < 0 || folder_remove(out, err) < 0 ||
        folder_make(out, 0700, err) < 0) {
        return -1;
    }
    EACH (file, toolkit->files.staged) {
        if (write_source(arena, in, file->name, file->text, err) < 0) {
            return -1;
        }
    }
    if (write_source(arena, in, BLUEPRINT, toolkit->files.blueprint, err) < 0 ||
        write_source(arena, in, VARIABLES, toolkit->files.deployment, err) < 0) {
        return -1;
    }
    const char *blueprint = path_in(arena, in, BLUEPRINT);
    const char *variables = path_in(arena, in, VARIABLES);
    /* A reservation that has ended must not keep a cluster from being deleted. */
    const char *level = toolkit->deleting ? "WARNING" : "ERROR";
    return run_tool(planner,
                    ARGV("gcluster", "create", blueprint, "-d", variables, "-o", out, "-l", level),
                    NULL, err);
}

/* Passes the outputs of earlier groups, which the user deploys, to the controller's group. */
static int import_inputs(const struct planner *planner, const char *folder, struct error *err)
{
    struct arena *arena = planner->arena;
    const struct gcp_files *files = &planner->toolkit->files;
    bool exported = false;
    EACH (group, files->groups) {
        const char *earlier = group_folder(planner, *group);
        if (text_equal(*group, files->controller_group)) {
            break;
        }
        if (access(path_in(arena, earlier, "outputs.tf"), F_OK) < 0) {
            continue;
        }
        if ((exported &&
             run_tool(planner, ARGV("gcluster", "import-inputs", earlier), NULL, err) < 0) ||
            run_tool(planner, ARGV("gcluster", "export-outputs", earlier, NO_DOWNLOADS), NULL,
                     err) < 0) {
            return err->kind == ERR_INVALID
                       ? -1
                       : error_prefix(err,
                                      "cannot read the outputs of group %s, which must be deployed "
                                      "first, by `gcluster deploy --only`",
                                      *group);
        }
        exported = true;
    }
    return exported ? run_tool(planner, ARGV("gcluster", "import-inputs", folder), NULL, err) : 0;
}

/* With no state, Terraform would buy the cluster again. `terraform init` records the backend. */
static int check_state_lasts(const struct toolkit *toolkit, struct arena *arena, const char *group,
                             struct error *err)
{
    SCOPED(json_t) *record =
        json_load_file(path_in(arena, group, DATA_FOLDER "/terraform.tfstate"), 0, NULL);
    const json_t *backend = json_object_get(record, "backend");
    const char *path = json_get_text(arena, json_object_get(backend, "config"), "path");
    if (!text_equal(text_or(json_get_text(arena, backend, "type"), "local"), "local")) {
        return 0;
    }
    if (!text_after(path, "/")) {
        return fail(err, ERR_INVALID,
                    "Terraform's state would be kept in a folder that is thrown away: set "
                    "provider.stateBucket");
    }
    if (toolkit->made_elsewhere && access(path, F_OK) < 0) {
        return fail(err, ERR_INVALID,
                    "Terraform's state is the file %s, which this machine lacks: move it to a "
                    "bucket, or to a file system that every instance has",
                    path);
    }
    return 0;
}

int toolkit_plan(const struct toolkit *toolkit, struct arena *arena, const char *folder,
                 const char **group, const char **json, struct error *err)
{
    const struct planner *planner = &(struct planner){ toolkit, arena, folder };
    *group = group_folder(planner, toolkit->files.controller_group);
    if (create_folder(planner, err) < 0 || import_inputs(planner, *group, err) < 0) {
        return -1;
    }
    const char *there = strf(arena, "-chdir=%s", *group);
    const char *saved = path_in(arena, planner->folder, SAVED_PLAN);
    if (run_tool(planner, ARGV("terraform", there, "init", "-input=false", "-no-color"), NULL,
                 err) < 0) {
        return -1;
    }
    if (check_state_lasts(toolkit, arena, *group, err) < 0) {
        return -1;
    }
    /* -lock=false, so that a killed plan leaves no lock behind. `terraform apply` refuses a stale
     * plan. */
    const char *mode = planner->toolkit->deleting ? "-destroy" : NULL;
    if (run_tool(planner,
                 ARGV("terraform", there, "plan", "-input=false", "-no-color", "-lock=false",
                      strf(arena, "-out=%s", saved), mode),
                 NULL, err) < 0) {
        return -1;
    }
    return run_tool(planner, ARGV("terraform", there, "show", "-json", saved), json, err);
}
