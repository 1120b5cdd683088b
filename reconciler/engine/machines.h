/*
 * What a session must mind when several machines share the database: a cluster or its work may be
 * on another machine, and the provider's files there may be newer than ours. On SQLite none of this
 * does anything.
 */
#pragma once

#include "engine/session.h"

/*
 * Call it once the session has its locks. It fails if the cluster needs another machine: with
 * ERR_LOCKED, if an instance there can serve it. Else it brings the provider's files up to date.
 */
MUST_CHECK int machines_begin(struct session *session, struct error *err);
/* Copies the provider's files to the database, if they have changed. */
MUST_CHECK int machines_save_files(struct session *session, struct error *err);
/*
 * Is an operation running on our machine? Another machine that got the lease meanwhile would take
 * ours for lost, and call the outcome unknown.
 */
MUST_CHECK int machines_have_work_here(const struct session *session, bool *out, struct error *err);
void machines_end(struct session *session);

/* Moves the state folder's database, with its providers' files, to PostgreSQL. */
MUST_CHECK int machines_move_state(const struct run *run, size_t *rows, struct error *err);
