/*
 * On `ssh`: tracking which hosts have our keys and users, so that these can be removed again.
 * The spec names only today's hosts. So the controller has a record of each host that is or was a
 * login node or controller, and of each node that was unreachable when it was removed. Every
 * snapshot reads such a "former" host, until it has no key or user of ours.
 * The controller also lists what is "inherited": the volumes, users and keys that hosts had when
 * the cluster was adopted, and that the spec lacked. Removing one needs an approval of its own.
 */
#pragma once

#include "remote/remote.h"

struct access_record {
    bool is_node;        /* a node that has left, and has yet to lose the cluster's key */
    bool unwritten;      /* not on the controller yet: taken from the last applied spec */
    const char *address; /* NULL if it is reached by its name */
};

/* Reads the records from the controller's reply. */
void access_read_records(struct connection *connection, struct arena *arena,
                         const struct reply *reply, struct state *observed);
/* Is this host's machine also one that the spec has under another name? */
bool access_host_is_alias(const struct connection *connection, const struct state *desired,
                          const char *host);
/* Appends the call that records a node that was removed while it was unreachable. */
void access_call_record_node(const struct connection *connection, struct script *script,
                             const char *node);
/* Appends the call that writes the controller's list of what is inherited. */
void access_call_record_inherited(struct script *script, struct strings inherited);
/*
 * After a snapshot: drops from `inherited` what the spec now names, and from the state the former
 * hosts that have nothing of ours. If we may write, it updates the controller's records to match.
 */
MUST_CHECK int access_settle(struct connection *connection, struct arena *arena,
                             struct state *observed, const struct state *desired,
                             struct error *err);
/* Sets the method's `revokes` and `inherited` by what the step takes away. Pure. */
void access_mark_method(struct arena *arena, const struct state *from, const struct step *step,
                        struct method *method);
