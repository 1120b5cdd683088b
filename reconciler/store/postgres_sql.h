/* Rewrites the SQL of this folder, which SQLite takes as it is, for PostgreSQL. Pure. */
#pragma once

#include "base/text.h"

/*
 * Outside quotes and comments:
 *   ? and ?N              become $N
 *   INTEGER               has 64 bits
 *   INTEGER PRIMARY KEY   numbers its rows by itself
 *   TEXT                  sorts by bytes, whatever the database's locale is
 *   ) STRICT              loses that word, since every table is strict there
 * Sets *parameters to the highest N.
 */
const char *postgres_sql(struct arena *arena, const char *sql, int *parameters);
