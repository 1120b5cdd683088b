/* Booking nodes for a change, with sbatch and scontrol on a controller or login node. */
#pragma once

#include "remote/remote.h"

/* For ACTION_PLACEHOLDER, ACTION_RESERVE and ACTION_RELEASE. */
struct outcome book_or_release(struct connection *connection, struct arena *arena,
                               const struct operation *operation);
/* Appends the calls that drain a half-changed node, and then end its running placeholder. */
void call_drain_for_placeholder(struct script *script, const struct placeholder *placeholder);
/*
 * For a task on the controller: Slurm reboots the node, which is drained or under a placeholder and
 * stays so. The task fails if the node is not back within so many seconds.
 */
void call_reboot_by_slurm(struct script *script, const char *node, int64_t seconds);
