/*
 * For providers whose platform runs Slurm, such as tir and gcp. They read the queue and drain nodes
 * through a login node.
 */
#pragma once

#include "plan/provider.h"

struct login_node;

MUST_CHECK int login_node_open(struct arena *arena, const struct context *context,
                               const struct spec *spec, const struct ssh_access *access,
                               const char *host, struct login_node **out, struct error *err);
/* Accepts NULL. */
void login_node_close(struct login_node *node);
/* For running the caller's own scripts and tasks there. `records` is their RECORDS_DIR. */
struct connection *login_node_connection(struct login_node *node, const char *records);
/*
 * Sets the observation's `live` and `visibility`, and lists the login node's mount points. Fails if
 * Slurm does not answer.
 */
MUST_CHECK int login_node_observe(struct login_node *node, struct arena *arena,
                                  struct state *observed, struct strings *mounts,
                                  struct error *err);
/* Drains, resumes, requeues, cancels, or changes reservations. */
struct outcome login_node_operate(struct login_node *node, struct arena *arena,
                                  const struct operation *operation);
struct strings login_node_command(struct login_node *node, struct arena *arena,
                                  const char *const *argv);
