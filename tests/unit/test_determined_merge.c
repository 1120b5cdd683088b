/* Merging a spec's keys into master.yaml. */
#include <string.h>

#include "determined/steps.h"
#include "determined/view.h"
#include "spec_fixture.h"

static const char *secret_text;
static const char *opened_field;

static int open_secret(const void *context, const struct secret_ref *ref, const char *field,
                       struct secret **out, struct error *err)
{
    (void)context;
    if (!text_equal(ref->env, "SET")) {
        error_set(err, ERR_INVALID, false, "%s is not set", ref->env);
        return -1;
    }
    opened_field = field;
    *out = secret_new(secret_text, strlen(secret_text));
    return 0;
}

static struct master_keys all_keys(const char *master)
{
    const struct spec *spec = fixture_spec(
        strf(sandbox.arena, SSH "plan: {gpus: 1}\ndetermined: {master: {%s}}\n", master));
    const struct determined_facts facts = determined_facts(sandbox.arena, spec, &spec->conf, NULL);
    return determined_master(sandbox.arena, spec, &facts);
}

static struct master_keys own_keys(const char *master)
{
    struct master_keys keys = all_keys(master);
    while (keys.len && keys.items[keys.len - 1].origin != MASTER_SPEC) {
        keys.len--;
    }
    return keys;
}

static int try_merge(const char *text, struct master_keys keys, const char *owned,
                     struct master_merge *out)
{
    const struct master_request request = { text, keys, strings_split(sandbox.arena, owned, " "),
                                            .open = open_secret };
    return determined_merge(sandbox.arena, &request, out, &sandbox.err);
}

static const char *owned_by(const struct master_merge *merged)
{
    return strings_join(sandbox.arena, merged->owned, " ");
}

/* Merging again must change nothing. */
static struct master_merge merge(const char *text, struct master_keys keys, const char *owned)
{
    struct master_merge first;
    struct master_merge second;
    assert_succeeds(try_merge(text, keys, owned, &first));
    assert_succeeds(try_merge(first.text, keys, owned_by(&first), &second));
    assert_int_equal(second.changes.len, 0);
    assert_string_equal(second.text, first.text);
    assert_string_equal(owned_by(&second), owned_by(&first));
    return first;
}

static const char *changes_of(const struct master_merge *merged)
{
    struct buf out = { .arena = sandbox.arena };
    EACH (change, merged->changes) {
        buf_printf(&out, "%s: %s -> %s\n", change->name, text_or(change->before, "-"),
                   text_or(change->after, "-"));
    }
    return buf_text(&out);
}

static void only_the_lines_of_changed_keys_are_touched(void **state)
{
    (void)state;
    const struct {
        const char *before, *master, *owned, *after;
    } cases[] = {
        { "", "port: 1", "", "port: 1\n" },
        { "---\n# only this", "db: {port: 1}", "", "---\n# only this\ndb:\n  port: \"1\"\n" },
        { "# top\nport:   1  # why\n\n# db\ndb: {port: 007}\n", "port: 2", "",
          "# top\nport:   2  # why\n\n# db\ndb: {port: 007}\n" },
        { "db:\n    user: 'é' # u\n    host:\n    name: # n\n\n# next\nport: 1\n",
          "db: {user: a, host: b, name: c, port: 1}", "",
          "db:\n    user: 'a' # u\n    host: b\n    name: c # n\n    port: \"1\"\n\n# next\nport: "
          "1\n" },
        { "db:\n#  user: a\nport: 1\n", "db: {user: b}", "",
          "db:\n  user: b\n#  user: a\nport: 1\n" },
        { "db: {\n  port: '1', name: 0x10\n}\nport: 1\n", "db: {user: b}", "",
          "db: {\n  port: '1', name: 0x10, user: b\n}\nport: 1\n" },
        { "reserved_ports:\n- 1\n# two\n- 2\n# port\nport: 1\n", "reserved_ports: 3", "",
          "reserved_ports:\n# two\n- 3\n# port\nport: 1\n" },
        { "root: |\n  a\n  # b\n# c\nport: 1\n", "root: \"x: y\\n\"", "",
          "root: |\n  x: y\n# c\nport: 1\n" },
        { "log:\n  level: >\n    a\n    # b\nport: 1\n", "log: {color: no}", "",
          "log:\n  level: >\n    a\n    # b\n  color: false\nport: 1\n" },
        { "port: 1\n", "resource_pools: [{pool_name: y, provider: {type: hpc, partition: all}}]",
          "",
          "port: 1\nresource_pools:\n  - pool_name: \"y\"\n    provider:\n      type: hpc\n"
          "      partition: all\n" },
        { "\xEF\xBB\xBFport: 1\r\nroot: a\r\n", "port: 2", "", "port: 2\nroot: a\n" },
        { "  DB:\n    User: a\n...\n", "db: {user: b}, port: 1", "",
          "  DB:\n    User: b\n  port: 1\n...\n" },
        { "oidc: &a {user: a}\ndb:\n  <<: *a\n  name: b\n", "db: {user: c}", "",
          "oidc: &a {user: a}\ndb:\n  <<: *a\n  name: b\n  user: c\n" },
        { "root: !!binary YQ==\nport: 1\n", "port: 2", "", "root: !!binary YQ==\nport: 2\n" },
        { "db:\n  user: a\n  name: b\nlog:\n  color: true\nport: 1\n", "", "db.user log.color root",
          "db:\n  name: b\nport: 1\n" },
        { "port: 1\n", "", "port", "" },
        { "port: '1'\n", "port: 1", "", "port: 1\n" },
        { "{\"port\": 1, root: !!binary YQ==}", "port: 2", "",
          "{\"port\": 2, root: !!binary YQ==}\n" },
        { "oidc: &a\n  user: a\ndb: *a\n", "oidc: {user: b}", "",
          "oidc: &a\n  user: b\ndb: {<<: *a, user: a}\n" },
        { "db: &a\n  user: a\noidc: *a\n", "oidc: {user: b}", "",
          "db: &a\n  user: a\noidc: {<<: *a, user: b}\n" },
        { "resource_pools:\n- pool_name: a # ours\n- pool_name: b\n",
          "resource_pools: [{pool_name: a}, {pool_name: c, description: d}]", "",
          "resource_pools:\n- pool_name: a # ours\n- pool_name: c\n  description: d\n" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct master_merge merged =
            merge(cases[i].before, own_keys(cases[i].master), cases[i].owned);
        assert_string_equal(merged.text, cases[i].after);
        assert_false(merged.rewritten);
    }
}

static void what_cannot_be_edited_is_written_anew_with_its_types(void **state)
{
    (void)state;
    const struct master_merge merged =
        merge("db: &a {user: a}\noidc: {a: '1', b: [yes, [], null], c: *a}\n", own_keys("port: 2"),
              "db.user");
    assert_true(merged.rewritten);
    assert_string_equal(merged.text,
                        "oidc:\n  a: \"1\"\n  b: [yes, [], null]\n  c:\n    user: a\nport: 2\n");
}

static void values_are_compared_by_meaning(void **state)
{
    (void)state;
    const char *text = "port: 0x1F90\r\nenable_cors: Yes\r\nroot: 'a'\r\ndb: {port: 5432}\r\n"
                       "resource_pools: [{description: b, pool_name: a}]";
    struct master_merge merged =
        merge(text,
              own_keys("port: 8080, enable_cors: true, root: a, db: {port: 5432}, resource_pools: "
                       "[{pool_name: a, description: b}]"),
              "");
    assert_string_equal(changes_of(&merged), "db.port: 5432 -> \"5432\"\n");
    merged = merge(text, own_keys("port: 8080"), "");
    assert_string_equal(merged.text, text);
    assert_string_equal(owned_by(&merged), "port");
}

static void derived_keys_give_way_only_where_they_should(void **state)
{
    (void)state;
    const char *text = "resource_manager:\n  type: slurm\n  master_host: old\n  master_port:\n"
                       "  host: launcher\n  auth_file: ''\n  tres_supported: false\n"
                       "  gres_supported: true\n  slot_type: rocm\n";
    struct master_merge merged = merge(text, all_keys(""), "resource_manager.tres_supported");
    assert_string_equal(changes_of(&merged),
                        "resource_manager.master_host: old -> ctl\n"
                        "resource_manager.master_port: - -> 8080\n"
                        "resource_manager.auth_file: \"\" -> /root/.launcher.token\n");
    assert_contains(owned_by(&merged), "tres_supported");
    assert_null(strstr(owned_by(&merged), "slot_type"));
    merged = merge(merged.text, all_keys(""), "resource_manager.host resource_manager.slot_type");
    assert_string_equal(changes_of(&merged), "resource_manager.host: launcher -> localhost\n"
                                             "resource_manager.slot_type: rocm -> cuda\n");
}

static void secrets_are_written_whole_and_never_shown(void **state)
{
    (void)state;
    const char *const *secrets = ARGV("123", "no", "null", "*a #b: \"c\\", " a\n\tb\x01\x7F ",
                                      "\u201Cé\u2028\xC2\x85", "1e3", "2026-01-01");
    for (; *secrets; secrets++) {
        secret_text = *secrets;
        struct master_merge merged =
            merge("db:\n  password: \u201Cold\n", own_keys("db: {password: {env: SET}}"), "");
        assert_string_equal(changes_of(&merged), "db.password: ******** -> ********\n");
        const struct tree *file = NULL;
        assert_succeeds(master_yaml_parse(sandbox.arena, merged.text, &file, &sandbox.err));
        assert_string_equal(tree_text(tree_get(file, "db"), "password"), secret_text);
        assert_false(tree_get(tree_get(file, "db"), "password")->plain);
    }
    secret_text = "hunter2";
    struct master_merge merged =
        merge("resource_pools:\n- task_container_defaults: {environment_variables: [T=hunter2]}\n",
              own_keys("resource_pools: {pool_name: a, task_container_defaults: {registry_auth: "
                       "{password: {env: SET}}}}"),
              "");
    assert_contains(merged.text, "password: hunter2\n");
    assert_null(strstr(changes_of(&merged), "hunter2"));
    assert_string_equal(opened_field, "determined.master.resource_pools.0.task_container_defaults."
                                      "registry_auth.password");
    assert_fails(try_merge("", own_keys("db: {password: {env: B}}"), "", &merged), ERR_INVALID,
                 "B is not set");
    secret_text = " \n";
    assert_fails(try_merge("", own_keys("db: {password: {env: SET}}"), "", &merged), ERR_INVALID,
                 "determined.master.db.password is blank");
    secret_text = "\xFF";
    assert_fails(try_merge("", own_keys("db: {password: {env: SET}}"), "", &merged), ERR_INVALID,
                 "must be UTF-8");
}

static void every_secret_of_the_file_is_masked_in_logs(void **state)
{
    (void)state;
    const struct tree *file = NULL;
    struct strings secrets = { 0 };
    assert_succeeds(master_yaml_parse(
        sandbox.arena,
        "DB: {Password: a, user: b}\nresource_pools:\n- x: {registry_auth: {auth: c}, auth: d}\n",
        &file, &sandbox.err));
    master_gather_secrets(sandbox.arena, file, &secrets);
    assert_string_equal(strings_join(sandbox.arena, secrets, " "), "a c");
}

static void a_change_that_can_end_jobs_is_destructive(void **state)
{
    (void)state;
    const struct {
        const char *file, *master;
        bool has_run;
        enum impact impact;
    } cases[] = {
        { "", "port: 8090", true, IMPACT_DESTRUCTIVE },
        { "", "port: 8090", false, IMPACT_SERVICE },
        { "", "port: 8080", true, IMPACT_SERVICE },
        { "", "log: {level: debug}", true, IMPACT_SERVICE },
        { "", "security: {tls: {cert: /c}}", true, IMPACT_DESTRUCTIVE },
        { "db: {port: 5432}\n", "db: {port: 5432}", true, IMPACT_SERVICE },
        { "db: {port: 5432}\n", "db: {user: a, port: 5433}", true, IMPACT_DESTRUCTIVE },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct plan plan = { 0 };
        const struct master_merge merged = merge(cases[i].file, own_keys(cases[i].master), "");
        const struct step *step =
            steps_add_file(sandbox.arena, &plan, merged.changes, cases[i].has_run);
        assert_int_equal(step->method.impact, cases[i].impact);
    }
}

static void a_file_that_cannot_be_kept_is_refused(void **state)
{
    (void)state;
    const struct spec_case cases[] = {
        { "db:\n\tpassword: hunter2\n", "master.yaml:2: YAML does not allow a tab" },
        { "db:\n  password: *hunter2\n", "master.yaml:2: an alias has no anchor" },
        { "db: {}\ndb: {password: hunter2}\n", "master.yaml:2: \"db\" is set twice" },
        { "hunter2\n", "not a map" },
        { "port: 1\n---\nport: 2\n", "only the first YAML document" },
        { "db: {user: !!binary YQ==}\n", "would lose this YAML tag" },
        { "root: \xFF\n", "master.yaml:1: " },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct master_merge merged;
        assert_fails(try_merge(cases[i].text, own_keys("db: {user: a}"), "", &merged), ERR_INVALID,
                     cases[i].expected);
        assert_null(strstr(sandbox.err.message, "hunter2"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(only_the_lines_of_changed_keys_are_touched),
        SANDBOXED(what_cannot_be_edited_is_written_anew_with_its_types),
        SANDBOXED(values_are_compared_by_meaning),
        SANDBOXED(derived_keys_give_way_only_where_they_should),
        SANDBOXED(secrets_are_written_whole_and_never_shown),
        SANDBOXED(every_secret_of_the_file_is_masked_in_logs),
        SANDBOXED(a_change_that_can_end_jobs_is_destructive),
        SANDBOXED(a_file_that_cannot_be_kept_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
