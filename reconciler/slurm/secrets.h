/* Telling which lines of Slurm's files must not be shown. Pure. */
#pragma once

#include <stdbool.h>

/* Does KEY=VALUE hold a secret: as the key, as one of its options, or as the login in a URL? */
bool slurm_line_holds_secret(const char *line);
/* The same for a key of slurm.conf. value may be NULL. */
bool slurm_setting_holds_secret(const char *key, const char *value);
