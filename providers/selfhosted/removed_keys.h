/*
 * The keys whose open sessions are yet to be ended, and on which hosts.
 * What hosts hold does not tell that. A key may have been deleted by hand before the spec dropped
 * it, and it opens every host that shares its home. So the controller lists the keys that we have
 * given. Once the spec drops one, the list has the hosts that are yet to be cleared of its
 * sessions.
 */
#pragma once

#include "remote/remote.h"

/* Reads that list from the controller's reply. */
void removed_keys_read(struct connection *connection, struct arena *arena,
                       const struct reply *reply);
/*
 * After a snapshot: brings the list up to date with the spec and the hosts, and sets their
 * `revoked_sessions`. If it has changed, this appends the call that writes it.
 */
void removed_keys_settle(struct connection *connection, struct arena *arena, struct state *observed,
                         const struct state *desired, struct script *script);
/* Appends the call that tries to end the sessions on the script's host. */
void removed_keys_call_end(const struct connection *connection, struct script *script);
/* Ends the sessions on the operation's hosts, and takes those where none is left off the list. */
struct outcome removed_keys_operate(struct connection *connection, struct arena *arena,
                                    const struct operation *operation);
