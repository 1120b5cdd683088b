#include "remote/reservations.h"

#include <inttypes.h>

#include "base/shell.h"
#include "plan/reservation_change.h"
#include "plan/reservation_record.h"

bool operation_is_of_reservations(const struct operation *operation)
{
    return (operation->action == ACTION_APPLY || operation->action == ACTION_CLOSE) &&
           operation->steps.items[0]->subject == SUBJECT_RESERVATION;
}

static void call_record(struct script *script, const char *name, const struct reservation *wanted)
{
    script->topics |= TOPIC_RESERVATIONS;
    shell_call(&script->body,
               ARGV("record_reservation", name,
                    wanted ? reservation_record_line(script->body.arena, wanted) : ""));
}

void reservations_call_record(struct script *script, const struct state *desired)
{
    EACH (wanted, desired->reservations) {
        call_record(script, wanted->name, wanted);
    }
}

static struct outcome record(struct connection *records, struct arena *arena,
                             const struct step *step)
{
    struct script script = script_new(arena, NULL, 0);
    call_record(&script, step->target, step->reservation->wanted);
    return on_controller(records, arena, script);
}

static void call_guard(struct script *script, const struct step *step, const struct state *observed)
{
    struct arena *arena = script->body.arena;
    const int64_t deadline = reservation_change_deadline(step->reservation, observed);
    struct strings approved = { 0 };
    EACH (job, step->jobs) {
        if (job->effect == EFFECT_ENDED) {
            PUSH(arena, &approved, job->id);
        }
    }
    if (deadline != INT64_MAX) {
        shell_call(&script->body,
                   ARGV("require_jobs_end_by", step->target, strf(arena, "%" PRId64, deadline),
                        strings_join(arena, approved, "\n")));
    }
}

static struct script change_script(struct arena *arena, const struct operation *operation,
                                   const struct step *step)
{
    const struct reservation_change *change = step->reservation;
    struct script script = script_new(arena, NULL, TOPIC_RESERVATIONS);
    if (change->action == RESERVATION_DELETE || change->action == RESERVATION_REPLACE) {
        shell_call(&script.body, ARGV("reservation_command", step->target, "delete",
                                      strf(arena, "ReservationName=%s", step->target)));
    }
    if (change->wanted) {
        const unsigned closing = operation->action == ACTION_CLOSE ? RESERVE_IGNORE_JOBS : 0;
        call_guard(&script, step, operation->observed);
        const char *verb = change->action == RESERVATION_UPDATE ? "update" : "create";
        script_call_with(&script, ARGV("reservation_command", step->target, verb),
                         reservation_change_words(arena, change, closing));
    }
    return script;
}

/* A new one goes on record first, so that a kill cannot leave one of ours that we do not know. */
static struct outcome make_step(struct connection *slurm, struct connection *records,
                                struct arena *arena, const struct operation *operation,
                                const struct step *step)
{
    const enum reservation_action action = step->reservation->action;
    struct outcome outcome = { .result = RESULT_DONE };
    if (action == RESERVATION_CREATE) {
        outcome = record(records, arena, step);
    }
    struct error err;
    if (outcome.result == RESULT_DONE && context_save_files(slurm->context, &err) < 0) {
        return outcome_failed(arena, err.message);
    }
    if (outcome.result == RESULT_DONE && action != RESERVATION_KEEP) {
        outcome = on_controller(slurm, arena, change_script(arena, operation, step));
    }
    return outcome.result == RESULT_DONE && action != RESERVATION_CREATE
               ? record(records, arena, step)
               : outcome;
}

/* Backwards, so that removals and changes make room for additions. */
struct outcome reservations_operate(struct connection *slurm, struct connection *records,
                                    struct arena *arena, const struct operation *operation)
{
    struct outcome total = { .result = RESULT_DONE };
    for (size_t i = operation->steps.len; i-- > 0;) {
        const struct outcome outcome =
            make_step(slurm, records, arena, operation, operation->steps.items[i]);
        if (total.result == RESULT_DONE || outcome.result == RESULT_FAILED) {
            total = outcome;
        }
    }
    return total;
}
