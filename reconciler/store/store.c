#include "store/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include "base/embed.h"
#include "base/fs.h"

EMBED(schema_sql, "reconciler/store/schema.sql");
EMBED(format2_sql, "reconciler/store/format2.sql");

/* Entry N makes format N + 1 from format N. A released one never changes. */
static const char *const migrations[] = { schema_sql, format2_sql };

enum {
    FORMAT_VERSION = sizeof migrations / sizeof *migrations,
    BUSY_TIMEOUT_MS = 30 * 1000
};

DEFINE_SCOPED(sqlite3_stmt, sqlite3_finalize)

struct store {
    struct arena *arena;
    const char *path;
    sqlite3 *db;
};

static int store_fail(const struct store *store, struct error *err)
{
    return fail(err, ERR_SYSTEM, "cannot use %s: %s", store->path, sqlite3_errmsg(store->db));
}

int store_query(struct store *store, struct arena *arena, const char *sql,
                const char *const *values, struct rows *rows, struct error *err)
{
    SCOPED(sqlite3_stmt) *statement = NULL;
    if (sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL) != SQLITE_OK) {
        return store_fail(store, err);
    }
    for (int i = 0; values && i < sqlite3_bind_parameter_count(statement); i++) {
        if (sqlite3_bind_text(statement, i + 1, values[i], -1, SQLITE_STATIC) != SQLITE_OK) {
            return store_fail(store, err);
        }
    }
    int status = 0;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        struct strings row = { 0 };
        for (int i = 0; rows && i < sqlite3_column_count(statement); i++) {
            PUSH(arena, &row, text_dup(arena, (const char *)sqlite3_column_text(statement, i)));
        }
        if (rows) {
            PUSH(arena, rows, row);
        }
    }
    return status == SQLITE_DONE ? 0 : store_fail(store, err);
}

int store_run(struct store *store, const char *sql, const char *const *values, struct error *err)
{
    return store_query(store, NULL, sql, values, NULL, err);
}

int store_atomically(struct store *store, int (*work)(void *argument, struct error *err),
                     void *argument, struct error *err)
{
    if (store_run(store, "BEGIN IMMEDIATE", NULL, err) < 0) {
        return -1;
    }
    if (work(argument, err) < 0 || store_run(store, "COMMIT", NULL, err) < 0) {
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
        return -1;
    }
    return 0;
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
                       store->path);
}

static int read_version(struct store *store, int64_t *version, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, store->arena, "PRAGMA user_version", NULL, &rows, err) < 0) {
        return -1;
    }
    *version = rows.len && rows.items[0].len ? store_to_int(rows.items[0].items[0]) : 0;
    if (*version < 0 || *version > FORMAT_VERSION) {
        return fail(err, ERR_INVALID,
                    "%s has format %" PRId64 ", and this sconverge knows only up to %d: upgrade "
                    "sconverge, or name another folder with --state-dir",
                    store->path, *version, FORMAT_VERSION);
    }
    return 0;
}

/*
 * Another process may be migrating too, so the version is read again under the write
 * lock.
 */
static int run_migrations(void *argument, struct error *err)
{
    struct store *store = argument;
    int64_t version = 0;
    if (read_version(store, &version, err) < 0) {
        return -1;
    }
    for (; version < FORMAT_VERSION; version++) {
        if (sqlite3_exec(store->db, migrations[version], NULL, NULL, NULL) != SQLITE_OK) {
            return store_fail(store, err);
        }
    }
    return store_run(store, strf(store->arena, "PRAGMA user_version = %d", FORMAT_VERSION), NULL,
                     err);
}

static int migrate(struct store *store, struct error *err)
{
    int64_t version = 0;
    if (read_version(store, &version, err) < 0) {
        return -1;
    }
    return version == FORMAT_VERSION ? 0 : store_atomically(store, run_migrations, store, err);
}

static int connect_to(struct store *store, const char *state_dir, bool create, struct error *err)
{
    if (create && folder_make(state_dir, 0755, err) < 0) {
        return -1;
    }
    /*
     * The database holds specs and job names, so only its owner may read it. SQLite would create it
     * by the umask.
     */
    struct stat info;
    if (stat(store->path, &info) < 0) {
        SCOPED_FD fd = open(store->path, O_RDONLY | O_CLOEXEC | (create ? O_CREAT : 0), 0600);
        if (fd < 0) {
            return fail_errno(err, "cannot open %s", store->path);
        }
    }
    if (sqlite3_open_v2(store->path, &store->db, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK) {
        return store_fail(store, err);
    }
    /* The journal mode stays the default: WAL does not work on network file systems. */
    sqlite3_busy_timeout(store->db, BUSY_TIMEOUT_MS);
    return migrate(store, err);
}

int store_open(const char *state_dir, bool create, struct store **out, struct error *err)
{
    struct arena *arena = arena_new();
    struct store *store = NEW(arena, struct store);
    *store = (struct store){ .arena = arena, .path = strf(arena, "%s/state.db", state_dir) };
    if (connect_to(store, state_dir, create, err) < 0) {
        store_close(store);
        return -1;
    }
    *out = store;
    return 0;
}

void store_close(struct store *store)
{
    if (store) {
        sqlite3_close(store->db);
        arena_free(store->arena);
    }
}

void store_release(struct store **store)
{
    store_close(*store);
}
