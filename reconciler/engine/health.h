/* Whether a cluster that was observed can run jobs. Pure. */
#pragma once

#include "plan/state.h"
#include "store/status_facts.h"

/* The nodes that take no jobs. Both lists are sorted. */
struct closed_nodes {
    struct strings changing; /* drained, booked or rebooting for a change of ours */
    struct strings down;     /* the others that are down, drained or silent */
};

struct closed_nodes health_closed_nodes(struct arena *arena, const struct state *observed);
/* Fills `health`, `health_detail` and `nodes_down`. */
void health_assess(struct arena *arena, const struct state *observed, struct status_facts *out);
