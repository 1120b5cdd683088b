#include "store/postgres.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/map.h"
#include "store/postgres_sql.h"
#include "store/postgres_url.h"

EMBED(postgres_only_sql, "reconciler/store/postgres.sql");

/*
 * A frozen process keeps its session, and the locks of its transaction. So the server ends a
 * transaction that is left idle, well before a lease would run out.
 */
#define SESSION_SQL                                                                                \
    "SET idle_in_transaction_session_timeout = '5s'; SET client_min_messages = error"
/* The number is "sconverg" in ASCII. The lock ends with the transaction. */
#define BEGIN_SQL "BEGIN; SELECT pg_advisory_xact_lock(8314611865584759399)"

enum {
    BOOLEAN_TYPE = 16, /* its OID */
    MOST_STATEMENTS = 200,
    LONGEST_STATEMENT = 4000,
};

DEFINE_SCOPED(PGresult, PQclear)

/*
 * Planning one of our statements costs the server more than running it. So a statement is prepared
 * once it comes a second time, which spares a short command the extra round trip.
 */
struct statement {
    const char *sql; /* in PostgreSQL's words */
    int parameters;
    const char *name; /* NULL until the server has prepared it */
};

struct postgres {
    struct database database;
    struct arena *arena;
    struct postgres_login login;
    int patience_ms;
    PGconn *connection; /* may be NULL */
    bool has_tables;
    struct arena *statement_arena; /* this and `statements` last as long as the connection */
    struct map statements;         /* by our SQL */
    size_t prepared;
};

static struct postgres *postgres_of(struct database *database)
{
    return (struct postgres *)database;
}

static void disconnect(struct postgres *postgres)
{
    PQfinish(postgres->connection);
    postgres->connection = NULL;
    arena_free(postgres->statement_arena);
    postgres->statement_arena = NULL;
    postgres->statements = (struct map){ 0 };
}

static int fail_postgres(const struct postgres *postgres, const char *message, struct error *err)
{
    SCOPED_ARENA(arena);
    const char *line = strings_join(arena, strings_split(arena, message, " \t\n"), " ");
    return fail(err, ERR_SYSTEM, "cannot use the database %s: %s", postgres->database.name, line);
}

/* What to do about an error of the server, by its SQLSTATE. */
static const char *advice_for(const PGresult *result)
{
    static const char *const advice[][2] = {
        { "42501", "; connect as the user who owns the database" },
        { "25006", "; connect to the primary server, as a user who may write" },
        { "42P07", "; sconverge needs an empty database of its own" },
        { "42P01", "; a table is missing, so restore a backup" },
        { "42703", "; the tables are not those of this release, so restore a backup" },
    };
    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        if (text_equal(PQresultErrorField(result, PG_DIAG_SQLSTATE), advice[i][0])) {
            return advice[i][1];
        }
    }
    return "";
}

/* For when it is unknown what the server has done, or will yet send. */
static int fail_and_disconnect(struct postgres *postgres, const char *message, struct error *err)
{
    int status =
        fail_postgres(postgres, message ? message : PQerrorMessage(postgres->connection), err);
    disconnect(postgres);
    return status;
}

static bool is_readable(const struct postgres *postgres, int ms)
{
    struct pollfd polled = { .fd = PQsocket(postgres->connection), .events = POLLIN };
    return poll(&polled, 1, ms) > 0;
}

/* PQgetResult alone would wait for ever on a server that is frozen, or cut off. */
static int await_result(struct postgres *postgres, struct error *err)
{
    int64_t deadline_ms = clock_monotonic_ms() + postgres->patience_ms;
    while (PQisBusy(postgres->connection)) {
        int64_t left_ms = deadline_ms - clock_monotonic_ms();
        if (!is_readable(postgres, left_ms > 0 ? (int)left_ms : 0) && left_ms <= 0) {
            return fail_and_disconnect(postgres, "it did not answer in time", err);
        }
        if (!PQconsumeInput(postgres->connection)) {
            return fail_and_disconnect(postgres, NULL, err);
        }
    }
    return 0;
}

/* A truth value reads as in SQLite: 1 or 0. */
static const char *column_text(const PGresult *result, int column)
{
    const char *text = PQgetisnull(result, 0, column) ? NULL : PQgetvalue(result, 0, column);
    if (text && PQftype(result, column) == BOOLEAN_TYPE) {
        return *text == 't' ? "1" : "0";
    }
    return text;
}

static int read_results(struct postgres *postgres, row_reader *reader, void *argument,
                        struct error *err)
{
    SCOPED_ARENA(arena);
    struct strings row = { 0 };
    bool failed = false;
    for (;;) {
        if (await_result(postgres, err) < 0) {
            return -1;
        }
        SCOPED(PGresult) *result = PQgetResult(postgres->connection);
        if (!result) {
            return failed ? -1 : 0;
        }
        if (PQresultStatus(result) == PGRES_FATAL_ERROR && !failed) {
            const char *message = text_or(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
                                          PQresultErrorMessage(result));
            failed =
                fail_postgres(postgres, strf(arena, "%s%s", message, advice_for(result)), err) < 0;
        } else if (PQresultStatus(result) == PGRES_SINGLE_TUPLE && reader) {
            row.len = 0;
            for (int i = 0; i < PQnfields(result); i++) {
                PUSH(arena, &row, column_text(result, i));
            }
            if (reader(argument, row, err) < 0) {
                disconnect(postgres);
                return -1;
            }
        }
    }
}

static int send_script(struct postgres *postgres, const char *sql, struct error *err)
{
    return PQsendQuery(postgres->connection, sql) ? read_results(postgres, NULL, NULL, err)
                                                  : fail_and_disconnect(postgres, NULL, err);
}

static void ignore_notice(void *argument, const char *message)
{
    (void)argument, (void)message;
}

/* What comes before "dbname" is a default, which the URL replaces. */
static int connect_afresh(struct postgres *postgres, struct error *err)
{
    /* "read-write" also refuses a user who may only read, but libpq 13 has nothing better. */
    const char *server = PQlibVersion() >= 140000 ? "primary" : "read-write";
    disconnect(postgres);
    postgres->connection = PQconnectdbParams(
        ARGV("connect_timeout", "tcp_user_timeout", "target_session_attrs",
             "fallback_application_name", "password", "dbname", "client_encoding"),
        ARGV("4", "10000", server, "sconverge", text_or(postgres->login.password, ""),
             postgres->login.url, "UTF8"),
        1);
    if (PQstatus(postgres->connection) != CONNECTION_OK) {
        return fail_and_disconnect(postgres, NULL, err);
    }
    postgres->statement_arena = arena_new();
    PQsetNoticeProcessor(postgres->connection, ignore_notice, NULL);
    return send_script(postgres, SESSION_SQL, err);
}

/* A server that has ended an idle session sends its reason, and then closes the socket. */
static bool is_connected(struct postgres *postgres)
{
    while (PQstatus(postgres->connection) == CONNECTION_OK && is_readable(postgres, 0) &&
           PQconsumeInput(postgres->connection)) {
    }
    return PQstatus(postgres->connection) == CONNECTION_OK;
}

/*
 * The rest of a transaction must never run on a new connection. Nor may it end with a COMMIT after
 * an error, which PostgreSQL takes for ROLLBACK without a word.
 */
static int prepare_to_send(struct postgres *postgres, struct error *err)
{
    bool connected = is_connected(postgres);
    PGTransactionStatusType status = PQtransactionStatus(postgres->connection);
    if (connected && status == PQTRANS_ACTIVE) {
        return fail_postgres(postgres, "a statement began while another's rows were being read",
                             err);
    }
    if (!postgres->database.in_transaction) {
        return connected ? 0 : connect_afresh(postgres, err);
    }
    return connected && status == PQTRANS_INTRANS
               ? 0
               : fail_and_disconnect(postgres, "the transaction was cut short", err);
}

/* SQLite stores any bytes, such as a hook's output in Latin-1. PostgreSQL takes only UTF-8. */
static const char *as_utf8(struct arena *arena, const char *text)
{
    char *copy = NULL;
    uint32_t code = 0;
    for (size_t at = 0; text && text[at];) {
        size_t len = (unsigned char)text[at] < 0x80 ? 1 : text_character(text + at, &code);
        if (!len) {
            copy = copy ? copy : text_dup(arena, text);
            copy[at] = '?';
        }
        at += len ? len : 1;
    }
    return copy ? copy : text;
}

static int prepare(struct postgres *postgres, struct statement *statement, struct error *err)
{
    const char *name = strf(postgres->statement_arena, "s%zu", ++postgres->prepared);
    if (!PQsendPrepare(postgres->connection, name, statement->sql, statement->parameters, NULL)) {
        return fail_and_disconnect(postgres, NULL, err);
    }
    if (read_results(postgres, NULL, NULL, err) < 0) {
        return -1;
    }
    statement->name = name;
    return 0;
}

/* NULL if it fails. */
static const struct statement *find_statement(struct postgres *postgres, struct arena *scratch,
                                              const char *sql, struct error *err)
{
    struct statement *statement = map_get(&postgres->statements, sql);
    if (statement) {
        return statement->name || prepare(postgres, statement, err) == 0 ? statement : NULL;
    }
    bool kept = postgres->statements.len < MOST_STATEMENTS && strlen(sql) <= LONGEST_STATEMENT;
    struct arena *arena = kept ? postgres->statement_arena : scratch;
    statement = NEW(arena, struct statement);
    statement->sql = postgres_sql(arena, sql, &statement->parameters);
    if (kept) {
        map_put(arena, &postgres->statements, text_dup(arena, sql), statement);
    }
    return statement;
}

static int query(struct database *database, const char *sql, const char *const *values,
                 row_reader *reader, void *argument, struct error *err)
{
    SCOPED_ARENA(arena);
    struct postgres *postgres = postgres_of(database);
    const struct statement *statement =
        prepare_to_send(postgres, err) < 0 ? NULL : find_statement(postgres, arena, sql, err);
    if (!statement) {
        return -1;
    }
    int count = statement->parameters;
    struct strings texts = { 0 };
    for (int i = 0; i < count; i++) {
        PUSH(arena, &texts, as_utf8(arena, values ? values[i] : NULL));
    }
    PGconn *connection = postgres->connection;
    bool sent = statement->name ? PQsendQueryPrepared(connection, statement->name, count,
                                                      texts.items, NULL, NULL, 0)
                                : PQsendQueryParams(connection, statement->sql, count, NULL,
                                                    texts.items, NULL, NULL, 0);
    if (!sent || !PQsetSingleRowMode(connection)) {
        return fail_and_disconnect(postgres, NULL, err);
    }
    return read_results(postgres, reader, argument, err);
}

static int script(struct database *database, const char *sql, struct error *err)
{
    SCOPED_ARENA(arena);
    int parameters = 0;
    return prepare_to_send(postgres_of(database), err) < 0
               ? -1
               : send_script(postgres_of(database), postgres_sql(arena, sql, &parameters), err);
}

/* It asks pg_class, since to_regclass may miss a table that was made while we waited for a lock. */
static int read_format(struct database *database, int64_t *format, struct error *err)
{
    struct postgres *postgres = postgres_of(database);
    *format = 0;
    if (!postgres->has_tables &&
        query(
            database,
            "SELECT 1 FROM pg_class WHERE relname = 'sconverge_format'"
            " AND relnamespace IN (SELECT oid FROM pg_namespace WHERE nspname = current_schema())",
            NULL, database_read_number, format, err) < 0) {
        return -1;
    }
    postgres->has_tables |= *format != 0;
    return postgres->has_tables ? query(database, "SELECT version FROM sconverge_format", NULL,
                                        database_read_number, format, err)
                                : 0;
}

static int write_format(struct database *database, int64_t format, struct error *err)
{
    SCOPED_ARENA(arena);
    return script(database,
                  strf(arena, "%s INSERT INTO sconverge_format VALUES (%" PRId64 ")",
                       postgres_only_sql, format),
                  err);
}

static void close_connection(struct database *database)
{
    disconnect(postgres_of(database));
    arena_free(postgres_of(database)->arena);
}

struct database *postgres_new(struct postgres_login login, int patience_ms)
{
    struct arena *arena = arena_new();
    struct postgres *postgres = NEW(arena, struct postgres);
    *postgres = (struct postgres){ .arena = arena, .login = login, .patience_ms = patience_ms };
    postgres->database = (struct database){
        .name = postgres_url_shown(arena, login.url),
        .begin_sql = BEGIN_SQL,
        .query = query,
        .script = script,
        .read_format = read_format,
        .write_format = write_format,
        .close = close_connection,
    };
    return &postgres->database;
}

static void take_notifications(struct postgres *postgres, struct arena *arena,
                               struct strings *payloads)
{
    for (PGnotify *notify = NULL; (notify = PQnotifies(postgres->connection));) {
        PUSH(arena, payloads, text_dup(arena, notify->extra));
        PQfreemem(notify);
    }
}

int postgres_notifications(struct database *database, struct arena *arena, int ms,
                           struct strings *payloads, struct error *err)
{
    struct postgres *postgres = postgres_of(database);
    if (prepare_to_send(postgres, err) < 0) {
        return -1;
    }
    size_t known = payloads->len;
    take_notifications(postgres, arena, payloads);
    if (payloads->len == known && is_readable(postgres, ms)) {
        if (!PQconsumeInput(postgres->connection)) {
            return fail_and_disconnect(postgres, NULL, err);
        }
        take_notifications(postgres, arena, payloads);
    }
    return 0;
}
