#include "engine/capture.h"

#include "capture/find.h"
#include "engine/session.h"
#include "plan/accounting_step.h"
#include "plan/diff.h"
#include "plan/rows.h"

enum {
    MOST_ROUNDS = 20
};

struct capture_run {
    struct arena *arena;
    const struct run *run;
    const struct state *applied, *written;
    struct strings notes;
    struct map at_first; /* what the first plan's steps are about */
    size_t round;
};

/* What one look at the cluster gave. */
struct capture_round {
    struct capture_result result;
    bool edited;
    const char *new_step; /* the title of one that the first plan lacked, or NULL */
};

static int check_settled(const struct cluster_record *record, const struct state *seen,
                         const struct spec *spec, struct error *err)
{
    if (spec->state != SPEC_PRESENT || seen->presence != PRESENT) {
        return fail(err, ERR_INVALID, "%s is not running under sconverge: `apply` it first",
                    spec->name);
    }
    if (record->open.len || seen->seen->busy) {
        return fail(err, ERR_LOCKED, "a change of %s is under way: run this when it has ended",
                    spec->name);
    }
    return 0;
}

/* The spec that last converged, or NULL. Once another has been tried, only git has it. */
static const struct spec *last_converged(struct capture_run *run, const struct session *session,
                                         const struct cluster_record *record)
{
    if (record->settled) {
        const struct spec *last = NULL;
        struct error unknown;
        int status = engine_recall(run->arena, run->run, session->spec->name, &last, &unknown);
        return status < 0 ? NULL : last;
    }
    struct spec_lookup lookup = session->lookup;
    struct spec_version version;
    lookup.may_move = true;
    bool found = record->applied_revision &&
                 spec_version_read(run->arena, &lookup, record->applied_revision, &version);
    return found ? version.spec : NULL;
}

static void recall_applied(struct capture_run *run, const struct session *session,
                           const struct cluster_record *record)
{
    const struct spec *last = last_converged(run, session, record);
    run->applied = run->written = provider_project(run->arena, session->provider, session->spec);
    if (last && last->platform == session->spec->platform) {
        run->applied = provider_project(run->arena, session->provider, last);
    } else {
        PUSH(run->arena, &run->notes,
             "neither the state folder nor git has the spec that last converged, so the edits may "
             "also undo a commit that has yet to reach the cluster");
    }
}

/* What a step changes. Its target will not do where steps group nodes or users as they come. */
static struct strings topics_of(struct arena *arena, const struct step *step)
{
    struct strings topics = { 0 };
    for (size_t i = 0; step->records && i < step->records->records.len; i++) {
        PUSH(arena, &topics, step->records->records.items[i]->id);
    }
    if (step->subject == SUBJECT_NODE || step->subject == SUBJECT_SIZE) {
        EACH (node, step->nodes) {
            PUSH(arena, &topics, strf(arena, "node %s", *node));
        }
    }
    if (step->subject == SUBJECT_IMAGE) {
        PUSH(arena, &topics, "image");
    }
    if (!topics.len) {
        PUSH(arena, &topics, strf(arena, "%d %s", (int)step->subject, step->target));
    }
    return topics;
}

static void list_steps(struct capture_run *run, const struct capture *capture,
                       const struct plan *plan, struct capture_round *out)
{
    struct arena *arena = run->arena;
    const struct steps rows = plan_rows(arena, plan);
    EACH (step, rows) {
        const struct left_step left = capture_explain_left(capture, step);
        PUSH(arena, &out->result, left);
        /* Hosts' files are compared only once the controller has loaded its own. */
        if (!left.undoes_change || step->subject == SUBJECT_STALE) {
            continue;
        }
        const struct strings topics = topics_of(arena, step);
        EACH (topic, topics) {
            if (!run->round) {
                map_put(arena, &run->at_first, *topic, *topic);
            }
            out->new_step = map_get(&run->at_first, *topic) ? out->new_step : left.title;
        }
    }
}

/* A provider's dry run can add steps, as Terraform's does for what was changed in the cloud. */
static int list_dry_run(const struct session *session, const struct capture *capture,
                        struct plan *plan, struct capture_result *out, struct error *err)
{
    struct arena *arena = capture->arena;
    struct map known = { 0 };
    EACH (step, plan->steps) {
        map_put(arena, &known, step->goal, step->goal);
    }
    if (session->provider->preview &&
        session->provider->preview(session->connection, arena, capture->seen, capture->desired,
                                   plan, err) < 0) {
        return -1;
    }
    EACH (step, plan->steps) {
        if (!step->folded && !map_get(&known, step->goal)) {
            struct left_step left = { .title = step_title(arena, step), .undoes_change = true };
            PUSH(arena, &left.reasons,
                 "only the provider's dry run shows it, and that names no key of the spec");
            PUSH(arena, out, left);
        }
    }
    return 0;
}

/* Plans the draft as it is, and then edits it further. */
static int look_and_edit(struct capture_run *run, struct session *session, struct draft *draft,
                         struct capture_round *out, struct error *err)
{
    struct arena *arena = run->arena;
    struct cluster_record record = { 0 };
    struct state seen = { 0 };
    struct state desired = { 0 };
    if (session_observe(session, arena, &record, &seen, &desired, err) < 0 ||
        check_settled(&record, &seen, draft->spec, err) < 0) {
        return -1;
    }
    if (!run->round) {
        recall_applied(run, session, &record);
    }
    struct plan *plan = plan_diff(arena, session->provider, &seen, &desired);
    session_plan_addon(session, arena, &seen, plan);
    struct capture capture = { arena,    session->provider, draft->spec,  &seen,
                               &desired, run->applied,      run->written, { 0 } };
    capture_find_changes(&capture, plan);
    out->edited = draft_apply(draft, capture.changes);
    list_steps(run, &capture, plan, out);
    const struct strings unknown = subjects_to_names(arena, seen.unknown);
    if (unknown.len) {
        PUSH(arena, &out->result.notes,
             strf(arena, "cannot be read, and so not captured: %s",
                  strings_join(arena, unknown, ", ")));
    }
    return out->edited ? 0 : list_dry_run(session, &capture, plan, &out->result, err);
}

int engine_capture(struct arena *arena, const struct run *run, struct draft *draft,
                   struct capture_result *out, struct error *err)
{
    struct capture_run state = { .arena = arena, .run = run };
    const char *first_text = draft->files.items[0].after;
    struct draft trial = *draft;
    for (bool again = true; again && state.round < MOST_ROUNDS; state.round++) {
        const struct draft planned = trial;
        struct capture_round round = { 0 };
        struct session session;
        int status = session_open(arena, run, trial.spec, false, &session, err);
        status = status < 0 ? -1 : look_and_edit(&state, &session, &trial, &round, err);
        session_close(&session);
        if (status < 0) {
            return -1;
        }
        /* A draft that would change something new on the cluster is never the result. */
        if (!round.new_step) {
            *draft = planned;
            *out = round.result;
        }
        again = round.edited;
        if (!again && round.new_step) {
            PUSH(arena, &out->notes,
                 strf(arena, "edits were taken back, because the plan would then have had: %s",
                      round.new_step));
        }
    }
    if (draft->files.len > 1 || !text_equal(draft->files.items[0].after, first_text)) {
        strings_append(arena, &out->notes, state.notes);
    }
    return 0;
}
