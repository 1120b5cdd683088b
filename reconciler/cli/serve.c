#include <string.h>

#include "base/digest.h"
#include "base/url.h"
#include "cli/config.h"
#include "cli/fetch_options.h"
#include "service/notify/notify.h"
#include "service/supervisor.h"
#include "source/remote.h"

enum {
    MOST_CONCURRENCY = 512, /* each pass takes one of the supervisor's descriptors */
    LONGEST_SECONDS = 365 * 24 * 60 * 60,
};

/* The file's words come first, so the command line replaces its values and adds to its lists. */
static int read_options(const struct call *given, struct call *call, struct error *err)
{
    struct strings words = { 0 };
    const char *config = given->options.config;
    if (config && config_read(call->arena, &serve_command.syntax, config, &words, err) < 0) {
        return -1;
    }
    for (const char *const *word = given->words; *word; word++) {
        PUSH(call->arena, &words, *word);
    }
    PUSH(call->arena, &words, NULL);
    return options_parse(call->arena, &serve_command.syntax, words.items, &call->options, err) < 0
               ? -1
               : call_prepare(call, err);
}

static int check_options(const struct options *options, struct error *err)
{
    if (!options->interval_seconds || options->interval_seconds > LONGEST_SECONDS ||
        !options->pass_timeout_seconds || options->pass_timeout_seconds > LONGEST_SECONDS) {
        return fail(err, ERR_USAGE, "--interval and --pass-timeout must be from 1s to 365d");
    }
    if (!options->concurrency || options->concurrency > MOST_CONCURRENCY) {
        return fail(err, ERR_USAGE, "--concurrency must be from 1 to %d", MOST_CONCURRENCY);
    }
    if (!text_equal(options->log_format, "text") && !text_equal(options->log_format, "json")) {
        return fail(err, ERR_USAGE, "--log-format is text or json, not \"%s\"",
                    options->log_format);
    }
    if (options->public_url && !url_is_http(options->public_url)) {
        return fail(err, ERR_USAGE,
                    "--public-url must be a URL that starts with https:// or http://");
    }
    return 0;
}

static const char *origin_key(struct arena *arena, const struct options *options)
{
    return digest_short(arena,
                        strf(arena, "%s\n%s\n%s", remote_parse(arena, options->repo).name,
                             text_or(options->branch, ""),
                             strings_join(arena, options->paths, "\n")),
                        16);
}

/* What reading the settings needs, at the start and on each SIGHUP. */
struct serving {
    const struct call *given;
    bool started;
    const char *database; /* as at the start */
};

static int take_database(struct serving *serving, const struct call *call, struct error *err)
{
    if (serving->started) {
        return text_equal(call->database, serving->database)
                   ? 0
                   : fail(err, ERR_INVALID, "the database changes only with a restart");
    }
    serving->started = true;
    serving->database = text_dup(serving->given->arena, call->database);
    return call_use_database(call, err);
}

static int fill_settings(struct serving *serving, struct service_settings *out, struct error *err)
{
    const struct call *given = serving->given;
    struct call call = { .arena = out->arena,
                         .environment = given->environment,
                         .run.providers = given->run.providers };
    const struct options *options = &call.options;
    struct fetch fetch;
    if (read_options(given, &call, err) < 0 || fetch_options_prepare(&call, &fetch, err) < 0 ||
        check_options(options, err) < 0 || take_database(serving, &call, err) < 0) {
        return -1;
    }
    *out = (struct service_settings){
        .arena = call.arena,
        .version = given->version,
        .run = call.run,
        .fetch = fetch,
        .paths = options->paths,
        .selector = { options->clusters, options->selectors },
        .origin = origin_key(call.arena, options),
        .interval_seconds = options->interval_seconds,
        .pass_timeout_seconds = options->pass_timeout_seconds,
        .retention_seconds = options->retention_seconds,
        .concurrency = (size_t)options->concurrency,
        .log_format = text_equal(options->log_format, "json") ? LOG_JSON : LOG_TEXT,
        .public_url = options->public_url,
        .listening = { options->listen, options->tls_cert, options->tls_key, options->tokens,
                       options->webhook_secret_file },
        .notify = { options->forge, options->api_url, options->project, options->forge_token_file,
                    options->forge_ca_file, options->notify_url_file },
    };
    return notify_check(out, err);
}

static int read_settings(void *serving, struct service_settings **out, struct error *err)
{
    struct arena *arena = arena_new();
    struct service_settings *settings = NEW(arena, struct service_settings);
    settings->arena = arena;
    if (fill_settings(serving, settings, err) < 0) {
        arena_free(arena);
        return -1;
    }
    *out = settings;
    return 0;
}

/*
 * Overwrites the login of --repo in argv, which `ps` shows to every user for as long as the service
 * runs. The program uses a copy of the arguments from here on.
 */
static void hide_login(struct call *call)
{
    const char *url = call->options.repo;
    size_t login_len = 0;
    const char *login = url ? url_find_login(url, &login_len) : NULL;
    if (!login || !remote_parse(call->arena, url).secrets.len) {
        return;
    }
    struct strings copy = { 0 };
    for (const char *const *word = call->words; *word; word++) {
        PUSH(call->arena, &copy, text_dup(call->arena, *word));
    }
    PUSH(call->arena, &copy, NULL);
    call->words = copy.items;
    memset((char *)login, '*', login_len);
}

static int run_serve(struct call *call, struct error *err)
{
    hide_login(call);
    return supervisor_run(read_settings, &(struct serving){ .given = call }, err);
}

const struct subcommand serve_command = {
    .name = "serve",
    .usage = "--repo URL [--branch NAME] [--interval 60s] [--listen ADDR:PORT] [--config FILE]",
    .summary = "Follow a branch, converge its clusters, and show what is happening",
    .details =
        "It runs until SIGTERM. SIGHUP reads --config, the tokens and the certificate again.\n"
        "While git is down or a spec is invalid, a cluster keeps to its last good revision.",
    .example = "sconverge serve --repo git@example.org:hpc/clusters.git --interval 5m",
    .syntax = { FLAGS_FOLLOW | FLAG_SERVE | FLAGS_SELECT, NULL, 0, false },
    .run = run_serve,
};
