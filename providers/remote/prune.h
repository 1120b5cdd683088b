/* Leaves out of a script the shell functions that it cannot call, so that hosts parse less. */
#pragma once

#include "base/text.h"

/*
 * Appends `library` without its lines of comment, and without each function that is named neither
 * in `calls`, nor outside functions, nor by a function that stays. A function starts with the line
 * "name() {" or "name() (", and ends with the next line that starts with "}" or ")". So a script
 * must never put a function's name together from parts.
 */
void prune_library(struct buf *script, const char *library, const char *calls);
