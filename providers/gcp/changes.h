/* What a Terraform plan of a Cluster Toolkit deployment means for Slurm. Pure. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* What goes with a resource that is deleted or replaced. */
enum loss_kind {
    LOSS_NONE,
    LOSS_CONTROLLER,
    LOSS_QUEUE, /* the controller's disk */
    LOSS_STORAGE,
    LOSS_MACHINE, /* a VM that is not Slurm's, a network, or anything that we do not know */
    LOSS_LOGIN,
};

struct loss {
    enum loss_kind kind;
    const char *address;
    bool replaced;
};

/* The controller makes and deletes the VMs, so Terraform knows only a nodeset's description. */
struct nodeset {
    const char *name; /* as Toolkit shortens it */
    bool exists;
    /* Negative where the plan does not tell. A total includes the dynamic nodes. */
    int64_t static_count, total, total_after;
    bool upset; /* more changes than its size, or we cannot tell: any of its VMs may go */
};

struct changes {
    size_t existing, added, changed, destroyed; /* resources */
    bool has_controller;
    struct {
        VEC(struct loss);
    } losses;
    struct {
        VEC(struct nodeset);
    } nodesets;
    struct strings other_nodesets; /* of TPUs, or of nodes that register themselves */
    struct strings upset_others;   /* those of them that change */
    struct strings new_partitions, removed_partitions;
    bool reloads; /* a file changes for which the controller restarts slurmctld */
    /* The controller's config.yaml, if it changes. NULL where the plan does not show it. */
    const char *config, *config_after;
};

/* From `terraform show -json PLAN`. */
MUST_CHECK int changes_read(struct arena *arena, const json_t *plan, struct changes *out,
                            struct error *err);
bool changes_any(const struct changes *changes);
