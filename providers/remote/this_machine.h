/*
 * For providers whose platform runs Slurm, such as tir and gcp. They keep their records, and run
 * the spec's hooks, on the machine that runs sconverge.
 */
#pragma once

#include "plan/provider.h"

/* The cluster's folder in the state folder. Our records are there, as a login node may not last. */
const char *cluster_folder(struct arena *arena, const struct context *context,
                           const struct spec *spec);
/* For running scripts and tasks here. `folder` is their RECORDS_DIR. */
struct connection *own_connection(struct arena *arena, const struct spec *spec, const char *folder);

/* Runs the hook of the operation's first step, detached, with its files in `folder`. */
struct outcome own_hook_start(struct arena *arena, const struct spec *spec, const char *folder,
                              const struct operation *operation);
struct outcome own_hook_poll(struct arena *arena, const struct spec *spec, const char *folder,
                             const struct operation *operation);
