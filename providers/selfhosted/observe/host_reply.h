/* Reading what hosts have answered in a snapshot. hosts.c decides which of them are asked. */
#pragma once

#include "remote/remote.h"
#include "selfhosted/auth.h"

/* What the controller has on record for a node. docs/reference/state.md lists the keys. */
struct node_records {
    const char *set, *address, *provisioned, *image, *staged, *needs_health_check, *restart,
        *untaken;
    const char *slept;
};

struct host_scan {
    struct connection *connection;
    struct arena *arena;
    const struct state *desired;
    struct state *observed;
    struct map records;
    struct strings marked;
    const char *digests, *key; /* what a host prints that has the controller's files and key */
    const char *theirs;        /* the controller's ClusterName, if the spec has another */
    const char *compared;      /* a digest of what hosts' answers are compared with */
    struct strings tasks;      /* keys of those that run on the controller */
    const char *root_keys;     /* the lines that the spec's sshKeys give */
    struct map images;         /* by their record, to struct item; most nodes share one */
    struct key_census keys;
    struct strings other_key; /* hosts whose auth key is not the one in the controller's file */
};

/* Fills in the host from its answer, or notes why there is none. */
void host_reply_read(struct host_scan *scan, const struct reply *reply, struct host *host);
/* Draws the conclusions that need the answers of all hosts. */
void host_replies_conclude(struct host_scan *scan);
