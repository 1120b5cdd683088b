/* A cluster as TIR's API shows it. A field that is missing is unset here, never empty. */
#pragma once

#include "tir/client.h"

struct tir_address {
    int64_t id;
    const char *address;
};

struct tir_record {
    int64_t id; /* 0: there is no cluster of that name */
    const char *status;
    int64_t created, workers;
    struct node_type type;
    bool has_type, has_billing, has_keys;
    struct image image;
    struct ssh_keys keys;
    struct {
        VEC(struct tir_address);
    } addresses; /* the reserved IPs that are attached to it */
};

/* The live cluster of that name, else the latest Failed or Terminated one. */
MUST_CHECK int tir_record_read(struct tir_client *client, struct arena *arena, const char *name,
                               struct tir_record *out, struct error *err);
/* The same with one request while the cluster with this id runs. A namesake then goes unnoticed. */
MUST_CHECK int tir_record_read_known(struct tir_client *client, struct arena *arena,
                                     const char *name, int64_t id, struct tir_record *out,
                                     struct error *err);
MUST_CHECK int tir_record_read_addresses(struct tir_client *client, struct arena *arena,
                                         const char *name, struct tir_record *record,
                                         struct error *err);
/* Failed or Terminated: it has no nodes, and never will. */
bool tir_status_is_final(const char *status);
