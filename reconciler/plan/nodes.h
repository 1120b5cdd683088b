/* Sets of nodes, as lists that hostlist_sort has sorted. */
#pragma once

#include "slurm/hostlist.h"

/* The names that are, or are not, in a sorted list. */
struct strings nodes_within(struct arena *arena, struct strings names, struct strings sorted);
struct strings nodes_without(struct arena *arena, struct strings names, struct strings sorted);
/* Adds names to a sorted list, which stays sorted. The list's old items are left as they were. */
void nodes_add(struct arena *arena, struct strings *sorted, struct strings names);
/* A list of one name. */
struct strings nodes_one(struct arena *arena, const char *name);
bool nodes_overlap(struct strings names, struct strings sorted);
