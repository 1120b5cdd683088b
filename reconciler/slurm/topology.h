/* Switches, blocks and rings of nodes, as topology.conf and topology.yaml give them. Pure. */
#pragma once

#include "slurm/line.h"

#define TOPOLOGY_CONF "topology.conf"
#define TOPOLOGY_YAML "topology.yaml"

/* A switch, block or ring. */
struct topology_unit {
    size_t line;
    const char *name;
    struct strings nodes, children; /* as written */
    /*
     * To give it other nodes, replace these bytes of the file with the prefix, a hostlist and the
     * suffix. The prefix is NULL if that cannot be done.
     */
    size_t start, end;
    const char *prefix, *suffix;
};

struct topology_units {
    VEC(struct topology_unit);
};

struct topology {
    const char *name; /* NULL in topology.conf */
    /* The plugin, such as "tree", "block" or "ring"; NULL if the file is empty. */
    const char *kind;
    bool is_default;
    struct topology_units units;
};

struct topology_file {
    VEC(struct topology);
    struct line_problems problems;
    bool complete; /* false after an Include or a problem: it may have other nodes too */
    size_t names;  /* that its hostlists have expanded to */
};

struct topology_file topology_conf_parse(struct arena *arena, const char *text);
/* For readers of a file: appends the names in a hostlist, or a problem. */
void topology_expand(struct arena *arena, struct topology_file *file, size_t line, const char *list,
                     struct strings *names);
/* For readers of a file: adds the problems between units, such as a name that is used twice. */
void topology_check_units(struct arena *arena, struct topology_file *file);

/* Sorted. */
struct strings topology_nodes(struct arena *arena, const struct topology *topology);
/* For a tree: the most of these sorted nodes that lie under one switch, and so can share a job. */
size_t topology_most_connected(const struct topology *topology, struct strings nodes);
/* The one with this name; NULL for a name gives the cluster's default. NULL if there is none. */
const struct topology *topology_find(const struct topology_file *file, const char *name);
/*
 * The text of `new`, with those of these nodes (sorted) that it lacks added. Each goes to the
 * switch, block or ring that has it in `old`; if a tree no longer has that switch, to its first
 * switch.
 */
const char *topology_keep_places(struct arena *arena, const char *text,
                                 const struct topology_file *new, const struct topology_file *old,
                                 struct strings nodes);
