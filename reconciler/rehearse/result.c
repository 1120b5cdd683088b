#include "rehearse/result.h"

#include "base/map.h"

static const char *const result_names[] = { "failed", "passed", "not-tried", "stood-in" };

const char *rehearsal_verdict_name(enum rehearsal_verdict verdict)
{
    static const char *const names[] = { "failed", "incomplete", "passed" };
    return names[verdict];
}

void trials_add(struct arena *arena, struct trials *trials, enum trial_result result,
                const char *subject, const char *detail)
{
    PUSH(arena, trials, { .result = result, .subject = subject, .detail = detail });
}

void trials_add_gap(struct arena *arena, struct trials *trials, const char *subject,
                    const char *detail)
{
    PUSH(arena, trials, { TRIAL_NOT_TRIED, subject, detail, .changed = true });
}

static struct map index_trials(struct arena *arena, struct trials trials)
{
    struct map by_subject = { 0 };
    EACH (trial, trials) {
        map_put(arena, &by_subject, trial->subject, trial);
    }
    return by_subject;
}

struct trials trials_compare(struct arena *arena, struct trials before, struct trials after)
{
    const struct map old = index_trials(arena, before);
    const struct map new = index_trials(arena, after);
    struct trials both = { 0 };
    EACH (each, after) {
        struct trial trial = *each;
        const struct trial *earlier = map_get(&old, trial.subject);
        trial.changed |= !text_equal(trial.original, earlier ? earlier->original : NULL);
        PUSH(arena, &both, trial);
    }
    EACH (each, before) {
        struct trial trial = *each;
        trial.changed = true;
        if (trial.original && !map_get(&new, trial.subject)) {
            PUSH(arena, &both, trial);
        }
    }
    return both;
}

enum rehearsal_verdict rehearsal_verdict(const struct rehearsal *rehearsal)
{
    bool passed = false;
    bool gap = false;
    EACH (trial, rehearsal->trials) {
        if (trial->result == TRIAL_FAILED) {
            return REHEARSAL_FAILED;
        }
        passed |= trial->result == TRIAL_PASSED;
        gap |= trial->changed;
    }
    return passed && !gap ? REHEARSAL_PASSED : REHEARSAL_INCOMPLETE;
}

json_t *trials_to_json(struct trials trials)
{
    json_t *list = json_array();
    EACH (trial, trials) {
        json_array_append_new(list,
                              json_pack("{ss so so sb}", "result", result_names[trial->result],
                                        "subject", json_from_text(trial->subject), "detail",
                                        json_from_text(trial->detail), "changed", trial->changed));
    }
    return list;
}

bool trials_from_json(struct arena *arena, const json_t *json, struct trials *trials)
{
    for (size_t i = 0; i < json_array_size(json); i++) {
        const json_t *item = json_array_get(json, i);
        const char *name = json_get_text(arena, item, "result");
        size_t result = 0;
        while (result < COUNT_OF(result_names) && !text_equal(name, result_names[result])) {
            result++;
        }
        const struct trial trial = {
            .result = (enum trial_result)result,
            .subject = json_get_text(arena, item, "subject"),
            .detail = json_get_text(arena, item, "detail"),
            .changed = json_get_bool(item, "changed"),
        };
        if (result == COUNT_OF(result_names) || !trial.subject || !trial.detail) {
            return false;
        }
        PUSH(arena, trials, trial);
    }
    return json_array_size(json) > 0;
}
