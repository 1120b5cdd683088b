/* The values of Slurm's keys, by meaning. Pure. */
#pragma once

#include "slurm/keys.h"

/* Do two values of this key mean the same? NULL is unset, which equals a default that we know. */
bool slurm_value_equal(enum key_scope scope, const char *key, const char *a, const char *b);
/* Does Slurm run, or load as code, what this global key names (Prolog, MailProg, PluginDir...)? */
bool slurm_key_runs_code(const char *key);
