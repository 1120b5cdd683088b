/* A parsed slurm.conf, with its Includes, DEFAULT lines, aliases and ranges resolved. Pure. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "slurm/keys.h"

struct setting {
    const char *key;   /* in the manual's spelling, never an alias; as written if unknown */
    const char *value; /* unquoted. The rest of the line if slurm_key_takes_line */
};

/* A key appears once, unless Slurm lets its line repeat: then once per line, in order. */
struct settings {
    VEC(struct setting);
};

/* The key's first value, or NULL. */
const char *settings_get(struct settings settings, const char *key);
/* Every value of the key, in order. */
struct strings settings_get_all(struct arena *arena, struct settings settings, const char *key);
/* Every value of the key, one on each line, or NULL. value.h and effect.h take such text. */
const char *settings_get_lines(struct arena *arena, struct settings settings, const char *key);
/* The same text in the same order? */
bool settings_identical(struct settings a, struct settings b);
/* A copy in which the key has only this value, or is gone if the value is NULL. */
struct settings settings_with(struct arena *arena, struct settings settings, const char *key,
                              const char *value);
/* The keys whose meaning differs, sorted. */
struct strings settings_differences(struct arena *arena, enum key_scope scope, struct settings a,
                                    struct settings b);

struct conf_node {
    const char *name;
    struct settings settings; /* shared by identical nodes; without the four keys below */
    /* NodeAddr, NodeHostname, BcastAddr and Port, which a line gives as lists. NULL is unset. */
    const char *addr, *hostname, *bcast_addr, *port;
};

/* NodeAddr, NodeHostname, BcastAddr and Port, and a node's value for each by its index. */
enum {
    CONF_NODE_LISTS = 4
};
extern const char *const conf_node_list_keys[CONF_NODE_LISTS];
const char *conf_node_list_value(const struct conf_node *node, size_t list);
/* Where Slurm looks for it: NodeAddr, else NodeHostname, else its name. */
const char *conf_node_address(const struct conf_node *node);

/* All of a node's keys, including NodeAddr, NodeHostname, BcastAddr and Port. */
struct settings conf_node_settings(struct arena *arena, const struct conf_node *node);
/* How many GPUs a Gres value declares or a job's TRES text asks for. NULL is none. */
int64_t gres_gpu_count(const char *gres);
/* The same for any resource, of all its types together. */
int64_t gres_count(const char *gres, const char *name);

/* Why sconverge, rather than the spec, wrote a partition's State. It is a comment on the line. */
enum partition_mark {
    MARK_NONE,
    MARK_CLOSING, /* "# sconverge: closing": it is being removed */
    MARK_KEPT, /* "# sconverge: kept": an admin closed it, and loading the file must not open it */
};

/* The comment's text, after "# "; NULL for MARK_NONE. */
const char *partition_mark_comment(enum partition_mark mark);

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
/* Of several partitions with Default=YES, the last is the default. NULL if there is none. */
const struct conf_partition *conf_default_partition(const struct conf *conf);
/* May nodes join that no NodeName line has? */
bool conf_takes_dynamic_nodes(const struct conf *conf);
bool conf_uses_slurmdbd(const struct conf *conf);
/* Name to struct conf_node. */
struct map conf_index_nodes(struct arena *arena, const struct conf *conf);
/* Name to struct conf_partition. */
struct map conf_index_partitions(struct arena *arena, const struct conf *conf);
/*
 * Appends the nodes of one NodeName line. NodeAddr, NodeHostname, BcastAddr and Port among the
 * settings give one value for each node, or one for all.
 */
MUST_CHECK int conf_add_nodes(struct arena *arena, struct conf *conf, struct strings names,
                              struct settings settings, struct error *err);
/* Does this Nodes value name ALL or a NodeSet, whose members change as nodes come and go? */
bool conf_nodes_text_follows(const struct conf *conf, const char *text);
/*
 * The sorted nodes that a partition's Nodes value means here: ALL, NodeSets and hostlists. A name
 * that no node has is kept, as a dynamic node may yet take it.
 */
MUST_CHECK int conf_expand_nodes(struct arena *arena, const struct conf *conf, const char *text,
                                 struct strings *nodes, struct error *err);
/*
 * The words of the partition's Nodes by which dynamic nodes join it: ALL, or names of NodeSets.
 * Sorted; none if the cluster takes no dynamic nodes.
 */
struct strings conf_dynamic_selectors(struct arena *arena, const struct conf *conf,
                                      const struct conf_partition *partition);
/* Does that Nodes value mean just these nodes, which are sorted? */
bool conf_text_means_nodes(const struct conf *conf, const char *text, struct strings nodes);
