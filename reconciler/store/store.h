/*
 * The database: state.db in the state folder, or PostgreSQL. docs/reference/state.md describes the
 * format.
 *
 * Both run the same statements, so keep to the SQL that they share. Parameters are ? or ?N.
 * PostgreSQL needs CAST(?N AS TEXT) where a parameter's first use shows no type, a target after ON
 * CONFLICT, the table's name before an old value in DO UPDATE, and `= 1` to test a number.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"

struct store;

/*
 * From now on this process, and those that it forks, keep the state in the PostgreSQL database at
 * this URL, whatever state folder they name. `password` serves a URL that has none, and may be
 * NULL. A NULL URL goes back to SQLite. No store may be open.
 */
MUST_CHECK int store_use_postgres(const char *url, const char *password, struct error *err);
/* Is the state in PostgreSQL, where other machines may use it too? */
bool store_is_shared(void);
/* For messages: the URL without its password, or else the state folder. */
const char *store_place(const char *state_dir);
/* How to name another: "folder with --state-dir", or "database with --database". */
const char *store_place_flag(void);

/*
 * With `create`, makes the folder and the database's tables if need be. Without, their absence is
 * ERR_NOT_FOUND. An older format is migrated. A newer one is refused, and left as it is.
 */
MUST_CHECK int store_open(const char *state_dir, bool create, struct store **out,
                          struct error *err);
void store_close(struct store *store);
/*
 * A process's stores share one connection to PostgreSQL, which outlasts them because making it
 * costs more than a pass. This ends it. No store may be open.
 */
void store_disconnect(void);

#define SCOPED_STORE __attribute__((cleanup(store_release))) struct store
void store_release(struct store **store);

/* A row's columns are text; SQL's NULL is NULL, and a truth value is 1 or 0. */
struct rows {
    VEC(struct strings);
};

/* The row lasts only for the call, which must not use any store. A failure ends the statement. */
typedef int row_reader(void *argument, struct strings row, struct error *err);

/* `values` has one text, or NULL, for each parameter of the statement. */
MUST_CHECK int store_query(struct store *store, struct arena *arena, const char *sql,
                           const char *const *values, struct rows *rows, struct error *err);
/* The same, with only one row in memory at a time. */
MUST_CHECK int store_each(struct store *store, const char *sql, const char *const *values,
                          row_reader *reader, void *argument, struct error *err);
/* One statement whose rows are of no interest. It is durable once this returns. */
MUST_CHECK int store_run(struct store *store, const char *sql, const char *const *values,
                         struct error *err);

/* Runs `work` as one transaction, which is undone if it fails. No two such run at once. */
MUST_CHECK int store_atomically(struct store *store, int (*work)(void *argument, struct error *err),
                                void *argument, struct error *err);

/* A number as a parameter, and back. NULL reads as 0. */
const char *store_from_int(struct arena *arena, int64_t value);
int64_t store_to_int(const char *column);
/*
 * Parses a column, and fails if it is damaged, where treating it as empty would be unsafe. The
 * caller owns `out`.
 */
MUST_CHECK int store_to_json(const struct store *store, const char *column, json_t **out,
                             struct error *err);
