/* What a pass stores beside its plan: how the cluster is doing, and what a person can do next. */
#pragma once

#include "base/json.h"

/* Whether jobs can run. A cluster that equals its spec may have any of these. */
enum health {
    HEALTH_UNKNOWN, /* it does not exist, or we have no way to its Slurm */
    HEALTH_OK,
    HEALTH_DEGRADED, /* some nodes are down or drained, and not for a change of ours */
    HEALTH_DOWN,     /* likewise, and no node takes jobs */
    HEALTH_UNREACHABLE,
    HEALTH_COUNT,
};

/* Something that `resolve` would accept. */
struct resolvable {
    const char *kind;   /* "step", "outcome" or "refusal" */
    const char *target; /* what to give `resolve --step` */
    const char *summary;
};

struct resolvables {
    VEC(struct resolvable);
};

struct status_facts {
    enum health health;
    const char *health_detail; /* NULL unless it is degraded, down or unreachable */
    int64_t nodes_down;
    int64_t workers; /* as the provider counts them, also where it hides its nodes */
    bool policy_paused;
    struct strings covered; /* a line for each thing that the plan's digest would approve */
    struct resolvables resolvable;
};

const char *health_name(enum health health);
/* Adds the facts to a cluster's JSON object. The stored status and `status` have the same keys. */
void status_facts_to_json(const struct status_facts *facts, json_t *object);
/* A status that release 0.1.0 stored has none of the keys, and reads as HEALTH_UNKNOWN. */
struct status_facts status_facts_from_json(struct arena *arena, const json_t *object);
