/* gres.conf: which of its lines each node reads, and whether they fit the node's Gres. Pure. */
#pragma once

#include "slurm/line.h"

#define GRES_CONF "gres.conf"

struct gres_line {
    size_t number;
    const char *name, *type; /* the type may be NULL */
    const char *text;        /* from Name on, without NodeName and AutoDetect */
    struct strings files;    /* one for each device; all those of MultipleFiles are one */
    int64_t count;
    bool count_only;
};

struct gres_lines {
    VEC(const struct gres_line *);
};

/* What one slurmd reads. */
struct gres_view {
    const char *autodetect; /* or NULL */
    struct gres_lines lines;
};

struct gres_conf {
    struct gres_view general; /* from the lines without NodeName */
    struct map by_node;       /* name to struct gres_view, from the lines with one */
    struct strings includes;  /* Include lines, which are not followed */
    struct line_problems problems;
    bool readable; /* every line could be read */
};

/* NULL text is an empty file. */
struct gres_conf gres_conf_parse(struct arena *arena, const char *text);
struct gres_view gres_conf_view(struct arena *arena, const struct gres_conf *conf,
                                const char *node);
/* Does the slurmd find its own devices, by AutoDetect? */
bool gres_view_detects(struct gres_view view);
/* Text that is equal for two nodes if and only if their slurmds read the same. */
const char *gres_view_text(struct arena *arena, struct gres_view view);
/* The same for only the devices, types and counts of the resources that this Gres value names. */
const char *gres_view_devices(struct arena *arena, struct gres_view view, const char *gres);
/*
 * What is wrong with the lines of a node that has this Gres, under these GresTypes. The message
 * is NULL if nothing is known to be, and does not name the node.
 */
struct line_problem gres_conf_check_node(struct arena *arena, const struct gres_conf *conf,
                                         const char *node, const char *gres, const char *types);
/*
 * A file in which `old_nodes` read what they do in `old`, and `new_nodes` what they do in `new`.
 * Both must have the same Includes.
 */
const char *gres_conf_mix(struct arena *arena, const struct gres_conf *old,
                          struct strings old_nodes, const struct gres_conf *new,
                          struct strings new_nodes);
