#include "gcp/deploy.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/embed.h"
#include "base/fs.h"
#include "base/process.h"

EMBED(apply_sh, "providers/gcp/scripts/apply.sh");

#define BLUEPRINT "sconverge-blueprint.yaml"
#define VARIABLES "sconverge-deployment.yaml"
#define SAVED_PLAN "saved.tfplan"
#define NO_DOWNLOADS "--download-dependencies=false"

enum {
    COMMAND_TIMEOUT_MS = 15 * 60 * 1000,
    PLAN_LIFE_SECONDS = 10 * 60, /* planning asks Google about every resource */
    MAX_TEXT_BYTES = 16 * 1024 * 1024,
    ERROR_LINES = 14,
};

/* One making of a plan. */
struct planner {
    const struct deployment *deployment;
    struct arena *arena;
    const char *folder;
};

static const char *path_in(struct arena *arena, const char *folder, const char *name)
{
    return strf(arena, "%s/%s", folder, name);
}

/* NULL if it cannot be read. */
static const char *read_text(struct arena *arena, const char *folder, const char *name)
{
    char *text = NULL;
    struct error ignored;
    int status =
        file_read(arena, path_in(arena, folder, name), MAX_TEXT_BYTES, &text, NULL, &ignored);
    return status < 0 ? NULL : text;
}

static const char *group_folder(const struct deployment *deployment, struct arena *arena,
                                const char *folder, const char *group)
{
    return strf(arena, "%s/out/%s/%s", folder, deployment->files.deployment_name, group);
}

/* Google's credentials come from our environment. */
static struct command tool_command(const struct deployment *deployment, struct arena *arena,
                                   const char *const *argv)
{
    struct strings env = { 0 };
    PUSH(arena, &env, "CHECKPOINT_DISABLE=1");
    PUSH(arena, &env, "TF_IN_AUTOMATION=1");
    /* Each plan starts from a new folder, which has no lock file. */
    PUSH(arena, &env, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE=1");
    if (deployment->context->writing && !getenv("TF_PLUGIN_CACHE_DIR")) {
        PUSH(arena, &env, strf(arena, "TF_PLUGIN_CACHE_DIR=%s/plugins", deployment->folder));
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
    const struct command command = tool_command(planner->deployment, arena, argv);
    const struct command_result result = command_run(arena, &command);
    if (result.status == 127) {
        return fail(err, ERR_INVALID, "%s: put %s on PATH", command_failure(arena, &result),
                    text_equal(argv[0], "gcluster") ? "Cluster Toolkit's gcluster"
                                                    : "Terraform 1.12.2 or newer");
    }
    if (result.status || result.timed_out) {
        const char *said = result.timed_out ? NULL : text_tail(arena, result.err, ERROR_LINES);
        return fail(err, ERR_PROVIDER, "%s %s failed: %s", argv[0], argv[argv[1][0] == '-' ? 2 : 1],
                    text_or(said, command_failure(arena, &result)));
    }
    if (out) {
        *out = result.out;
    }
    return 0;
}

/* Terraform leaves this file when it cannot write to the bucket, and it is then the only record. */
static int check_no_stray_state(const struct planner *planner, struct error *err)
{
    struct arena *arena = planner->arena;
    const char *group = read_text(arena, planner->deployment->folder, "group");
    const char *stray = group ? path_in(arena, group, "errored.tfstate") : NULL;
    if (stray && access(stray, F_OK) == 0) {
        return fail(err, ERR_INVALID,
                    "Terraform could not save its state: run `terraform -chdir=%s state push "
                    "errored.tfstate`, then remove that file",
                    group);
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

/* Never over an old folder: gcluster refuses one that another build of it wrote. */
static int create_folder(const struct planner *planner, struct error *err)
{
    struct arena *arena = planner->arena;
    const struct deployment *deployment = planner->deployment;
    const char *in = path_in(arena, planner->folder, "in");
    const char *out = path_in(arena, planner->folder, "out");
    if (folder_remove(in, err) < 0 || folder_remove(out, err) < 0 ||
        folder_make(out, 0700, err) < 0) {
        return -1;
    }
    EACH (file, deployment->files.staged) {
        if (write_source(arena, in, file->name, file->text, err) < 0) {
            return -1;
        }
    }
    if (write_source(arena, in, BLUEPRINT, deployment->files.blueprint, err) < 0 ||
        write_source(arena, in, VARIABLES, deployment->files.deployment, err) < 0) {
        return -1;
    }
    const char *blueprint = path_in(arena, in, BLUEPRINT);
    const char *variables = path_in(arena, in, VARIABLES);
    /* A reservation that has ended must not keep a cluster from being deleted. */
    const char *level = deployment->deleting ? "WARNING" : "ERROR";
    return run_tool(planner,
                    ARGV("gcluster", "create", blueprint, "-d", variables, "-o", out, "-l", level),
                    NULL, err);
}

/* Gives the controller's group the outputs of those before it, which are not ours to deploy. */
static int import_inputs(const struct planner *planner, const char *folder, struct error *err)
{
    struct arena *arena = planner->arena;
    const struct gcp_files *files = &planner->deployment->files;
    bool exported = false;
    EACH (group, files->groups) {
        const char *earlier = group_folder(planner->deployment, arena, planner->folder, *group);
        if (text_equal(*group, files->controller_group)) {
            break;
        }
        if (!read_text(arena, earlier, "outputs.tf")) {
            continue;
        }
        if ((exported &&
             run_tool(planner, ARGV("gcluster", "import-inputs", earlier), NULL, err) < 0) ||
            run_tool(planner, ARGV("gcluster", "export-outputs", earlier, NO_DOWNLOADS), NULL,
                     err) < 0) {
            return error_prefix(err, "group %s must be deployed first, by `gcluster deploy --only`",
                                *group);
        }
        exported = true;
    }
    return exported ? run_tool(planner, ARGV("gcluster", "import-inputs", folder), NULL, err) : 0;
}

static int make_plan(const struct planner *planner, const char **group, const char **json,
                     struct error *err)
{
    struct arena *arena = planner->arena;
    const struct deployment *deployment = planner->deployment;
    *group = group_folder(deployment, arena, planner->folder, deployment->files.controller_group);
    if (check_no_stray_state(planner, err) < 0 || create_folder(planner, err) < 0 ||
        import_inputs(planner, *group, err) < 0) {
        return -1;
    }
    const char *there = strf(arena, "-chdir=%s", *group);
    const char *saved = path_in(arena, planner->folder, SAVED_PLAN);
    if (run_tool(planner, ARGV("terraform", there, "init", "-input=false", "-no-color"), NULL,
                 err) < 0) {
        return -1;
    }
    /* `init` records the backend here, if there is one. */
    if (!read_text(arena, *group, ".terraform/terraform.tfstate")) {
        return fail(err, ERR_INVALID,
                    "Terraform's state would be kept in a folder that is thrown away: set "
                    "provider.stateBucket");
    }
    /* Without the lock, a plan that is killed leaves none. Applying checks that it is current. */
    const char *mode = planner->deployment->deleting ? "-destroy" : NULL;
    if (run_tool(planner,
                 ARGV("terraform", there, "plan", "-input=false", "-no-color", "-lock=false",
                      strf(arena, "-out=%s", saved), mode),
                 NULL, err) < 0) {
        return -1;
    }
    return run_tool(planner, ARGV("terraform", there, "show", "-json", saved), json, err);
}

static int read_plan(struct arena *arena, const char *text, struct changes *out, struct error *err)
{
    SCOPED(json_t) *json = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    return changes_read(arena, json, out, err);
}

static int plan_aside(const struct deployment *deployment, struct arena *arena, struct changes *out,
                      struct error *err)
{
    char *folder = path_absolute(
        arena, path_in(arena, text_or(getenv("TMPDIR"), "/tmp"), "sconverge-gcp-XXXXXX"));
    if (!mkdtemp(folder)) {
        return fail_errno(err, "cannot make %s", folder);
    }
    const struct planner planner = { deployment, arena, folder };
    const char *group = NULL;
    const char *json = NULL;
    struct error ignored;
    int status = make_plan(&planner, &group, &json, err);
    if (folder_remove(folder, status < 0 ? &ignored : err) < 0 || status < 0) {
        return -1;
    }
    return read_plan(arena, json, out, err);
}

static const char *fingerprint(const struct deployment *deployment, struct arena *arena)
{
    const struct gcp_files *files = &deployment->files;
    struct buf all = { .arena = arena };
    buf_printf(&all, "%d\n%s\n%s", deployment->deleting, files->blueprint, files->deployment);
    EACH (file, files->staged) {
        buf_printf(&all, "\n%s %s", file->name, digest_hex(arena, file->text));
    }
    return digest_hex(arena, buf_text(&all));
}

bool deployment_recall(const struct deployment *deployment, struct arena *arena,
                       struct changes *out)
{
    const char *folder = deployment->folder;
    if (!text_equal(read_text(arena, folder, "planned"), fingerprint(deployment, arena))) {
        return false;
    }
    SCOPED(json_t) *json = json_load_file(path_in(arena, folder, "plan.json"),
                                          JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    struct error ignored;
    return changes_read(arena, json, out, &ignored) == 0;
}

/* A person who runs a command gets a new plan; a service's passes share one for a while. */
static bool has_recent_plan(const struct deployment *deployment, struct arena *arena)
{
    struct stat saved;
    return (deployment->planned || deployment->context->unattended) &&
           stat(path_in(arena, deployment->folder, SAVED_PLAN), &saved) == 0 &&
           llabs(clock_now() - saved.st_mtime) < PLAN_LIFE_SECONDS;
}

int deployment_plan(struct deployment *deployment, struct arena *arena, struct changes *out,
                    struct error *err)
{
    const char *folder = deployment->folder;
    if (!deployment->context->writing) {
        return plan_aside(deployment, arena, out, err);
    }
    if (has_recent_plan(deployment, arena) && deployment_recall(deployment, arena, out)) {
        return 0;
    }
    /* `planned` goes first and comes last, so it never vouches for another plan. */
    const char *planned = path_in(arena, folder, "planned");
    const struct planner planner = { deployment, arena, folder };
    const char *group = NULL;
    const char *json = NULL;
    if (folder_make(path_in(arena, folder, "plugins"), 0700, err) < 0 ||
        file_replace(planned, "", 0600, err) < 0 || make_plan(&planner, &group, &json, err) < 0 ||
        file_replace(path_in(arena, folder, "group"), group, 0600, err) < 0 ||
        file_replace(path_in(arena, folder, "plan.json"), json, 0600, err) < 0 ||
        file_replace(planned, fingerprint(deployment, arena), 0600, err) < 0) {
        return -1;
    }
    deployment->planned = true;
    return read_plan(arena, json, out, err);
}

bool deployment_is_busy(const struct deployment *deployment)
{
    SCOPED_ARENA(arena);
    SCOPED_FD lock = open(path_in(arena, deployment->folder, "lock"), O_RDONLY | O_CLOEXEC);
    return lock >= 0 && flock(lock, LOCK_SH | LOCK_NB) < 0;
}

/* The lock is taken here and handed down, so at no instant does the work run without it. */
static int detach(const struct deployment *deployment, struct arena *arena, const char *id,
                  struct error *err)
{
    const char *folder = deployment->folder;
    SCOPED_FD lock = open(path_in(arena, folder, "lock"), O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    SCOPED_FD null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (lock < 0 || null < 0 || flock(lock, LOCK_EX) < 0) {
        return fail_errno(err, "cannot lock %s", folder);
    }
    const char *group = text_or(read_text(arena, folder, "group"), "");
    const char *const *argv = ARGV("sh", "-c", apply_sh, "sconverge-apply", folder, group, id);
    const struct command command = tool_command(deployment, arena, argv);
    pid_t pid = 0;
    int status = 0;
    errno = command_spawn(arena, &command, (const int[]){ lock, null, null }, &pid);
    if (errno || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0) {
        return fail_errno(err, "cannot run sh");
    }
    return status ? fail(err, ERR_SYSTEM, "the saved plan has gone from %s", folder) : 0;
}

struct outcome deployment_start(const struct deployment *deployment, struct arena *arena,
                                const char *id)
{
    struct error err;
    if (detach(deployment, arena, id, &err) < 0) {
        return (struct outcome){ .result = RESULT_FAILED, .detail = text_dup(arena, err.message) };
    }
    return (struct outcome){ .result = RESULT_RUNNING };
}

struct outcome deployment_poll(const struct deployment *deployment, struct arena *arena,
                               const char *id)
{
    const char *folder = deployment->folder;
    if (deployment_is_busy(deployment)) {
        return (struct outcome){ .result = RESULT_RUNNING };
    }
    int64_t status = 0;
    const char *line = text_trim(arena, text_or(read_text(arena, folder, "status"), ""));
    if (!text_to_int(text_after(line, strf(arena, "%s ", id)), &status) || status > 128) {
        return (struct outcome){ .result = RESULT_UNKNOWN, .detail = "Terraform was cut short" };
    }
    if (!status) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    const char *errors = text_or(read_text(arena, folder, "errors.log"), "");
    const char *refusal = NULL;
    if (strstr(errors, "Saved plan is stale") || strstr(errors, "Saved plan does not match")) {
        refusal = "Terraform's state changed after its plan was made, so it plans again";
    } else if (strstr(errors, "Error acquiring the state lock")) {
        refusal = strf(arena,
                       "waits for the lock on Terraform's state; if its holder is gone, use "
                       "`terraform force-unlock` with the id in %s/errors.log",
                       folder);
    }
    if (refusal) {
        return (struct outcome){ .result = RESULT_REFUSED, .detail = refusal };
    }
    return (struct outcome){
        .result = RESULT_FAILED,
        .detail = strf(arena, "%s\nTerraform's logs are in %s",
                       text_tail(arena, errors, ERROR_LINES), folder),
    };
}
