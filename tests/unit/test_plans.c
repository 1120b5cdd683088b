/* Runs each case of tests/plans, whose README describes them. UPDATE_PLANS=1 rewrites them. */
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "model.h"
#include "model_bookings.h"
#include "plan/nodes.h"
#include "report/plan.h"
#include "slurm/conf_render.h"
#include "slurm/timelimit.h"
#include "spec_fixture.h"

enum {
    MONDAY_AT_TEN = 1772445600, /* 2026-03-02, in UTC */
    MOST_ROUNDS = 50,
    MOST_BYTES = 1 << 20,
};

struct replay {
    const char *folder;
    struct model *model;
    const struct spec *spec; /* the one that is being converged to */
    struct page page;
};

static const struct spec *load_spec(const struct replay *replay, const char *name)
{
    struct loaded loaded = fixture_load(strf(sandbox.arena, "%s/%s", replay->folder, name));
    assert_string_equal(fixture_report(&loaded), "");
    return loaded.clusters.items[0].spec;
}

static struct strings expand(const char *text)
{
    struct strings names = { 0 };
    if (text) {
        assert_succeeds(hostlist_expand(sandbox.arena, text, &names, &sandbox.err));
    }
    hostlist_sort(&names);
    return names;
}

/* The value of a word KEY=VALUE. */
static const char *option(struct strings words, const char *key, const char *fallback)
{
    EACH (word, words) {
        fallback = text_or(text_after(*word, strf(sandbox.arena, "%s=", key)), fallback);
    }
    return fallback;
}

static struct job read_job(const struct model *model, struct strings words)
{
    struct job job = {
        .id = words.items[1],
        .user = "user",
        .name = "work",
        .nodes = expand(option(words, "on", NULL)),
        .required_nodes = expand(option(words, "needs", NULL)),
        .excluded_nodes = option(words, "excludes", NULL),
        .partitions = strings_split(sandbox.arena, option(words, "partition", "main"), ","),
        .features = option(words, "features", NULL),
        .priority = 100,
        .requeueable = !strings_contain(words, "no-requeue"),
    };
    assert_true(text_to_int(option(words, "size", "1"), &job.node_count));
    assert_true(text_to_int(option(words, "gpus", "0"), &job.gpus));
    assert_true(timelimit_parse(option(words, "limit", "2:00:00"), &job.limit_seconds));
    job.pending = !job.nodes.len;
    job.state = job.pending ? "PENDING" : "RUNNING";
    job.reason = job.pending ? "Resources" : NULL;
    job.elapsed_seconds = job.pending ? 0 : 3600;
    job.end_time = job.pending ? 0 : model->now + job.limit_seconds - job.elapsed_seconds;
    return job;
}

static bool observe_node(struct model *model, const char *fact, const char *node, const char *rest)
{
    struct host *host = state_host(&model->state, node);
    if (!host) {
        return false;
    }
    if (text_equal(fact, "drained")) {
        model_set_reason(model, node, rest);
    } else if (text_equal(fact, "resumed")) {
        model_set_reason(model, node, NULL);
    } else if (text_equal(fact, "swapped")) {
        struct item *image = NEW(sandbox.arena, struct item);
        *image = (struct item){ SUBJECT_IMAGE, "image", "image", .value = rest, .shown = rest };
        host->items = (struct items){ image, 1, 1 };
        host->swapped = true;
    } else if (text_equal(fact, "stopped")) {
        host->stopped = rest;
    } else if (text_equal(fact, "unreachable") || text_equal(fact, "reachable")) {
        host->unreachable = *rest ? strf(sandbox.arena, "%s: %s", node, rest) : NULL;
        host->unknown = *rest ? ~(1U << SUBJECT_IMAGE) : 0;
    } else if (text_equal(fact, "unproven")) {
        host->needs_health_check = true;
    } else if (text_equal(fact, "cancelled")) {
        bookings_cancel(&model->state, node);
    } else if (text_equal(fact, "broken")) {
        PUSH(sandbox.arena, &model->broken, node);
    } else {
        return false;
    }
    return true;
}

static bool observe_cluster(struct model *model, const char *fact, const char *rest)
{
    struct state *state = &model->state;
    if (text_equal(fact, "absent")) {
        *state = (struct state){ .name = state->name,
                                 .presence = ABSENT,
                                 .seen = observation_new(model->arena, VISIBILITY_LOST) };
    } else if (text_equal(fact, "foreign")) {
        state->presence = FOREIGN;
    } else if (text_equal(fact, "jobs-unknown")) {
        state->seen->visibility = VISIBILITY_NO_JOBS;
        state->seen->visibility_detail = rest;
    } else if (text_equal(fact, "blind")) {
        state->seen->visibility = VISIBILITY_NEVER;
    } else if (text_equal(fact, "controller-down") || text_equal(fact, "controller-silent")) {
        state->seen->visibility = VISIBILITY_LOST;
        state->seen->visibility_detail = rest;
        state->seen->controller_down = text_equal(fact, "controller-down");
    } else if (text_equal(fact, "provider-busy")) {
        state->seen->busy = rest;
    } else if (text_equal(fact, "approved")) {
        model->approved = true;
        model->approved_jobs = model->asked.claims;
    } else if (text_equal(fact, "refuses")) {
        model->refused |=
            1U << (text_equal(rest, "placeholders") ? ACTION_PLACEHOLDER : ACTION_RESERVE);
    } else if (text_equal(fact, "mended")) {
        model->broken.len = 0;
    } else {
        return false;
    }
    return true;
}

static const char *words_from(struct strings words, size_t first)
{
    return strings_join(sandbox.arena,
                        (struct strings){ words.items + first, words.len - first, 0 }, " ");
}

static void observe(struct replay *replay, struct strings words)
{
    struct model *model = replay->model;
    const char *fact = words.items[0];
    if (observe_cluster(model, fact, words_from(words, 1))) {
        return;
    }
    assert_true(words.len > 1);
    const char *name = words.items[1];
    if (text_equal(fact, "job")) {
        model_add_job(model, read_job(model, words));
    } else if (text_equal(fact, "ended")) {
        model_end_job(model, name);
    } else if (text_equal(fact, "reservation")) {
        PUSH(sandbox.arena, &model->state.seen->live.reservations,
             { .name = name, .nodes = expand(option(words, "on", NULL)) });
    } else if (text_equal(fact, "closed")) {
        EACH (partition, model->state.seen->live.partitions) {
            partition->state = text_equal(partition->name, name) ? "DOWN" : partition->state;
        }
    } else if (text_equal(fact, "later")) {
        int64_t seconds = 0;
        assert_true(duration_parse(name, &seconds));
        model->now += seconds;
    } else if (text_equal(fact, "history")) {
        int64_t *seconds = NEW(sandbox.arena, int64_t);
        assert_true(duration_parse(words_from(words, 2), seconds));
        map_put(sandbox.arena, &model->usual_seconds, name, seconds);
    } else if (text_equal(fact, "terraform")) {
        SCOPED(json_t) *plan =
            json_load_file(strf(sandbox.arena, "%s/%s", replay->folder, name), 0, NULL);
        assert_succeeds(changes_read(sandbox.arena, plan, &model->terraform, &sandbox.err));
    } else if (text_equal(fact, "commit")) {
        replay->spec = load_spec(replay, name);
        model->failed_checks.len = 0;
    } else {
        struct strings nodes = expand(name);
        EACH (node, nodes) {
            assert_true(observe_node(model, fact, *node, words_from(words, 2)));
        }
    }
}

static struct strings conf_lines(const struct conf *conf)
{
    return strings_split(sandbox.arena, conf_render(sandbox.arena, conf), "\n");
}

/* Global keys that stay the same are left out. */
static void print_conf(struct buf *out, const struct conf *old, const struct conf *new)
{
    struct strings before = conf_lines(old);
    struct strings after = conf_lines(new);
    EACH (line, before) {
        if (!strings_contain(after, *line)) {
            buf_printf(out, "     - %s\n", *line);
        }
    }
    EACH (line, after) {
        bool kept = strings_contain(before, *line);
        if (!kept || text_after(*line, "NodeName=") || text_after(*line, "PartitionName=")) {
            buf_printf(out, "     %c %s\n", kept ? ' ' : '+', *line);
        }
    }
}

/* gres.conf and the topology files, if the load changes them. */
static void print_node_files(struct buf *out, const struct state *before, const struct state *after)
{
    EACH (file, after->items) {
        const struct item *old = items_find(before->items, SUBJECT_FILE, file->id);
        if ((text_equal(file->id, "gres.conf") || text_after(file->id, "topology.")) &&
            !(old && text_equal(old->value, file->value))) {
            struct strings lines = strings_split(sandbox.arena, file->value, "\n");
            EACH (line, lines) {
                buf_printf(out, "       %s: %s\n", file->id, *line);
            }
        }
    }
}

/* What one `apply --timeout 0` would show and do. */
static void run_pass(struct replay *replay)
{
    struct model *model = replay->model;
    struct buf *out = &replay->page.text;
    model->failed_attempts.len = 0;
    struct turn turn = model_decide(model, replay->spec);
    report_plan(&replay->page, turn.plan);
    int round = 0;
    for (; turn.operations.len; turn = model_decide(model, replay->spec)) {
        assert_true(++round < MOST_ROUNDS);
        buf_puts(out, round == 1 ? "\n" : "");
        EACH (operation, turn.operations) {
            buf_printf(out, "%2d. %s\n", round, operation->summary);
            if (operation->target && step_changes_files(operation->steps.items[0])) {
                print_conf(out, &model->state.conf, &operation->target->conf);
                print_node_files(out, &model->state, operation->target);
            }
            model_operate(model, &turn, operation);
        }
    }
    if (round) {
        buf_puts(out, "\n");
        report_outcome(&replay->page, turn.plan);
    }
    model->failed_checks.len = 0;
    EACH (attempt, model->failed_attempts) {
        if (strings_contain(attempt->goals, GOAL_RESUME)) {
            strings_append(sandbox.arena, &model->failed_checks, attempt->nodes);
        }
    }
    hostlist_sort(&model->failed_checks);
}

static char *read_text(const struct replay *replay, const char *name)
{
    const char *path = strf(sandbox.arena, "%s/%s", replay->folder, name);
    char *text = strf(sandbox.arena, "%s", "");
    if (access(path, F_OK) == 0) {
        assert_succeeds(file_read(sandbox.arena, path, MOST_BYTES, &text, NULL, &sandbox.err));
    }
    return text;
}

static void case_gives_the_expected_plan(void **state)
{
    struct arena *arena = sandbox.arena;
    struct replay replay = {
        .folder = *state,
        .page = { .text.arena = arena, .program = "sconverge" },
    };
    replay.model = model_new(arena, load_spec(&replay, "before.yaml"));
    replay.model->now = MONDAY_AT_TEN;
    replay.spec = load_spec(&replay, "after.yaml");
    struct strings lines = strings_split(arena, read_text(&replay, "observed.txt"), "\n");
    EACH (line, lines) {
        const char *event = text_after(*line, "then ");
        if (event) {
            run_pass(&replay);
            buf_printf(&replay.page.text, "\n== %s\n\n", *line);
        }
        struct strings facts = strings_split(arena, text_or(event, *line), ";");
        EACH (fact, facts) {
            observe(&replay, strings_split(arena, *fact, " "));
        }
    }
    run_pass(&replay);

    const char *actual = buf_text(&replay.page.text);
    if (getenv("UPDATE_PLANS")) {
        assert_succeeds(file_replace(strf(arena, "%s/expected.txt", replay.folder), actual, 0644,
                                     &sandbox.err));
    }
    const char *expected = read_text(&replay, "expected.txt");
    if (!text_equal(actual, expected)) {
        print_error("Run `UPDATE_PLANS=1 make run/test_plans`, then read `git diff`.\n");
    }
    assert_string_equal(actual, expected);
}

int main(void)
{
    SCOPED_ARENA(arena);
    glob_t found;
    if (setenv("TZ", "UTC0", 1) < 0 || glob("tests/plans/*/", 0, NULL, &found) != 0) {
        return 1;
    }
    tzset();
    struct CMUnitTest *tests = NEW_ARRAY(arena, struct CMUnitTest, found.gl_pathc);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        tests[i] =
            (struct CMUnitTest){ found.gl_pathv[i], case_gives_the_expected_plan, sandbox_enter,
                                 sandbox_leave, path_absolute(arena, found.gl_pathv[i]) };
    }
    int failed = _cmocka_run_group_tests("plans", tests, found.gl_pathc, NULL, NULL);
    globfree(&found);
    return failed;
}
