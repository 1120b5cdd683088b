#include "store/sqlite.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include "base/fs.h"

enum {
    BUSY_TIMEOUT_MS = 30 * 1000
};

DEFINE_SCOPED(sqlite3_stmt, sqlite3_finalize)

struct sqlite {
    struct database database;
    struct arena *arena;
    sqlite3 *db;
};

static sqlite3 *db_of(struct database *database)
{
    return ((struct sqlite *)database)->db;
}

static int fail_sqlite(struct database *database, struct error *err)
{
    return fail(err, ERR_SYSTEM, "cannot use %s: %s", database->name,
                sqlite3_errmsg(db_of(database)));
}

static int query(struct database *database, const char *sql, const char *const *values,
                 row_reader *reader, void *argument, struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED(sqlite3_stmt) *statement = NULL;
    if (sqlite3_prepare_v2(db_of(database), sql, -1, &statement, NULL) != SQLITE_OK) {
        return fail_sqlite(database, err);
    }
    for (int i = 0; values && i < sqlite3_bind_parameter_count(statement); i++) {
        if (sqlite3_bind_text(statement, i + 1, values[i], -1, SQLITE_STATIC) != SQLITE_OK) {
            return fail_sqlite(database, err);
        }
    }
    struct strings row = { 0 };
    int status = 0;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        row.len = 0;
        for (int i = 0; i < sqlite3_column_count(statement); i++) {
            PUSH(arena, &row, (const char *)sqlite3_column_text(statement, i));
        }
        if (reader && reader(argument, row, err) < 0) {
            return -1;
        }
    }
    return status == SQLITE_DONE ? 0 : fail_sqlite(database, err);
}

static int script(struct database *database, const char *sql, struct error *err)
{
    return sqlite3_exec(db_of(database), sql, NULL, NULL, NULL) == SQLITE_OK
               ? 0
               : fail_sqlite(database, err);
}

static int read_format(struct database *database, int64_t *format, struct error *err)
{
    return query(database, "PRAGMA user_version", NULL, database_read_number, format, err);
}

static int write_format(struct database *database, int64_t format, struct error *err)
{
    SCOPED_ARENA(arena);
    return script(database, strf(arena, "PRAGMA user_version = %" PRId64, format), err);
}

static void close_file(struct database *database)
{
    sqlite3_close(db_of(database));
    arena_free(((struct sqlite *)database)->arena);
}

int sqlite_open(const char *path, bool create, struct database **out, struct error *err)
{
    /*
     * The database holds specs and job names, so only its owner may read it. SQLite would create it
     * by the umask.
     */
    struct stat info;
    if (stat(path, &info) < 0) {
        SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | (create ? O_CREAT : 0), 0600);
        if (fd < 0) {
            return fail_errno(err, "cannot open %s", path);
        }
    }
    struct arena *arena = arena_new();
    struct sqlite *sqlite = NEW(arena, struct sqlite);
    sqlite->arena = arena;
    sqlite->database = (struct database){
        .name = text_dup(arena, path),
        .begin_sql = "BEGIN IMMEDIATE",
        .query = query,
        .script = script,
        .read_format = read_format,
        .write_format = write_format,
        .close = close_file,
    };
    if (sqlite3_open_v2(path, &sqlite->db, SQLITE_OPEN_READWRITE, NULL) != SQLITE_OK) {
        int status = fail_sqlite(&sqlite->database, err);
        close_file(&sqlite->database);
        return status;
    }
    /* The journal mode stays the default: WAL does not work on network file systems. */
    sqlite3_busy_timeout(sqlite->db, BUSY_TIMEOUT_MS);
    *out = &sqlite->database;
    return 0;
}
