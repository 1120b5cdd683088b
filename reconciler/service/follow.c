#include "service/follow.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "service/spec_fetch.h"
#include "store/desired_specs.h"
#include "store/history.h"
#include "store/journal.h"
#include "store/status.h"

enum {
    LEAST_GAP_MS = 250, /* a burst of webhooks makes one more fetch, not one each */
    TIME_TO_READ_MS = 5 * 60 * 1000,
    TIDY_EVERY_MS = 60 * 60 * 1000,
};

struct fetching {
    const struct follower *follower;
    const struct service_settings *settings;
    bool woken, tidy, others_fetch;
};

struct recording {
    struct arena *arena;
    struct store *store;
    const struct fetched_specs *taken;
    struct origin origin; /* as it was before the fetch; then as it is */
    bool overtaken;
};

/* If another instance has stored a commit since our fetch began, ours may be the older one. */
static int record_commit(void *argument, struct error *err)
{
    struct recording *recording = argument;
    struct arena *arena = recording->arena;
    struct store *store = recording->store;
    const struct fetched_specs *taken = recording->taken;
    struct origin *origin = &recording->origin;
    const char *before = origin->revision;
    if (origin_load(store, arena, origin->key, origin, err) < 0) {
        return -1;
    }
    if (!text_equal(origin->revision, before) &&
        !text_equal(origin->revision, taken->revision.id)) {
        recording->overtaken = true;
        return 0;
    }
    struct origin next = {
        .key = origin->key,
        .repository = taken->fetched.repository,
        .branch = taken->fetched.branch,
        .revision = taken->revision.id,
        .author = taken->revision.author,
        .subject = taken->revision.subject,
    };
    if (desired_specs_save(store, arena, &next, &taken->loaded, err) < 0) {
        return -1;
    }
    const struct strings errors = strings_split(arena, next.errors, "\n");
    EACH (error, errors) {
        log_event(LOG_ERROR, NULL, "%s", *error);
    }
    *origin = next;
    return 0;
}

/* A full disk must not stop the fetch. The stored times then grow old, which the page shows. */
static void save_times(struct store *store, const struct origin *times)
{
    struct error ignored;
    int status = origin_save_times(store, times, &ignored);
    (void)status;
}

/*
 * True if a new commit was read. A failure is saved in origin->problem, and each cluster keeps its
 * last good spec.
 */
static bool fetch_commit(struct arena *arena, const struct fetching *fetching, struct store *store,
                         struct origin *origin, json_t *answer)
{
    const struct service_settings *settings = fetching->settings;
    struct spec_fetch spec_fetch = {
        .fetch = settings->fetch,
        .paths = settings->paths,
        .platforms = provider_platforms(arena, settings->run.providers),
        .known =
            text_equal(fetching->follower->revision, origin->revision) ? origin->revision : NULL,
    };
    spec_fetch.fetch.rebuild = fetching->follower->crashed;
    spec_fetch.fetch.expect_change = fetching->woken;
    struct fetched_specs taken;
    struct error err;
    struct recording recording = { arena, store, &taken, *origin, false };
    bool failed = spec_fetch_run(arena, &spec_fetch, &taken, &err) < 0 ||
                  (taken.read && store_atomically(store, record_commit, &recording, &err) < 0);
    *origin = failed ? *origin : recording.origin;
    json_object_set_new(answer, "rewritten", json_boolean(taken.fetched.rewritten));
    origin->problem = failed ? text_dup(arena, err.message) : NULL;
    origin->refused = failed ? taken.fetched.refused : NULL;
    json_object_set_new(answer, "overtaken", json_boolean(recording.overtaken));
    /* While another instance can fetch, the fleet follows git, and the fault is only ours. */
    bool of_fleet = !failed || origin->refused || !fetching->others_fetch;
    if (of_fleet && origin_save_problem(store, origin, &err) < 0 && !failed) {
        origin->problem = text_dup(arena, err.message);
    }
    return !failed && taken.read && !recording.overtaken;
}

static void tidy(const struct service_settings *settings, struct store *store)
{
    struct error err;
    int64_t retention = settings->retention_seconds;
    if (desired_specs_prune(store, &err) < 0 ||
        (retention && history_prune(store, clock_now() - retention, &err) < 0)) {
        log_event(LOG_WARNING, NULL, "cannot remove old records: %s", err.message);
    }
}

static int describe_fleet(struct arena *arena, const struct fetching *fetching, json_t *answer,
                          struct error *err)
{
    const struct service_settings *settings = fetching->settings;
    SCOPED_STORE *store = NULL;
    struct origin origin;
    struct desired_specs clusters;
    int64_t last_event = 0;
    if (store_open(settings->run.state_dir, true, &store, err) < 0 ||
        origin_load(store, arena, settings->origin, &origin, err) < 0 ||
        journal_last_id(store, &last_event, err) < 0) {
        return -1;
    }
    json_object_set_new(answer, "lastEvent", json_integer(last_event));
    save_times(store, &(struct origin){ .key = origin.key, .fetching_since = clock_now() });
    bool read = fetch_commit(arena, fetching, store, &origin, answer);
    save_times(store,
               &(struct origin){ .key = origin.key, .fetched = origin.problem ? 0 : clock_now() });
    if (fetching->tidy) {
        tidy(settings, store);
    }
    if (desired_specs_list(store, arena, settings->origin, &clusters, err) < 0) {
        return -1;
    }
    json_t *digests = json_object();
    EACH (cluster, clusters) {
        if (!selector_matches(&settings->selector, cluster->name, cluster->labels)) {
            continue;
        }
        if (cluster->digest) {
            json_object_set_new(digests, cluster->name, json_string(cluster->digest));
        }
        if (cluster->problem && read) {
            log_event(LOG_WARNING, cluster->name, "%s", cluster->problem);
        }
    }
    if (read && !json_object_size(digests)) {
        log_event(LOG_WARNING, NULL,
                  "the commit has no valid spec%s, so there is nothing to converge",
                  settings->selector.names.len || settings->selector.labels.len
                      ? " that --cluster and --selector match"
                      : "");
    }
    json_object_set_new(answer, "digests", digests);
    json_object_set_new(answer, "read", json_boolean(read));
    json_object_set_new(answer, "revision", json_from_text(origin.revision));
    json_object_set_new(answer, "problem", json_from_text(origin.problem));
    return 0;
}

static const char *fetch_in_worker(struct arena *arena, void *argument)
{
    SCOPED(json_t) *answer = json_object();
    struct error err;
    if (describe_fleet(arena, argument, answer, &err) < 0) {
        json_object_set_new(answer, "problem", json_from_text(err.message));
    }
    return json_to_text(arena, answer);
}

/*
 * Schedules the next fetch. If fetching has begun or ceased to fail, or fails differently, it logs
 * that and returns true.
 */
static bool note_outcome(struct follower *follower, struct service *service, const char *problem)
{
    int64_t interval_ms = service->settings->interval_seconds * 1000;
    char said[sizeof(service->fetch_problem)];
    snprintf(said, sizeof(said), "%s", text_or(problem, ""));
    bool changed = !text_equal(said, service->fetch_problem);
    if (changed && problem) {
        log_event(LOG_ERROR, NULL, "%s%s", problem,
                  service->fleet.len ? "; each cluster keeps to its last good revision" : "");
    } else if (changed) {
        log_event(LOG_PROGRESS, NULL, "following git again");
    }
    memcpy(service->fetch_problem, said, sizeof(said));
    service->fetch_failing = problem != NULL;
    service->fetched = problem ? service->fetched : clock_now();
    service->counters.fetches++;
    service->counters.failed_fetches += problem != NULL;
    follower->failures = problem ? follower->failures + 1 : 0;
    follower->due_ms = clock_monotonic_ms() + (problem ? backoff_ms(follower->failures, interval_ms)
                                                       : jitter_ms(interval_ms));
    return changed;
}

static bool collect_fetch(struct follower *follower, struct service *service,
                          struct worker_end *end)
{
    SCOPED_ARENA(arena);
    follower->crashed = end->failure != NULL;
    service->event_before_fetch = INT64_MAX;
    if (end->failure) {
        return note_outcome(follower, service, strf(arena, "the fetch %s", end->failure));
    }
    SCOPED(json_t) *answer = json_loads(worker_answer(arena, end), 0, NULL);
    const char *revision = json_get_text(arena, answer, "revision");
    const json_t *digests = json_object_get(answer, "digests");
    bool read = json_get_bool(answer, "read");
    if (digests) {
        service->event_before_fetch = json_get_int(answer, "lastEvent");
        fleet_update(&service->fleet, digests, read, clock_monotonic_ms());
    }
    if (read) {
        snprintf(follower->revision, sizeof(follower->revision), "%s", revision);
    }
    snprintf(service->fetched_revision, sizeof(service->fetched_revision), "%s",
             text_or(revision, ""));
    service->woken |= json_get_bool(answer, "overtaken");
    service->ready |= revision != NULL;
    service->counters.force_pushes += json_get_bool(answer, "rewritten");
    return note_outcome(follower, service, json_get_text(arena, answer, "problem")) || read;
}

static void start(struct follower *follower, struct service *service, int64_t now_ms)
{
    const struct service_settings *settings = service->settings;
    struct fetching fetching = { follower, settings, service->woken, now_ms >= follower->tidy_ms,
                                 service->others_fetch };
    struct error err;
    service->woken = false;
    follower->started_ms = now_ms;
    if (worker_start(&follower->worker, fetch_in_worker, &fetching,
                     settings->fetch.timeout_seconds * 1000 + TIME_TO_READ_MS, &err) < 0) {
        note_outcome(follower, service, err.message);
    } else if (fetching.tidy) {
        follower->tidy_ms = now_ms + TIDY_EVERY_MS;
    }
}

bool follower_run(struct follower *follower, struct service *service, int64_t *wake_ms)
{
    SCOPED_ARENA(arena);
    struct worker_end end;
    bool news = worker_poll(&follower->worker, arena, wake_ms, &end) &&
                collect_fetch(follower, service, &end);
    int64_t due_ms = service->woken ? follower->started_ms + LEAST_GAP_MS : follower->due_ms;
    if (!follower->worker.pid && due_ms <= clock_monotonic_ms()) {
        start(follower, service, clock_monotonic_ms());
        due_ms = follower->due_ms;
    }
    wake_by(wake_ms, follower->worker.pid ? worker_wake_ms(&follower->worker) : due_ms);
    return news;
}

void follower_reset(struct follower *follower)
{
    worker_cancel(&follower->worker);
    *follower = (struct follower){ 0 };
}
