/*
 * The steps for `slurmReservations`. They are made with scontrol on every platform, so their
 * methods are set here and not by the provider.
 *
 * Slurm refuses to reserve a node whose job may run past the start. Just waiting would never end on
 * a busy cluster, as new jobs keep starting. So such a step is "closed" first: the reservation is
 * made with IGNORE_JOBS, which keeps new jobs out, and loses that flag once the old jobs are gone.
 */
#include "base/zone.h"
#include "plan/accounting_step.h"
#include "plan/diff_builder.h"
#include "plan/order.h"
#include "plan/reservation_change.h"
#include "plan/reservation_record.h"
#include "slurm/accounting.h"

enum {
    MOST_JOBS_NAMED = 10
};

static bool waits_for_job(const struct step *step, const struct job *job)
{
    const struct reservation_change *change = step->reservation;
    return reservation_change_displaces(change, job) ||
           (!(change->made.flags & RESERVE_IGNORE_JOBS) &&
            reservation_change_overlaps(change, job));
}

static const char *harms_job(struct arena *arena, const struct state *observed,
                             const struct step *step, const struct job *job)
{
    struct reservation_change change = *step->reservation;
    /* A pull request's step is between two specs, but jobs are judged by what Slurm has. */
    if (!change.now && (job->pending || job->reservation)) {
        const struct live *live = &observed->seen->live;
        change = reservation_change_find(arena, reservations_find(live->reservations, step->target),
                                         change.wanted, 0, live->time);
    }
    return reservation_change_harms(arena, &change, observed, job);
}

static const char *name_jobs(struct arena *arena, struct strings ids)
{
    return strf(arena, "%s %s", ids.len > 1 ? "jobs" : "job",
                strings_name_some(arena, ids, MOST_JOBS_NAMED));
}

static bool differs_only_by_ignoring_jobs(const struct reservation_change *change)
{
    return change->action == RESERVATION_UPDATE && change->differences.len == 1 &&
           change->old->flags == (change->made.flags | RESERVE_IGNORE_JOBS) &&
           change->old->flags != change->made.flags;
}

static void set_method(const struct diff_builder *builder, struct step *step)
{
    struct arena *arena = builder->arena;
    const struct reservation_change *change = step->reservation;
    const struct live *live = &state_seen(builder->from)->live;
    step->method = (struct method){ .scope = SCOPE_RESOURCE, .batch = "reservations" };
    if (change->action == RESERVATION_KEEP) {
        return;
    }
    struct strings overlapping = { 0 };
    bool displaces = false;
    EACH (job, live->jobs) {
        displaces |= reservation_change_displaces(change, job);
        if (reservation_change_overlaps(change, job)) {
            PUSH(arena, &overlapping, job->id);
        }
    }
    const bool ignores_jobs = change->made.flags & RESERVE_IGNORE_JOBS;
    const bool awaits_nodes = overlapping.len && !ignores_jobs;
    const bool deletes =
        change->action == RESERVATION_DELETE || change->action == RESERVATION_REPLACE;
    struct strings notes = { 0 };
    if (deletes) {
        PUSH(arena, &notes,
             change->wanted ? "made anew once no job is in it" : "once no job is in it");
    }
    if (overlapping.len && ignores_jobs) {
        PUSH(arena, &notes, strf(arena, "%s may run on into it", name_jobs(arena, overlapping)));
    } else if (awaits_nodes) {
        PUSH(arena, &notes, "keeps new jobs out, and waits for those that overlap");
    }
    EACH (other, live->reservations) {
        if (change->wanted && other != change->old &&
            reservations_overlap(&change->made, other, change->now)) {
            PUSH(arena, &notes,
                 strf(arena, "overlaps reservation %s", text_printable(arena, other->name, false)));
        }
    }
    const bool waits = deletes || displaces || awaits_nodes;
    /*
     * A plan between two specs knows no jobs. Its step drains, because `plan --live` looks for jobs
     * only where one does.
     */
    step->method.drains = waits || !change->now;
    step->method.impact = waits ? IMPACT_JOBS : IMPACT_NONE;
    step->method.note = text_or(strings_join(arena, notes, "; "),
                                step->method.drains ? "waits for any job in its way" : NULL);
    /*
     * Closing only keeps other jobs off its nodes. It cannot refuse new jobs of its own and still
     * run its pending ones, so a step that waits for those counts as closed already.
     */
    step->closed = !awaits_nodes || displaces || differs_only_by_ignoring_jobs(change);
    step->job_tests = (struct job_tests){ waits_for_job, harms_job, EFFECT_STRANDED };
}

/* Does the reservation need what this step of the cluster brings? */
static bool needs_step(const struct reservation *wanted, const struct step *step)
{
    switch (step->subject) {
    case SUBJECT_SIZE:
        /* Where the platform hides its nodes, the step names none. */
        return step->verb != VERB_REMOVE && (wanted->node_count || !step->nodes.len ||
                                             nodes_overlap(step->nodes, wanted->nodes));
    case SUBJECT_PARTITION:
        return step->verb != VERB_REMOVE && text_equal(step->target, wanted->partition);
    case SUBJECT_NODE:
        return wanted->features != NULL;
    case SUBJECT_SETTING:
        return wanted->licenses.len && text_equal(step->target, "Licenses");
    case SUBJECT_ACCOUNT:
        /* With slurmdbd, Slurm refuses a user who has no association. */
        return step->verb == VERB_ADD && (wanted->users.len || wanted->groups.len);
    case SUBJECT_USER:
        return step->verb != VERB_REMOVE &&
               (wanted->groups.len || strings_contain(wanted->users, step->target));
    default:
        return false;
    }
}

/* Must the other reservation give way first? Two changes are not ordered, as they may be a swap. */
static bool must_give_way(const struct reservation_change *change, const struct step *step)
{
    const struct reservation_change *other = step->reservation;
    return other && other != change && other->old && other->action != RESERVATION_KEEP &&
           (!change->old || !other->wanted) &&
           !reservations_may_overlap(&change->made, other->old) &&
           reservations_overlap(&change->made, other->old, change->now);
}

/* Nodes and partitions need no edge to go after a reservation: they wait for any that has them. */
static void order_steps(struct diff_builder *builder, size_t first)
{
    for (size_t i = first; i < builder->steps.len; i++) {
        struct step *step = builder->steps.items[i];
        const struct reservation_change *change = step->reservation;
        accounting_order_naming(builder, step, RECORD_ACCOUNT,
                                reservation_named_accounts(builder->arena, change->old),
                                reservation_named_accounts(builder->arena, change->wanted));
        if (!change->wanted || change->action == RESERVATION_KEEP) {
            continue;
        }
        EACH (other, builder->steps) {
            if (needs_step(change->wanted, *other) || must_give_way(change, *other)) {
                order_after_step(builder->arena, step, *other, WAIT_BEFORE_DRAINING);
            }
        }
    }
}

static void add_step(struct diff_builder *builder, const char *name,
                     struct reservation_change found)
{
    struct arena *arena = builder->arena;
    struct reservation_change *change = NEW(arena, struct reservation_change);
    *change = found;
    struct step step = {
        .op = OP_RESERVATION,
        .verb = change->old ? VERB_CHANGE : VERB_ADD,
        .subject = SUBJECT_RESERVATION,
        .target = name,
        .before = change->old ? reservation_describe(arena, change->old) : NULL,
        .after = change->wanted ? reservation_describe(arena, &change->made) : NULL,
        .reservation = change,
    };
    if (!change->wanted) {
        step.verb = VERB_REMOVE;
        step.summary = text_or(step.before, "is gone already, and is no longer ours");
        step.brief = step.before ? strf(arena, "remove, was %s", step.before) : NULL;
    } else if (change->action == RESERVATION_KEEP) {
        step.summary = "is as the spec says, and is put on record as ours";
    } else {
        step.summary = change->old ? strings_join(arena, change->differences, "; ") : step.after;
    }
    set_method(builder, &step);
    /* Closing turns a creation into a change, and an approval must outlive that. */
    struct step aimed = step;
    aimed.verb = change->wanted ? VERB_CHANGE : VERB_REMOVE;
    const char *aim = strf(arena, "%s\n%s", name,
                           change->wanted ? reservation_describe(arena, change->wanted) : "");
    diff_add_step(builder, &step, aim)->goal = step_goal(arena, &aimed, aim);
}

static void diff_specs(struct diff_builder *builder)
{
    struct arena *arena = builder->arena;
    const struct reservations before = builder->from->reservations;
    EACH (wanted, builder->to->reservations) {
        const struct reservation_change change =
            reservation_change_find(arena, reservations_find(before, wanted->name), wanted, 0, 0);
        if (change.action != RESERVATION_KEEP) {
            add_step(builder, wanted->name, change);
        }
    }
    EACH (old, before) {
        if (!reservations_find(builder->to->reservations, old->name)) {
            add_step(builder, old->name, reservation_change_find(arena, old, NULL, 0, 0));
        }
    }
}

static void diff_live(struct diff_builder *builder, struct reservation_records records)
{
    struct arena *arena = builder->arena;
    const struct live *live = &builder->from->seen->live;
    EACH (wanted, builder->to->reservations) {
        if (reservation_is_over(wanted, live->time)) {
            PUSH(arena, &builder->notes,
                 strf(arena, "reservation %s ended at %s %s, and can be removed from the spec",
                      wanted->name, zone_format(arena, wanted->time_zone, wanted->end_time),
                      text_or(wanted->time_zone, "UTC")));
            continue;
        }
        const struct reservation_record *record = reservation_records_find(records, wanted->name);
        const struct reservation_record due = reservation_record_of(wanted);
        const struct reservation_change change =
            reservation_change_find(arena, reservations_find(live->reservations, wanted->name),
                                    wanted, record ? record->first_start : 0, live->time);
        /* An adoption puts the spec's reservations on record. */
        const bool on_record =
            builder->from->presence == FOREIGN ||
            (record && record->first_start == due.first_start && record->expiry == due.expiry);
        if (change.action != RESERVATION_KEEP || !on_record) {
            add_step(builder, wanted->name, change);
        }
    }
    EACH (record, records) {
        const struct reservation *wanted =
            reservations_find(builder->to->reservations, record->name);
        if (!wanted || reservation_is_over(wanted, live->time)) {
            const struct reservation *old = reservations_find(live->reservations, record->name);
            add_step(builder, record->name,
                     reservation_change_find(arena, old, NULL, 0, live->time));
        }
    }
}

/* A step that stays held, so that the cluster does not count as converged. */
static void add_unseen(struct diff_builder *builder)
{
    const struct step step = {
        .op = OP_RESERVATION,
        .verb = VERB_CHANGE,
        .subject = SUBJECT_UNSEEN,
        .target = "slurmReservations",
        .summary = "cannot be read",
    };
    diff_add_step(builder, &step, step.target);
}

void diff_reservations(struct diff_builder *builder)
{
    const struct observation *seen = state_seen(builder->from);
    const size_t first = builder->steps.len;
    const struct reservation_records records =
        reservation_records_parse(builder->arena, seen->reservation_records, seen->live.time);
    if (builder->from->presence == FORMING ||
        (!builder->to->reservations.len && !builder->from->reservations.len && !records.len)) {
        return;
    }
    if (seen->visibility == VISIBILITY_OFFLINE) {
        diff_specs(builder);
    } else if (seen->visibility == VISIBILITY_FULL && seen->live.time) {
        diff_live(builder, records);
    } else {
        /* For a Slurm that does not answer, the plan has a step already. */
        if (seen->visibility != VISIBILITY_LOST) {
            add_unseen(builder);
        }
        return;
    }
    order_steps(builder, first);
}
