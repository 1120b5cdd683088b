/*
 * A `struct state` is a cluster's configuration: as a spec means it (a projection), as it was
 * found, or as an operation will leave it (a target). The planner compares two of them. Only a
 * state that was found also has a `struct observation`, with the jobs and the health of the
 * cluster.
 */
#pragma once

#include "plan/kind.h"
#include "plan/script_wait.h"
#include "slurm/effect.h"
#include "slurm/live.h"
#include "spec/spec.h"

/* Every drain of ours has a reason that starts with this, and we lift no other. */
#define DRAIN_REASON_PREFIX "sconverge:"
#define DRAIN_FOR_SWAPPED_IMAGE "image.probe shows another image"

/* How an item was found on a host. Unless it is ITEM_IN_ORDER, it matches no item of a spec. */
enum item_condition {
    ITEM_IN_ORDER,
    ITEM_NOT_MOUNTED,  /* a volume that is only in fstab */
    ITEM_PLAIN_FOLDER, /* no volume, but a folder with files at its mount point; no value */
    ITEM_UNPROVEN,     /* a change of it has begun, and no check has confirmed the result */
    ITEM_EDITED,       /* a secret file that was changed by hand; no value */
    ITEM_EXPOSED,      /* a secret file of which users may be able to read a copy; no value */
    ITEM_UNRECORDED,   /* an image that a probe found as wanted; our record of it says otherwise */
};

/* Something that is either there or not: a file, volume, user, key set or image. */
struct item {
    enum subject subject;
    const char *id;    /* its identity within the subject, such as a volume's mount path */
    const char *label; /* its name in plans */
    const char *value; /* in the provider's own encoding; equal text is equal meaning */
    const char *shown; /* the value in a few words */
    bool later;        /* a creation leaves it to a step of its own */
    enum item_condition condition;
    /* Of a volume, if the provider says. Neither is stored. */
    const char *source;
    bool read_only;
    /* Of a user, for reports. Neither is stored. */
    const char *account; /* `shown` without the keys */
    struct strings groups;
};

struct items {
    VEC(struct item);
};

enum host_role {
    ROLE_CONTROLLER = 1 << 0,
    ROLE_LOGIN = 1 << 1,
    ROLE_WORKER = 1 << 2,
};

/* How far a node that is not in Slurm has come. */
enum host_stage {
    STAGE_NONE,
    STAGE_PROVISIONED, /* the machine exists */
    STAGE_PREPARED,    /* it has all that jobs need, and may join */
};

struct host {
    const char *name; /* a worker's is its Slurm node name */
    const char *set;
    unsigned roles; /* of enum host_role */
    struct items items;

    /* Observed. */
    unsigned unknown;        /* 1 << subject for each kind of item that could not be seen */
    const char *unreachable; /* why it did not answer */
    const char *stopped;     /* the daemon that should run and does not */
    const char *stop_cause;  /* of a slurmctld: why someone may have meant it to stop */
    const char *lacks;       /* the mount point of a volume without which it must take no job */
    bool asleep;             /* a powered-down node, which was not asked */
    const char *unread;      /* what on it did not answer, such as a home on a hung mount */
    bool former;           /* it is in neither Slurm nor the spec, and may have something of ours */
    bool revoked_sessions; /* it may have an SSH session that a removed key has opened */
    bool stale;
    /* It is new, and a running slurmd has yet to learn of it. A job across both would fail. */
    bool unknown_to_others;
    const char *digests; /* if it is stale: what sha256sum prints for its own copy of the files */
    bool busy;           /* long work of ours is running on or for it */
    bool needs_health_check; /* we changed it, and it has not passed a health check since */
    enum host_stage stage;
    bool swapped; /* its probe shows an image that we did not install, and the spec does not want */
    bool image_begun; /* its image hook has started, and no health check has passed since */
    /* What that hook installed; NULL until it ends, or if a check failed. */
    const char *staged_image;
};

struct hosts {
    VEC(struct host);
};

struct pool {
    const char *name; /* of the node set */
    int64_t count;
    struct node_type type;
};

struct pools {
    VEC(struct pool);
};

enum presence {
    PRESENT,
    ABSENT,
    FORMING, /* we have begun to create it, and Slurm has yet to run */
    FOREIGN, /* it exists, and we neither created nor adopted it */
};

enum slurm_visibility {
    VISIBILITY_OFFLINE, /* we did not look: the state is projected */
    VISIBILITY_FULL,
    VISIBILITY_NO_JOBS, /* nodes and partitions, but the job query failed or may have hidden jobs */
    VISIBILITY_LOST,    /* Slurm did not answer */
    VISIBILITY_NEVER,   /* the provider has no way to Slurm */
};

/* What a provider found beside the configuration. No spec can declare any of it. */
struct observation {
    enum slurm_visibility visibility;
    const char *visibility_detail; /* why it is not full and, if the spec can mend that, how */
    /* Nodes were read before jobs, so a drained node that has no job here is really empty. */
    struct live live;
    const char *broken; /* why the cluster can only be deleted, or replaced */
    bool vanished;      /* the cluster is ABSENT, but we remember having it */
    bool check_failing; /* one of the spec's checks failed when it last ran */
    bool login_failed;  /* there is a login node to ask, and it or Slurm did not answer */
    bool controller_down;
    const char *stop_cause;            /* if it is down: why someone may have meant that */
    bool controller_recovering;        /* it runs as we started it, and not yet as the site does */
    const char *unloaded;              /* how the running Slurm differs from its files */
    struct strings deleted_partitions; /* in the loaded file only, as after `scontrol delete` */
    enum load_need unloaded_need;      /* what it takes to be sure that they agree again */
    const char *digests; /* what sha256sum prints for the files that hosts copy; may be NULL */
    const char *busy;    /* why the provider takes no operation now */
    const char *access;  /* how a person logs in */
    struct strings other_nodes; /* the platform's own, beside those of `conf`; we drain them too */
    /* What hosts had at their adoption and no spec has named since, in the provider's words. */
    struct strings inherited;
    const char *reservation_records; /* which are ours: see reservation_record.h. May be NULL */
    struct script_wait script_wait;
    struct strings notes;             /* worth telling, though no step follows from it */
    struct strings awaited_elsewhere; /* sorted: see `unlock` in struct provider */

    struct map live_index; /* filled by state_index */
};

struct state {
    const char *name;
    enum presence presence;
    int slurm_version; /* 0: not known */
    /* Where specs name no nodes, sizes are compared by these, and only Slurm may list nodes. */
    struct pools pools;
    struct conf conf;
    struct items items; /* those of the cluster as a whole */
    struct hosts hosts;
    struct reservations reservations;    /* of a projection; those that were found are in `seen` */
    const struct accounting *accounting; /* NULL if no record of slurmdbd is managed */
    unsigned unknown; /* 1 << subject for each that is neither seen nor remembered */
    /* The platform's own id for the cluster. If it is ABSENT: the id of the one that we had. */
    const char *identity;

    const struct spec *spec;  /* NULL unless this is a projection */
    struct observation *seen; /* NULL unless this was observed; copies of the state share it */

    /* Filled by state_index. */
    struct map host_index, node_index, partition_index;
};

struct observation *observation_new(struct arena *arena, enum slurm_visibility visibility);
/*
 * For code that takes projected states too, such as the diff and a provider's `method`: the state's
 * observation, or else an empty one with VISIBILITY_OFFLINE.
 */
const struct observation *state_seen(const struct state *state);

/* Builds the indexes that the lookups below need. Call it once the state is complete. */
void state_index(struct arena *arena, struct state *state);
struct host *state_host(const struct state *state, const char *name);
const struct conf_node *state_node(const struct state *state, const char *name);
const struct conf_partition *state_partition(const struct state *state, const char *name);
const struct live_node *state_live_node(const struct state *state, const char *name);
const struct live_partition *state_live_partition(const struct state *state, const char *name);

/* Is it a controller, a login node, or a worker that this state's Slurm has? */
bool state_host_in_service(const struct state *state, const struct host *host);

/* Sorted: slurm.conf's nodes and `other_nodes` or, where it names none, those Slurm reports. */
struct strings state_node_names(struct arena *arena, const struct state *state);

/* What every provider's projection starts from: the name, presence, pools and conf of a spec. */
void state_from_spec(struct arena *arena, const struct spec *spec, struct state *out);

const struct item *items_find(struct items items, enum subject subject, const char *id);
/* NULL if the host has none, or is NULL. */
const struct item *host_image(const struct host *host);
/* The text of this file beside slurm.conf, or NULL. */
const char *state_file_text(const struct state *state, const char *name);
/* Do the host's `digests` show this text in its copy of the file? `host` and `text` may be NULL. */
bool stale_host_has_file(const struct host *host, const char *name, const char *text);
/* Is the item that was found just as the spec wants it? False if either is NULL. */
bool item_matches(const struct item *found, const struct item *wanted);

/* Who has taken a node out of service. */
enum drain_owner {
    CLOSED_BY_NOBODY,
    CLOSED_BY_US,
    CLOSED_BY_OTHERS, /* an admin, or Slurm after a fault; "Not responding" is nobody */
};

enum drain_owner state_drain_owner(const struct state *state, const char *name);
/* Does it answer again, and stay DOWN only because of the Reason that our last resume left? */
bool state_node_awaits_return(const struct state *state, const char *name);
/* Is it drained or down, so that no job can start on it? */
bool state_node_is_closed(const struct state *state, const char *name);
/* Might a job start on it now? False if it is drained or down, or if its slurmd has stopped. */
bool state_node_takes_jobs(const struct state *state, const char *name);

/* The slurm.conf State of a partition, as Slurm prints it. */
const char *partition_file_state(struct arena *arena, const struct conf_partition *partition);
/*
 * The State to which an admin closed this partition of `state`, or NULL if none did. Loading a file
 * would undo that, so it is written into the file.
 */
const char *state_admin_closure(struct arena *arena, const struct state *state,
                                const struct conf_partition *partition);
