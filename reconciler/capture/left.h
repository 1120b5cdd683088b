/* Why a step is still in the plan after `capture`. Pure. */
#pragma once

#include "capture/change.h"

struct left_step {
    const char *title;
    struct strings reasons; /* at least one */
    /* False if it only carries on what the spec now says, such as by copying a file to workers. */
    bool undoes_change;
};

struct left_step capture_explain_left(const struct capture *capture, const struct step *step);
