/* The checks that need the live cluster, the host, or keys of the file that are not ours. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "determined/view.h"

#define MISFIT "determined-misfit"

static void warn(struct view *view, const struct step *step, const char *problem, const char *next)
{
    view_find(view, false, MISFIT, problem, next);
    if (step) {
        PUSH(view->arena, &view->plan->notes,
             strf(view->arena, "determined: %s; %s", problem, next));
    }
}

static void check_scheduler(struct view *view, struct step *step)
{
    if (view->blind) {
        view_refuse(view, step, MISFIT,
                    strf(view->arena, "the scheduler does not answer there: %s", view->blind),
                    "the launcher needs its commands: install them, or set "
                    "determined.master.resource_manager.path");
        return;
    }
    struct diags diags = { .arena = view->arena };
    determined_check_cluster(view->arena, view->spec, &view->facts, &diags);
    EACH (diag, diags) {
        const char *next = text_or(diag->hint, "change the spec");
        if (diag->severity == SEVERITY_ERROR) {
            view_refuse(view, step, MISFIT, diag->message, next);
        } else {
            warn(view, step, diag->message, next);
        }
    }
}

/*
 * `target` is where the file system that holds the path is mounted. If that is above the volume's
 * mount point, the volume is not mounted.
 */
static bool is_unmounted(const struct volume *volume, const char *target)
{
    return text_equal(target, "/") ||
           (path_is_within(volume->mount, target) && !text_equal(volume->mount, target));
}

static void check_folder(struct view *view, struct step *step, const char *root)
{
    struct arena *arena = view->arena;
    const char *user = launcher_user(view->merged);
    const struct volume *volume = determined_volume_of(arena, view->spec, root);
    /* Of mounts on top of each other, the last is the one that shows. */
    const char *line = text_tail(arena, text_or(reply_text(&view->master, "storage-mount"), ""), 1);
    const struct strings mount = strings_split(arena, line, " ");
    bool known = mount.len == 3;
    const char *named = strf(arena, "job_storage_root %s", root);
    if (known && volume && is_unmounted(volume, mount.items[0])) {
        view_refuse(view, step, MISFIT,
                    strf(arena, "%s is on volume %s, which is not mounted on this host", named,
                         volume->name),
                    "volumes go to workers and login nodes: make determined.host one of those");
    } else if (known && strings_contain(strings_split(arena, mount.items[2], ","), "ro")) {
        view_refuse(view, step, MISFIT, strf(arena, "%s is on a read-only file system", named),
                    "choose a shared folder that the launcher can write to");
    } else if (!reply_text(&view->master, "storage-writable")) {
        view_refuse(view, step, MISFIT,
                    strf(arena, "%s cannot be made or written by %s", named, user),
                    strf(arena, "make it a folder that %s owns", user));
    } else if (known && !volume && determined_is_own_disk(arena, mount.items[1])) {
        warn(view, step, strf(arena, "%s is on this host's own disk (%s)", named, mount.items[1]),
             "jobs fail unless the compute nodes mount it at the same path");
    }
}

static void check_storage(struct view *view, struct step *step)
{
    const char *root = manager_text(view->merged, "job_storage_root");
    const char *user = launcher_user(view->merged);
    if (!root && text_equal(user, "root")) {
        view_refuse(view, step, MISFIT, "a launcher that runs as root needs job_storage_root",
                    "set determined.master.resource_manager.job_storage_root to a folder that "
                    "the compute nodes share");
    } else if (root && !reply_text(&view->master, "storage-user")) {
        view_refuse(view, step, MISFIT,
                    strf(view->arena, "the launcher's user_name, %s, has no account there", user),
                    "make the account, or name another");
    } else if (root) {
        check_folder(view, step, root);
    }
}

static void check_mode(struct view *view, struct step *step)
{
    struct strings present = { 0 };
    struct strings secrets = { 0 };
    master_gather_secrets(view->arena, view->file, &present);
    master_gather_secrets(view->arena, view->merged, &secrets);
    long mode = strtol(text_or(reply_text(&view->host, "mode"), ""), NULL, 8);
    if (!secrets.len || !(mode & S_IROTH)) {
        return;
    }
    const char *next = "its mode is kept: run `chmod o-r " MASTER_YAML "` there";
    EACH (secret, secrets) {
        if (!strings_contain(present, *secret)) {
            view_refuse(view, step, MISFIT,
                        "every user of the host can read master.yaml, so no secret is added to it",
                        next);
            return;
        }
    }
    warn(view, step, "every user of the host can read master.yaml, which holds secrets", next);
}

void view_check_fit(struct view *view, struct step *step)
{
    if (view->early) {
        return;
    }
    check_scheduler(view, step);
    check_storage(view, step);
    check_mode(view, step);
}
