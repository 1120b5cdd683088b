/* The data of one round of a pass, and the functions of this folder that work on it. */
#pragma once

#include "decide/request_steps.h"
#include "engine/act.h"

struct request_turn {
    struct request_standing standing;
    struct request_decision decision; /* zero unless this pass carries the request on */
};

/* The requests that were open when a round began. */
struct round_requests {
    struct node_requests open;
    struct request_turn *turns;        /* one for each */
    struct plan spec_plan;             /* as the diff made it */
    const struct node_request *acting; /* whose the round's operations are; NULL: the spec's */
    struct strings awaited;            /* sorted: the nodes that they still need empty */
    bool newly_failed;                 /* one has yet to begin giving its nodes back */
    bool waiting, running;             /* one that this pass carries on is */
};

/* One snapshot of the cluster, and what follows from it. */
struct snapshot {
    struct cluster_record record;
    struct state observed, desired;
    struct plan *plan;
    struct decision decision;
    struct round_requests requests;
    struct strings covered; /* the titles of all that the plan's digest would approve */
    bool confirmed;         /* a journal entry was just closed, so `record` is out of date */
    bool settling;          /* the provider has accepted work that does not show yet */
};

/* approval_check.c: the policy that is in force, with its approval and pause. */
MUST_CHECK int approval_check(struct session *session, struct arena *arena,
                              struct snapshot *snapshot, struct decide_input *input,
                              struct error *err);

/* The same for a pass that makes none of the spec's steps, and so reads no approval. */
struct policy approval_policy_unapproved(const struct session *session,
                                         const struct cluster_record *record);

/* requests.c: a round calls these five in this order, and the last only if it writes. */
MUST_CHECK int requests_load(struct session *session, struct arena *arena,
                             struct snapshot *snapshot, struct error *err);
void requests_keep_plan(struct arena *arena, struct snapshot *snapshot);
/* Brings them up to date with the cluster, and keeps the spec's decision off their drains. */
void requests_review(const struct session *session, struct arena *arena, struct snapshot *snapshot,
                     struct decide_input *input);
/*
 * May put a request's operations in place of the decision's. In a session for one request, it also
 * puts that request's plan in place of the spec's.
 */
void requests_decide(const struct session *session, struct arena *arena, struct snapshot *snapshot,
                     const struct decide_input *input);
MUST_CHECK int requests_save(const struct session *session, const struct snapshot *snapshot,
                             struct error *err);
/* Names each open request in a plan that is to be shown. */
void requests_add_notes(struct arena *arena, const struct snapshot *snapshot, struct plan *plan);
/* After a pass that could not read the cluster: ends the requests that have done nothing to it. */
MUST_CHECK int requests_end_unseen(const struct session *session, const char *why,
                                   struct error *err);

/* pending_operations.c: closes the journal's entries whose result the cluster now shows. */
MUST_CHECK int pending_operations_confirm(struct session *session, struct arena *arena,
                                          struct snapshot *snapshot, struct error *err);
/* Notes in the plan, and in the input of `decide`, what the journal's open entries hold up. */
void pending_operations_note(const struct session *session, struct arena *arena,
                             struct snapshot *snapshot, struct decide_input *input);

/*
 * rejections.c: under a service, loads the changes of this spec that Slurm or a check refused in
 * earlier passes.
 */
MUST_CHECK int rejections_recall(struct session *session, struct error *err);
/*
 * Forgets those refusals if the cluster has changed since. If any remain, adds a note to the plan.
 */
void rejections_review(struct session *session, struct arena *arena, struct snapshot *snapshot);

/* save_status.c: stores the plan and the failures. `working`: more is under way, or will be. */
MUST_CHECK int status_save(struct session *session, const struct snapshot *snapshot, bool working,
                           struct error *err);
/* The same at the end of a pass. It also stores the waits and the remembered state. */
MUST_CHECK int status_save_last(struct session *session, const struct snapshot *snapshot,
                                bool working, struct error *err);
/*
 * For a pass that could not read the cluster. If the provider `refused` the spec, the spec is not
 * stored.
 */
MUST_CHECK int status_save_failure(struct session *session, const struct pass *pass, bool refused,
                                   struct error *err);
/*
 * approval_check.c, for a provider that keeps no records on the cluster: marks the steps that
 * remove what the cluster had before its adoption. Returns the names under which the state folder
 * must keep those things, in its table of waits.
 */
struct strings approval_mark_inherited(struct arena *arena, struct snapshot *snapshot);

/* blame.c: the session's signature, with the commit that brought the work, or marked as drift. */
struct signature blame_operation(struct session *session, struct arena *arena,
                                 const struct snapshot *snapshot,
                                 const struct operation *operation);
struct signature blame_request(struct session *session, struct arena *arena,
                               const struct snapshot *snapshot,
                               const struct approval_request *request);

/* after.c: holds the plan for policy.after. For `plan` and `apply` it only adds a note. */
MUST_CHECK int after_check(struct session *session, struct arena *arena, struct snapshot *snapshot,
                           struct decide_input *input, struct error *err);
/* Is the spec a new one that policy.after may hold, and that it has not let begin? */
bool after_applies(const struct session *session, const struct snapshot *snapshot);
/* Before operations start: a change that has begun is not held again. */
MUST_CHECK int after_note_start(struct session *session, const struct snapshot *snapshot,
                                struct error *err);
/* Before the status is saved: records how the cluster runs, for those that come after it. */
MUST_CHECK int after_note_health(struct session *session, struct arena *arena,
                                 const struct snapshot *snapshot, struct error *err);
/* The same for a pass that cannot tell: the time since the last pass does not count as soaked. */
MUST_CHECK int after_note_unseen(struct session *session, int64_t now, struct error *err);

/*
 * last_writer.c: holds the plan if our commit lacks the one that changed the cluster last. For
 * `plan` and `apply` it only adds a note.
 */
void last_writer_check(struct session *session, struct arena *arena, struct snapshot *snapshot,
                       struct decide_input *input);
/* Does the record say that the cluster was last changed for a spec other than ours? */
bool last_writer_had_other_spec(const struct session *session);
/* Before operations start: the next script to the cluster will record us as its last writer. */
MUST_CHECK int last_writer_claim(struct session *session, struct error *err);
/* At the end of a pass: the same if a new spec has converged with no operation. */
MUST_CHECK int last_writer_finish(struct session *session, struct arena *arena,
                                  const struct snapshot *snapshot, bool *observe_again,
                                  struct error *err);
