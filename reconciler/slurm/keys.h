/* What Slurm's releases know about each key of slurm.conf, from schemas/slurm-conf-keys.tsv. Pure.
 */
#pragma once

#include "base/text.h"

/* A release as a number: 22.05 is 2205. 0 means any that we support. */
enum {
    SLURM_OLDEST = 2205,
    SLURM_NEWEST = 2511
};

/* Reads "25.11", "22.05.8" or "slurm-wlm 22.05.8". */
MUST_CHECK bool slurm_version_parse(const char *text, int *version);

enum key_scope {
    KEY_GLOBAL,
    KEY_NODE,
    KEY_PARTITION,
    KEY_NODESET,
    KEY_DOWNNODES,
};

struct slurm_key {
    enum key_scope scope;
    const char *name; /* in the spelling of Slurm's manual */
};

/* In any letter case. NULL if no supported release knows the key. */
const struct slurm_key *slurm_key_find(enum key_scope scope, const char *name);
