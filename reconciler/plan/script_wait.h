/*
 * Only a run of a new task prolog or epilog shows that it would fail the jobs that began under an
 * older prolog, and a plan runs no script of the spec's. So the apply that finds this keeps a
 * record, and later plans list those jobs from it. Pure.
 */
#pragma once

#include "base/map.h"
#include "spec/spec.h"

struct state;

struct script_wait {
    const char *cause;
    bool all_jobs; /* the prolog is among the files, so every job that starts gets the old one */
    struct map job_ids;
    struct named_texts digests; /* of the new scripts and the files that they read */
};

/* The record for these files of `desired`. No `job_ids` means all jobs. */
const char *script_wait_format(struct arena *arena, const char *cause, struct strings job_ids,
                               const struct state *desired, struct strings files);
/* `record` may be NULL. The result then has no digests, and concerns no change. */
struct script_wait script_wait_parse(struct arena *arena, const char *record);
/* Is this the text that the file was tried with? `text` is NULL for a file that is removed. */
bool script_wait_matches(const struct named_text *digest, const char *text);
