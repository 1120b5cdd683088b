/*
 * A prolog often makes a folder for each job, which the task prolog then uses. Jobs
 * that started before a change have had only the old prolog. Pure.
 */
#pragma once

#include "plan/state.h"

/*
 * A path that both the prolog and the task prolog name after the change, and neither did before
 * it. NULL if there is none, or if the prolog makes no folders.
 */
const char *prolog_new_folder(struct arena *arena, const struct state *before,
                              const struct state *after);
