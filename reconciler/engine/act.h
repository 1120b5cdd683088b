/*
 * Starts and polls operations, and records them in the journal. These functions fail only if the
 * state folder does.
 */
#pragma once

#include "engine/session.h"

/* What a provider refuses or fails becomes a failed attempt of the session. */
MUST_CHECK int act_start(struct session *session, struct arena *arena,
                         const struct signature *signature, const struct operation *operation,
                         struct error *err);

struct poll_counts {
    size_t ended, running;
};

/* Polls every operation that the journal has open, whichever process started it. */
MUST_CHECK int act_poll(struct session *session, struct arena *arena, struct poll_counts *out,
                        struct error *err);
/* Does the cluster show what an open entry awaits? If so, a session that writes closes it. */
MUST_CHECK int act_confirm(struct session *session, struct arena *arena,
                           struct journal_entry *entry, const struct state *observed, bool *shown,
                           struct error *err);
