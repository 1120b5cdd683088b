/* Quoting for POSIX shells. All text that goes into a script must pass through here. */
#pragma once

#include "base/text.h"

/* One POSIX shell word that means exactly this text. */
char *shell_quote(struct arena *arena, const char *text);
/*
 * A command line that runs these words in any login shell that ssh may meet: a POSIX shell, csh,
 * tcsh or fish.
 */
const char *shell_login_line(struct arena *arena, struct strings words);
/* The same for a whole POSIX script, which `sh` runs. Words appended to it become $1, $2... */
const char *shell_login_script(struct arena *arena, const char *script);
/* The script's lines, without those that are comments, joined by semicolons. */
const char *shell_as_one_line(struct arena *arena, const char *script);
/* The words of a script that have a slash, as a guess at the paths that it uses. It may be NULL. */
struct strings shell_paths(struct arena *arena, const char *script);
/* Appends a line that runs these words. */
void shell_call(struct buf *script, const char *const *words);
/* Appends a shell function that runs these lines, of which there must be at least one. */
void shell_define(struct buf *script, const char *name, const struct buf *lines);
/* Appends a line that sets a variable. NULL is the empty string. */
void shell_assign(struct buf *script, const char *name, const char *value);
