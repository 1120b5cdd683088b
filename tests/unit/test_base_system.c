/* Processes, the shell and files, against the real ones. */
#include "sandbox.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/fs.h"
#include "base/heartbeat_process.h"
#include "base/process.h"
#include "base/secret.h"
#include "base/shell.h"

enum {
    PATIENT_MS = 60 * 1000,
    LARGE_BYTES = 4 * 1024 * 1024,
};

static struct command_result run(const char *script, const char *input, int64_t timeout_ms)
{
    const struct command sh = { .argv = ARGV("sh", "-c", script),
                                .input = input,
                                .timeout_ms = timeout_ms };
    return command_run(sandbox.arena, &sh);
}

static void a_command_gives_its_status_and_output(void **state)
{
    (void)state;
    const struct command_result result = run("echo out; echo why >&2; exit 7", NULL, PATIENT_MS);
    assert_int_equal(result.status, 7);
    assert_string_equal(result.out, "out\n");
    assert_string_equal(command_failure(sandbox.arena, &result), "why");
    assert_int_equal(run("kill -9 $$", NULL, PATIENT_MS).status, 128 + SIGKILL);

    const struct command absent = { .argv = ARGV("./absent"), .timeout_ms = PATIENT_MS };
    assert_int_equal(command_run(sandbox.arena, &absent).status, 127);
    assert_contains(command_run(sandbox.arena, &absent).err, "cannot run ./absent");
}

static void a_child_gets_a_clean_environment(void **state)
{
    (void)state;
    assert_string_equal(run("echo $LC_ALL/$HOME", NULL, PATIENT_MS).out, "C/\n");
}

static void large_input_passes_whether_or_not_it_is_read(void **state)
{
    (void)state;
    char *input = memset(arena_alloc(sandbox.arena, LARGE_BYTES + 1, 1), 'x', LARGE_BYTES);
    assert_int_equal(strlen(run("cat", input, PATIENT_MS).out), LARGE_BYTES);
    assert_int_equal(run("exit 0", input, PATIENT_MS).status, 0);
}

static void a_deadline_ends_the_whole_group_even_if_it_ignores_term(void **state)
{
    (void)state;
    const struct command_result result = run("trap '' TERM; flock held sleep 600", NULL, 300);
    assert_true(result.timed_out);
    assert_int_not_equal(result.status, 0);
    sandbox_sh("flock -w 30 held true");
}

static void a_daemon_that_holds_the_pipes_delays_nothing(void **state)
{
    (void)state;
    const struct command_result result = run("sleep 600 & echo $!", NULL, PATIENT_MS);
    int64_t pid = 0;
    assert_false(result.timed_out);
    assert_true(text_to_int(text_trim(sandbox.arena, result.out), &pid));
    assert_int_equal(kill((pid_t)pid, SIGKILL), 0);
}

static void commands_run_side_by_side_and_keep_their_order(void **state)
{
    (void)state;
    sandbox_sh("mkfifo pipe");
    const struct command commands[] = {
        { .argv = ARGV("cat", "pipe"), .timeout_ms = PATIENT_MS },
        { .argv = ARGV("echo", "second"), .timeout_ms = PATIENT_MS },
        { .argv = ARGV("tee", "pipe"), .input = "third", .timeout_ms = PATIENT_MS },
    };
    const struct command_result *results = command_run_all(sandbox.arena, commands, 3, 2);
    assert_string_equal(results[0].out, "third");
    assert_string_equal(results[1].out, "second\n");
}

static void a_kept_child_takes_the_next_input_until_it_ends(void **state)
{
    (void)state;
    struct kept_child kept = { 0 };
    struct command sh = { .argv = ARGV("sh", "-s"),
                          .input = "n=$((n + 1)); echo $n ready\n",
                          .timeout_ms = PATIENT_MS,
                          .kept = &kept,
                          .keep_after = "ready\n" };
    assert_string_equal(command_run(sandbox.arena, &sh).out, "1 ready\n");
    assert_string_equal(command_run(sandbox.arena, &sh).out, "2 ready\n");
    kept_child_end(&kept);
    assert_string_equal(command_run(sandbox.arena, &sh).out, "1 ready\n");

    sh.keep_after = NULL;
    assert_string_equal(command_run(sandbox.arena, &sh).out, "2 ready\n");
    assert_int_equal(kept.pid, 0);

    sh.keep_after = "ready\n";
    sh.input = "printf '\\0ready\\n'\n";
    assert_int_equal(command_run(sandbox.arena, &sh).status, 0);
    sh.input = "exit 7\n";
    assert_int_equal(command_run(sandbox.arena, &sh).status, 7);
    sh.input = "";
    sh.timeout_ms = 1;
    assert_true(command_run(sandbox.arena, &sh).timed_out);
    assert_int_equal(kept.pid, 0);
}

static void quoted_text_survives_a_real_shell(void **state)
{
    static const char *const texts[] = {
        "",     "plain", "a b", "it's", "''", "$(echo no)", "`x`",
        "a\nb", "*",     "~",   "\\\"", "#",  "a=b;c",      "é\x01"
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct buf script = { .arena = sandbox.arena };
        shell_assign(&script, "text", texts[i]);
        shell_call(&script, ARGV("printf", "<%s>", texts[i]));
        buf_puts(&script, "printf '<%s>' \"$text\"");
        assert_string_equal(sandbox_sh(buf_text(&script)),
                            strf(sandbox.arena, "<%s><%s>", texts[i], texts[i]));
    }
}

static void replacing_a_file_with_its_own_text_writes_nothing(void **state)
{
    (void)state;
    assert_succeeds(file_replace("file", "one", 0640, &sandbox.err));
    const char *inode = sandbox_sh("stat -c %i file");
    assert_succeeds(file_replace("file", "one", 0640, &sandbox.err));
    assert_string_equal(sandbox_sh("stat -c %i file"), inode);
    assert_succeeds(file_replace("file", "on", 0600, &sandbox.err));
    assert_string_equal(sandbox_sh("ls; stat -c %a file; cat file"), "file\n600\non");
    assert_fails(file_replace("no/file", "", 0600, &sandbox.err), ERR_NOT_FOUND, "no/file");
}

static void a_secret_is_its_files_one_word_however_that_was_saved(void **state)
{
    static const char *const saved[] = { "word", " word\n", "\xef\xbb\xbfword\r\n" };
    (void)state;
    struct secret *secret = NULL;
    for (size_t i = 0; i < COUNT_OF(saved); i++) {
        assert_succeeds(file_replace("file", saved[i], 0600, &sandbox.err));
        assert_succeeds(secret_load("--flag", "file", &secret, &sandbox.err));
        assert_string_equal(secret_reveal(secret), "word");
        secret_free(secret);
    }
    char *text = NULL;
    sandbox_sh("printf '\\377\\376a\\0\\351\\0' >file");
    assert_succeeds(file_read_text(sandbox.arena, "file", 99, &text, &sandbox.err));
    assert_string_equal(text, "a\u00e9");
    sandbox_sh("printf b >>file");
    assert_fails(file_read_text(sandbox.arena, "file", 99, &text, &sandbox.err), ERR_INVALID,
                 "not a text file");
    assert_succeeds(file_replace("file", "\xef\xbb\xbf\r\n", 0600, &sandbox.err));
    assert_fails(secret_load("--flag", "file", &secret, &sandbox.err), ERR_INVALID, "is empty");
}

static void a_lock_names_its_holder_and_ends_with_it(void **state)
{
    (void)state;
    int first = -1;
    int second = -1;
    assert_succeeds(file_lock("lock", "the first", &first, &sandbox.err));
    assert_fails(file_lock("lock", "the second", &second, &sandbox.err), ERR_LOCKED, "the first");
    fd_close(&first);
    assert_succeeds(file_lock("lock", "the second", &second, &sandbox.err));
    fd_close(&second);
}

static void removing_a_folder_follows_no_link(void **state)
{
    (void)state;
    assert_succeeds(folder_make("gone/deep/er", 0700, &sandbox.err));
    sandbox_sh("mkdir kept; touch kept/file; ln -s ../kept gone/link");
    assert_succeeds(folder_remove("gone", &sandbox.err));
    assert_succeeds(folder_remove("gone", &sandbox.err));
    assert_string_equal(sandbox_sh("find . -mindepth 1"), "./kept\n./kept/file");
}

static void paths_compare_by_component(void **state)
{
    (void)state;
    assert_true(path_is_within("/a/b", "/a"));
    assert_true(path_is_within("/a", "/"));
    assert_false(path_is_within("/ab", "/a"));
    assert_string_equal(path_absolute(sandbox.arena, "./new/file"),
                        strf(sandbox.arena, "%s/new/file", sandbox.path));
    assert_string_equal(path_absolute(sandbox.arena, "new/./a/../b/"),
                        strf(sandbox.arena, "%s/new/b", sandbox.path));
}

static void a_heartbeat_process_runs_until_it_is_ended_or_says_why_not(void **state)
{
    (void)state;
    struct heartbeat_process heartbeat;
    struct command_result result;
    struct command command = { .argv = ARGV("sh", "-c", "echo ready; cat >/dev/null"),
                               .timeout_ms = PATIENT_MS };
    assert_true(heartbeat_process_start(sandbox.arena, &command, "ready", &heartbeat, &result));
    assert_string_equal(result.out, "ready\n");
    assert_true(heartbeat_process_runs(&heartbeat));
    heartbeat_process_end(&heartbeat);
    assert_false(heartbeat_process_runs(&heartbeat));

    command.argv = ARGV("./absent");
    assert_false(heartbeat_process_start(sandbox.arena, &command, "ready", &heartbeat, &result));
    assert_string_equal(result.err, "cannot run ./absent: No such file or directory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_command_gives_its_status_and_output),
        SANDBOXED(a_child_gets_a_clean_environment),
        SANDBOXED(large_input_passes_whether_or_not_it_is_read),
        SANDBOXED(a_deadline_ends_the_whole_group_even_if_it_ignores_term),
        SANDBOXED(a_daemon_that_holds_the_pipes_delays_nothing),
        SANDBOXED(commands_run_side_by_side_and_keep_their_order),
        SANDBOXED(a_kept_child_takes_the_next_input_until_it_ends),
        SANDBOXED(a_heartbeat_process_runs_until_it_is_ended_or_says_why_not),
        SANDBOXED(quoted_text_survives_a_real_shell),
        SANDBOXED(replacing_a_file_with_its_own_text_writes_nothing),
        SANDBOXED(a_secret_is_its_files_one_word_however_that_was_saved),
        SANDBOXED(a_lock_names_its_holder_and_ends_with_it),
        SANDBOXED(removing_a_folder_follows_no_link),
        SANDBOXED(paths_compare_by_component),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
