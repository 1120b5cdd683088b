#include "store/store.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/fs.h"
#include "store/machine.h"
#include "store/postgres.h"
#include "store/postgres_url.h"
#include "store/shared.h"
#include "store/sqlite.h"

EMBED(schema_sql, "reconciler/store/schema.sql");
EMBED(format2_sql, "reconciler/store/format2.sql");

/* Entry N makes format N + 1 from format N. A released one never changes. */
static const char *const migrations[] = { schema_sql, format2_sql };

enum {
    FORMAT_VERSION = COUNT_OF(migrations),
    PATIENCE_MS = 30 * 1000,
};

/* The process's PostgreSQL, if it uses one. */
static struct {
    struct arena *arena;
    struct postgres_login login;
    const char *shown;
    struct database *connection;
    pid_t connected_by;
} server;

struct store {
    struct arena *arena;
    struct database *database;
    const char *lease, *token; /* see store_fence */
};

void store_disconnect(void)
{
    /* A child that closed its parent's connection would end the parent's session. */
    if (server.connection && server.connected_by == getpid()) {
        server.connection->close(server.connection);
    }
    server.connection = NULL;
}

int store_use_postgres(const char *url, const char *password, struct error *err)
{
    if (url && postgres_url_check(url, err) < 0) {
        return -1;
    }
    store_disconnect();
    arena_free(server.arena);
    server.arena = url ? arena_new() : NULL;
    if (url) {
        server.login.url = text_dup(server.arena, url);
        server.login.password = text_dup(server.arena, password);
        server.shown = postgres_url_shown(server.arena, url);
    }
    return 0;
}

bool store_is_shared(void)
{
    return server.arena != NULL;
}

const char *store_place(const char *state_dir)
{
    return store_is_shared() ? server.shown : state_dir;
}

const char *store_place_flag(void)
{
    return store_is_shared() ? "database with --database" : "folder with --state-dir";
}

struct database *store_database(const struct store *store)
{
    return store->database;
}

struct database *store_new_connection(int patience_ms)
{
    return postgres_new(server.login, patience_ms);
}

/* Statements */

static int in_transaction(struct database *database, const char *begin_sql,
                          int (*work)(void *argument, struct error *err), void *argument,
                          struct error *err)
{
    if (database->in_transaction) {
        return work(argument, err);
    }
    int status = database->script(database, begin_sql, err);
    database->in_transaction = true;
    if (status < 0 || work(argument, err) < 0 || database->script(database, "COMMIT", err) < 0) {
        struct error ignored;
        database->script(database, "ROLLBACK", &ignored);
        status = -1;
    }
    database->in_transaction = false;
    return status;
}

int store_atomically(struct store *store, int (*work)(void *argument, struct error *err),
                     void *argument, struct error *err)
{
    return in_transaction(store->database, store->database->begin_sql, work, argument, err);
}

void store_fence(struct store *store, const char *lease, const char *token)
{
    store->lease = lease;
    store->token = token;
}

struct statement {
    struct store *store;
    const char *sql;
    const char *const *values;
    row_reader *reader;
    void *argument;
};

/* FOR SHARE keeps others from taking the lease until this transaction has ended. */
static int run_if_leased(void *argument, struct error *err)
{
    const struct statement *statement = argument;
    const struct store *store = statement->store;
    struct database *database = store->database;
    int64_t held = 0;
    if (database->query(database,
                        "SELECT 1 FROM leases WHERE name = ? AND token = ?"
                        " AND expires > " SERVER_NOW_MS " FOR SHARE",
                        ARGV(store->lease, store->token), database_read_number, &held, err) < 0) {
        return -1;
    }
    if (!held) {
        return fail(err, ERR_LOCKED, "our lease on %s has ended, so nothing more is started",
                    store->lease);
    }
    return database->query(database, statement->sql, statement->values, statement->reader,
                           statement->argument, err);
}

int store_each(struct store *store, const char *sql, const char *const *values, row_reader *reader,
               void *argument, struct error *err)
{
    if (store->lease && !text_after(sql, "SELECT ")) {
        struct statement statement = { store, sql, values, reader, argument };
        return in_transaction(store->database, "BEGIN", run_if_leased, &statement, err);
    }
    return store->database->query(store->database, sql, values, reader, argument, err);
}

struct collection {
    struct arena *arena;
    struct rows *rows;
};

static int collect_row(void *argument, struct strings row, struct error *err)
{
    (void)err;
    const struct collection *collection = argument;
    PUSH(collection->arena, collection->rows, strings_dup(collection->arena, row));
    return 0;
}

int store_query(struct store *store, struct arena *arena, const char *sql,
                const char *const *values, struct rows *rows, struct error *err)
{
    struct collection collection = { arena, rows };
    return store_each(store, sql, values, collect_row, &collection, err);
}

int store_run(struct store *store, const char *sql, const char *const *values, struct error *err)
{
    return store_each(store, sql, values, NULL, NULL, err);
}

const char *store_from_int(struct arena *arena, int64_t value)
{
    return strf(arena, "%" PRId64, value);
}

int64_t store_to_int(const char *column)
{
    int64_t value = 0;
    return text_to_int(column, &value) ? value : 0;
}

int store_to_json(const struct store *store, const char *column, json_t **out, struct error *err)
{
    *out = json_loads(column, 0, NULL);
    return *out ? 0
                : fail(err, ERR_SYSTEM, "%s has a damaged record: restore it from a backup",
                       store->database->name);
}

/* Opening */

static int read_format(struct database *database, int64_t *format, struct error *err)
{
    if (database->read_format(database, format, err) < 0) {
        return -1;
    }
    if (*format < 0 || *format > FORMAT_VERSION) {
        return fail(err, ERR_INVALID,
                    "%s has format %" PRId64 ", and this sconverge knows only up to %d: upgrade "
                    "sconverge, or name another %s",
                    database->name, *format, FORMAT_VERSION,
                    database == server.connection ? "database" : "folder with --state-dir");
    }
    return 0;
}

/* Another process may be migrating too, so the format is read again under the write lock. */
static int run_migrations(void *argument, struct error *err)
{
    struct database *database = argument;
    int64_t format = 0;
    if (read_format(database, &format, err) < 0) {
        return -1;
    }
    for (int64_t next = format; next < FORMAT_VERSION; next++) {
        if (database->script(database, migrations[next], err) < 0) {
            return -1;
        }
    }
    return format < FORMAT_VERSION ? database->write_format(database, FORMAT_VERSION, err) : 0;
}

static struct store *store_new(struct database *database)
{
    struct arena *arena = arena_new();
    struct store *store = NEW(arena, struct store);
    *store = (struct store){ .arena = arena, .database = database };
    return store;
}

static int migrate_and_open(struct database *database, int64_t format, struct store **out,
                            struct error *err)
{
    if (format < FORMAT_VERSION &&
        in_transaction(database, database->begin_sql, run_migrations, database, err) < 0) {
        return -1;
    }
    *out = store_new(database);
    return 0;
}

static const char *file_path(struct arena *arena, const char *state_dir)
{
    return strf(arena, "%s/state.db", state_dir);
}

static int open_file(const char *path, bool create, struct store **out, struct error *err)
{
    struct database *database = NULL;
    int64_t format = 0;
    if (sqlite_open(path, create, &database, err) < 0) {
        return -1;
    }
    if (read_format(database, &format, err) < 0 ||
        migrate_and_open(database, format, out, err) < 0) {
        database->close(database);
        return -1;
    }
    return 0;
}

int store_open_file(const char *state_dir, struct store **out, struct error *err)
{
    SCOPED_ARENA(arena);
    return open_file(file_path(arena, state_dir), false, out, err);
}

static int read_server_format(int64_t *format, struct error *err)
{
    if (!server.connection || server.connected_by != getpid()) {
        server.connection = store_new_connection(PATIENCE_MS);
        server.connected_by = getpid();
    }
    return read_format(server.connection, format, err);
}

int store_open_for_move(struct store **out, struct error *err)
{
    int64_t format = 0;
    return read_server_format(&format, err) < 0
               ? -1
               : migrate_and_open(server.connection, format, out, err);
}

/* A writer that ignored the folder's state would forget its pauses and the purchases under way. */
static int open_server(const char *state_dir, bool create, struct store **out, struct error *err)
{
    SCOPED_ARENA(arena);
    int64_t format = 0;
    if (read_server_format(&format, err) < 0) {
        return -1;
    }
    if ((create || !format) && access(file_path(arena, state_dir), F_OK) == 0) {
        return fail(err, ERR_INVALID,
                    "%s has a state.db, which the database %s would leave unused: bring it along "
                    "with `sconverge move-state`, or name another folder with --state-dir",
                    state_dir, server.shown);
    }
    if (!format && machine_has_name(state_dir)) {
        return fail(err, ERR_INVALID,
                    "the database %s is empty, but %s was used with one that was not: check the "
                    "URL, or restore a backup. To start afresh, remove %s/machine",
                    server.shown, state_dir, state_dir);
    }
    if (!format && !create) {
        return fail(err, ERR_NOT_FOUND, "the database %s is empty", server.shown);
    }
    return migrate_and_open(server.connection, format, out, err);
}

int store_open(const char *state_dir, bool create, struct store **out, struct error *err)
{
    if (create && folder_make(state_dir, 0755, err) < 0) {
        return -1;
    }
    if (store_is_shared()) {
        return open_server(state_dir, create, out, err);
    }
    /* With a new state.db, a forgotten --database would make a second writer that knows nothing. */
    SCOPED_ARENA(arena);
    const char *path = file_path(arena, state_dir);
    if (access(path, F_OK) < 0 && machine_has_name(state_dir)) {
        return fail(err, ERR_INVALID,
                    "the state of %s is kept in PostgreSQL: pass --database or set "
                    "$SCONVERGE_DATABASE, or name another folder with --state-dir",
                    state_dir);
    }
    return open_file(path, create, out, err);
}

void store_close(struct store *store)
{
    if (store) {
        if (store->database != server.connection) {
            store->database->close(store->database);
        }
        arena_free(store->arena);
    }
}

void store_release(struct store **store)
{
    store_close(*store);
}
