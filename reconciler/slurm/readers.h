/* Which of Slurm's programs read a key or a file, and so where a mistake in it shows. Pure. */
#pragma once

#include "slurm/conf.h"

/* In rising order: a change of each kind needs more testing than those before it. */
enum readers {
    READ_BY_CONTROLLER, /* only slurmctld, and not when it submits or launches a job */
    READ_BY_NODES,  /* slurmd, a job's steps or a client; one node can have it before the rest */
    READ_AT_LAUNCH, /* slurmctld too, so a test job must wait until that has loaded it */
};

enum readers readers_max(enum readers a, enum readers b);
/* Who reads a global key. An unknown key counts as READ_AT_LAUNCH. */
enum readers readers_of_key(const char *key);
/* Who reads a file beside slurm.conf that no key names. An unknown file may be read by a prolog. */
enum readers readers_of_file(const char *name);
/* Can this key or file be such that slurmd starts, and then every launch of a task fails? */
bool readers_can_break_launch(const char *name);
/* The keys of a node's line that its slurmd reads, as text that can be compared between nodes. */
const char *readers_node_hardware(struct arena *arena, const struct conf_node *node);
