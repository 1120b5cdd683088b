/* Moves a state folder's state.db into the process's PostgreSQL database. */
#pragma once

#include "store/store.h"

/* Writes more to the new database, in the same transaction. */
typedef int move_addition(struct store *store, void *argument, struct error *err);

/*
 * Copies every row, or none. The database must have no rows yet. The file is then renamed to
 * state.db.moved, so that nothing goes on using it.
 */
MUST_CHECK int store_move(const char *state_dir, move_addition *add, void *argument, size_t *rows,
                          struct error *err);
