/* Where a running Slurm differs from the file that it loaded, as after `scontrol update`. Pure. */
#pragma once

#include "slurm/live.h"

/*
 * The configuration that is in effect: the file's, with each value that Slurm reports otherwise
 * replaced, and with the partitions and static nodes that only Slurm has added. Nothing is removed
 * and a partition's State stays the file's. A value that we cannot compare counts as equal.
 * `drifted` gets a few words for each difference, and for each node or partition that Slurm lacks.
 *
 * Only what scontrol can change is compared: partitions, a node's Weight, Features and count of
 * each Gres, SlurmctldDebug and DebugFlags. `slurmctld -v` looks the same as `scontrol setdebug`:
 * where that flag is used, leave SlurmctldDebug out of live->config.
 */
struct conf drift_overlay(struct arena *arena, const struct conf *file, const struct live *live,
                          struct strings *drifted);
