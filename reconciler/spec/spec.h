/* A cluster's spec once it is merged, decoded and checked. Absent text is NULL. */
#pragma once

#include "slurm/conf.h"
#include "slurm/reservation.h"

struct accounting;
struct tree;
struct type;
struct written_accounting;

enum impact {
    IMPACT_NONE,
    IMPACT_SERVICE,     /* a daemon or login node restarts; jobs survive */
    IMPACT_JOBS,        /* would end jobs, so nodes are drained first */
    IMPACT_DESTRUCTIVE, /* loses data or a cluster, takes one over, or prepays */
    IMPACT_NEVER,       /* higher than any step's; only for policy.approval */
};

/* From the strictest to the loosest. */
enum job_policy {
    JOBS_WAIT,
    JOBS_REQUEUE,
    JOBS_CANCEL,
};

enum rollout_policy {
    ROLLOUT_BACKFILL,
    ROLLOUT_DRAIN,
};

struct window {
    int64_t date;  /* as 20270111, or 0. If it is set, the window opens only on that day */
    unsigned days; /* bit 0 is Sunday: the days on which it opens */
    int64_t from_minute, to_minute; /* of the day; it runs past midnight if `to` is not later */
    const char *time_zone;          /* NULL is UTC */
};

struct windows {
    VEC(struct window);
};

struct share {
    int64_t amount;
    bool percent;
};

/* Which nodes go first in a rollout. */
struct canary {
    int64_t count;        /* of each set; 0: all may begin at once */
    struct strings nodes; /* sorted; if a change concerns any of these, they replace the count */
};

/* The cluster that takes each commit first. */
struct after {
    const char *cluster; /* NULL: none does */
    int64_t soak_seconds;
};

struct policy {
    enum job_policy jobs;
    enum rollout_policy rollout;
    int64_t drain_deadline_seconds;
    int64_t hook_timeout_seconds;
    struct share max_unavailable;
    struct canary canary;
    int64_t soak_seconds;
    struct after after;
    struct windows windows;
    enum impact approval;
    bool replace, self_heal, paused;
    double max_hourly_cost; /* negative: none */
};

enum {
    HOURS_PER_MONTH = 730
};

enum billing {
    BILLING_HOURLY,
    BILLING_1_MONTH,
    BILLING_3_MONTH,
    BILLING_6_MONTH,
};

/* The spec's `plan`. */
struct node_type {
    const char *name, *gpu_type, *currency;
    int64_t id, price_id, cpus, memory_mib, gpus; /* negative: unset */
    enum billing billing;
    double price; /* per node-hour; negative: unset */
};

struct image {
    const char *name, *version, *id, *project;
    const char *probe; /* a shell line that prints the version which a node runs */
    bool reboot;       /* Slurm reboots a node after hooks.image */
};

/* With the top-level defaults filled in. */
struct node_set {
    const char *name;
    int64_t workers;
    struct strings hosts; /* all that `hosts` names, in order; empty if the provider names them */
    struct strings nodes; /* Slurm's names for the `workers` nodes; empty if they are hidden */
    struct node_type type;
    struct image image;
    const char *reservation;
    struct settings node_conf;
    struct share max_unavailable; /* an amount of 0: it shares the policy's */
    const struct tree *tree;      /* its entry in nodeSets, or the whole spec if it has none */
};

struct volume {
    const char *name, *type, *source, *id, *mount, *options;
    bool read_only, homes;
};

struct ssh_key {
    const char *label;
    const char *key; /* "TYPE BASE64", without the comment */
};

struct ssh_keys {
    VEC(struct ssh_key);
};

struct user {
    const char *name;
    int64_t uid, gid; /* negative: unset */
    struct strings groups;
    struct ssh_keys ssh_keys;
};

/* The first line of a script that was written without one. */
#define DEFAULT_SHEBANG "#!/bin/sh\n"

/* A label, script, file or hook. A script has LF line ends and starts with "#!". */
struct named_text {
    const char *name, *text;
};

struct named_texts {
    VEC(struct named_text);
};

/* The check that every cluster has, unless the spec gives one of this name. */
#define BUILT_IN_CHECK "job"

/* A small Slurm job that shows that jobs run. */
struct job_check {
    const char *name;
    const char *run;     /* a shell line; NULL only for the built-in check */
    const char *options; /* srun's, with spaces between */
    const char *user;
    int64_t timeout_seconds;
};

struct job_checks {
    VEC(struct job_check);
};

enum spec_state {
    SPEC_PRESENT,
    SPEC_ABSENT,
    SPEC_TERMINATED,
};

struct node_sets {
    VEC(struct node_set);
};

struct volumes {
    VEC(struct volume);
};

struct users {
    VEC(struct user);
};

/* Where a secret is kept. At most one is set. */
struct secret_ref {
    const char *env, *sealed;
};

enum {
    MAX_ADDONS = 8
};

/* The keys apiVersion, kind and extends. They are never inherited. */
struct spec_header {
    const char *api_version, *kind;
    struct strings extends; /* empty once the spec is merged */
};

/* Sets, volumes, keys, users and named texts are sorted by name. */
struct spec {
    const char *name;
    const char *file; /* as diagnostics name it */
    struct named_texts labels;
    enum spec_state state;
    const struct platform *platform;
    const void *settings; /* the platform's own struct */
    int slurm_version;    /* 0: unset */
    struct node_sets sets;
    struct map sets_by_node; /* a node's name to its struct node_set */
    struct volumes volumes;
    const char *homes; /* the mount of the volume that has `homes: true`, or NULL */
    struct ssh_keys ssh_keys;
    struct users users;
    struct named_texts scripts, files, hooks;
    struct job_checks checks;
    struct reservations reservations; /* slurmReservations */
    struct named_texts sealed_files;  /* the other entries of `files`; each text is still sealed */
    const void *addons[MAX_ADDONS];   /* see spec_addon_block */
    const struct accounting *accounting; /* NULL if it has none */
    struct policy policy;
    /*
     * What the spec means to Slurm on any platform: slurmConf, the nodes and the partitions, with
     * ClusterName, CPUs, RealMemory, Gres and GresTypes derived where the spec does not set them.
     */
    struct conf conf;

    /* As written, for checking and showing the spec. Acting on it needs only the above. */
    const struct tree *tree; /* merged, with each value's position */
    struct spec_header header;
    struct node_set top; /* the top-level workers, hosts, plan, image, reservation, nodeConf */
    struct settings slurm_conf;
    const struct written_accounting *written_accounting;
    struct conf_partitions partitions; /* DEFAULT among them, and `nodes` among the settings */
    struct {
        VEC(struct written_reservation);
    } written_reservations;
};

/* The text with this name, or NULL. */
const char *named_text_find(struct named_texts texts, const char *name);
/* The node set with this name, or NULL. */
const struct node_set *spec_find_set(const struct spec *spec, const char *name);
/* The map from which a set has a key that it may inherit: its own, or else the spec's. */
const struct tree *node_set_holder(const struct spec *spec, const struct node_set *set,
                                   const char *key);
/* The slurm.conf key that runs this entry of `scripts`; NULL for lifecycle. */
const char *script_slurm_key(const char *script);
/* The default policy. */
const struct policy *policy_usual(struct arena *arena);
const char *impact_name(enum impact impact);
const char *job_policy_name(enum job_policy jobs);
const char *billing_name(enum billing billing);
