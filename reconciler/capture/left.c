#include "capture/left.h"

#include "capture/accounting.h"
#include "capture/reservations.h"
#include "slurm/hostlist.h"

/* Hosts whose files are not the controller's */

/* Does a host that copies the controller's files have all of them? */
static bool any_host_is_current(const struct state *seen)
{
    EACH (host, seen->hosts) {
        if (!(host->roles & ROLE_CONTROLLER) && state_host_in_service(seen, host) && !host->stale &&
            !host->unreachable) {
            return true;
        }
    }
    return false;
}

/* Is the host's copy of the file one that a spec had, so that only the controller's is new? */
static bool is_behind(const struct capture *capture, const struct host *host, const char *name)
{
    /* No spec has the text of slurm.conf, so the other hosts must tell. */
    if (!items_find(capture->seen->items, SUBJECT_FILE, name)) {
        return !any_host_is_current(capture->seen);
    }
    return stale_host_has_file(host, name, state_file_text(capture->applied, name)) ||
           stale_host_has_file(host, name, state_file_text(capture->written, name));
}

static void explain_stale(const struct capture *capture, const struct step *step,
                          struct left_step *left)
{
    struct arena *arena = capture->arena;
    const struct strings lines = strings_split(arena, capture->seen->seen->digests, "\n");
    EACH (line, lines) {
        const char *name = text_after(strstr(*line, "  "), "  ");
        struct strings behind = { 0 };
        struct strings edited = { 0 };
        EACH (node, step->nodes) {
            const struct host *host = state_host(capture->seen, *node);
            if (name && host->digests && !strstr(host->digests, strf(arena, "%s\n", *line))) {
                struct strings *list = is_behind(capture, host, name) ? &behind : &edited;
                PUSH(arena, list, *node);
            }
        }
        if (behind.len) {
            PUSH(arena, &left->reasons,
                 strf(arena, "the controller's %s has yet to be copied to %s", name,
                      hostlist_fold(arena, behind)));
        }
        if (edited.len) {
            PUSH(arena, &left->reasons,
                 strf(arena,
                      "%s on %s is not the controller's, and a spec has one text for all hosts: to "
                      "keep the edit, make it on the controller and capture again",
                      name, hostlist_fold(arena, edited)));
            left->undoes_change = true;
        }
    }
    if (!left->reasons.len) {
        PUSH(arena, &left->reasons, "a restart or the cluster's key has yet to reach these hosts");
    }
}

/* Why no spec could do without the step, or NULL. */
static const char *why_for_apply(const struct step *step)
{
    if (step->subject == SUBJECT_DAEMON) {
        return "a spec cannot say that a daemon is stopped";
    }
    if (step->subject == SUBJECT_RETIRE) {
        return "these hosts have left Slurm, and still have what sconverge put there";
    }
    if (step->subject == SUBJECT_SESSIONS) {
        return "a spec cannot say that a session is open";
    }
    if (step->subject == SUBJECT_RESUME) {
        return "sconverge drained these nodes, and no step needs that any more";
    }
    bool only_records = capture_ignores_reservation(step) || capture_ignores_accounting(step) ||
                        (step->old_item && step->old_item->condition == ITEM_UNRECORDED);
    return only_records ? "it changes only sconverge's own records, which capture does not write"
                        : NULL;
}

static const char *why_uncaptured(const struct step *step)
{
    if (step->subject == SUBJECT_UNSEEN || step->order.needs_known) {
        return "it cannot be read: capture again when it can";
    }
    if (step->subject == SUBJECT_ADDON || step->subject == SUBJECT_NETWORK) {
        return "capture does not edit this part of a spec";
    }
    return "no key of the spec is known to give what the cluster has";
}

struct left_step capture_explain_left(const struct capture *capture, const struct step *step)
{
    struct arena *arena = capture->arena;
    struct left_step left = { .title = step_title(arena, step) };
    if (step->subject == SUBJECT_STALE) {
        explain_stale(capture, step, &left);
        return left;
    }
    if (why_for_apply(step)) {
        PUSH(arena, &left.reasons, why_for_apply(step));
        return left;
    }
    left.undoes_change = true;
    EACH (change, capture->changes) {
        const char *problem = (*change)->problem;
        if (problem && text_equal((*change)->step->goal, step->goal) &&
            !strings_contain(left.reasons, problem)) {
            PUSH(arena, &left.reasons, problem);
        }
    }
    if (!left.reasons.len) {
        PUSH(arena, &left.reasons, why_uncaptured(step));
    }
    return left;
}
