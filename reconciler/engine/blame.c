/*
 * Finds the commit under which the history files a step. That is the one that brought the step, and
 * not the newest: a rollout can take days, and a push can have many commits.
 */
#include "engine/snapshot.h"
#include "plan/explain.h"
#include "plan/json.h"
#include "plan/nodes.h"

enum {
    LONGEST_DIFF = 16 * 1024
};

static const char *base_of(const struct session *session, const struct cluster_record *record)
{
    return text_or(record->applied_revision, session->progress.before_edits);
}

static const struct spec_commits *changes_of(struct session *session,
                                             const struct cluster_record *record)
{
    if (!session->changes) {
        session->changes = NEW(session->arena, struct spec_commits);
        if (session->revision) {
            *session->changes =
                spec_commits_find(session->arena, session->lookup, session->revision,
                                  text_dup(session->arena, base_of(session, record)));
        }
    }
    return session->changes;
}

/* Is it sure that none of the commits since the cluster last converged has asked for the step? */
static bool is_unasked(const struct spec_commits *changes, const struct step *step)
{
    bool reshaped = false;
    EACH (change, *changes) {
        reshaped |= change->reshapes;
    }
    switch (step->subject) {
    case SUBJECT_DAEMON:
    case SUBJECT_PARTITION:
    case SUBJECT_SETTING:
    case SUBJECT_FILE:
    case SUBJECT_USER:
    case SUBJECT_KEYS:
    case SUBJECT_VOLUME:
    case SUBJECT_RESERVATION:
        return changes->whole && !reshaped;
    default:
        return false;
    }
}

/* For work that only follows from some change, such as the resume at the end of a rollout. */
static const struct spec_commit *likeliest(const struct spec_commits *changes, bool on_nodes)
{
    EACH (change, *changes) {
        if (on_nodes ? change->drains : change->steps.len > 0) {
            return change;
        }
    }
    return changes->len ? changes->items : NULL;
}

/* `step` may be NULL. If git cannot tell, the signature has the newest commit, but no author. */
static struct signature blame_step(struct session *session, struct arena *arena,
                                   const struct cluster_record *record, const struct step *step)
{
    struct signature signature = { session->spec->name, session->signature.actor,
                                   .head = session->revision };
    if (text_equal(record->settled, session->spec_digest)) {
        signature.drift = true;
        return signature;
    }
    const struct spec_commits *changes = changes_of(session, record);
    const struct spec_commit *change = NULL;
    for (enum likeness likeness = 0; step && !change && likeness < LIKENESS_COUNT; likeness++) {
        if (likeness == SAME_SUBJECT && is_unasked(changes, step)) {
            signature.drift = true;
            return signature;
        }
        change = spec_commits_with(arena, changes, step, likeness);
    }
    if (!change && (changes->whole || !base_of(session, record))) {
        change = likeliest(changes, !step || step->subject == SUBJECT_RESUME);
    }
    signature.drift = !change && changes->whole;
    signature.revision = signature.drift ? NULL : change ? change->commit.id : session->revision;
    signature.author = change ? change->commit.author : NULL;
    signature.subject = change ? change->commit.subject : NULL;
    return signature;
}

/* The step for whose sake nodes are drained, booked or resumed; or NULL. */
static const struct step *step_behind(struct arena *arena, const struct plan *plan,
                                      struct strings nodes)
{
    EACH (step, plan->steps) {
        if (step->method.drains &&
            (!nodes.len || !step->nodes.len || nodes_within(arena, nodes, step->nodes).len)) {
            return step;
        }
    }
    return NULL;
}

static const char *diff_for_history(struct arena *arena, const struct step *step)
{
    const char *diff = explain_diff_to_keep(arena, step);
    return diff && strlen(diff) > LONGEST_DIFF
               ? strf(arena, "%.*s\n(the rest is left out)\n", LONGEST_DIFF, diff)
               : diff;
}

static json_t *change_json(struct arena *arena, const struct step *step)
{
    return json_pack("{ss ss so so so so so}", "op", op_name(step->op), "action",
                     verb_name(step->verb), "target", json_from_text(step->target), "summary",
                     json_from_text(text_or(step->brief, step->summary)), "before",
                     json_from_text(step->before), "after", json_from_text(step->after), "diff",
                     json_from_text(diff_for_history(arena, step)));
}

static void sign_change(json_t *change, const struct signature *signature)
{
    json_object_set_new(change, "revision", json_from_text(signature->revision));
    json_object_set_new(change, "author", json_from_text(signature->author));
    json_object_set_new(change, "subject", json_from_text(signature->subject));
    json_object_set_new(change, "drift", json_boolean(signature->drift));
}

struct signature blame_operation(struct session *session, struct arena *arena,
                                 const struct snapshot *snapshot, const struct operation *operation)
{
    const struct node_request *request = snapshot->requests.acting;
    bool by_command = request || !session_converges(session);
    /* A request's work is filed under who asked, whichever process carries it on. */
    const struct signature command =
        request ? (struct signature){ .cluster = session->spec->name,
                                      .actor = text_or(request->withdrawn_by, request->actor) }
                : session->signature;
    if (!operation->steps.len) {
        return by_command ? command
                          : blame_step(session, arena, &snapshot->record,
                                       step_behind(arena, snapshot->plan, operation->nodes));
    }
    SCOPED(json_t) *changes = json_array();
    struct signature whole = { 0 };
    bool drift = false;
    EACH (step, operation->steps) {
        json_t *change = change_json(arena, *step);
        const struct signature one =
            by_command ? command : blame_step(session, arena, &snapshot->record, *step);
        sign_change(change, &one);
        json_array_append_new(changes, change);
        whole = whole.revision ? whole : one;
        drift |= one.drift;
    }
    whole.drift = drift;
    whole.changes = json_to_text(arena, changes);
    return whole;
}

struct signature blame_request(struct session *session, struct arena *arena,
                               const struct snapshot *snapshot,
                               const struct approval_request *request)
{
    const char *claims = strings_join(arena, request->claims, "\n");
    EACH (step, snapshot->plan->steps) {
        if (strstr(claims, step->goal) || step->jobs.len) {
            return blame_step(session, arena, &snapshot->record, step);
        }
    }
    return blame_step(session, arena, &snapshot->record, NULL);
}
