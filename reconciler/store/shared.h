/* What the files of this folder that work only on PostgreSQL need of store.c. */
#pragma once

#include "store/database.h"

/* The server's time in milliseconds. Only it says when a lease ends: machines' clocks differ. */
#define SERVER_NOW_MS "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS INTEGER)"

struct database *store_database(const struct store *store);
/* A connection of the caller's own, for it to close. */
struct database *store_new_connection(int patience_ms);
/* The state folder's state.db, although this process uses PostgreSQL. */
MUST_CHECK int store_open_file(const char *state_dir, struct store **out, struct error *err);
/* As store_open with `create`, but it lets the state folder have a state.db. */
MUST_CHECK int store_open_for_move(struct store **out, struct error *err);

/*
 * From now on, each statement of this store that is not a SELECT fails, unless that lease is still
 * held under that token. The texts are borrowed. NULL ends this.
 */
void store_fence(struct store *store, const char *lease, const char *token);
