/* Telling which lines of Slurm's files must not be shown. Pure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define SLURMDBD_CONF "slurmdbd.conf"

/* Does KEY=VALUE hold a secret: as the key, as one of its options, or as the login in a URL? */
bool slurm_line_holds_secret(const char *line);
/* The same for a key of slurm.conf. value may be NULL. */
bool slurm_setting_holds_secret(const char *key, const char *value);
/* The number of a file's first line that sets a secret, or 0. Skips comments and empty values. */
size_t slurm_text_secret_line(const char *text);

/* Who needs a file that lies beside slurm.conf. */
enum file_need {
    NEEDED_BY_USERS, /* or by our checks, so it cannot hold a secret */
    NEEDED_BY_SLURMDBD,
    NEEDED_BY_CONTROLLERS,
    NEEDED_BY_DAEMONS, /* slurmctld and slurmd; assumed for any unknown file */
};

enum file_need slurm_file_need(const char *name);
