#include "tir/warnings.h"

#include <assert.h>
#include <inttypes.h>
#include <regex.h>

#include "slurm/hostlist.h"
#include "tir/settings.h"
#include "yaml/tree.h"

/* TIR runs on Slinky, which numbers its workers from 0. */
#define NODE_PREFIX "slinky-"

static void warn_partition_nodes(struct arena *arena, const struct spec *spec,
                                 const struct conf_partition *partition, struct diags *diags)
{
    int64_t workers = spec->top.workers;
    struct strings missing = { 0 };
    bool misnamed = false;
    EACH (node, partition->nodes) {
        int64_t number = 0;
        bool numbered = text_to_int(text_after(*node, NODE_PREFIX), &number) && number >= 0 &&
                        text_equal(*node, strf(arena, NODE_PREFIX "%" PRId64, number));
        misnamed |= !numbered;
        if (!numbered || number >= workers) {
            PUSH(arena, &missing, *node);
        }
    }
    if (!missing.len || workers <= 0) {
        return;
    }
    struct position at = KEY_AT(spec->tree, "partitions", partition->name);
    const char *names = hostlist_fold(arena, missing);
    if (missing.len == partition->nodes.len && !misnamed) {
        diag_warning(diags, at, "empty-partition",
                     "with %s, partition \"%s\" has none of its nodes (%s), and drops out of Slurm",
                     text_count(arena, (size_t)workers, "worker"), partition->name, names);
    } else {
        diag_warning(diags, at, "unknown-node",
                     "partition \"%s\" names %s, which a TIR cluster of %s does not have",
                     partition->name, names, text_count(arena, (size_t)workers, "worker"));
    }
    diag_hint(diags, "name only %s, or ALL",
              workers == 1 ? NODE_PREFIX "0"
                           : strf(arena, NODE_PREFIX "[0-%" PRId64 "]", workers - 1));
}

static bool warn_if_set(const struct spec *spec, const char *key, struct diags *diags)
{
    if (!settings_get(spec->slurm_conf, key)) {
        return false;
    }
    diag_warning(diags, KEY_AT(spec->tree, "slurmConf", key), "ignored-slurm-key",
                 "TIR sets %s itself, and very probably refuses it", key);
    return true;
}

/* TIR refuses the keys that it manages, without publishing them. These are the ones Slinky writes.
 */
static void warn_managed_keys(const struct spec *spec, struct diags *diags)
{
    static const char *const keys[] = {
        "ClusterName",
        "SlurmUser",
        "SlurmdUser",
        "SlurmctldHost",
        "SlurmctldAddr",
        "ControlMachine",
        "ControlAddr",
        "SlurmctldPort",
        "SlurmdPort",
        "SlurmctldLogFile",
        "SlurmdLogFile",
        "SlurmSchedLogFile",
        "StateSaveLocation",
        "SlurmdSpoolDir",
        "MaxNodeCount",
        "AuthType",
        "AuthInfo",
        "AuthAltTypes",
        "AuthAltParameters",
        "CredType",
        "SlurmctldParameters",
        "AccountingStorageType",
        "AccountingStorageHost",
        "AccountingStoragePort",
    };
    static const struct named_text scripts[] = {
        { "Prolog", "prolog" },
        { "Epilog", "epilog" },
        { "PrologSlurmctld", "controllerProlog" },
        { "EpilogSlurmctld", "controllerEpilog" },
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (warn_if_set(spec, keys[i], diags)) {
            diag_hint(diags, "remove it");
        }
    }
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        if (warn_if_set(spec, scripts[i].name, diags)) {
            diag_hint(diags, "put the script in scripts.%s instead", scripts[i].text);
        }
    }
}

static void warn_user_ids(const struct spec *spec, struct diags *diags)
{
    EACH (user, spec->users) {
        if (user->uid >= 0 || user->gid >= 0) {
            const char *key = user->uid >= 0 ? "uid" : "gid";
            diag_warning(diags, KEY_AT(spec->tree, "users", user->name, key), "ignored-key",
                         "TIR assigns the ids of its users, so the %s of %s has no effect", key,
                         user->name);
            diag_hint(diags, "remove uid and gid");
        }
    }
}

/* A value that starts with $, / or a backquote is read from elsewhere, and is not matched. */
static void warn_lifecycle_secret(const struct spec *spec, struct diags *diags)
{
    static const char pattern[] =
        "(token|secret|password|passwd|api_?key|(access|secret)_key)[\"']?(=|: *)[\"']?"
        "[a-z0-9][a-z0-9_.+/=@!-]{7}"
        "|--(token|password|api-key) +[\"']?[a-z0-9][a-z0-9_.+/=-]{7}"
        "|(^|[^a-z0-9_])(hf_|gh[pos]_|github_pat_|glpat-|nvapi-|AKIA)[a-z0-9]{16}"
        "|bearer +[a-z0-9_.-]{16}"
        "|://[^/:@ ]+:[^/@ $]+@"
        "|PRIVATE KEY-----";
    const char *script = named_text_find(spec->scripts, "lifecycle");
    if (!script) {
        return;
    }
    regex_t regex;
    regmatch_t match;
    int status = regcomp(&regex, pattern, REG_EXTENDED | REG_ICASE | REG_NEWLINE);
    assert(status == 0);
    status = regexec(&regex, script, 1, &match, 0);
    regfree(&regex);
    if (status == 0) {
        diag_warning(diags, KEY_AT(spec->tree, "scripts", "lifecycle"), "plain-secret",
                     "the lifecycle script seems to hold a token or password, and TIR stores the "
                     "script with the cluster and copies it to clones");
        diag_hint(diags,
                  "read the secret from a file on a volume; if it was ever pushed, replace it");
    }
}

static void warn_idle_hooks(const struct spec *spec, struct diags *diags)
{
    static const char *const by_api[] = { "replace", "image-update", "ssh-keys", "network",
                                          "restart" };
    EACH (hook, spec->hooks) {
        bool idle = text_equal(hook->name, "create") && tir_can_create(spec);
        for (size_t i = 0; i < COUNT_OF(by_api); i++) {
            idle |= text_equal(hook->name, by_api[i]);
        }
        if (idle) {
            diag_warning(diags, KEY_AT(spec->tree, "hooks", hook->name), "unused-hook",
                         "hooks.%s never runs, because TIR's API makes that change", hook->name);
            diag_hint(diags, "remove it: a hook runs only for a change that has no API");
        }
    }
}

void tir_warn(struct arena *arena, const struct spec *spec, struct diags *diags)
{
    EACH (partition, spec->conf.partitions) {
        warn_partition_nodes(arena, spec, partition, diags);
    }
    warn_managed_keys(spec, diags);
    warn_user_ids(spec, diags);
    warn_lifecycle_secret(spec, diags);
    warn_idle_hooks(spec, diags);
}
