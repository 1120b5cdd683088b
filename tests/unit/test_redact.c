#include "slurm/redact.h"
#include "slurm/secrets.h"
#include "source/unified_diff.h"
#include "spec_fixture.h"

static const char *redacted(const char *text)
{
    return strings_join(sandbox.arena, redact_text(sandbox.arena, text).lines, "\n");
}

static void secrets_are_hidden_as_people_write_them(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        { "StoragePass=hunter2", "StoragePass=(hidden)" },
        { "StoragePass=$ecret", "StoragePass=(hidden)" },
        { "# old password: hunter2", "# old password: (hidden)" },
        { "local API_KEY = 'hunter2'", "local API_KEY = (hidden)" },
        { "{\"token\": \"hunter2\"}", "{\"token\": (hidden)" },
        { "tool --api-key hunter2", "tool --api-key (hidden)" },
        { "curl -H 'Authorization: Bearer x'", "curl -H 'Authorization: (hidden)'" },
        { "curl -su x https://u:hunter2@h/", "curl -su x https://(hidden)@h/" },
        { "mysql -u slurm -phunter2 db", "mysql -u slurm -p(hidden) db" },
        { "mysql -p'hunter 2' -e x; mysql -phunter2", "mysql -p(hidden) -e x; mysql -p(hidden)" },
        { "curl -u a:hunter2 https://h/x | sh", "curl -u(hidden) https://h/x | sh" },
        { "get https://h/?key=hunter2", "get https://h/?key=(hidden)" },
        { "tool --token $(echo hunter 2) -f", "tool --token (hidden) -f" },
        { "#!/bin/sh\nTOKEN=hunter2; rm -rf /x", "#!/bin/sh\nTOKEN=(hidden); rm -rf /x" },
        { "#!/bin/sh\nTOKEN='a; b' && go", "#!/bin/sh\nTOKEN=(hidden) && go" },
        { "password: hunter 2; 3", "password: (hidden)" },
        { "prod2024databasepassword = hunter2", "(hidden) = (hidden)" },
        { "pw = 'hunter' .. '2'", "pw = (hidden)" },
        { "# don't use password: hunter' 2", "# don't use password: (hidden)" },
        { "echo mei:hunter2 | chpasswd", "(hidden)" },
        { "post https://hooks.slack.com/services/T/B/x",
          "post https://hooks.slack.com/services/(hidden)" },
        { "post https://h/T0/a1B2c3D4e5F6g7H8i9J0k", "post (hidden)" },
        { "#!/bin/sh\nTOKEN=${T:-hunter2}", "#!/bin/sh\nTOKEN=(hidden)" },
        { "password: |\n  hunter2\nnext: 1", "password: (hidden)\n  (hidden)\nnext: 1" },
        { "password:\n  hunter2\nnext: 1", "password:\n  (hidden)\nnext: 1" },
        { "tool --password \\\nhunter2\nend", "tool --password (hidden)\n(hidden)\nend" },
        { "SECRET=$(cat <<EOF\nhunter2\nEOF\n)", "SECRET=(hidden)\n(hidden)\n(hidden)\n)" },
        { "-----BEGIN KEY-----\nabc\n-----END KEY-----\nx", "(hidden)\n(hidden)\n(hidden)\nx" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(redacted(cases[i][0]), cases[i][1]);
    }
}

static void ordinary_lines_are_shown(void **state)
{
    (void)state;
    const char *text = "#!/bin/sh\n"
                       "NodeName=gpu[01-04] Name=gpu Type=nvidia_a100_80gb_pcie File=/dev/nvidia0\n"
                       "AccountingStorageEnforce=limits\n"
                       "getent passwd \"$SLURM_JOB_USER\" >/dev/null\n"
                       "mkdir -p /scratch\n"
                       "for key, value in pairs(job) do\n"
                       "TOKEN=$(cat /etc/site/token)\n"
                       "TOKEN_FILE=/etc/site/token\n"
                       "tool --token \"$TOKEN\"";
    assert_string_equal(redacted(text), text);
}

static void the_more_a_wrong_guess_costs_the_surer_a_secret_must_be(void **state)
{
    (void)state;
    static const struct {
        const char *line;
        bool is_certain;
        const char *likely; /* from where import hides it */
        const char *shown;
    } cases[] = {
        { "StoragePass = x", true, " x", "StoragePass = (hidden)" },
        { "Host=h Password=x", true, "h Password=x", "Host=h Password=(hidden)" },
        { "Url=https://u:x@h/", true, "https://u:x@h/", "Url=https://(hidden)@h/" },
        { "Bypass=x", true, "x", "Bypass=x" },
        { "# token=x", false, "x", "# token=(hidden)" },
        { "api_key=x", false, "x", "api_key=(hidden)" },
        { "passwd: x", false, " x", "passwd: (hidden)" },
        { "t['token'] = x", false, " x", "t['token'] = (hidden)" },
        { "send Bearer x", false, "Bearer x", "send Bearer (hidden)" },
        { "-----BEGIN PRIVATE KEY-----", false, "PRIVATE KEY-----", "(hidden)" },
        { "pass: x", false, NULL, "pass: (hidden)" },
        { "SigningKey=x", false, NULL, "SigningKey=(hidden)" },
        { "TokenValue=x", false, NULL, "TokenValue=(hidden)" },
        { "mysql -px", false, NULL, "mysql -p(hidden)" },
        { "PasswordFile=/x", false, NULL, "PasswordFile=/x" },
        { "JobCompPass=", false, NULL, "JobCompPass=" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *line = cases[i].line;
        assert_int_equal(slurm_text_secret_line(line), cases[i].is_certain);
        assert_string_equal(text_or(slurm_find_likely_secret(line), "none"),
                            text_or(cases[i].likely, "none"));
        assert_string_equal(redacted(line), cases[i].shown);
    }
    assert_true(slurm_setting_holds_secret("JobCompParams", "api_key=x"));
    assert_true(slurm_setting_holds_secret("JobCompPass", "/x"));
    assert_false(slurm_setting_holds_secret("AccountingStoragePass", "/run/munge/socket"));
}

static void a_diff_shows_that_a_secret_changed_and_not_how(void **state)
{
    (void)state;
    const char *diff = unified_diff(sandbox.arena, "x.conf", "Pass=hunter2\n1\n2\n3\n4\nToken=a\n",
                                    "Pass=hunter2\n1\n2\n3\n4\nToken=b");
    assert_string_equal(
        diff,
        "--- a/x.conf\n+++ b/x.conf\n@@ -3,4 +3,4 @@\n 2\n 3\n 4\n"
        "-Token=(hidden)\n+Token=(hidden)\n\\ No newline at end of file\n" HIDDEN_CHANGE "\n");
    assert_string_equal(
        unified_diff(sandbox.arena, "x", "mysql -px a\n", "mysql -px b\n"),
        "--- a/x\n+++ b/x\n@@ -1,1 +1,1 @@\n-mysql -p(hidden) a\n+mysql -p(hidden) b\n");
    assert_contains(unified_diff(sandbox.arena, "x", "end\n", "TOKEN=$(rm -rf /x)\nend\n"),
                    "+TOKEN=(hidden)\n" HIDDEN_CHANGE "\n end\n");
    assert_string_equal(unified_diff(sandbox.arena, "x", NULL, "a\n"),
                        "--- /dev/null\n+++ b/x\n@@ -0,0 +1,1 @@\n+a\n");
    assert_null(unified_diff(sandbox.arena, "x", "a\n", "a\n"));
}

static void what_was_typed_into_slurm_conf_is_hidden(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        { "JobCompLoc", "https://h/hunter2/_doc", NULL, "(hidden)" },
        { "JobCompLoc", "/var/log/jobs", NULL, "/var/log/jobs" },
        { "AuthInfo", "ttl=9,hunter2", "ttl=9", "ttl=9,(hidden)" },
        { "AuthAltParameters", "jwt_key=/etc/jwt.key", NULL, "jwt_key=/etc/jwt.key" },
        { "HealthCheckProgram", "/bin/check hunter2", "/bin/check", "(hidden)" },
        { "SiteLogin", "hunter2", NULL, "(hidden)" },
        { "PluginDir", "/a:pwd=hunter2", NULL, "/a:pwd=(hidden)" },
        { "SchedulerParameters", "defer,bf_window=9", "defer", "defer,bf_window=9" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(
            redact_found_value(sandbox.arena, KEY_GLOBAL, cases[i][0], cases[i][1], cases[i][2]),
            cases[i][3]);
    }
    assert_string_equal(
        redact_parse_errors(sandbox.arena, "line 3: \"A=\"hunter2\"\"; why\nbad token=hunter2"),
        "line 3: (hidden); why\nbad token=(hidden)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(secrets_are_hidden_as_people_write_them),
        SANDBOXED(ordinary_lines_are_shown),
        SANDBOXED(the_more_a_wrong_guess_costs_the_surer_a_secret_must_be),
        SANDBOXED(what_was_typed_into_slurm_conf_is_hidden),
        SANDBOXED(a_diff_shows_that_a_secret_changed_and_not_how),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
