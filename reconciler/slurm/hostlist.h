/* Slurm's hostlists, such as "gpu[01-04,07],login1". Pure. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Appends the names in the order written, duplicates included. Refuses what is malformed. */
MUST_CHECK int hostlist_expand(struct arena *arena, const char *text, struct strings *names,
                               struct error *err);
/* A hostlist that expands to these names in this order, in every supported Slurm. */
char *hostlist_fold(struct arena *arena, struct strings names);
/* Orders names as people do: w2 before w10. 0 only for equal names. */
int hostlist_compare(const char *a, const char *b);
/* Sorts by hostlist_compare and drops duplicates. */
void hostlist_sort(struct strings *names);
/* Binary search in a list that hostlist_sort has sorted. */
bool hostlist_has(struct strings sorted, const char *name);
