/*
 * A lock among the machines that share a PostgreSQL database. An advisory lock would not do: it
 * lasts as long as its session, and the session of a frozen process lasts for ever. So a lease is a
 * row that runs out by the server's clock, unless a thread of the holder renews it.
 *
 * Two things keep a holder that was frozen, or cut off, from working beside the next one:
 *   - The database refuses its writes. An operation is journalled before it starts, so none starts.
 *   - A timer of the kernel kills the process a second before the lease can end, even while it is
 *     stopped. So it does not wake up between journalling and starting, or amid an operation.
 */
#pragma once

#include "store/store.h"

enum {
    LEASE_MS = 10 * 1000
};

/*
 * Takes the lease, for the store's later writes to depend on. If another holds it, this is
 * ERR_LOCKED, with their `holder` as the message. `name` must last until the release. On SQLite
 * both functions do nothing: a file's lock serves there.
 *
 * `lock_fd` is -1, or a file that the caller keeps locked until the release. A holder that named
 * the same file must have ended, so its lease is taken at once.
 */
MUST_CHECK int lease_take(struct store *store, const char *name, const char *holder, int lock_fd,
                          struct error *err);
void lease_release(struct store *store, const char *name);
