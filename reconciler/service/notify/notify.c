#include "service/notify/notify.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/http.h"
#include "base/process.h"
#include "service/notify/channels.h"
#include "source/remote.h"
#include "store/lease.h"

enum {
    LONGEST_WAIT_SECONDS = 60 * 60, /* GitHub's rate limit lasts an hour at most */
    TURN_POLL_MS = 200,
};

struct channels {
    struct forge forge;
    struct secret *token, *url; /* NULL: that channel is not used */
};

static void channels_close(struct channels *channels)
{
    secret_free(channels->token);
    secret_free(channels->url);
}

#define SCOPED_CHANNELS __attribute__((cleanup(channels_close))) struct channels

/*
 * The default for --api-url, or NULL. There is one only if the repository is on github.com or
 * gitlab.com, so that a self-hosted forge's token is never sent to the public one.
 */
static const char *public_api(struct arena *arena, enum forge_kind kind, const char *repository)
{
    const char *host = remote_parse(arena, repository).host;
    if (kind == FORGE_GITHUB && text_equal_nocase(host, "github.com")) {
        return "https://api.github.com";
    }
    if (kind == FORGE_GITLAB && text_equal_nocase(host, "gitlab.com")) {
        return "https://gitlab.com/api/v4";
    }
    return NULL;
}

static int open_forge(const struct service_settings *settings, struct channels *out,
                      struct error *err)
{
    SCOPED_ARENA(arena);
    const struct notify_settings *given = &settings->notify;
    struct forge *forge = &out->forge;
    if (!given->forge && !given->api_url && !given->project && !given->forge_token_file &&
        !given->forge_ca_file) {
        return 0;
    }
    if (!given->forge || !given->project || !given->forge_token_file) {
        return fail(err, ERR_USAGE,
                    "commit statuses need all of --forge, --project and --forge-token-file");
    }
    if (forge_kind_parse(given->forge, &forge->kind, err) < 0) {
        return -1;
    }
    forge->project = given->project;
    forge->ca_file = given->forge_ca_file;
    forge->api_url = text_or(given->api_url, public_api(arena, forge->kind, settings->fetch.url));
    if (!forge->api_url) {
        return fail(err, ERR_USAGE,
                    "--forge needs --api-url, unless --repo is on github.com or gitlab.com");
    }
    if (forge_check(forge, err) < 0 ||
        secret_load("--forge-token-file", given->forge_token_file, &out->token, err) < 0) {
        return -1;
    }
    forge->token = out->token;
    return 0;
}

static int open_chat(const struct service_settings *settings, struct channels *out,
                     struct error *err)
{
    const char *path = settings->notify.notify_url_file;
    if (!path) {
        return 0;
    }
    if (secret_load("--notify-url-file", path, &out->url, err) < 0) {
        return -1;
    }
    return http_check_url(secret_reveal(out->url), err) < 0
               ? error_prefix(err, "--notify-url-file: the address in %s", path)
               : 0;
}

int notify_check(const struct service_settings *settings, struct error *err)
{
    SCOPED_CHANNELS channels = { 0 };
    return open_forge(settings, &channels, err) < 0 ? -1 : open_chat(settings, &channels, err);
}

bool notify_is_enabled(const struct service_settings *settings)
{
    return settings->notify.forge || settings->notify.notify_url_file;
}

static const char *name_for(struct arena *arena, const struct selector *selector)
{
    struct strings words = strings_copy(arena, selector->labels);
    strings_append(arena, &words, selector->names);
    strings_sort_unique(&words);
    return words.len ? strf(arena, "sconverge/%.200s", strings_join(arena, words, ","))
                     : "sconverge";
}

/*
 * Reads the specs' digests from the state folder. Those in the supervisor's fleet lag behind a
 * fetch, and would mark a new commit as converged too early.
 */
static int read_snapshot(struct notify_context *context, struct error *err)
{
    struct arena *arena = context->arena;
    const struct service_settings *settings = context->service->settings;
    struct desired_specs everybody = { 0 };
    struct origin after = { 0 };
    /* A fetch may record a commit between these reads. */
    do {
        if (fleet_status_read(arena, context->service, &context->fleet_status, err) < 0 ||
            desired_specs_list(context->store, arena, settings->origin, &everybody, err) < 0 ||
            origin_load(context->store, arena, settings->origin, &after, err) < 0) {
            return -1;
        }
    } while (!text_equal(after.revision, context->fleet_status.origin.revision));
    EACH (desired, everybody) {
        map_put(arena, &context->desired, desired->name, desired);
    }
    /* A failed fetch is reported once, not as a problem of each cluster. */
    EACH (status, context->fleet_status.clusters) {
        const struct desired_spec *desired = map_get(&context->desired, status->plan->name);
        status->problem = desired ? desired->problem : NULL;
    }
    context->name = name_for(arena, &settings->selector);
    return 0;
}

/* Sends what is new on one channel, if that channel is set up. */
typedef int channel_sender(const struct notify_context *context, int64_t *retry_after_seconds,
                           struct error *err);

static int send_chat(const struct notify_context *context, int64_t *retry_after_seconds,
                     struct error *err)
{
    SCOPED_CHANNELS channels = { 0 };
    if (open_chat(context->service->settings, &channels, err) < 0) {
        return -1;
    }
    return channels.url ? notify_chat(context, channels.url, retry_after_seconds, err) : 0;
}

static int send_statuses(const struct notify_context *context, int64_t *retry_after_seconds,
                         struct error *err)
{
    SCOPED_CHANNELS channels = { 0 };
    if (open_forge(context->service->settings, &channels, err) < 0) {
        return -1;
    }
    int status = channels.token ? notify_commit_statuses(context, &channels.forge, err) : 0;
    *retry_after_seconds = channels.forge.retry_after_seconds;
    return status;
}

/*
 * Sends nothing while the channel's Retry-After lasts: GitHub may ban a client that goes on. Its
 * end is kept in the state folder, because each round of notifications is a new process.
 */
static int send_unless_limited(const struct notify_context *context, const char *channel,
                               channel_sender *sender, struct error *err)
{
    struct arena *arena = context->arena;
    const char *scope = strf(arena, "%s\n%s", context->fleet_status.origin.key, context->name);
    const char *prefix = strf(arena, "retry-after %s ", digest_short(arena, scope, 16));
    SCOPED(json_t) *ends = json_object();
    if (notifications_load(context->store, prefix, ends, err) < 0) {
        return -1;
    }
    int64_t end = 0;
    /* An end that is further away than the longest wait means that the clock was set back. */
    if (text_to_int(json_get_text(arena, ends, channel), &end) && end >= clock_now() &&
        end <= clock_now() + LONGEST_WAIT_SECONDS) {
        return fail(err, ERR_PROVIDER, "the %s asked us to wait until %s", channel,
                    time_format_utc(arena, end));
    }
    int64_t seconds = 0;
    int status = sender(context, &seconds, err);
    if (seconds <= 0) {
        return status;
    }
    end = clock_now() + (seconds < LONGEST_WAIT_SECONDS ? seconds : LONGEST_WAIT_SECONDS);
    SCOPED(json_t) *change = json_pack("{ss}", channel, store_from_int(arena, end));
    return notifications_save(context->store, prefix, change, err) < 0 ? -1 : status;
}

static int send_news(struct arena *arena, const struct service *service, struct store *store,
                     struct error *err)
{
    struct notify_context context = { .arena = arena, .store = store, .service = service };
    if (read_snapshot(&context, err) < 0) {
        return -1;
    }
    struct strings failures = { 0 };
    if (send_unless_limited(&context, "chat", send_chat, err) < 0) {
        PUSH(arena, &failures, strf(arena, "cannot notify: %s", err->message));
    }
    if (send_unless_limited(&context, "forge", send_statuses, err) < 0) {
        PUSH(arena, &failures, strf(arena, "cannot set a commit status: %s", err->message));
    }
    return failures.len ? fail(err, err->kind, "%s", strings_join(arena, failures, "; ")) : 0;
}

/* Instances take turns, so that each finds in the database what the one before has sent. */
int notify_send(struct arena *arena, const struct service *service, struct error *err)
{
    const struct service_settings *settings = service->settings;
    const char *lease = strf(arena, "notify %s", settings->origin);
    SCOPED_STORE *store = NULL;
    if (store_open(settings->run.state_dir, true, &store, err) < 0) {
        return -1;
    }
    while (lease_take(store, lease, process_actor(arena), -1, err) < 0) {
        if (err->kind != ERR_LOCKED || worker_must_stop) {
            return err->kind == ERR_LOCKED ? 0 : -1;
        }
        clock_sleep_ms(TURN_POLL_MS);
    }
    int status = send_news(arena, service, store, err);
    lease_release(store, lease);
    return status;
}
