/*
 * What a TIR cluster is, from three sources. Its API shows size, plan, image, keys and addresses.
 * A login node shows jobs, mounts, partitions and Slurm's values. The rest is what we remember.
 */
#pragma once

#include "remote/login_node.h"
#include "tir/record.h"
#include "tir/restart_watch.h"

#define TIR_DRAINED_RECORD "drained"
#define TIR_NO_LOGIN                                                                               \
    "TIR does not show the login node's address: set provider.ssh.host, or attach a reserved IP"

struct tir {
    struct arena *arena;
    const struct context *context;
    const struct spec *spec;
    struct tir_client *client;
    const char *folder;       /* this cluster's in the state folder; it may not exist */
    struct login_node *login; /* NULL until we know of one */
    const char *login_host;
    int64_t id;                      /* of the cluster, as last observed */
    struct tir_restart_wait restart; /* as last observed, and on that round's arena */
};

/* As in struct provider. */
MUST_CHECK int tir_observe(struct tir *tir, struct arena *arena, const struct state *remembered,
                           struct state *observed, struct state *desired, struct error *err);
/* Sets `login`, if the spec or the record gives its address. */
MUST_CHECK int tir_find_login(struct tir *tir, const struct tir_record *record, struct error *err);
/* A file that exists while nodes may have drains of ours. */
const char *tir_drained_path(const struct tir *tir, struct arena *arena);
