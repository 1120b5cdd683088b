/* What store.c needs of SQLite and of PostgreSQL. Only files of this folder include it. */
#pragma once

#include "store/store.h"

struct database {
    const char *name; /* for messages: a path, or a URL without its password */
    bool in_transaction;
    /* Starts a transaction, once no other that was started this way is running. */
    const char *begin_sql;

    /* As store_each. `reader` may be NULL. */
    int (*query)(struct database *database, const char *sql, const char *const *values,
                 row_reader *reader, void *argument, struct error *err);
    /* Several statements without parameters, such as those of a migration. */
    int (*script)(struct database *database, const char *sql, struct error *err);
    /* The format is 0 until the tables exist. */
    int (*read_format)(struct database *database, int64_t *format, struct error *err);
    int (*write_format)(struct database *database, int64_t format, struct error *err);
    void (*close)(struct database *database);
};

/* A row_reader that puts the first column, as a number, in the int64_t at `argument`. */
int database_read_number(void *argument, struct strings row, struct error *err);
