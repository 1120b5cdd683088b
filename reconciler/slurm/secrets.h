/*
 * Telling what is a secret in Slurm's files and in scripts. Pure. There are three degrees of
 * certainty, because a wrong guess has three different costs:
 *
 *   certain   A spec is refused or warned about. A name that is added here refuses valid specs.
 *   likely    import leaves a file out, or cuts a comment short.
 *   possible  A value is hidden in a plan's output: see redact.h.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SLURMDBD_CONF "slurmdbd.conf"

/* Is a secret certain in this setting of slurm.conf? value may be NULL. */
bool slurm_setting_holds_secret(const char *key, const char *value);
/* The number of the first line with a certain secret, or 0. Skips comments and empty values. */
size_t slurm_text_secret_line(const char *text);
/* Where a likely secret starts in a line of free text, such as a comment or Lua; or NULL. */
const char *slurm_find_likely_secret(const char *line);
/* Is it possible that a variable, key or flag of this name has a secret as its value? */
bool slurm_name_may_be_secret(const char *name);

/* Who needs a file that lies beside slurm.conf. */
enum file_need {
    NEEDED_BY_USERS, /* or by our checks, so it cannot hold a secret */
    NEEDED_BY_SLURMDBD,
    NEEDED_BY_CONTROLLERS,
    NEEDED_BY_DAEMONS, /* slurmctld and slurmd; assumed for any unknown file */
};

enum file_need slurm_file_need(const char *name);
