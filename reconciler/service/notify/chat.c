/*
 * Messages to a Slack-compatible webhook. The state folder keeps a short state for each topic, such
 * as "git" or "cluster NAME", and a message is sent when that changes. So a state never holds a
 * time, a count or an error's wording, which may differ from pass to pass.
 */
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/http.h"
#include "report/status.h"
#include "service/notify/channels.h"

enum {
    TIMEOUT_MS = 10 * 1000,
    MOST_LINES = 15,
    QUOTE_BYTES = 200,
    /* Our own operations also make a provider busy, so that is reported only after this long. */
    BUSY_PATIENCE_SECONDS = 15 * 60,
};

#define ZERO_WIDTH_SPACE "\xe2\x80\x8b"

struct news {
    const struct notify_context *context;
    struct arena *arena;
    json_t *said, *changes;
    struct strings bad, good; /* lines */
};

/* Text from specs, providers and git, as code: it can mention nobody, and holds no URL. */
static const char *quote(struct arena *arena, const char *text)
{
    size_t len = strcspn(text, "\n");
    len = len < QUOTE_BYTES ? len : QUOTE_BYTES;
    struct buf out = { .arena = arena };
    for (const char *at = text_printable(arena, text_slice(arena, text, len), false); *at; at++) {
        const char *instead = *at == '&'              ? "&amp;"
                              : *at == '<'            ? "&lt;"
                              : *at == '>'            ? "&gt;"
                              : *at == '`'            ? "'"
                              : *at == '@'            ? "@" ZERO_WIDTH_SPACE
                              : text_after(at, "://") ? ":" ZERO_WIDTH_SPACE
                                                      : NULL;
        buf_append(&out, instead ? instead : at, instead ? strlen(instead) : 1);
    }
    return strf(arena, "`%s%s`", buf_text(&out), text[len] ? " ..." : "");
}

/* The topic's state as it was last reported, or "". */
static const char *last_said(const struct news *news, const char *topic)
{
    return text_or(json_get_text(news->arena, news->said, topic), "");
}

/* Notes the topic's new state. True if it differs from the last one reported. */
static bool note(struct news *news, const char *topic, const char *state)
{
    if (text_equal(last_said(news, topic), state)) {
        return false;
    }
    json_object_set_new(news->changes, topic, json_from_text(state));
    return true;
}

PRINTF(3, 4) static void tell(struct news *news, struct strings *lines, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    PUSH(news->arena, lines, vstrf(news->arena, format, args));
    va_end(args);
}

static void note_git(struct news *news)
{
    struct arena *arena = news->arena;
    const struct origin *origin = &news->context->fleet_status.origin;
    const char *errors = origin->strays;
    const char *revision = revision_short(arena, origin->revision);
    if (note(news, "git", text_or(origin->refused, origin->problem ? "down" : ""))) {
        const char *why = quote(arena, text_or(origin->problem, "-"));
        if (origin->refused) {
            tell(news, &news->bad, "Commit %s is refused: %s",
                 revision_short(arena, origin->refused), why);
        } else if (origin->problem) {
            tell(news, &news->bad, "Git cannot be fetched: %s", why);
        } else {
            tell(news, &news->good, "Git is followed again, at %s", revision);
        }
    }
    if (note(news, "specs", errors ? "invalid" : "")) {
        if (errors) {
            tell(news, &news->bad, "Commit %s has an invalid file: %s", revision,
                 quote(arena, errors));
        } else {
            tell(news, &news->good, "The invalid file is mended at %s", revision);
        }
    }
}

static void note_spec_and_pause(struct news *news, const struct cluster_status *status)
{
    struct arena *arena = news->arena;
    const char *name = status->plan->name;
    const char *spec = status->orphaned ? "gone" : status->problem ? "invalid" : "";
    if (note(news, strf(arena, "spec %s", name), spec)) {
        if (status->problem) {
            tell(news, &news->bad, "%s does not follow git: %s", quote(arena, name),
                 quote(arena, status->problem));
        } else {
            tell(news, &news->good, "%s has a valid spec again", quote(arena, name));
        }
    }
    const struct pause *pause = &status->pause;
    if (note(news, strf(arena, "pause %s", name), pause->reason ? "paused" : "")) {
        if (pause->reason) {
            tell(news, &news->bad, "%s is paused by %s: %s", quote(arena, name),
                 quote(arena, text_or(pause->actor, "-")), quote(arena, pause->reason));
        } else {
            tell(news, &news->good, "%s is no longer paused", quote(arena, name));
        }
    }
}

/*
 * Reports failed requests, since whoever asked may no longer be waiting. One that failed its first
 * check is left out: its command has shown the error.
 */
static void note_failed_requests(struct news *news, const struct cluster_status *status)
{
    struct arena *arena = news->arena;
    const char *topic = strf(arena, "requests %s", status->plan->name);
    const struct strings told = strings_split(arena, last_said(news, topic), " ");
    struct strings failed = { 0 };
    EACH (request, status->requests) {
        if (request->state != REQUEST_FAILED || !request->progress.checked) {
            continue;
        }
        const char *id = store_from_int(arena, request->id);
        PUSH(arena, &failed, id);
        if (!strings_contain(told, id)) {
            tell(news, &news->bad, "%s could not %s, as %s had asked: %s",
                 quote(arena, request->cluster), quote(arena, request_title(arena, request)),
                 quote(arena, request->actor), quote(arena, text_or(request->progress.error, "-")));
        }
    }
    note(news, topic, strings_join(arena, failed, " "));
}

static const struct step *first_held(const struct plan *plan, enum hold_reason reason)
{
    EACH (step, plan->steps) {
        if (step->hold.reason == reason) {
            return step;
        }
    }
    return NULL;
}

static bool is_busy_for_long(struct news *news, const struct cluster_status *status)
{
    const struct plan *plan = status->plan;
    const char *topic = strf(news->arena, "busy %s", plan->name);
    int64_t since = 0;
    if (!first_held(plan, HOLD_PROVIDER)) {
        /* Keep the timer if the pass was interrupted: it may not have reached the provider. */
        if (!text_equal(report_status_word(status), "pending")) {
            note(news, topic, "");
        }
        return false;
    }
    if (!text_to_int(last_said(news, topic), &since)) {
        note(news, topic, store_from_int(news->arena, clock_now()));
        return false;
    }
    return clock_now() - since >= BUSY_PATIENCE_SECONDS;
}

/*
 * A rollout meets the same holds again for each node, and each should be reported once. So the
 * state lists the reasons reported so far, until the cluster converges, fails or gets another spec.
 * Only a reason that is not in the list sends a message.
 */
static void note_waiting(struct news *news, const struct cluster_status *status, const char *topic,
                         bool busy)
{
    struct arena *arena = news->arena;
    const struct plan *plan = status->plan;
    struct strings words = { 0 };
    struct strings clauses = { 0 };
    if (status->drifted) {
        PUSH(arena, &words, "drifted");
        const char *step = plan->steps.len ? step_title(arena, &plan->steps.items[0]) : "-";
        tell(news, &clauses, "has drifted from its spec: %s", quote(arena, step));
    }
    if (plan->stalled) {
        PUSH(arena, &words, "stalled");
        tell(news, &clauses, "is stalled past its drain deadline");
    }
    for (enum hold_reason reason = HOLD_JOBS; reason < HOLD_COUNT; reason++) {
        const struct step *step = first_held(plan, reason);
        if (!step || (reason == HOLD_PROVIDER && !busy)) {
            continue;
        }
        PUSH(arena, &words, hold_reason_name(reason));
        const char *title = quote(arena, step_title(arena, step));
        if (reason == HOLD_APPROVAL && plan->digest) {
            PUSH(arena, &words, plan->digest);
            tell(news, &clauses, "waits for approval of %s: `sconverge approve %s`", title,
                 plan->digest);
        } else {
            tell(news, &clauses, "waits for %s before %s: %s", hold_awaits(reason), title,
                 quote(arena, text_or(step->hold.detail, "-")));
        }
    }
    const char *head = strf(arena, "waiting %s", status->spec_digest);
    struct strings told = strings_split(arena, text_after(last_said(news, topic), head), " ");
    size_t known = told.len;
    strings_append(arena, &told, words);
    strings_sort_unique(&told);
    if (told.len > known) {
        note(news, topic, strf(arena, "%s %s", head, strings_join(arena, told, " ")));
        tell(news, &news->bad, "%s %s", quote(arena, plan->name),
             strings_join(arena, clauses, "; "));
    }
}

static void note_cluster(struct news *news, const struct cluster_status *status)
{
    struct arena *arena = news->arena;
    const struct plan *plan = status->plan;
    const char *topic = strf(arena, "cluster %s", plan->name);
    const char *digest = text_or(status->spec_digest, "");
    bool busy = is_busy_for_long(news, status);
    switch (plan_verdict(plan)) {
    case VERDICT_FAILED:
        if (note(news, topic, strf(arena, "failed %s", digest))) {
            tell(news, &news->bad, "%s has failed: %s", quote(arena, plan->name),
                 quote(arena, plan->errors.items[0]));
        }
        break;
    case VERDICT_CONVERGED:
        if (note(news, topic, strf(arena, "converged %s", digest))) {
            tell(news, &news->good, "%s %s at %s", quote(arena, plan->name),
                 status->exists ? "has converged" : "is absent, as its spec says,",
                 revision_short(arena, status->revision));
        }
        break;
    case VERDICT_PENDING:
        note_waiting(news, status, topic, busy);
        break;
    }
}

/* Forgets the topics of clusters that are gone. Such a topic is "WORD CLUSTER". */
static void forget_departed(struct news *news)
{
    const char *topic = NULL;
    const json_t *state = NULL;
    json_object_foreach (news->said, topic, state) {
        const char *space = strchr(topic, ' ');
        if (space && !map_get(&news->context->desired, space + 1)) {
            note(news, topic, "");
        }
    }
}

/* Problems come first, so that the limit on lines cuts the good news instead. */
static const char *compose(const struct news *news)
{
    struct arena *arena = news->arena;
    const char *url = news->context->service->settings->public_url;
    struct strings lines = strings_copy(arena, news->bad);
    strings_append(arena, &lines, news->good);
    if (lines.len > MOST_LINES) {
        size_t more = lines.len - MOST_LINES;
        size_t bad = news->bad.len > MOST_LINES ? news->bad.len - MOST_LINES : 0;
        lines.len = MOST_LINES;
        PUSH(arena, &lines,
             strf(arena, "And %zu more, %zu of them trouble: see `sconverge status`", more, bad));
    }
    if (url) {
        PUSH(arena, &lines, url);
    }
    return strings_join(arena, lines, "\n");
}

static int post(struct arena *arena, const struct secret *url, const char *text,
                int64_t *retry_after_seconds, struct error *err)
{
    SCOPED_HTTP *http = http_new();
    SCOPED(json_t) *body = json_pack("{so}", "text", json_from_text(text));
    const struct http_request request = { "POST", secret_reveal(url),
                                          .json = json_to_text(arena, body),
                                          .timeout_ms = TIMEOUT_MS };
    struct http_response response;
    if (http_send(http, arena, &request, &response, err) < 0) {
        return -1;
    }
    /* The response's body is not shown, because it may quote the secret URL. */
    if (response.status / 100 != 2) {
        *retry_after_seconds = response.retry_after_seconds;
        bool passing = response.status == 429 || response.status >= 500;
        return fail(err, ERR_PROVIDER, "the webhook answered with %d%s", response.status,
                    passing ? "" : ": check the address in --notify-url-file");
    }
    return 0;
}

int notify_chat(const struct notify_context *context, const struct secret *url,
                int64_t *retry_after_seconds, struct error *err)
{
    struct arena *arena = context->arena;
    const char *scope = strf(arena, "%s\n%s", context->fleet_status.origin.key, context->name);
    const char *prefix = strf(arena, "chat %s ", digest_short(arena, scope, 16));
    SCOPED(json_t) *said = json_object();
    SCOPED(json_t) *changes = json_object();
    if (notifications_load(context->store, prefix, said, err) < 0) {
        return -1;
    }
    struct news news = { context, arena, said, .changes = changes };
    note_git(&news);
    forget_departed(&news);
    EACH (status, context->fleet_status.clusters) {
        note_spec_and_pause(&news, status);
        note_failed_requests(&news, status);
        if (notify_pass_is_current(context, status)) {
            note_cluster(&news, status);
        }
    }
    if (news.bad.len || news.good.len) {
        /*
         * Write a draft first. On a full disk that fails and nothing is sent. Otherwise the message
         * would be sent, not recorded, and sent again at each retry.
         */
        const char *text = compose(&news);
        SCOPED(json_t) *draft = json_pack("{so}", "draft", json_from_text(text));
        if (notifications_save(context->store, prefix, draft, err) < 0 ||
            post(arena, url, text, retry_after_seconds, err) < 0) {
            return -1;
        }
        json_object_set_new(changes, "draft", json_string(""));
    }
    return notifications_save(context->store, prefix, changes, err);
}
