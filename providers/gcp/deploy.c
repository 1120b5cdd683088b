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
#include "base/log.h"
#include "gcp/folder.h"
#include "remote/remote.h"

EMBED(apply_sh, "providers/gcp/scripts/apply.sh");

#define STOP "stop" /* why Terraform is to stop; apply.sh watches for this file */

enum {
    PLAN_LIFE_SECONDS = 10 * 60 /* planning asks Google about every resource */
};

/* Terraform leaves this file when it cannot write to the bucket, and it is then the only record. */
static int check_no_stray_state(const struct deployment *deployment, struct arena *arena,
                                struct error *err)
{
    const char *group = folder_get(arena, deployment->folder, "group");
    const char *stray = group ? path_in(arena, group, "errored.tfstate") : NULL;
    if (stray && access(stray, F_OK) == 0) {
        return fail(err, ERR_INVALID,
                    "Terraform could not save its state: run `terraform -chdir=%s state push "
                    "errored.tfstate`, then remove that file",
                    group);
    }
    return 0;
}

static int read_plan(struct arena *arena, const char *text, struct changes *out, struct error *err)
{
    SCOPED(json_t) *json = json_loads(text, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
    return changes_read(arena, json, out, err);
}

static int plan_in_temporary_folder(const struct deployment *deployment, struct arena *arena,
                                    struct changes *out, struct error *err)
{
    char *folder = path_absolute(
        arena, path_in(arena, text_or(getenv("TMPDIR"), "/tmp"), "sconverge-gcp-XXXXXX"));
    if (!mkdtemp(folder)) {
        return fail_errno(err, "cannot make %s", folder);
    }
    const char *group = NULL;
    const char *json = NULL;
    struct error ignored;
    int status = toolkit_plan(&deployment->toolkit, arena, folder, &group, &json, err);
    if (folder_remove(folder, status < 0 ? &ignored : err) < 0 || status < 0) {
        return -1;
    }
    return read_plan(arena, json, out, err);
}

static const char *fingerprint(const struct deployment *deployment, struct arena *arena)
{
    const struct gcp_files *files = &deployment->toolkit.files;
    struct buf all = { .arena = arena };
    buf_printf(&all, "%d\n%s\n%s", deployment->toolkit.deleting, files->blueprint,
               files->deployment);
    EACH (file, files->staged) {
        buf_printf(&all, "\n%s %s", file->name, digest_hex(arena, file->text));
    }
    return digest_hex(arena, buf_text(&all));
}

bool deployment_recall(const struct deployment *deployment, struct arena *arena,
                       struct changes *out)
{
    const char *folder = deployment->folder;
    if (!text_equal(folder_get(arena, folder, "planned"), fingerprint(deployment, arena))) {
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
    if (check_no_stray_state(deployment, arena, err) < 0) {
        return -1;
    }
    if (!deployment->context->writing) {
        return plan_in_temporary_folder(deployment, arena, out, err);
    }
    if (has_recent_plan(deployment, arena) && deployment_recall(deployment, arena, out)) {
        return 0;
    }
    /* The file "planned" says which spec the saved plan is for. It is emptied first and written
     * last, so that a kill cannot leave it beside the plan of another spec. */
    const char *group = NULL;
    const char *json = NULL;
    if (folder_make(deployment->toolkit.plugin_cache, 0700, err) < 0 ||
        folder_put(folder, "planned", "", err) < 0 ||
        toolkit_plan(&deployment->toolkit, arena, folder, &group, &json, err) < 0 ||
        folder_put(folder, "group", group, err) < 0 ||
        folder_put(folder, "plan.json", json, err) < 0 ||
        folder_put(folder, "planned", fingerprint(deployment, arena), err) < 0) {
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

/* Starts apply.sh. It inherits the lock that is taken here, so Terraform never runs without it. */
static int detach(const struct deployment *deployment, struct arena *arena, const char *id,
                  struct error *err)
{
    const char *folder = deployment->folder;
    SCOPED_FD lock = open(path_in(arena, folder, "lock"), O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    SCOPED_FD null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (lock < 0 || null < 0 || flock(lock, LOCK_EX) < 0) {
        return fail_errno(err, "cannot lock %s", folder);
    }
    const char *group = text_or(folder_get(arena, folder, "group"), "");
    const char *const *argv = ARGV("sh", "-c", apply_sh, "sconverge-apply", folder, group, id);
    const struct command command = toolkit_command(&deployment->toolkit, arena, argv);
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
        return outcome_failed(arena, err.message);
    }
    return (struct outcome){ .result = RESULT_RUNNING };
}

void deployment_stop_for_job(const struct deployment *deployment, const char *reason)
{
    struct error err;
    if (folder_put(deployment->folder, STOP, reason, &err) < 0) {
        log_event(LOG_WARNING, NULL, "cannot stop Terraform: %s", err.message);
    }
}

struct outcome deployment_poll(const struct deployment *deployment, struct arena *arena,
                               const char *id)
{
    const char *folder = deployment->folder;
    if (deployment_is_busy(deployment)) {
        return (struct outcome){ .result = RESULT_RUNNING };
    }
    int64_t status = 0;
    const char *line = text_trim(arena, text_or(folder_get(arena, folder, "status"), ""));
    bool ended = text_to_int(text_after(line, strf(arena, "%s ", id)), &status);
    const char *stopped = ended && status ? folder_get(arena, folder, STOP) : NULL;
    if (stopped) {
        return (struct outcome){ .result = RESULT_REFUSED, .hold = HOLD_JOBS, .detail = stopped };
    }
    if (!ended || status > 128) {
        return (struct outcome){ .result = RESULT_UNKNOWN, .detail = "Terraform was cut short" };
    }
    if (!status) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    const char *errors = text_or(folder_get(arena, folder, "errors.log"), "");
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
                       text_tail(arena, errors, TOOL_ERROR_LINES), folder),
    };
}
