#include "cli/options.h"

#include <string.h>

#include "base/clock.h"

#define AT(member) .offset = offsetof(struct options, member)

static const struct option table[] = {
    { FLAG_PROVIDER, VALUE_TEXT, "--provider", AT(provider), .value = "TYPE",
      .help = "the provider that the spec is for", .fallback = "local" },
    { FLAG_FILE, VALUE_TEXT, "--file", AT(file), .value = "FILE", .help = "a slurm.conf" },
    { FLAG_REPO, VALUE_TEXT, "--repo", AT(repo), .value = "URL",
      .help = "the git repository: a URL, user@host:path or a path" },
    { FLAG_BRANCH, VALUE_TEXT, "--branch", AT(branch), .value = "NAME",
      .help = "the branch (default: the repository's own default)" },
    { FLAG_PATH, VALUE_LIST, "--path", AT(paths), .value = "PATH",
      .help = "the specs in it (default: specs/, else all); may repeat" },
    { FLAG_REV, VALUE_TEXT, "--rev", AT(rev), .value = "REV",
      .help = "read this git revision, not the files on disk" },
    { FLAG_BASE, VALUE_TEXT, "--base", AT(base), .value = "REV",
      .help = "compare with this git revision, offline" },
    { FLAG_LIVE, VALUE_NONE, "--live", AT(live),
      .help = "with --base: add the jobs in the way, connecting by the base's spec" },
    { FLAG_COMMENT | FLAG_SERVE, VALUE_TEXT, "--forge", AT(forge), .value = "github|gitlab|gitea",
      .help = "the kind of forge" },
    { FLAG_COMMENT | FLAG_SERVE, VALUE_TEXT, "--api-url", AT(api_url), .value = "URL",
      .help = "the forge's API, such as https://git.example/api/v1" },
    { FLAG_COMMENT | FLAG_SERVE, VALUE_TEXT, "--project", AT(project), .value = "OWNER/NAME",
      .help = "the repository on the forge" },
    { FLAG_COMMENT | FLAG_SERVE, VALUE_TEXT, "--ca-file", AT(forge_ca_file), .value = "FILE",
      .help = "trust this certificate authority for the forge's API" },
    { FLAG_COMMENT, VALUE_TEXT, "--commit", AT(commit), .value = "ID",
      .help = "the pull request's head, for the comment to name" },
    { FLAG_COMMENT, VALUE_COUNT, "--pull", AT(pull), .value = "N",
      .help = "the pull request's number" },
    { FLAG_COMMENT, VALUE_TEXT, "--token-env", AT(token_env), .value = "NAME",
      .help = "the environment variable that has the token" },
    { FLAG_COMMENT, VALUE_TEXT, "--key", AT(key), .value = "NAME",
      .help = "each key has a comment of its own", .fallback = "plan" },
    { FLAG_SSH, VALUE_TEXT, "--ssh", AT(ssh), .value = "[USER@]HOST",
      .help = "the controller of a running cluster" },
    { FLAG_SSH, VALUE_TEXT, "--login-nodes", AT(login_nodes), .value = "LIST",
      .help = "its login nodes, which slurm.conf does not name" },
    { FLAG_SSH, VALUE_TEXT, "--conf-dir", AT(conf_dir), .value = "DIR",
      .help = "the folder of its slurm.conf, if we do not find it" },
    { FLAG_TIR, VALUE_TEXT, "--tir", AT(tir), .value = "NAME", .help = "a Slurm Cluster on TIR" },
    { FLAG_TIR, VALUE_TEXT, "--project", AT(project), .value = "ID",
      .help = "its project (or $E2E_TIR_PROJECT_ID), or a blueprint's" },
    { FLAG_TIR, VALUE_TEXT, "--region", AT(region), .value = "Delhi|Chennai",
      .help = "its region (or $E2E_TIR_LOCATION)" },
    { FLAG_TIR, VALUE_TEXT, "--endpoint", AT(endpoint), .value = "URL",
      .help = "the API's address, if it is not TIR's own" },
    { FLAG_BLUEPRINT, VALUE_TEXT, "--blueprint", AT(blueprint), .value = "FILE",
      .help = "a Cluster Toolkit blueprint" },
    { FLAG_BLUEPRINT, VALUE_TEXT, "--deployment-file", AT(deployment_file), .value = "FILE",
      .help = "its deployment file" },
    { FLAG_STEP, VALUE_LIST, "--step", AT(steps), .value = "TARGET",
      .help = "only the manual step with this target; may repeat" },
    { FLAG_NODES, VALUE_TEXT, "--nodes", AT(nodes), .value = "LIST",
      .help = "the nodes, as a hostlist, or ALL" },
    { FLAG_REASON, VALUE_TEXT, "--reason", AT(reason), .value = "TEXT",
      .help = "why the cluster is paused, or the nodes drained" },
    { FLAG_RESTART, VALUE_NONE, "--reboot", AT(reboot),
      .help = "reboot those nodes, not just their slurmd" },
    { FLAG_RESTART, VALUE_NONE, "--login", AT(login), .help = "restart sshd on the login nodes" },
    { FLAG_RESTART, VALUE_NONE, "--all", AT(all), .help = "restart slurmctld and every slurmd" },
    { FLAG_STRICT, VALUE_NONE, "--strict", AT(strict), .help = "fail on warnings too" },
    { FLAG_CHECK, VALUE_NONE, "--check", AT(check), .help = "exit 3 if anything would change" },
    { FLAG_YES, VALUE_NONE, "--yes", AT(yes), .help = "do not ask", .letter = "-y" },
    { FLAG_APPROVE, VALUE_LIST, "--approve", AT(approvals), .value = "DIGEST",
      .help = "approve the steps that a plan shows under it; may repeat" },
    { FLAG_CANCEL_JOBS, VALUE_NONE, "--cancel-jobs", AT(cancel_jobs),
      .help = "go ahead although running and pending jobs are lost" },
    { FLAG_TIMEOUT, VALUE_DURATION, "--timeout", AT(timeout_seconds), .value = "TIME",
      .help = "how long to wait for held steps; 0 does not wait", .fallback = "10m" },
    { FLAG_FETCH_TIMEOUT, VALUE_DURATION, "--fetch-timeout", AT(fetch_timeout_seconds),
      .value = "TIME", .help = "how long the fetch may take", .fallback = "2m" },
    { FLAG_ALLOW_LOCAL_HOOKS, VALUE_NONE, "--allow-local-hooks", AT(allow_local_hooks),
      .help = "let the specs run hooks and scripts on this machine" },
    { FLAG_GRANTS, VALUE_NONE, "--allow-local-access", AT(allow_local_access),
      .help = "let local specs have sshKeys and bind volumes" },
    { FLAG_GRANTS, VALUE_LIST, "--allow-env", AT(allowed_env), .value = "NAME",
      .help = "let the specs read this environment variable; may repeat" },
    { FLAG_GRANTS, VALUE_LIST, "--allow-endpoint", AT(allowed_endpoints), .value = "URL",
      .help = "let the specs send credentials to this API; may repeat" },
    { FLAG_GRANTS, VALUE_LIST, "--allow-provider", AT(allowed_providers), .value = "TYPE",
      .help = "converge only clusters of this provider; may repeat" },
    { FLAG_GRANTS, VALUE_TEXT, "--min-approval", AT(min_approval), .value = "IMPACT",
      .help = "steps of this impact need approval whatever a spec says" },
    { FLAG_SIGNERS, VALUE_TEXT, "--allowed-signers", AT(allowed_signers), .value = "FILE",
      .help = "require a commit signed by one of these SSH keys" },
    { FLAG_SIGNERS, VALUE_TEXT, "--gpg-keys", AT(gpg_keys), .value = "FILE",
      .help = "require a commit signed by one of these OpenPGP keys" },
    { FLAG_SERVE, VALUE_TEXT, "--config", AT(config), .value = "FILE",
      .help = "a YAML file whose keys are these flags" },
    { FLAG_SERVE, VALUE_DURATION, "--interval", AT(interval_seconds), .value = "TIME",
      .help = "between fetches, and between passes over a cluster", .fallback = "60s" },
    { FLAG_SERVE, VALUE_COUNT, "--concurrency", AT(concurrency), .value = "N",
      .help = "how many passes run at once", .fallback = "8" },
    { FLAG_SERVE, VALUE_DURATION, "--pass-timeout", AT(pass_timeout_seconds), .value = "TIME",
      .help = "how long one pass may take", .fallback = "15m" },
    { FLAG_SERVE, VALUE_DURATION, "--retention", AT(retention_seconds), .value = "TIME",
      .help = "how long history is kept; 0 is for ever", .fallback = "0" },
    { FLAG_SERVE, VALUE_TEXT, "--listen", AT(listen), .value = "ADDR:PORT",
      .help = "for the status page, the API and webhooks", .fallback = "127.0.0.1:9770" },
    { FLAG_SERVE, VALUE_TEXT, "--tls-cert", AT(tls_cert), .value = "FILE",
      .help = "serve HTTPS with this PEM certificate chain" },
    { FLAG_SERVE, VALUE_TEXT, "--tls-key", AT(tls_key), .value = "FILE",
      .help = "its private key" },
    { FLAG_SERVE, VALUE_TEXT, "--tokens", AT(tokens), .value = "FILE",
      .help = "who may use the API: lines of NAME TOKEN" },
    { FLAG_SERVE, VALUE_TEXT, "--webhook-secret-file", AT(webhook_secret_file), .value = "FILE",
      .help = "accept webhooks that carry or are signed with this secret" },
    { FLAG_SERVE, VALUE_TEXT, "--forge-token-file", AT(forge_token_file), .value = "FILE",
      .help = "with --forge and --project: set commit statuses" },
    { FLAG_SERVE, VALUE_TEXT, "--notify-url-file", AT(notify_url_file), .value = "FILE",
      .help = "tell this Slack-compatible webhook of each change of state" },
    { FLAG_SERVE, VALUE_TEXT, "--public-url", AT(public_url), .value = "URL",
      .help = "where people reach the status page" },
    { FLAG_SERVE, VALUE_TEXT, "--log-format", AT(log_format), .value = "text|json",
      .help = "how to write the log", .fallback = "text" },
    { FLAG_SERVER, VALUE_TEXT, "--server", AT(server), .value = "URL",
      .help = "ask this service, not the state folder" },
    { FLAG_SERVER, VALUE_TEXT, "--token-file", AT(token_file), .value = "FILE",
      .help = "our token for it (or $SCONVERGE_TOKEN)" },
    { FLAG_SERVER, VALUE_TEXT, "--ca-file", AT(ca_file), .value = "FILE",
      .help = "trust this certificate authority for it" },
    { FLAG_SEAL, VALUE_TEXT, "--field", AT(field), .value = "FIELD",
      .help = "the field that will hold the secret, such as provider.apiKey" },
    { FLAG_SEAL, VALUE_TEXT, "--public-key", AT(public_key), .value = "FILE",
      .help = "the key to seal to (default: the repository's seal.pub)" },
    { FLAG_SEAL, VALUE_NONE, "--reseal", AT(reseal),
      .help = "move the sealed values in the specs to that key" },
    { FLAG_HISTORY, VALUE_TEXT, "--nodes", AT(nodes), .value = "LIST",
      .help = "only events that name one of these nodes" },
    { FLAG_HISTORY, VALUE_TEXT, "--key", AT(changed_key), .value = "KEY",
      .help = "only changes of this, such as MaxTime or users.mei" },
    { FLAG_HISTORY, VALUE_TEXT, "--commit", AT(commit), .value = "ID",
      .help = "only what this commit changed" },
    { FLAG_HISTORY, VALUE_TEXT, "--since", AT(since), .value = "TIME",
      .help = "only events that began then or later" },
    { FLAG_HISTORY, VALUE_TEXT, "--until", AT(until), .value = "TIME",
      .help = "only events that began then or earlier" },
    { FLAG_HISTORY, VALUE_COUNT, "--limit", AT(limit), .value = "N",
      .help = "the latest N events; 0 is all", .fallback = "100" },
    { FLAG_CLUSTER, VALUE_LIST, "--cluster", AT(clusters), .value = "NAME",
      .help = "the cluster to work on, by its name" },
    { FLAG_SELECTOR, VALUE_LABELS, "--selector", AT(selectors), .value = "KEY=VALUE",
      .help = "only clusters with this label; may repeat" },
    { FLAG_FORMAT, VALUE_TEXT, "--format", AT(format), .help = "how to print the result" },
    { FLAG_STATE_DIR, VALUE_TEXT, "--state-dir", AT(state_dir), .value = "DIR",
      .help = "the state folder (or $SCONVERGE_STATE_DIR)" },
    { FLAG_STATE_DIR, VALUE_TEXT, "--database", AT(database), .value = "URL",
      .help = "keep the state in PostgreSQL (or $SCONVERGE_DATABASE)" },
    { FLAG_SSH_CONFIG, VALUE_TEXT, "--ssh-config", AT(ssh_config), .value = "FILE",
      .help = "ssh's configuration (or $SCONVERGE_SSH_CONFIG)" },
    { FLAG_SEAL_KEY, VALUE_LIST, "--seal-key", AT(seal_keys), .value = "FILE",
      .help = "opens sealed secrets; may repeat (or $SCONVERGE_SEAL_KEY)" },
    { FLAG_HELP, VALUE_NONE, "--help", AT(help), .help = "show the command's flags and an example",
      .letter = "-h" },
};

int fail_unknown(struct error *err, enum error_kind kind, const char *what, const char *word,
                 struct strings candidates)
{
    SCOPED_ARENA(arena);
    const char *closest = strings_closest(candidates, word);
    if (closest) {
        return fail(err, kind, "unknown %s \"%s\"; did you mean \"%s\"?", what, word, closest);
    }
    return fail(err, kind, "unknown %s \"%s\"; choose from %s", what, word,
                strings_join(arena, candidates, ", "));
}

static bool accepts(const struct syntax *syntax, const struct option *option)
{
    return (syntax->flags | FLAGS_COMMON | (syntax->formats ? FLAG_FORMAT : 0)) & option->flag;
}

/* Two commands may each have a flag of one name. With no syntax, the first counts. */
static const struct option *find_option(const struct syntax *syntax, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if ((text_equal(table[i].name, name) || text_equal(table[i].letter, name)) &&
            (!syntax || accepts(syntax, &table[i]))) {
            return &table[i];
        }
    }
    return NULL;
}

bool options_wants_value(const char *word)
{
    const struct option *option = find_option(NULL, word);
    return option && option->type != VALUE_NONE;
}

bool options_repeats(const char *word)
{
    const struct option *option = find_option(NULL, word);
    return option && (option->type == VALUE_LIST || option->type == VALUE_LABELS);
}

static int store_labels(struct arena *arena, const struct option *option, const char *value,
                        struct strings *list, struct error *err)
{
    const struct strings pairs = strings_split(arena, value, ",");
    bool valid = pairs.len > 0;
    EACH (pair, pairs) {
        valid &= **pair != '=' && strchr(*pair, '=') != NULL;
        PUSH(arena, list, *pair);
    }
    return valid ? 0
                 : fail(err, ERR_USAGE, "%s needs KEY=VALUE, such as env=prod, not \"%s\"",
                        option->name, value);
}

static int store(struct arena *arena, const struct option *option, const char *value,
                 struct options *out, struct error *err)
{
    void *slot = (char *)out + option->offset;
    switch (option->type) {
    case VALUE_NONE:
        *(bool *)slot = true;
        break;
    case VALUE_TEXT:
        *(const char **)slot = value;
        break;
    case VALUE_LIST:
        PUSH(arena, (struct strings *)slot, value);
        break;
    case VALUE_LABELS:
        return store_labels(arena, option, value, slot, err);
    case VALUE_DURATION:
        if (!duration_parse(value, slot)) {
            return fail(err, ERR_USAGE,
                        "%s needs a time with a unit, such as 90s or 10m, not \"%s\"", option->name,
                        value);
        }
        break;
    case VALUE_COUNT:
        if (*value == '-' || !text_to_int(value, slot)) {
            return fail(err, ERR_USAGE, "%s needs a whole number, not \"%s\"", option->name, value);
        }
        break;
    }
    return 0;
}

static int fail_flag(struct arena *arena, const struct syntax *syntax, const char *name,
                     struct error *err)
{
    struct strings names = { 0 };
    const struct option_list options = options_of(arena, syntax);
    EACH (option, options) {
        PUSH(arena, &names, option->name);
    }
    if (find_option(NULL, name)) {
        return fail(err, ERR_USAGE, "this command does not take %s; it takes %s", name,
                    strings_join(arena, names, ", "));
    }
    return fail_unknown(err, ERR_USAGE, "flag", name, names);
}

/* Returns how many words it took. */
static int parse_flag(struct arena *arena, const struct syntax *syntax, const char *const *words,
                      struct options *out, struct error *err)
{
    const char *equals = strchr(words[0], '=');
    const char *name = text_slice(arena, words[0], strcspn(words[0], "="));
    const struct option *option = find_option(syntax, name);
    if (!option) {
        return fail_flag(arena, syntax, name, err);
    }
    if (option->type == VALUE_NONE) {
        if (equals) {
            return fail(err, ERR_USAGE, "%s takes no value", name);
        }
        return store(arena, option, "", out, err) < 0 ? -1 : 1;
    }
    /* `--cluster $UNSET --yes` must not swallow the next flag, nor mean every cluster. */
    const char *value = equals ? equals + 1 : words[1];
    if (!value || !*value || (!equals && (text_after(value, "--") || find_option(syntax, value)))) {
        return fail(err, ERR_USAGE, "%s needs a value: %s %s", name, name,
                    text_or(option->value, syntax->formats));
    }
    if (store(arena, option, value, out, err) < 0) {
        return -1;
    }
    return equals ? 1 : 2;
}

const char *options_without_login(struct arena *arena, const char *word)
{
    const char *password = strstr(word, "password=");
    if (password) {
        word = strf(arena, "%.*spassword=***", (int)(password - word), word);
    }
    const char *separator = strstr(word, "://");
    const char *login = separator ? separator + strlen("://") : word;
    const char *at = separator || strchr(word, ':') ? strrchr(login, '@') : NULL;
    return at ? strf(arena, "%.*s***%s", (int)(login - word), word, at) : word;
}

static int check_whole(struct arena *arena, const struct syntax *syntax, struct options *out,
                       struct error *err)
{
    if (out->operands.len > syntax->max_operands) {
        return fail(err, ERR_USAGE, "unexpected argument \"%s\"%s",
                    options_without_login(arena, out->operands.items[syntax->max_operands]),
                    syntax->takes_program ? "; put -- before the command to run" : "");
    }
    if (strings_contain(out->operands, "")) {
        return fail(err, ERR_USAGE, "an argument is empty");
    }
    const struct strings formats = strings_split(arena, syntax->formats, "|");
    if (out->format && !strings_contain(formats, out->format)) {
        return fail_unknown(err, ERR_USAGE, "format", out->format, formats);
    }
    out->format = text_or(out->format, formats.len ? formats.items[0] : NULL);
    return 0;
}

int options_parse(struct arena *arena, const struct syntax *syntax, const char *const *words,
                  struct options *out, struct error *err)
{
    *out = (struct options){ 0 };
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (table[i].fallback && store(arena, &table[i], table[i].fallback, out, err) < 0) {
            return -1;
        }
    }
    bool flags_ended = false;
    while (*words && !out->program && !out->help) {
        int taken = 1;
        if (flags_ended || **words != '-' || text_equal(*words, "-")) {
            PUSH(arena, &out->operands, *words);
        } else if (text_equal(*words, "--")) {
            flags_ended = true;
            out->program = syntax->takes_program ? words + 1 : NULL;
        } else {
            taken = parse_flag(arena, syntax, words, out, err);
        }
        if (taken < 0) {
            /* In `exec srun -N3` the mistake is the missing "--", not the flag. */
            bool bare = syntax->takes_program && out->operands.len;
            return bare ? error_prefix(err, "put -- before the command to run") : -1;
        }
        words += taken;
    }
    return out->help ? 0 : check_whole(arena, syntax, out, err);
}

struct option_list options_of(struct arena *arena, const struct syntax *syntax)
{
    struct option_list list = { 0 };
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        struct option option = table[i];
        if (!accepts(syntax, &option)) {
            continue;
        }
        if (option.flag == FLAG_FORMAT) {
            option.value = syntax->formats;
            option.fallback = text_slice(arena, option.value, strcspn(option.value, "|"));
        }
        PUSH(arena, &list, option);
    }
    return list;
}

const char *option_usage(struct arena *arena, const struct option *option)
{
    return strf(arena, "%s%s%s%s%s", text_or(option->letter, ""), option->letter ? ", " : "",
                option->name, option->value ? " " : "", text_or(option->value, ""));
}

const char *option_help(struct arena *arena, const struct option *option)
{
    return option->fallback ? strf(arena, "%s (default: %s)", option->help, option->fallback)
                            : option->help;
}
