/* What the connection to a self-hosted cluster knows, beside how to reach its hosts. */
#pragma once

#include "remote/transport.h"
#include "slurm/line.h"

/*
 * What selfhosted_observe last read on the hosts, and a `struct state` has no place for. It is on
 * the arena that was given to that call.
 */
struct hosts_snapshot {
    int slurm_version;           /* the controller's; 0 if it is not known */
    const char *conf_text;       /* the controller's slurm.conf; NULL if it has none */
    struct named_texts on_disk;  /* the files beside slurm.conf that we manage, or are to manage */
    struct strings foreign;      /* the names of the other files there */
    struct named_texts included; /* those other files that slurm.conf includes */
    struct lines site_lines;     /* of a slurm.conf that we did not write, and of its Includes */
    const char *included_afar;   /* a file that it includes from another folder, or NULL */
    const char *key_problem;     /* why the controller's key must go to no host, or NULL */
    bool key_is_new;             /* no other host has that key yet */
    bool differs_from_disk;      /* the running Slurm is not what slurm.conf says */
    struct map up_to_date;       /* the hosts that showed the digests of the controller's files */
    struct map restart_due;      /* the nodes whose slurmd has yet to load the current files */
    struct map untaken;          /* the new nodes that may still belong to another cluster */
    const char *claimed;         /* a host that has a primary controller's records, or NULL */
    struct map access_records;   /* by host, to struct access_record: see access.h */
    struct strings recorded;     /* the names of those hosts */
    struct key_list *keys;       /* those that we have given: see removed_keys.h */
    struct map identities;       /* of the hosts that answered; equal for one machine's names */
    /* Hosts that were ever on record as login node or controller. On the connection's arena. */
    struct map had_keys;
};

/* What the checks of changes have shown since the connection was opened. On its arena. */
struct check_history {
    struct strings excused;  /* checks that fail with the old files too, and so block no change */
    struct strings suspects; /* the nodes on which a check has failed with the old files */
    struct map verdicts;     /* from a configuration's digest to Slurm's verdict on it */
};

/* As connection_new, with an empty snapshot and history. */
struct connection *selfhosted_connection_new(struct arena *arena, const struct transport *transport,
                                             const struct context *context, const struct spec *spec,
                                             struct host_layout layout);
/* Adds to `excused`, and warns with the reason, if there is one. False if it was there already. */
bool connection_excuse(struct connection *connection, const char *what, const char *reason);
/* Could this host have users' keys that we wrote? */
bool connection_host_had_keys(const struct connection *connection, const char *host);
