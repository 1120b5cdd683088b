/* What a Terraform plan of a Cluster Toolkit deployment means for Slurm. Pure. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "spec/spec.h"

/* What is lost with a resource that is deleted or replaced. */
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
    /* How many of `total` its partitions have. The others were withdrawn, and are about to go. */
    int64_t in_partitions;
    bool redefined; /* more than its size changes, or the plan does not show what does */
    /* The details of such a change: */
    bool may_end_jobs;     /* it goes, its VMs are deleted, or keys such as node_conf change */
    bool has_new_template; /* also set if the plan does not show the nodeset's new file */
    bool keeps_hardware;   /* its new template has the CPUs and GPUs of the old */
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
    struct strings other_nodesets;         /* of TPUs, or of nodes that register themselves */
    struct strings changed_other_nodesets; /* those of them that change */
    struct strings new_partitions, removed_partitions;
    struct named_texts partition_files; /* as deployed, where the plan shows them */
    bool reloads; /* a file changes for which the controller restarts slurmctld */
    /* The controller's config.yaml, if it changes. NULL where the plan does not show it. */
    const char *config, *config_after;
    const char *deployed_config; /* the same file, whether or not it changes */
};

/* From `terraform show -json PLAN`. */
MUST_CHECK int changes_read(struct arena *arena, const json_t *plan, struct changes *out,
                            struct error *err);
/* Does a deploy leave the running VMs of this nodeset as Slurm has them, and their jobs alone? */
bool nodeset_changes_only_new_vms(const struct nodeset *set);
bool changes_any(const struct changes *changes);
