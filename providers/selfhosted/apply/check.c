#include "selfhosted/apply/check.h"

#include "base/digest.h"
#include "base/shell.h"
#include "remote/remote.h"
#include "selfhosted/apply/operate.h"
#include "selfhosted/apply/requirements.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/secret_files.h"
#include "selfhosted/trial_conf.h"
#include "slurm/value.h"

/* What is wrong if a key names a file of ours that the change removes, or NULL. */
static const char *find_dropped(const struct change *change)
{
    const struct connection *connection = change->connection;
    EACH (setting, change->target->conf.globals) {
        if (bundle_text_at(connection, connection->snapshot->on_disk, setting->value) &&
            !bundle_text_at(connection, change->bundle, setting->value)) {
            return strf(change->arena,
                        "%s names %s, which the spec drops: keep it under scripts or files, or "
                        "remove the key too",
                        setting->key, setting->value);
        }
    }
    return NULL;
}

/* The first key that is new or changed, and that this release cannot read; or NULL. */
static const char *find_unreadable(struct arena *arena, int version, enum key_scope scope,
                                   struct settings before, struct settings after)
{
    EACH (setting, after) {
        const struct slurm_key *key = slurm_key_find(scope, setting->key);
        if (key && !text_equal(settings_get(before, setting->key), setting->value) &&
            (slurm_key_status(key, version, setting->value) == KEY_TOO_NEW ||
             slurm_value_check(arena, key, version, setting->value).message)) {
            return strf(arena, "%s=%s", setting->key, setting->value);
        }
    }
    return NULL;
}

/*
 * Finds a new key or value that the oldest node's Slurm cannot read. Nodes report their release to
 * slurmctld, so this also covers those that we never log in to.
 */
static const char *find_too_new(const struct change *change)
{
    struct arena *arena = change->arena;
    const struct state *observed = change->observed;
    const char *oldest = NULL;
    int version = observed->slurm_version;
    EACH (node, observed->seen->live.nodes) {
        int own = 0;
        if (slurm_version_parse(settings_get(node->reported, "Version"), &own) && own < version &&
            (state_node(change->target, node->name) || node->flags & NODE_DYNAMIC)) {
            oldest = node->name;
            version = own;
        }
    }
    if (!oldest) {
        return NULL;
    }
    const struct conf *after = &change->target->conf;
    const char *found =
        find_unreadable(arena, version, KEY_GLOBAL, observed->conf.globals, after->globals);
    EACH (partition, after->partitions) {
        const struct conf_partition *old = conf_find_partition(&observed->conf, partition->name);
        found = text_or(found, find_unreadable(arena, version, KEY_PARTITION,
                                               old ? old->settings : (struct settings){ 0 },
                                               partition->settings));
    }
    EACH (node, after->nodes) {
        const struct conf_node *old = state_node(observed, node->name);
        found = text_or(found, find_unreadable(arena, version, KEY_NODE,
                                               old ? old->settings : (struct settings){ 0 },
                                               node->settings));
    }
    return found ? strf(arena,
                        "%s runs Slurm %s, which cannot read %s, so its slurmd and clients would "
                        "fail: upgrade Slurm on every host first",
                        oldest, slurm_version_format(arena, version), found)
                 : NULL;
}

/* Slurm would keep the jobs that it has, but refuse each new one. */
static const char *find_queue_too_long(const struct change *change)
{
    const char *value = settings_get(change->target->conf.globals, "MaxJobCount");
    size_t jobs = change->observed->seen->live.jobs.len;
    uint64_t most = 0;
    if (!strings_contain(change->keys, "MaxJobCount") || !slurm_number_parse(value, &most) ||
        most > jobs) {
        return NULL;
    }
    return strf(change->arena,
                "with MaxJobCount=%s Slurm would take no new job, since the queue has %s: raise it",
                value, text_count(change->arena, jobs, "job"));
}

static struct script starting_controller(struct arena *arena, const struct conf *conf,
                                         struct named_texts bundle)
{
    struct script script = script_calling(arena, NULL, TOPIC_TRIAL, ARGV("trial_begin"));
    bundle_call_stage(&script, bundle);
    shell_call(&script.body, ARGV("require_readable"));
    shell_call(&script.body,
               ARGV("or_exit", "require_controller_start", trial_conf_whole(arena, conf)));
    return script;
}

static struct outcome try_controller(struct connection *connection, const struct change *change)
{
    struct arena *arena = change->arena;
    const struct state *observed = change->observed;
    struct outcome outcome = on_controller(
        connection, arena, starting_controller(arena, &change->target->conf, change->bundle));
    if (outcome.result != RESULT_FAILED) {
        return outcome;
    }
    const struct script with_old_files =
        starting_controller(arena, &observed->conf, bundle_of(connection, arena, observed));
    bool its_own_fault = observed->seen->visibility != VISIBILITY_LOST &&
                         on_controller(connection, arena, with_old_files).result == RESULT_FAILED;
    outcome.detail =
        its_own_fault
            ? strf(arena,
                   "cannot check the files: a trial slurmctld on %s does not start, even with the "
                   "files that run now: %s",
                   connection_controller(connection), outcome.detail)
            : strf(arena, "Slurm refuses the configuration: %s", outcome.detail);
    return outcome;
}

static struct outcome judge(struct connection *connection, const struct change *change)
{
    const char *problem =
        text_or(find_dropped(change), text_or(find_too_new(change), find_queue_too_long(change)));
    if (problem) {
        return (struct outcome){ .result = RESULT_FAILED, .detail = problem };
    }
    struct outcome outcome = try_controller(connection, change);
    if (outcome.result == RESULT_DONE) {
        outcome = requirements_check(connection, change);
    }
    outcome.nodes = (struct strings){ 0 };
    return outcome;
}

struct outcome check_files(struct connection *connection, const struct change *change)
{
    const char *digest = digest_hex(change->arena, bundle_digests(change->arena, change->bundle));
    struct outcome *verdict = map_get(&connection->checks->verdicts, digest);
    if (verdict) {
        return *verdict;
    }
    struct outcome outcome = judge(connection, change);
    if (outcome.result != RESULT_REFUSED) {
        verdict = NEW(connection->arena, struct outcome);
        *verdict = outcome;
        verdict->detail = text_dup(connection->arena, outcome.detail);
        map_put(connection->arena, &connection->checks->verdicts,
                text_dup(connection->arena, digest), verdict);
    }
    return outcome;
}

/* Checks the spec's final files, so that no node is drained for a change that could never load. */
int selfhosted_preview(struct connection *connection, struct arena *arena,
                       const struct state *observed, const struct state *desired, struct plan *plan,
                       struct error *err)
{
    struct step_refs steps = { 0 };
    EACH (step, plan->steps) {
        /* The other files may need this new secret file, so they are checked once it is written. */
        if (secret_file_needs_trial(step) && step->verb == VERB_ADD) {
            return 0;
        }
        bool loads = step_changes_files(step) && step->subject != SUBJECT_CONTROLLER;
        if ((loads || step->op == OP_CREATE) && !step->failure) {
            PUSH(arena, &steps, step);
        }
    }
    struct outcome outcome = { .result = RESULT_DONE };
    if (steps.len) {
        const struct change change = change_between(connection, arena, observed, desired);
        outcome = check_files(connection, &change);
    }
    if (outcome.result == RESULT_REFUSED) {
        return fail(err, ERR_UNREACHABLE, "%s", outcome.detail);
    }
    for (size_t i = 0; outcome.result == RESULT_FAILED && i < steps.len; i++) {
        plan_fail_step(arena, plan, steps.items[i], outcome.detail);
    }
    return 0;
}
