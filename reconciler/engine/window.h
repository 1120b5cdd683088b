/*
 * Maintenance windows. This is outside `decide` because it is not pure: it reads this machine's
 * time zone files, and sets TZ while it does.
 */
#pragma once

#include "decide/decide.h"

/* The first moment from `now` on at which a window is open. With no windows, that is `now`. */
struct opening windows_next_open(struct arena *arena, struct windows windows, int64_t now);
/* The openings in the year after `first`. Only a rollout's forecast needs them: else none. */
struct openings windows_after(struct arena *arena, struct windows windows, struct opening first,
                              const struct plan *plan);
/* "sat,sun 22:00-06:00 Asia/Kolkata", with " or " between windows; NULL if there is none. Pure. */
const char *windows_describe(struct arena *arena, struct windows windows);
