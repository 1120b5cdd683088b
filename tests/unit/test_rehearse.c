/* The small copy of a spec that `rehearse` runs, and its report. */
#include "base/zone.h"
#include "local/provider.h"
#include "rehearse/copy.h"
#include "rehearse/sample.h"
#include "report/rehearsal.h"
#include "slurm/accounting.h"
#include "slurm/hostlist.h"
#include "spec/from_text.h"
#include "spec_fixture.h"

#define LUA "files: {job_submit.lua: 'return 0'}\n"

/* The fixture refuses warnings, which real specs have. */
static const struct spec *load(const char *text)
{
    fixture_write("a.yaml", text);
    const struct loaded loaded = fixture_load("a.yaml");
    assert_string_equal(loaded.diags.errors ? fixture_report(&loaded) : "", "");
    return sample_name_hidden_nodes(sandbox.arena, loaded.clusters.items[0].spec);
}

static const char *sample_of(const char *before, const char *after)
{
    const struct spec *old = before ? load(before) : NULL;
    return hostlist_fold(sandbox.arena,
                         sample_choose(sandbox.arena, old, load(after), ARGV("login")).nodes);
}

static struct copy copy_of(const struct spec *spec, const struct spec *base, bool skips_scripts)
{
    const struct copy_request request = {
        .spec = spec,
        .base = base,
        .nodes = sample_choose(sandbox.arena, base, spec, ARGV("login")).nodes,
        .slurm_version = 2205,
        .conf_dir = "/copy",
        .skips_scripts_of = skips_scripts ? base : NULL,
    };
    return copy_make(sandbox.arena, &request);
}

/* The copy must be a valid spec by itself. */
static const struct spec *read_copy(struct copy copy)
{
    const struct platform *const platforms[] = {
        provider_local.for_rehearsals(sandbox.arena).provider->platform, NULL
    };
    struct diags diags = { .arena = sandbox.arena };
    const struct spec *spec = spec_from_text(sandbox.arena, "copy", copy.json, platforms, &diags);
    assert_string_equal(spec ? "" : diags.items[0].message, "");
    return spec;
}

static const char *subjects(struct trials trials, enum trial_result result, bool only_changed)
{
    struct strings names = { 0 };
    EACH (trial, trials) {
        if (trial->result == result && (trial->changed || !only_changed)) {
            PUSH(sandbox.arena, &names, trial->subject);
        }
    }
    strings_sort_unique(&names);
    return strings_join(sandbox.arena, names, " ");
}

static void the_sample_has_each_set_partition_and_change(void **state)
{
    (void)state;
#define BIG(last) CLUSTER SSH_PROVIDER "hosts: n[1-" last "]\n"
    assert_string_equal(sample_of(NULL, BIG("5000")), "n[1-2]");
    assert_string_equal(sample_of(BIG("5000"), BIG("5100")), "n[1-2,5001]");
    assert_string_equal(sample_of(BIG("5000"), BIG("4000")), "n[1-2,4001]");
    assert_string_equal(
        sample_of(NULL, BIG("99") "partitions: {a: {nodes: ALL}, b: {nodes: 'n[70-80]'}}\n"),
        "n[1,70]");
    assert_string_equal(sample_of(NULL, CLUSTER SSH_PROVIDER
                                  "nodeSets: {a: {hosts: 'login,a[1-9]'}, b: {hosts: b1}}\n"),
                        "a[1-2],b1");
#define DEVICES(files)                                                                             \
    BIG("99")                                                                                      \
    "plan: {gpus: 2}\nfiles:\n  gres.conf: |\n"                                                    \
    "    NodeName=n[1-49] Name=gpu File=/dev/g[0-1]\n    NodeName=n[50-99] Name=gpu "              \
    "File=/dev/g" files "\n"
    assert_string_equal(sample_of(DEVICES("[0-1]"), DEVICES("[1-2]")), "n[1,50]");
    assert_string_equal(sample_of(NULL, TIR), "workers-[0-1]");
}

static void the_sample_is_bounded_and_names_what_it_leaves_out(void **state)
{
    (void)state;
    struct buf text = { .arena = sandbox.arena };
    buf_puts(&text, CLUSTER SSH_PROVIDER "nodeSets:\n");
    for (int i = 10; i < 10 + SAMPLE_MAX_NODES + 1; i++) {
        buf_printf(&text, "  s%d: {hosts: 'r%dn[1-9]'}\n", i, i);
    }
    const struct spec *before = load(buf_text(&text));
    const struct sample same = sample_choose(sandbox.arena, NULL, before, ARGV("login"));
    assert_int_equal(same.nodes.len, SAMPLE_MAX_NODES);
    assert_string_equal(strings_join(sandbox.arena, same.sets_left_out, " "), "s34");
    assert_false(same.misses_changes);
    buf_puts(&text, "plan: {cpus: 4}\n");
    assert_true(
        sample_choose(sandbox.arena, before, load(buf_text(&text)), ARGV("login")).misses_changes);
}

static void the_copy_keeps_what_slurm_can_try_and_names_the_rest(void **state)
{
    (void)state;
    const struct copy copy = copy_of(
        load(CLUSTER
             "provider: {type: ssh, controller: real-ctl, confDir: /opt/conf}\nslurmVersion: "
             "'25.11'\n"
             "hosts: n[1-900]\nplan: {cpus: 64, gpus: 2}\nnodeConf: {NodeAddr: 'real[1-900]', "
             "Features: ib, State: CLOUD}\n"
             "partitions: {DEFAULT: {maxTime: 60}, a: {nodes: 'n[1-5]', minNodes: 4}}\n"
             "volumes: {v: {type: nfs, source: 'real-nfs:/v', mount: /v}}\n"
             "hooks: {healthCheck: real-hook}\nscripts: {epilog: 'true', lifecycle: real-setup}\n"
             "slurmConf: {ProctrackType: proctrack/pgid, SwitchType: switch/none, KillWait: 7, "
             "PrologFlags: 'Alloc,X11', "
             "HashPlugin: hash/sha3,\n"
             "  JobSubmitPlugins: 'lua,site', Prolog: /opt/conf/pro.sh, TaskProlog: /site/task}\n"
             "files: {job_submit.lua: 'return 0', pro.sh: '#!/bin/sh', plugstack.conf: 'required "
             "/real.so',\n"
             "  gres.conf: 'Name=gpu File=/dev/g[0-1] Cores=0-31'}\n"),
        NULL, false);
    const struct spec *spec = read_copy(copy);
    const struct settings globals = spec->conf.globals;
    assert_null(strstr(copy.json, "real"));
    assert_null(settings_get(globals, "ProctrackType"));
    assert_string_equal(settings_get(globals, "KillWait"), "7");
    assert_string_equal(settings_get(globals, "SchedulerParameters"), "batch_sched_delay=0");
    assert_string_equal(settings_get(globals, "PrologFlags"), "Alloc");
    assert_string_equal(settings_get(globals, "JobSubmitPlugins"), "lua");
    assert_string_equal(settings_get(globals, "Prolog"), "/copy/pro.sh");
    assert_int_equal(spec->conf.nodes.len, 2);
    assert_string_equal(settings_get(spec->conf.nodes.items[0].settings, "Features"), "ib");
    assert_string_equal(settings_get(spec->conf.nodes.items[0].settings, "Gres"), "gpu:2");
    assert_non_null(settings_get(spec->conf.partitions.items[0].settings, "MaxTime"));
    assert_string_equal(named_text_find(spec->files, "gres.conf"), "Name=gpu File=/dev/g[0-1]\n");
    assert_string_equal(strings_join(sandbox.arena, copy.devices, " "), "/dev/g0 /dev/g1");
    assert_string_equal(strings_join(sandbox.arena, copy.folders, " "), "/v");
    assert_string_equal(
        subjects(copy.notes, TRIAL_NOT_TRIED, false),
        "HashPlugin JobSubmitPlugins ProctrackType PrologFlags TaskProlog files.plugstack.conf "
        "hooks "
        "nodeSets.workers.State partitions.a.MinNodes provider scripts.lifecycle slurmVersion");
    assert_string_equal(
        subjects(copy.notes, TRIAL_STOOD_IN, false),
        "SlurmctldHost nodeSets.workers.NodeAddr the devices and Cores of gres.conf volumes.v");
}

static void a_plugin_whose_file_the_change_removes_is_kept_so_that_it_fails(void **state)
{
    (void)state;
    const struct spec *with = load(SSH "slurmConf: {JobSubmitPlugins: lua}\n" LUA);
    const struct spec *without = load(SSH "slurmConf: {JobSubmitPlugins: lua}\n");
    assert_null(
        settings_get(read_copy(copy_of(without, NULL, false))->conf.globals, "JobSubmitPlugins"));
    assert_contains(copy_of(without, with, false).json, "JobSubmitPlugins");
}

static void only_what_the_real_database_may_have_gets_a_stand_in(void **state)
{
    (void)state;
#define WITH_QOS(names)                                                                            \
    SSH "slurmConf: {AccountingStorageType: accounting_storage/slurmdbd, "                         \
        "AccountingStorageHost: real-db}\n"                                                        \
        "accounting: {qos: {short: {}}, accounts: {astro: {users: [mei]}}}\n"                      \
        "checks: {job: {user: mei, options: -A ops}}\n"                                            \
        "partitions: {a: {nodes: ALL, allowQos: '" names "'}}\n"
    const struct spec *base = load(WITH_QOS("short,legacy"));
    const struct copy copy = copy_of(load(WITH_QOS("short,legacy,absent")), base, false);
    const struct accounting *accounting = read_copy(copy)->accounting;
    assert_null(strstr(copy.json, "real-db"));
    assert_non_null(accounting_find(accounting, RECORD_QOS, "legacy"));
    assert_null(accounting_find(accounting, RECORD_QOS, "absent"));
    assert_non_null(accounting_find_member(accounting, "mei", "astro", NULL));
    assert_non_null(accounting_find_member(accounting, "slurm", "astro", NULL));
    assert_non_null(accounting_find_member(accounting, "slurm", "ops", NULL));
}

static void reservations_keep_their_days_and_a_shared_node(void **state)
{
    (void)state;
    const struct spec *spec =
        load(CLUSTER SSH_PROVIDER
             "hosts: n[1-99]\nslurmReservations:\n"
             "  a: {nodes: 'n[10-20]', users: [mei], startTime: 2027-01-11T09:00, duration: 60, "
             "flags: [weekly]}\n"
             "  b: {nodes: 'n[20-30]', flags: [maint], startTime: 2027-06-01T00:00, duration: 60}\n"
             "  past: {nodes: n1, flags: [maint], startTime: 2020-01-01T00:00, duration: 60}\n");
    struct copy_request request = { .spec = spec, .slurm_version = 2205, .conf_dir = "/copy" };
    request.nodes = sample_choose(sandbox.arena, NULL, spec, ARGV("login")).nodes;
    assert_true(zone_parse(NULL, "2027-01-20T00:00", &request.now));
    request.shift_seconds = copy_reservation_shift(spec, NULL, request.now);
    const struct copy copy = copy_make(sandbox.arena, &request);
    const struct reservations copied = read_copy(copy)->reservations;
    assert_int_equal(copied.len, 2);
    assert_string_equal(zone_format(sandbox.arena, NULL, copied.items[0].start_time),
                        "2027-01-25T09:00");
    assert_string_equal(hostlist_fold(sandbox.arena, copied.items[0].nodes), "n[10,20]");
    assert_string_equal(hostlist_fold(sandbox.arena, copied.items[1].nodes), "n[20-21]");
    assert_string_equal(subjects(copy.notes, TRIAL_NOT_TRIED, false),
                        "provider slurmReservations.a.users");
}

static void only_the_scripts_of_the_base_are_skipped(void **state)
{
    (void)state;
    const struct spec *base =
        load(SSH "scripts: {prolog: old, taskProlog: \"#!/usr/bin/python3\\nold\"}\n");
    const struct spec *head = load(SSH "scripts: {prolog: \"#!/bin/sh\\nnew\", epilog: added, "
                                       "taskProlog: \"#!/usr/bin/python3\\nold\"}\n");
    const struct spec *spec = read_copy(copy_of(head, base, true));
    assert_contains(named_text_find(spec->scripts, "prolog"), "#!/bin/sh\nexit 0; new");
    assert_string_equal(named_text_find(spec->scripts, "taskProlog"), "#!/bin/sh\nexit 0\n");
    assert_null(strstr(named_text_find(spec->scripts, "epilog"), "exit"));
}

static void a_change_that_was_not_tried_does_not_pass(void **state)
{
    (void)state;
    const struct copy old = copy_of(
        load(SSH "hooks: {healthCheck: a}\nslurmConf: {UsePAM: 1, Epilog: /e}\n"), NULL, false);
    const struct copy new = copy_of(
        load(SSH "hooks: {healthCheck: b}\nslurmConf: {UsePAM: 1, Prolog: /p}\n"), NULL, false);
    struct rehearsal rehearsal = { .trials = trials_compare(sandbox.arena, old.notes, new.notes) };
    assert_string_equal(subjects(rehearsal.trials, TRIAL_NOT_TRIED, true), "Epilog Prolog hooks");
    trials_add(sandbox.arena, &rehearsal.trials, TRIAL_PASSED, "check job", "on n1");
    assert_int_equal(rehearsal_verdict(&rehearsal), REHEARSAL_INCOMPLETE);

    rehearsal.trials = trials_compare(sandbox.arena, new.notes, new.notes);
    assert_int_equal(rehearsal_verdict(&rehearsal), REHEARSAL_INCOMPLETE);
    trials_add(sandbox.arena, &rehearsal.trials, TRIAL_PASSED, "check job", "on n1");
    assert_int_equal(rehearsal_verdict(&rehearsal), REHEARSAL_PASSED);
}

static void markdown_puts_failures_first_and_fits_beside_a_plan(void **state)
{
    (void)state;
    struct rehearsals all = { 0 };
    for (int i = 0; i < 300; i++) {
        struct rehearsal one = { .name = strf(sandbox.arena, "c%d", i), .provider = "ssh" };
        trials_add(sandbox.arena, &one.trials, i == 299 ? TRIAL_FAILED : TRIAL_PASSED, "check job",
                   "```\n@all");
        PUSH(sandbox.arena, &all, one);
    }
    const char *text = report_rehearsals_markdown(sandbox.arena, all);
    assert_contains(
        text,
        "failed for 1 cluster; passed for 299 clusters\n\n````diff\nc299 (ssh): failed\n- failed");
    assert_contains(text, "Cut to fit");
    assert_true(strlen(text) <= REHEARSAL_MARKDOWN_BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(the_sample_has_each_set_partition_and_change),
        SANDBOXED(the_sample_is_bounded_and_names_what_it_leaves_out),
        SANDBOXED(the_copy_keeps_what_slurm_can_try_and_names_the_rest),
        SANDBOXED(a_plugin_whose_file_the_change_removes_is_kept_so_that_it_fails),
        SANDBOXED(only_what_the_real_database_may_have_gets_a_stand_in),
        SANDBOXED(reservations_keep_their_days_and_a_shared_node),
        SANDBOXED(only_the_scripts_of_the_base_are_skipped),
        SANDBOXED(a_change_that_was_not_tried_does_not_pass),
        SANDBOXED(markdown_puts_failures_first_and_fits_beside_a_plan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
