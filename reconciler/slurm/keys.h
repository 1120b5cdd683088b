/* What Slurm's releases know about each key of slurm.conf: schemas/slurm-conf-keys.tsv. Pure. */
#pragma once

#include "base/text.h"

/* A release as a number: 22.05 is 2205. 0 means any that we support. */
enum {
    SLURM_OLDEST = 2205,
    SLURM_NEWEST = 2605
};

/* Reads "25.11", "22.05.8" or "slurm-wlm 22.05.8". The release need not be one that we support. */
MUST_CHECK bool slurm_version_parse(const char *text, int *version);
/* "22.05". */
char *slurm_version_format(struct arena *arena, int version);

enum key_scope {
    KEY_GLOBAL,
    KEY_NODE,
    KEY_PARTITION,
    KEY_NODESET,
    KEY_DOWNNODES,
    KEY_POWERACTION,
};

/* How Slurm's parser reads the value. Many strings have a grammar of their own: see value.h. */
enum key_type {
    KEY_TYPE_STRING,
    KEY_TYPE_BOOLEAN,
    KEY_TYPE_UINT16,
    KEY_TYPE_UINT32,
    KEY_TYPE_UINT64,
    KEY_TYPE_LINE, /* a line with keys of its own: NodeName, PartitionName, NodeSet, DownNodes... */
};

enum key_status {
    KEY_OK,         /* aliases too */
    KEY_DEPRECATED, /* it still works */
    KEY_IGNORED,    /* Slurm starts, and the key does nothing */
    KEY_FATAL,      /* Slurm knows the key, and refuses to start with it */
    KEY_TOO_NEW,    /* unknown before `first`, and so fatal */
    KEY_REMOVED,    /* unknown after `last`, and so fatal */
};

struct slurm_key {
    enum key_scope scope;
    const char *name; /* in the spelling of Slurm's manual */
    enum key_type type;
    int first, last;         /* the supported releases whose parser knows the key */
    const char *use_instead; /* or NULL. Words for a hint, such as "TopologyParam=RouteTree" */
    int status_since;        /* the release from which `status` applies */

    /* The functions below and effect.h read the rest. */
    enum key_status status;
    const char *harmless_value; /* a value that Slurm ignores though the key is fatal; or NULL */
    int repeats_since;          /* 0 if never */
    struct strings stands_for;
    const struct grammar *grammar; /* an alias has the grammar of the key that it stands for */
    const char *restart_before_2311, *restart_from_2311; /* what the manual says; may be empty */
};

/* In any letter case. NULL if no supported release knows the key. An alias finds its own row. */
const struct slurm_key *slurm_key_find(enum key_scope scope, const char *name);
/*
 * A stand-in for a key that the table lacks, which a newer Slurm may have. It takes any text. A
 * global one may begin a new kind of line, so it is a KEY_TYPE_LINE: each line is kept as written.
 */
const struct slurm_key *slurm_key_unknown(struct arena *arena, enum key_scope scope,
                                          const char *name);
/* Could Slurm's parser read this as a key? */
bool slurm_key_name_is_valid(const char *name);
/* Did Slurm remove it before SLURM_OLDEST, as it did CacheGroups? The table lacks such keys. */
bool slurm_key_is_obsolete(enum key_scope scope, const char *name);
/* Is the value of this global key the rest of its line, spaces included? True for unknown keys. */
bool slurm_key_takes_line(const char *name);
/* The scope of the keys on a NodeSet, DownNodes or PowerAction line. False for any other key. */
MUST_CHECK bool slurm_key_line_scope(const struct slurm_key *key, enum key_scope *scope);
/*
 * The keys that a value written under this key sets: the key itself, or what the alias stands for.
 * Only a partition's Priority sets two, and where Slurm sees it beside them, it wins.
 */
struct strings slurm_key_targets(const struct slurm_key *key);
/* With version 0, the mildest status in any supported release. value may be NULL. */
enum key_status slurm_key_status(const struct slurm_key *key, int version, const char *value);
/* Do repeated lines add up, rather than the last one winning? With version 0: in any release. */
bool slurm_key_repeats(const struct slurm_key *key, int version);
/* Every name of the scope, aliases included, for strings_closest. */
struct strings slurm_key_names(enum key_scope scope);
