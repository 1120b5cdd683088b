/* A plan's steps and their `after` edges, as a graph that can be walked in linear time. Pure. */
#pragma once

#include "plan/plan.h"

struct arc {
    size_t vertex;
    enum wait wait; /* only between a step and a group that it waits for */
};

struct arcs {
    VEC(struct arc);
};

struct vertex {
    /* Of a step: the groups that it waits for. Of a group: its steps. */
    struct arcs out;
    /* Of a step: the groups that it is in. Of a group: the steps that wait for it. */
    struct arcs in;
};

/* Vertex i is step i of the plan, and the groups follow. A group has its steps in plan order. */
struct graph {
    VEC(struct vertex);
};

/*
 * Call it once the plan has all its steps and their methods. It adds the edges that follow from
 * kinds and from Slurm's rules. Steps that wait for each other in a cycle fail, with an error that
 * names them all; a cycle within one operation is fine, since such steps are made together.
 */
struct graph graph_of_plan(struct arena *arena, struct plan *plan);
