#include "selfhosted/check.h"

#include <string.h>

#include "base/digest.h"
#include "base/shell.h"
#include "selfhosted/bundle.h"
#include "selfhosted/needs.h"
#include "selfhosted/operate.h"
#include "slurm/conf_render.h"
#include "slurm/value.h"

/* By how they start: keys that would make a trial reach a daemon, run a program or touch a file. */
static const char *const outward_keys[] = {
    "AccountingSto",
    "AuthAlt",
    "AuthInfo",
    "Backup",
    "BurstBuffer",
    "Control",
    "Federation",
    "JobComp",
    "EpilogSlurmctld",
    "PrologSlurmctld",
    "Resume",
    "Suspend",
    "Resv",
    "RebootProgram",
    "MailProg",
    "SlurmUser",
    "SlurmdUser",
    "SlurmdPort",
    "SlurmSchedLog",
    "StateSaveLocation",
    "SlurmctldAddr",
    "SlurmctldHost",
    "SlurmctldPort",
    "SlurmctldPidFile",
    "SlurmctldLogFile",
    "SlurmctldDebug",
    "SlurmctldPrimary",
    "SlurmctldSyslog",
    "NodeFeaturesPlugins",
};
/* Keys that name what only slurmdbd knows. */
static const char *const accounting_keys[] = { "QOS", "AllowQos", "DenyQos", "TRESBillingWeights",
                                               "PriorityWeightTRES" };

static bool is_untried(const char *key, enum key_scope scope, bool accounting)
{
    for (size_t i = 0; scope == KEY_GLOBAL && i < COUNT_OF(outward_keys); i++) {
        if (text_after(key, outward_keys[i])) {
            return true;
        }
    }
    for (size_t i = 0; accounting && i < COUNT_OF(accounting_keys); i++) {
        if (text_equal(key, accounting_keys[i])) {
            return true;
        }
    }
    /* Power saving cannot start without its programs. */
    return scope == KEY_PARTITION && text_after(key, "Suspend");
}

static struct settings select_keys(struct arena *arena, struct settings settings,
                                   enum key_scope scope, bool accounting, bool untried)
{
    struct settings selected = { 0 };
    EACH (setting, settings) {
        if (is_untried(setting->key, scope, accounting) == untried) {
            PUSH(arena, &selected, *setting);
        }
    }
    return selected;
}

static bool has_accounting(const struct conf *conf)
{
    return text_ends_with(text_or(settings_get(conf->globals, "AccountingStorageType"), ""), "dbd");
}

/* Every node is at a closed port of this host, so no name needs looking up. */
static const char *trial_conf(struct arena *arena, const struct conf *conf)
{
    bool accounting = has_accounting(conf);
    struct conf trial = { .globals =
                              select_keys(arena, conf->globals, KEY_GLOBAL, accounting, false) };
    PUSH(arena, &trial.globals, { "SlurmctldHost", "localhost(127.0.0.1)" });
    PUSH(arena, &trial.globals, { "SlurmdPort", "1" });
    PUSH(arena, &trial.globals, { "MailProg", "/bin/true" });
    EACH (node, conf->nodes) {
        PUSH(arena, &trial.nodes,
             { .name = node->name, .settings = node->settings, .addr = "127.0.0.1" });
    }
    EACH (each, conf->partitions) {
        struct conf_partition partition = *each;
        partition.settings = select_keys(arena, each->settings, KEY_PARTITION, accounting, false);
        PUSH(arena, &trial.partitions, partition);
    }
    return conf_render(arena, &trial);
}

static bool untried_keys_change(struct arena *arena, enum key_scope scope, bool accounting,
                                struct settings before, struct settings after)
{
    return settings_differences(arena, scope, select_keys(arena, before, scope, accounting, true),
                                select_keys(arena, after, scope, accounting, true))
               .len > 0;
}

static bool changes_untried(struct arena *arena, const struct conf *before,
                            const struct conf *after)
{
    bool accounting = has_accounting(after);
    bool changes =
        untried_keys_change(arena, KEY_GLOBAL, accounting, before->globals, after->globals);
    EACH (partition, after->partitions) {
        const struct conf_partition *old = conf_find_partition(before, partition->name);
        changes |=
            untried_keys_change(arena, KEY_PARTITION, accounting,
                                old ? old->settings : (struct settings){ 0 }, partition->settings);
    }
    return changes;
}

/* The kind of plugin that a key's bare words name, "" if they must name it themselves, or NULL. */
static const char *plugin_kind(const char *key)
{
    static const struct setting kinds[] = {
        { "TaskPlugin", "task" },
        { "JobSubmitPlugins", "job_submit" },
        { "CliFilterPlugins", "cli_filter" },
        { "MpiDefault", "mpi" },
        { "AuthAltTypes", "auth" },
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (text_equal(key, kinds[i].key)) {
            return kinds[i].value;
        }
    }
    return text_ends_with(key, "Type") || text_ends_with(key, "Plugin") ? "" : NULL;
}

/* A trial controller loads none of the plugins that only slurmd and jobs use. */
static void call_plugin_checks(struct script *script, const struct state *observed,
                               const struct conf *conf, struct strings changed)
{
    struct arena *arena = script->body.arena;
    const char *folders = text_or(settings_get(conf->globals, "PluginDir"),
                                  text_or(settings_get(observed->live.config, "PluginDir"), ""));
    EACH (key, changed) {
        const char *kind = plugin_kind(*key);
        const struct slurm_key *known = slurm_key_find(KEY_GLOBAL, *key);
        if (!kind || !known || slurm_key_status(known, observed->slurm_version, NULL) != KEY_OK) {
            continue;
        }
        struct strings names = strings_split(arena, settings_get(conf->globals, *key), ",");
        EACH (name, names) {
            char *file = strchr(*name, '/') ? strf(arena, "%s.so", *name)
                                            : strf(arena, "%s/%s.so", kind, *name);
            *strchr(file, '/') = '_';
            /* From 23.11 "none" is the absence of a plugin. */
            if (*file != '_' && !text_ends_with(file, "_none.so")) {
                shell_call(&script->body, ARGV("require_plugin", folders,
                                               strf(arena, "%s=%s", *key, *name), file));
            }
        }
    }
}

/* What is wrong if a key names a file of ours that the bundle drops, or NULL. */
static const char *find_dropped(const struct connection *connection, struct arena *arena,
                                const struct conf *conf, struct named_texts bundle)
{
    EACH (setting, conf->globals) {
        if (bundle_text_at(connection, connection->on_disk, setting->value) &&
            !bundle_text_at(connection, bundle, setting->value)) {
            return strf(arena,
                        "%s names %s, which the spec drops: keep it under scripts or files, or "
                        "remove the key too",
                        setting->key, setting->value);
        }
    }
    return NULL;
}

static struct script checking(struct arena *arena, struct named_texts bundle)
{
    struct script script = script_calling(arena, NULL, TOPIC_CHECK, ARGV("check_begin"));
    bundle_call_stage(&script, bundle);
    return script;
}

struct verdict_on_files {
    struct outcome outcome;
    bool tried;
};

static struct verdict_on_files judge(struct connection *connection, struct arena *arena,
                                     const struct state *observed, const struct state *state,
                                     struct named_texts bundle)
{
    struct strings changed =
        settings_differences(arena, KEY_GLOBAL, observed->conf.globals, state->conf.globals);
    struct script script = checking(arena, bundle);
    script.host = connection_controller(connection);
    shell_call(&script.body, ARGV("check_syntax"));
    call_plugin_checks(&script, observed, &state->conf, changed);
    shell_call(&script.body,
               ARGV("section", "trial", "check_start", trial_conf(arena, &state->conf)));
    const struct reply reply = remote_run(connection, arena, script);
    const struct section *trial = reply_section(&reply, "trial");
    struct verdict_on_files verdict = { reply_outcome(arena, &reply), true };
    if (verdict.outcome.result == RESULT_DONE && trial && trial->status) {
        /* If the files that run now fail too, the trial is at fault: it lacks something here. */
        script = checking(arena, bundle_of(connection, arena, observed));
        buf_printf(&script.body, "check_start %s || exit\n",
                   shell_quote(arena, trial_conf(arena, &observed->conf)));
        verdict.tried = observed->sight == SIGHT_LOST ||
                        on_controller(connection, arena, script).result != RESULT_FAILED;
        if (verdict.tried) {
            verdict.outcome = (struct outcome){ .result = RESULT_FAILED, .detail = trial->errors };
        }
    }
    if (verdict.outcome.result == RESULT_DONE) {
        verdict.outcome = needs_check(connection, arena, observed, state, bundle);
    }
    return verdict;
}

struct outcome check_files(struct connection *connection, struct arena *arena,
                           const struct state *observed, const struct state *state, bool *thorough)
{
    struct named_texts bundle = bundle_of(connection, arena, state);
    const char *dropped = find_dropped(connection, arena, &state->conf, bundle);
    if (dropped) {
        return (struct outcome){ .result = RESULT_FAILED, .detail = dropped };
    }
    const char *digest = digest_hex(arena, bundle_digests(arena, bundle));
    struct verdict_on_files *verdict = map_get(&connection->verdicts, digest);
    if (!verdict) {
        struct verdict_on_files fresh = judge(connection, arena, observed, state, bundle);
        if (fresh.outcome.result == RESULT_REFUSED) {
            return fresh.outcome;
        }
        if (fresh.outcome.result == RESULT_FAILED) {
            fresh.outcome.detail = strf(connection->arena, "Slurm refuses the configuration: %s",
                                        fresh.outcome.detail);
        }
        verdict = NEW(connection->arena, struct verdict_on_files);
        *verdict = fresh;
        map_put(connection->arena, &connection->verdicts, text_dup(connection->arena, digest),
                verdict);
    }
    *thorough = verdict->tried && !changes_untried(arena, &observed->conf, &state->conf);
    return verdict->outcome;
}

/* The end of the way is checked first, so that no node is drained for a change that cannot load. */
int selfhosted_preview(struct connection *connection, struct arena *arena,
                       const struct state *observed, const struct state *desired, struct plan *plan,
                       struct error *err)
{
    struct step_refs steps = { 0 };
    EACH (step, plan->steps) {
        bool loads = step_changes_files(step) && step->subject != SUBJECT_CONTROLLER;
        if ((loads || step->op == OP_CREATE) && !step->failure) {
            PUSH(arena, &steps, step);
        }
    }
    bool thorough = false;
    struct outcome outcome = { .result = RESULT_DONE };
    if (steps.len) {
        outcome = check_files(connection, arena, observed, desired, &thorough);
    }
    if (outcome.result == RESULT_REFUSED) {
        return fail(err, ERR_UNREACHABLE, "%s", outcome.detail);
    }
    for (size_t i = 0; outcome.result == RESULT_FAILED && i < steps.len; i++) {
        plan_fail_step(arena, plan, steps.items[i], outcome.detail);
    }
    return 0;
}
