/* What a spec wants of Determined's master.yaml, and whether that fits its cluster. Pure. */
#pragma once

#include "determined/spec/model.h"
#include "yaml/tree.h"

enum scheduler {
    SCHEDULER_UNKNOWN,
    SCHEDULER_SLURM,
    SCHEDULER_PBS,
};

/* What we know of the cluster's scheduler. All zeroes means that nothing is known. */
struct determined_facts {
    enum scheduler scheduler;
    const char *release;     /* Slurm's, as in "22.05" or "slurm-wlm 22.05.8"; or NULL */
    const char *master_host; /* the name by which compute nodes reach the master, or NULL */
    bool host_is_guess;      /* prefer a master_host that the file already has */
    const char *master_port; /* at which the merged file has the master listen, or NULL */
    const char *select_type; /* or NULL */
    const char *gres_types;  /* "" if there are none; NULL if that is not known */
    const struct conf *conf; /* with every partition, and the nodes if they are known; or NULL */
    bool partial;            /* the platform may add keys and partitions to `conf` */
    /* The administrator's password, if the master's next start may create its database; or NULL. */
    const char *initial_password;
};

/*
 * From a projected or observed slurm.conf, and Slurm's version as it prints it. Either may be NULL:
 * the version is then the spec's. A caller that knows more, such as the host's name, may add it.
 */
struct determined_facts determined_facts(struct arena *arena, const struct spec *spec,
                                         const struct conf *conf, const char *release);
/* `determined.host`, else the first login node or the controller. NULL if the spec names none. */
const char *determined_host(struct arena *arena, const struct spec *spec);

bool determined_is_loopback(const char *host);
/* These take master.yaml's keys, or the spec's. */
bool determined_serves_tls(const struct tree *master);
const char *determined_port(const struct tree *master);
const struct tree *determined_initial_password(const struct tree *master); /* NULL if blank */
/* Each is false if the facts do not say. */
bool determined_has_tres(const struct determined_facts *facts);
bool determined_has_gres(const struct determined_facts *facts);

enum master_origin {
    MASTER_SPEC,
    MASTER_DERIVED,  /* from the cluster */
    MASTER_FALLBACK, /* a value that someone else has put in the file stays */
    MASTER_UNKNOWN,  /* it would be derived, but the cluster was not seen: the file's value stays */
};

/* Maps are merged key by key, so a value is a scalar, a whole list, or a secret's reference. */
struct master_key {
    struct strings path;
    const char *name;         /* the path, joined with dots */
    const struct tree *value; /* only numbers and booleans are `plain`; NULL if MASTER_UNKNOWN */
    enum master_origin origin;
    const char *accepts; /* another value that may stay in the file, or NULL */
};

struct master_keys {
    VEC(struct master_key);
};

/* The spec's `master`, and what follows from the facts for the keys that it does not set. */
struct master_keys determined_master(struct arena *arena, const struct spec *spec,
                                     const struct determined_facts *facts);

/* The innermost volume that the path lies on, or NULL. */
const struct volume *determined_volume_of(struct arena *arena, const struct spec *spec,
                                          const char *path);
/* Is a file system of this type seen by one machine only? */
bool determined_is_own_disk(struct arena *arena, const char *type);
/* Reports where the block does not fit the cluster. What the facts leave open is not checked. */
void determined_check_cluster(struct arena *arena, const struct spec *spec,
                              const struct determined_facts *facts, struct diags *diags);
