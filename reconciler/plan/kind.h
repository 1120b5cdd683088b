/*
 * The kinds of resource that a step can change, in one table. The planner, `decide` and the engine
 * ask a kind's row instead of knowing the kind. docs/development/architecture.md says how to add
 * one.
 *
 * No number of an enum in this file is stored or hashed, so values can be added anywhere.
 */
#pragma once

#include "base/text.h"

/* The kind of resource that a step changes. Plans list their steps in this order. */
enum subject {
    SUBJECT_CLUSTER,
    SUBJECT_CONTROLLER, /* slurmctld is down, or has not loaded the files that are on its disk */
    SUBJECT_SIZE,       /* how many nodes a node set has */
    SUBJECT_QOS,
    SUBJECT_ACCOUNT, /* accounts, and the users in them */
    SUBJECT_PARTITION,
    SUBJECT_SETTING, /* a global key of slurm.conf */
    SUBJECT_NODE,    /* the keys of NodeName lines */
    SUBJECT_FILE,    /* a file beside slurm.conf */
    SUBJECT_VOLUME,
    SUBJECT_USER, /* after volumes, which may hold the home folders */
    SUBJECT_KEYS, /* root's SSH keys */
    SUBJECT_NETWORK,
    SUBJECT_IMAGE,
    SUBJECT_RESERVATION, /* one of slurmReservations */
    SUBJECT_RESTART,     /* a restart or drain that a person asked for */
    SUBJECT_STALE,       /* hosts whose files are older than the controller's */
    SUBJECT_DAEMON,      /* hosts on which a daemon has stopped */
    SUBJECT_RETIRE,      /* hosts that have left Slurm and are yet to be released */
    SUBJECT_RESUME,      /* drains of ours that no step needs any more */
    SUBJECT_UNSEEN,      /* hosts that did not answer */
    SUBJECT_ADDON,       /* software that runs on top of Slurm: see addon.h */
    SUBJECT_SECRET,      /* a file that only Slurm's daemons may read, on the hosts that need it */
    SUBJECT_SESSIONS,    /* hosts that may have SSH sessions of a removed key */
    SUBJECT_COUNT,
};

/* The `op` of a step, as plans and history show it. */
enum op {
    OP_CREATE,
    OP_DELETE,
    OP_REPLACE,
    OP_ADOPT,
    OP_SCALE,
    OP_MOUNT,
    OP_UNMOUNT,
    OP_RECONFIGURE,
    OP_PARTITION,
    OP_IMAGE_UPDATE,
    OP_SSH_KEYS,
    OP_USER,
    OP_NETWORK,
    OP_RESTART,
    OP_DETERMINED,
    OP_DRAIN, /* only the `drain` command has it */
    OP_RESERVATION,
    OP_QOS,
    OP_ACCOUNT,
    OP_COUNT,
};

enum verb {
    VERB_ADD,
    VERB_CHANGE,
    VERB_REMOVE,
    VERB_COUNT,
};

/* Sets of verbs. */
enum {
    ADDING = 1 << VERB_ADD,
    CHANGING = 1 << VERB_CHANGE,
    REMOVING = 1 << VERB_REMOVE,
    ANY_VERB = ADDING | CHANGING | REMOVING,
};

/* How long a step waits for one that must come first. Each value is stricter than the last. */
enum wait {
    WAIT_IF_FAILED,      /* only if that step has been tried, and failed or was refused */
    WAIT_UNTIL_READY,    /* until that step can be made, on some of its nodes at least */
    WAIT_UNTIL_BATCHED,  /* until it is done, or is made whole in the same operation as this one */
    WAIT_UNTIL_DONE,     /* until it has left the plan; this one may drain meanwhile */
    WAIT_BEFORE_DRAINING /* the same, but nothing is drained or closed for this one until then */
};

/* Steps of a kind that have one of `verbs` wait for all steps of `subject` with `of_verbs`. */
struct dependency {
    unsigned verbs;
    enum wait wait;
    enum subject subject;
    unsigned of_verbs;
};

enum kind_trait {
    /* Its steps change or load slurm.conf, or a file beside it. */
    KIND_IN_FILES = 1 << 0,
    /* It is part of a state's conf or pools, so a state without hosts still shows it. */
    KIND_IN_CONF = 1 << 1,
    /* A worker that misses its step differs from the others, so unreachable ones are drained. */
    KIND_REACHES_WORKERS = 1 << 2,
    /* Its steps only finish what an earlier, approved step began, and never need approval. */
    KIND_NEEDS_NO_APPROVAL = 1 << 3,
    /* A node needs it to work, so `restart` and `resume` make its steps on their nodes too. */
    KIND_REPAIRS_HOSTS = 1 << 4,
    /* Its steps are made alike on every platform, so the diff gives them their method. */
    KIND_HAS_OWN_METHOD = 1 << 5,
};

struct kind {
    /* The state folder stores these two, so they never change. */
    const char *name;      /* in lists of what is unknown or awaited; NULL if no spec declares it */
    const char *item_name; /* of a struct item of this kind in a stored state; NULL if none is */

    enum op op, removal_op; /* of its steps, unless the diff chooses another */
    unsigned traits;        /* of enum kind_trait */
    int goal_number; /* for a problem of hosts: what its goal hashes. It never changes either */
    const struct dependency *after; /* ends with one that has no verbs; may be NULL */
};

const struct kind *kind_row(enum subject subject);
bool kind_has(enum subject subject, enum kind_trait trait);
enum op kind_op(enum subject subject, enum verb verb);
/* Do steps of `subject` wait for such a step, by their row? */
bool kind_depends_on(enum subject subject, enum subject other, enum verb verb_of_other);

/* Between a set of 1 << subject and names such as "volumes". Kinds without a name are left out. */
struct strings subjects_to_names(struct arena *arena, unsigned subjects);
unsigned subjects_from_names(struct strings names);

const char *op_name(enum op op);
