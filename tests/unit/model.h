/*
 * A cluster in memory, on which the operations that `decide` chooses are made. It fails
 * the test at any that real Slurm would refuse, or that would cost it a job.
 */
#pragma once

#include "decide/approval.h"
#include "decide/decide.h"
#include "gcp/changes.h"
#include "sandbox.h"

struct model {
    struct arena *arena;
    const struct provider *provider;
    struct state state;
    struct changes terraform; /* on gcp: what its plan has, until the next deploy */
    int64_t now;
    bool approved;
    struct approval_request asked; /* the jobs that the last plan would end or strand */
    struct strings approved_jobs;  /* claims */
    bool slow;             /* an image hook leaves its host busy, until the test ends that */
    struct strings broken; /* nodes that fail their health check */
    unsigned refused;      /* 1 << ACTION_PLACEHOLDER or ACTION_RESERVE, if Slurm refuses those */
    struct failed_attempts failed_attempts;
    struct strings failed_checks; /* as in struct decide_input */
    struct map waits;
    struct map usual_seconds;
};

/* One snapshot of the model, and what follows from it. */
struct turn {
    const struct spec *spec;
    const struct state *desired;
    struct plan *plan;
    struct operations operations;
    struct strings waits;
};

/* Idle, and converged to a spec of provider local or gcp. */
struct model *model_new(struct arena *arena, const struct spec *spec);
struct turn model_decide(struct model *model, const struct spec *spec);
void model_operate(struct model *model, const struct turn *turn, const struct operation *operation);

/* Drains the node for this reason, or with NULL resumes it. */
void model_set_reason(struct model *model, const char *node, const char *reason);
void model_add_job(struct model *model, struct job job);
void model_end_job(struct model *model, const char *id);
bool model_has_job_on(const struct model *model, const char *node);
