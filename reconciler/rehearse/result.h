/* What a rehearsal has shown, and what it could not show. Pure. */
#pragma once

#include "base/json.h"

enum trial_result {
    TRIAL_FAILED,
    TRIAL_PASSED,
    TRIAL_NOT_TRIED,
    TRIAL_STOOD_IN, /* the copy had something else in its place */
};

/* One line of the report. */
struct trial {
    enum trial_result result;
    const char *subject; /* a stage, a check, or a key of the spec */
    const char *detail;
    bool changed;         /* it was not tried as it is, and the change alters it */
    const char *original; /* what the spec has there, to tell `changed`; never shown */
};

struct trials {
    VEC(struct trial);
};

struct rehearsal {
    const char *name, *provider;
    int slurm_version;    /* this machine's */
    struct strings nodes; /* those of the copy */
    size_t real_nodes;
    struct trials trials;
};

struct rehearsals {
    VEC(struct rehearsal);
};

/* From the worst to the best. */
enum rehearsal_verdict {
    REHEARSAL_FAILED,
    REHEARSAL_INCOMPLETE, /* nothing failed, but part of the change was not tried */
    REHEARSAL_PASSED,
};

void trials_add(struct arena *arena, struct trials *trials, enum trial_result result,
                const char *subject, const char *detail);
/* Something that was not tried, and without which the rehearsal is incomplete. */
void trials_add_gap(struct arena *arena, struct trials *trials, const char *subject,
                    const char *detail);
/* The trials of both copies, once each. Those that differ between the two are `changed`. */
struct trials trials_compare(struct arena *arena, struct trials before, struct trials after);
enum rehearsal_verdict rehearsal_verdict(const struct rehearsal *rehearsal);

const char *rehearsal_verdict_name(enum rehearsal_verdict verdict);
/* A new reference. */
json_t *trials_to_json(struct trials trials);
/* Appends them. False if there is none, or the JSON is not from trials_to_json. */
MUST_CHECK bool trials_from_json(struct arena *arena, const json_t *json, struct trials *trials);
