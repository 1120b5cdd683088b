/* Making a spec say what was changed by hand. It only reads the cluster, and writes no file. */
#pragma once

#include "capture/draft.h"
#include "capture/left.h"
#include "engine/converge.h"

struct capture_result {
    VEC(struct left_step); /* what the plan still has after the edits */
    struct strings notes;
};

/* Edits the draft until the plan is empty, or no edit shortens it. */
MUST_CHECK int engine_capture(struct arena *arena, const struct run *run, struct draft *draft,
                              struct capture_result *out, struct error *err);
