/* Helpers that several operations of a self-hosted cluster use. */
#pragma once

#include "remote/remote.h"

/* Merges these lines of host_records_add into the controller's records. */
struct outcome write_host_records(struct connection *connection, struct arena *arena,
                                  const struct buf *records);
/* Calls the transport's share_key. DONE if the transport has none. */
struct outcome share_key(struct connection *connection, struct arena *arena, struct strings hosts);
/*
 * As share_key, for hosts that are joining. If one is in use by another cluster, none gets the key.
 */
struct outcome enroll_hosts(struct connection *connection, struct arena *arena,
                            struct strings hosts);
/* Appends the call that makes a host's item `new`, or removes `old` if that is NULL. */
void call_item_change(const struct connection *connection, struct script *script,
                      const struct item *old, const struct item *new);
/*
 * Appends the calls that keep nodes that an admin set DOWN out of service through a restart of
 * slurmd. Empty `nodes` means all. See keep_down in nodes.sh.
 */
void call_keep_down(struct script *script, const struct state *observed, struct strings nodes);
/*
 * Fails for each of the nodes that our change has had drained, with the prefix before its Reason.
 * It then has a Reason of ours. `which` is as for take_over_faults in nodes.sh.
 */
struct outcome take_over_faults(struct connection *connection, struct arena *arena,
                                struct strings nodes, const char *which, const char *prefix);
/* Waits until restarted nodes have registered, and fails for those that do not. */
struct outcome await_nodes(struct connection *connection, struct arena *arena,
                           const struct state *observed, struct strings nodes);
/* Is slurmctld stopped on the primary controller, while a backup answers? */
bool backup_is_in_charge(const struct connection *connection, const struct state *observed);
