#include "rehearse/rehearse.h"

#include <assert.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "rehearse/copy.h"
#include "rehearse/memory_watch.h"
#include "rehearse/sample.h"
#include "rehearse/sandbox.h"
#include "rehearse/stages.h"
#include "spec/from_text.h"

/* The command line of the half that runs in the sandbox. */
#define INSIDE ARGV(SANDBOX_PROGRAM, "rehearse", "--state-dir", SANDBOX_STATE_DIR)

enum {
    PROBE_TIMEOUT_MS = 60 * 1000
};

static struct rehearsal_provider find_provider(struct arena *arena,
                                               const struct provider *const *providers)
{
    while (*providers && !(*providers)->for_rehearsals) {
        providers++;
    }
    assert(*providers);
    return (*providers)->for_rehearsals(arena);
}

/* Inside the sandbox */

/* A path that cannot be made, as under /usr, is skipped: Slurm or the script then names it. */
static void make_stand_ins(struct arena *arena, const json_t *request, const char *conf_dir)
{
    struct error ignored;
    const struct strings folders = json_get_strings(arena, request, "folders");
    EACH (folder, folders) {
        if (folder_make(*folder, 0755, &ignored) < 0) {
            log_event(LOG_WARNING, NULL, "%s", ignored.message);
        }
    }
    /* Scripts name their neighbours by the real folder, as in dofile("/etc/slurm/limits.lua"). */
    const char *real_conf_dir = json_get_text(arena, request, "realConfDir");
    struct strings links = json_get_strings(arena, request, "devices");
    PUSH(arena, &links, real_conf_dir);
    EACH (link, links) {
        const char *slash = strrchr(*link, '/');
        const char *parent = slash ? text_slice(arena, *link, (size_t)(slash - *link) + 1) : "/";
        if (folder_make(parent, 0755, &ignored) < 0 ||
            symlink(*link == real_conf_dir ? conf_dir : "/dev/null", *link) < 0) {
            log_event(LOG_WARNING, NULL, "cannot make %s", *link);
        }
    }
}

int rehearse_inside(struct arena *arena, const struct provider *const *providers, struct error *err)
{
    const struct rehearsal_provider local = find_provider(arena, providers);
    const struct platform *const platforms[] = { local.provider->platform, NULL };
    SCOPED(json_t) *request = json_loadf(stdin, 0, NULL);
    if (sandbox_finish(err) < 0) {
        return -1;
    }
    const char *before = json_get_text(arena, request, "before");
    const char *after = json_get_text(arena, request, "after");
    if (!after) {
        /* rehearser_prepare only asks which Slurm is here. */
        return process_replace(ARGV("slurmctld", "-V"), err);
    }
    if (memory_watch_start(err) < 0) {
        return -1;
    }
    struct stages_input input = { .provider = local.provider,
                                  .state_dir = SANDBOX_STATE_DIR,
                                  .needs_base = json_get_bool(request, "needsBase") };
    if (spec_from_json(arena, after, platforms, &input.after, err) < 0 ||
        (before && spec_from_json(arena, before, platforms, &input.before, err) < 0)) {
        return error_prefix(err, "cannot read the copy");
    }
    input.conf_dir = local.conf_dir(arena, input.state_dir, input.after->name);
    make_stand_ins(arena, request, input.conf_dir);
    SCOPED(json_t) *trials = trials_to_json(stages_run(arena, &input));
    puts(json_to_text(arena, trials));
    return 0;
}

/* Outside it */

int rehearser_prepare(struct arena *arena, struct rehearser *rehearser, struct error *err)
{
    const struct command_result result = sandbox_run(arena, INSIDE, "{}", PROBE_TIMEOUT_MS);
    if (!result.status &&
        slurm_version_parse(text_trim(arena, result.out), &rehearser->slurm_version)) {
        return 0;
    }
    const char *cause = command_failure(arena, &result);
    if (strstr(cause, "slurmctld")) {
        return fail(
            err, ERR_SYSTEM,
            "a rehearsal needs Slurm under /usr (%s). On Debian: apt install slurmctld slurmd "
            "slurm-client munge",
            cause);
    }
    return fail(
        err, ERR_SYSTEM,
        "cannot make the sandbox, and a spec's code runs only there: %s. It needs bubblewrap and "
        "unprivileged user namespaces, which a container has only if it is privileged",
        cause);
}

static const char *replace_all(struct arena *arena, const char *text, const char *old,
                               const char *new)
{
    struct buf out = { .arena = arena };
    for (const char *found = NULL; (found = strstr(text, old)); text = found + strlen(old)) {
        buf_printf(&out, "%.*s%s", (int)(found - text), text, new);
    }
    buf_puts(&out, text);
    return buf_text(&out);
}

static const char *why_it_ended(struct arena *arena, const struct rehearser *rehearser,
                                const struct command_result *result)
{
    if (result->timed_out) {
        return strf(arena, "it did not end within --timeout %s. Its last words: %s",
                    duration_format(arena, rehearser->timeout_seconds),
                    text_tail(arena, result->err, 1));
    }
    if (result->status == MEMORY_WATCH_STATUS) {
        return strf(arena,
                    "its processes and files took more than %d GiB of memory, so it was stopped: "
                    "look for a script or check that needs so much",
                    MEMORY_WATCH_GIB);
    }
    return strf(arena, "it ended with status %d: %s", result->status,
                text_tail(arena, result->err, 20));
}

/* `old` is all zeroes if there is no base. */
static struct trials run_copies(struct arena *arena, const struct rehearser *rehearser,
                                const char *conf_dir, struct copy old, struct copy new,
                                bool needs_base)
{
    strings_append(arena, &new.folders, old.folders);
    strings_append(arena, &new.devices, old.devices);
    strings_sort_unique(&new.devices);
    SCOPED(json_t) *request =
        json_pack("{sb ss? ss ss so so}", "needsBase", needs_base, "before", old.json, "after",
                  new.json, "realConfDir", new.real_conf_dir, "folders",
                  json_from_strings(new.folders), "devices", json_from_strings(new.devices));
    const struct command_result result =
        sandbox_run(arena, INSIDE, json_to_text(arena, request), rehearser->timeout_seconds * 1000);
    SCOPED(json_t) *reply = json_loads(result.out, 0, NULL);
    struct trials trials = { 0 };
    if (result.status || !trials_from_json(arena, reply, &trials)) {
        trials = (struct trials){ 0 };
        trials_add(arena, &trials, TRIAL_FAILED, "the rehearsal",
                   why_it_ended(arena, rehearser, &result));
    }
    EACH (trial, trials) {
        trial->detail = replace_all(arena, trial->detail, conf_dir, new.real_conf_dir);
    }
    return trials;
}

/* False if the base did not start, and may do so without its scripts. The first trial says why. */
static bool try_copies(struct arena *arena, const struct rehearser *rehearser,
                       struct copy_request request, struct trials *trials)
{
    const struct copy new = copy_make(arena, &request);
    request.spec = request.base;
    request.base = NULL;
    const struct copy old = request.spec ? copy_make(arena, &request) : (struct copy){ 0 };
    bool may_retry = old.runs_scripts && !request.skips_scripts_of;
    *trials = run_copies(arena, rehearser, request.conf_dir, old, new, may_retry);
    const struct trials notes = trials_compare(arena, old.json ? old.notes : new.notes, new.notes);
    EACH (note, notes) {
        PUSH(arena, trials, *note);
    }
    const struct trial *first = trials->items;
    return !may_retry || first->result == TRIAL_PASSED || !text_equal(first->subject, STAGE_BASE);
}

/* Why there is nothing to start, or NULL. */
static const char *find_obstacle(const struct spec *spec)
{
    if (!(spec->platform->features & FEATURE_SLURM)) {
        return "someone else manages its Slurm";
    }
    if (spec->state != SPEC_PRESENT) {
        return "the spec deletes or stops the cluster";
    }
    return spec->conf.nodes.len ? NULL : "the spec declares no node";
}

static void note_sample(struct arena *arena, const struct spec *spec, struct sample sample,
                        struct trials *trials)
{
    if (sample.sets_left_out.len) {
        trials_add(arena, trials, TRIAL_NOT_TRIED,
                   strf(arena, "the sets %s", strings_join(arena, sample.sets_left_out, ", ")),
                   strf(arena, "a copy has at most %d nodes", SAMPLE_MAX_NODES));
    }
    if (sample.misses_changes) {
        trials_add_gap(arena, trials, "some changes of nodes",
                       strf(arena, "a copy has at most %d nodes", SAMPLE_MAX_NODES));
    }
    if (!text_equal(spec->platform->name, "local")) {
        trials_add(arena, trials, TRIAL_STOOD_IN, "keys that the spec does not set",
                   "they have the defaults of provider local");
    }
    trials_add(arena, trials, TRIAL_STOOD_IN, "CPUs, memory, GPUs and root",
               "hardware is only declared, and scripts and jobs run as an ordinary user");
}

struct rehearsal rehearse(struct arena *arena, const struct rehearser *rehearser,
                          const struct spec *before, const struct spec *after)
{
    struct rehearsal rehearsal = { after->name, after->platform->name,
                                   .slurm_version = rehearser->slurm_version };
    EACH (set, after->sets) {
        rehearsal.real_nodes += (size_t)set->workers;
    }
    before = sample_name_hidden_nodes(arena, before);
    after = sample_name_hidden_nodes(arena, after);
    before = before && !find_obstacle(before) ? before : NULL;
    if (find_obstacle(after)) {
        trials_add_gap(arena, &rehearsal.trials, "the cluster", find_obstacle(after));
        return rehearsal;
    }
    const struct rehearsal_provider local = find_provider(arena, rehearser->providers);
    const struct sample sample = sample_choose(arena, before, after, local.reserved_names);
    struct copy_request request = {
        .spec = after,
        .base = before,
        .with_accounting = after->accounting || (before && before->accounting),
        .nodes = sample.nodes,
        .slurm_version = rehearser->slurm_version,
        .now = clock_now(),
        .conf_dir = local.conf_dir(arena, SANDBOX_STATE_DIR, after->name),
    };
    request.shift_seconds = copy_reservation_shift(after, before, request.now);
    rehearsal.nodes = sample.nodes;
    if (!try_copies(arena, rehearser, request, &rehearsal.trials)) {
        const char *cause = rehearsal.trials.items[0].detail;
        request.skips_scripts_of = before;
        try_copies(arena, rehearser, request, &rehearsal.trials);
        trials_add(arena, &rehearsal.trials, TRIAL_NOT_TRIED, "the base with its scripts", cause);
    }
    note_sample(arena, after, sample, &rehearsal.trials);
    return rehearsal;
}
