/* The `ssh` transport, for the provider and for what reads a cluster before it has a spec. */
#pragma once

#include "remote/transport.h"

/* As in struct provider. */
MUST_CHECK int ssh_transport_open(struct arena *arena, const struct context *context,
                                  const struct spec *spec, struct connection **out,
                                  struct error *err);
void ssh_transport_close(struct connection *connection);
MUST_CHECK int ssh_transport_lock(struct connection *connection, struct error *err);
void ssh_transport_unlock(struct connection *connection, struct strings awaited);
/* Adds what commands of other state folders were waiting for when we took the lock. */
void ssh_transport_read_notices(const struct connection *connection, struct arena *arena,
                                struct observation *seen);
MUST_CHECK int ssh_transport_login(struct connection *connection, struct arena *arena,
                                   const char *const *argv, struct strings *out, struct error *err);
/* ERR_UNREACHABLE if we were to hold the controller's lock, and no longer do. */
MUST_CHECK int ssh_transport_check_lock(struct connection *connection, struct error *err);

struct host_layout ssh_layout(const struct spec *spec);
