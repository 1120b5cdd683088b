/*
 * Which jobs a change of Slurm's files ends or strands. Pure. Where the answer depends on what
 * squeue does not show, such as limits in the database, the job counts as harmed.
 */
#pragma once

#include "plan/plan.h"

/* Copies of the observed jobs that loading `target` would harm, with `effect` and `cause`. */
struct jobs job_effects_of_target(struct arena *arena, const struct state *observed,
                                  const struct state *target);

/*
 * Finds the jobs that these steps harm if all are made, and assigns each to the steps that cause
 * it. Returns one list for each step. Removals are left out: they wait for the jobs that need what
 * they remove.
 */
struct jobs *job_effects_of_steps(struct arena *arena, const struct state *observed,
                                  const struct state *desired, struct step_refs steps);
/* The same for a whole plan, into each step's `jobs`. Where the provider never shows jobs, a step
 * that could end one needs approval. */
void job_effects_add(struct arena *arena, const struct state *observed, struct plan *plan);
/* Gives each step that ends or strands a job an impact of at least `jobs`. */
void job_effects_raise_impact(struct plan *plan);

/*
 * The worst that the step could do to a job, for when the queue cannot be read. EFFECT_WAITS means
 * no harm.
 */
enum job_effect job_effect_at_worst(struct arena *arena, const struct state *from,
                                    const struct state *to, const struct step *step);
