#include "gcp/guarded_deploy.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "gcp/closing.h"
#include "gcp/folder.h"
#include "gcp/layout.h"
#include "gcp/login_call.h"
#include "plan/nodes.h"

#define RELOADS "reloads" /* not empty if it changed a file for which slurmctld restarts */
#define LOG "apply.log"   /* Terraform's, which tells how far it got */

enum {
    /* slurmctld may have restarted before Terraform ended, and then does not restart again. */
    RELOAD_PATIENCE_SECONDS = 5 * 60
};

static struct outcome call(const struct gcp *gcp, struct arena *arena, const char *function,
                           struct strings arguments)
{
    return arguments.len && gcp->login ? login_change(gcp, arena, ARGV(function), arguments)
                                       : (struct outcome){ .result = RESULT_DONE };
}

static struct strings saved_words(const struct gcp *gcp, struct arena *arena, const char *file)
{
    return strings_split(arena, text_or(folder_get(arena, gcp->deployment.folder, file), ""), " ");
}

static bool is_logged(const struct gcp *gcp, struct arena *arena, const char *pattern)
{
    struct strings lines =
        strings_split(arena, text_or(folder_get(arena, gcp->deployment.folder, LOG), ""), "\n");
    EACH (line, lines) {
        if (fnmatch(pattern, *line, 0) == 0) {
            return true;
        }
    }
    return false;
}

/* A partition whose file is gone stays closed: the controller is about to drop it. */
static struct strings partitions_to_reopen(const struct gcp *gcp, struct arena *arena)
{
    const struct strings closed = saved_words(gcp, arena, CLOSED_RECORD);
    struct strings staying = { 0 };
    EACH (each, closed) {
        const char *name = text_slice(arena, *each, strcspn(*each, "="));
        if (!is_logged(
                gcp, arena,
                strf(arena, "*.parition_config*\"%s[!a-z0-9-]*: Destruction complete*", name))) {
            PUSH(arena, &staying, *each);
        }
    }
    return staying;
}

/* None once a nodeset's file has changed: the controller is about to reload every partition. */
static struct strings members_to_restore(const struct gcp *gcp, struct arena *arena)
{
    return is_logged(gcp, arena, "*.nodeset_config*: * complete after *")
               ? (struct strings){ 0 }
               : saved_words(gcp, arena, MEMBERS_RECORD);
}

static struct strings leaving_nodes(struct arena *arena, const struct operation *operation)
{
    struct strings leaving = { 0 };
    EACH (step, operation->steps) {
        if ((*step)->op == OP_SCALE && (*step)->verb == VERB_REMOVE) {
            nodes_add(arena, &leaving, (*step)->nodes);
        }
    }
    return leaving;
}

static struct outcome reopen_after_failure(const struct gcp *gcp, struct arena *arena,
                                           struct outcome outcome)
{
    if (outcome.result == RESULT_RUNNING || outcome.result == RESULT_DONE) {
        return outcome;
    }
    const struct strings closed = partitions_to_reopen(gcp, arena);
    const struct outcome opened = call(gcp, arena, "reopen_partitions", closed);
    const struct strings members = members_to_restore(gcp, arena);
    const struct outcome restored = call(gcp, arena, "restore_nodes", members);
    if (restored.result != RESULT_DONE) {
        outcome.result = RESULT_FAILED;
        outcome.detail = strf(
            arena, "%s\npartitions may lack nodes (%s): set their Nodes back with scontrol, to %s",
            outcome.detail, restored.detail, strings_join(arena, members, " "));
    }
    if (opened.result != RESULT_DONE) {
        outcome.result = RESULT_FAILED;
        outcome.detail = strf(
            arena, "%s\npartitions may be left INACTIVE (%s): set them back with scontrol, to %s",
            outcome.detail, opened.detail, strings_join(arena, closed, " "));
    }
    return outcome;
}

/* Does slurm.conf have no partition with the nodes that this deploy deletes, and no job need them?
 */
static struct outcome confirm_withdrawn(const struct gcp *gcp, struct arena *arena,
                                        const struct operation *operation)
{
    const struct strings withdrawn =
        layout_withdrawn_nodes(arena, &gcp->changes, operation->observed);
    const struct strings deleted =
        nodes_without(arena, withdrawn, state_node_names(arena, operation->desired));
    if (!deleted.len || !gcp->login || gcp->deployment.toolkit.deleting ||
        operation->observed->seen->visibility != VISIBILITY_FULL) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    struct strings partitions = { 0 };
    EACH (file, gcp->changes.partition_files) {
        PUSH(arena, &partitions, file->name);
    }
    return login_change(gcp, arena, ARGV("confirm_withdrawn", hostlist_fold(arena, deleted)),
                        partitions);
}

struct outcome guarded_deploy_start(const struct gcp *gcp, struct arena *arena,
                                    const struct operation *operation)
{
    struct strings names = { 0 };
    struct strings states = { 0 };
    EACH (each, operation->steps) {
        const struct step *step = *each;
        bool removes = step->subject == SUBJECT_PARTITION && step->verb == VERB_REMOVE;
        const struct live_partition *live =
            removes ? state_live_partition(operation->observed, step->target) : NULL;
        if (live && closing_is_deployed(gcp, arena, live->name) &&
            !text_equal(live->state, "DRAIN")) {
            return (struct outcome){
                .result = RESULT_REFUSED,
                .detail =
                    strf(arena,
                         "waits until Slurm shows partition %s with State=DRAIN, as it is deployed",
                         live->name),
            };
        }
        if (live) {
            PUSH(arena, &names, live->name);
            PUSH(arena, &states, strf(arena, "%s=%s", live->name, live->state));
        }
    }
    const struct outcome confirmed = confirm_withdrawn(gcp, arena, operation);
    if (confirmed.result != RESULT_DONE) {
        return confirmed;
    }
    const char *folder = gcp->deployment.folder;
    struct strings members = { 0 };
    const struct strings leaving = leaving_nodes(arena, operation);
    EACH (partition, operation->observed->seen->live.partitions) {
        if (nodes_overlap(partition->nodes, leaving)) {
            PUSH(arena, &members,
                 strf(arena, "%s=%s", partition->name, hostlist_fold(arena, partition->nodes)));
        }
    }
    const char *withdrawn = members.len ? hostlist_fold(arena, leaving) : "";
    bool reloads = gcp->changes.reloads && gcp->changes.has_controller;
    struct error err;
    if (folder_put(folder, LOG, "", &err) < 0 ||
        folder_put(folder, CLOSED_RECORD, strings_join(arena, states, " "), &err) < 0 ||
        folder_put(folder, LEAVING_RECORD, withdrawn, &err) < 0 ||
        folder_put(folder, MEMBERS_RECORD, strings_join(arena, members, " "), &err) < 0 ||
        folder_put(folder, STARTED_RECORD, operation->id, &err) < 0 ||
        folder_put(folder, RELOADS, reloads ? "yes" : "", &err) < 0 ||
        context_save_files(gcp->deployment.context, &err) < 0) {
        return outcome_failed(arena, err.message);
    }
    struct outcome outcome = call(gcp, arena, "close_partitions", names);
    if (outcome.result == RESULT_DONE) {
        outcome = call(gcp, arena, "withdraw_nodes", saved_words(gcp, arena, LEAVING_RECORD));
    }
    if (outcome.result == RESULT_DONE) {
        outcome = deployment_start(&gcp->deployment, arena, operation->id);
    }
    return reopen_after_failure(gcp, arena, outcome);
}

/*
 * A reload puts the nodes that are to go back in their partitions, so they are taken out again. If
 * a job has asked for one meanwhile, Terraform is stopped, so that the job can run there.
 */
static void keep_nodes_withdrawn(const struct gcp *gcp, struct arena *arena)
{
    const struct outcome outcome =
        call(gcp, arena, "withdraw_nodes", saved_words(gcp, arena, LEAVING_RECORD));
    if (outcome.result == RESULT_REFUSED && outcome.hold == HOLD_JOBS) {
        deployment_stop_for_job(&gcp->deployment, outcome.detail);
    }
}

struct outcome guarded_deploy_poll(const struct gcp *gcp, struct arena *arena,
                                   const struct operation *operation)
{
    const struct outcome outcome = deployment_poll(&gcp->deployment, arena, operation->id);
    /* An operation that was killed as it began has closed nothing, and may not even be a deploy. */
    const char *started = folder_get(arena, gcp->deployment.folder, STARTED_RECORD);
    if (started && !text_equal(started, operation->id)) {
        return outcome;
    }
    if (outcome.result == RESULT_RUNNING) {
        keep_nodes_withdrawn(gcp, arena);
    }
    return reopen_after_failure(gcp, arena, outcome);
}

bool guarded_deploy_is_pending(const struct gcp *gcp, struct arena *arena,
                               const struct state *observed)
{
    const char *folder = gcp->deployment.folder;
    struct stat log;
    int64_t booted = 0;
    if (!text_or(folder_get(arena, folder, RELOADS), NULL) ||
        stat(path_in(arena, folder, LOG), &log) < 0 ||
        !text_to_int(settings_get(observed->seen->live.config, "BOOT_TIME"), &booted)) {
        return false;
    }
    int64_t waited = clock_now() - log.st_mtime;
    return booted < log.st_mtime && waited >= 0 && waited < RELOAD_PATIENCE_SECONDS &&
           is_logged(gcp, arena, "*google_storage_bucket_object.* complete after *");
}
