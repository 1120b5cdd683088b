/* Our bookings and the large pending jobs, by node, and what one round has decided about them. */
#pragma once

#include "plan/provider.h"
#include "slurm/bookings.h"

/* A partition that starts jobs. */
struct open_partition {
    const struct conf_partition *conf;
    const char *state; /* UP or DRAIN */
};

struct open_partitions {
    VEC(struct open_partition);
};

struct booking_index {
    struct arena *arena;
    struct map *partitions; /* by node; open_partitions_of fills it when it is first needed */
    const struct state *observed;
    struct map placeholders;  /* by node; none that is ending */
    struct map reservations;  /* by name */
    struct map rebooting;     /* node to its second placeholder, which waits for the boot */
    struct map for_window;    /* node to the reservation that has it for a window */
    struct map planned;       /* node to the first job of several nodes that backfill plans there */
    struct map large;         /* partition to the first job that waits for most of its nodes */
    int64_t shortest_pending; /* the time limit of the shortest job that waits for nodes */
    size_t pending;           /* placeholders, with those that this round submits */

    struct map kept;          /* the ids and names of the bookings that are still needed */
    struct map nodes_by_note; /* to struct strings */
    struct strings notes;     /* the keys of that map, in order */
    struct strings unplanned; /* the nodes whose placeholder stays, but has no start planned */
};

struct booking_index booking_index(struct arena *arena, const struct state *observed);
/* Those that have the node, in slurm.conf's order. */
struct open_partitions open_partitions_of(const struct booking_index *index, const char *node);
const struct placeholder *booked_placeholder(const struct booking_index *index, const char *node);
const struct reservation *booked_reservation(const struct booking_index *index,
                                             enum reserved_for purpose, const char *node);
/* Has it a placeholder, or a reservation from the end of its jobs? */
bool node_is_booked(const struct booking_index *index, const char *node);
/* The reservation that has it empty for a window, or NULL. */
const struct reservation *booked_for_window(const struct booking_index *index, const char *node);
/* Does its placeholder run, and is it marked as changing? */
bool booked_as_changing(const struct booking_index *index, const char *node);
/* The first pending job that waits for more than half of a partition with this node, or NULL. */
const struct job *large_job_on(const struct booking_index *index, const char *node);
/* That job, or else one of several nodes that backfill has planned there. A drain sets it back. */
const struct job *job_with_place_on(const struct booking_index *index, const char *node);
/* Is this a reason with which a job waits only for nodes, or for the end of our pause? */
bool reason_is_nodes(const char *reason);
