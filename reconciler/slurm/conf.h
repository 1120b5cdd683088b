/* A slurm.conf by its meaning: Includes, DEFAULT lines, aliases and ranges are resolved. Pure. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "slurm/keys.h"

struct setting {
    const char *key;   /* in the manual's spelling, never an alias; as written if unknown */
    const char *value; /* unquoted. For NodeSet and DownNodes, the rest of the line */
};

/* A key appears once, unless Slurm lets its line repeat: then once per line, in order. */
struct settings {
    VEC(struct setting);
};

/* The key's first value, or NULL. */
const char *settings_get(struct settings settings, const char *key);
/* Every value of the key, in order. */
struct strings settings_get_all(struct arena *arena, struct settings settings, const char *key);
/* A copy in which the key has only this value, or is gone if the value is NULL. */
struct settings settings_with(struct arena *arena, struct settings settings, const char *key,
                              const char *value);
/* The keys whose meaning differs, sorted. */
struct strings settings_differences(struct arena *arena, enum key_scope scope, struct settings a,
                                    struct settings b);

struct conf_node {
    const char *name;
    struct settings settings; /* shared with like nodes; without the four keys below */
    /* NodeAddr, NodeHostname, BcastAddr and Port, which a line gives as lists. NULL is unset. */
    const char *addr, *hostname, *bcast_addr, *port;
};

/* All of a node's keys, the four that are kept apart included. */
struct settings conf_node_settings(struct arena *arena, const struct conf_node *node);
/* How many GPUs a Gres value declares or a job's TRES text asks for. NULL is none. */
int64_t gres_gpu_count(const char *gres);

/* Why sconverge, rather than the spec, wrote a partition's State. It is a comment on the line. */
enum partition_mark {
    MARK_NONE,
    MARK_CLOSING, /* "# sconverge: closing": it is being removed */
    MARK_KEPT, /* "# sconverge: kept": an admin closed it, and loading the file must not open it */
};

struct conf_partition {
    const char *name;
    struct settings settings; /* without Nodes */
    struct strings nodes;     /* expanded and sorted */
    /* Nodes as written if that names ALL or a NodeSet, else NULL. conf_render uses it only where
     * it expands to `nodes`. */
    const char *nodes_text;
    enum partition_mark mark;
};

struct conf_nodes {
    VEC(struct conf_node);
};

struct conf_partitions {
    VEC(struct conf_partition);
};

struct conf {
    struct settings globals;
    struct conf_nodes nodes;           /* in the file's order */
    struct conf_partitions partitions; /* in the file's order */
};

struct conf_partition *conf_find_partition(const struct conf *conf, const char *name);
/* Name to struct conf_node. */
struct map conf_index_nodes(struct arena *arena, const struct conf *conf);
/* The sorted nodes that a partition's Nodes value means here: ALL, NodeSets and hostlists. */
MUST_CHECK int conf_expand_nodes(struct arena *arena, const struct conf *conf, const char *text,
                                 struct strings *nodes, struct error *err);
