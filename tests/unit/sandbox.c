#include "sandbox.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/process.h"
#include "store/store.h"

struct sandbox sandbox;
static const char *origin;

/* Under tools/with-postgres.sh, each test has an empty database there. */
static int choose_database(void)
{
    const char *folder = getenv("TEST_POSTGRES");
    if (!folder) {
        return 0;
    }
    const char *url = strf(sandbox.arena, "postgresql://postgres@:5432/postgres?host=%s", folder);
    PGconn *connection = PQconnectdb(url);
    PGresult *result =
        PQexec(connection,
               "SET client_min_messages = error; DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    bool emptied = PQresultStatus(result) == PGRES_COMMAND_OK;
    PQclear(result);
    PQfinish(connection);
    return emptied ? store_use_postgres(url, NULL, &sandbox.err) : -1;
}

int sandbox_enter(void **state)
{
    (void)state;
    sandbox = (struct sandbox){ .arena = arena_new() };
    origin = path_absolute(sandbox.arena, ".");
    char *path = strf(sandbox.arena, "%s/sconverge-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    if (!mkdtemp(path) || chdir(path) < 0) {
        return -1;
    }
    sandbox.path = path_absolute(sandbox.arena, ".");
    return setenv("HOME", sandbox.path, 1) < 0 ? -1 : choose_database();
}

int sandbox_leave(void **state)
{
    (void)state;
    int result = chdir(origin) < 0 ? -1 : folder_remove(sandbox.path, &sandbox.err);
    store_disconnect();
    arena_free(sandbox.arena);
    return result;
}

const char *sandbox_sh(const char *script)
{
    const struct command sh = {
        .argv = ARGV("sh", "-e"),
        .env = ARGV("GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=Test", "GIT_COMMITTER_NAME=Test",
                    "EMAIL=test@example.org"),
        .input = script,
        .timeout_ms = 60 * 1000L,
    };
    const struct command_result result = command_run(sandbox.arena, &sh);
    if (result.status) {
        print_error("%s\n%s\n", script, result.err);
    }
    assert_int_equal(result.status, 0);
    return text_trim(sandbox.arena, result.out);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part)) {
        assert_string_equal(text, part);
    }
}

void assert_succeeds(int result)
{
    assert_string_equal(result ? sandbox.err.message : "success", "success");
}

void assert_fails(int result, enum error_kind kind, const char *part)
{
    assert_contains(result ? sandbox.err.message : "(it succeeded)", part);
    assert_int_equal(sandbox.err.kind, kind);
}
