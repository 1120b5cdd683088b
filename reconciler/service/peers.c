#include "service/peers.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/log.h"
#include "store/desired_specs.h"
#include "store/instances.h"
#include "store/lease.h"
#include "store/machine.h"

enum {
    RENEW_EVERY_MS = 1000,
    ROUND_TIMEOUT_MS = 5000, /* then the worker is replaced, and its connection with it */
};

/* One round of the worker. */
struct renewal {
    const struct service_settings *settings;
    char name[256];
    bool fetching;
    int wait_ms;
};

static const char *fleet_key(struct arena *arena, const struct service_settings *settings)
{
    struct strings words = strings_copy(arena, settings->selector.names);
    strings_append(arena, &words, settings->selector.labels);
    strings_sort_unique(&words);
    return digest_short(
        arena, strf(arena, "%s\n%s", settings->origin, strings_join(arena, words, "\n")), 16);
}

/*
 * A pass asks git which commit made a change, and whether the cluster has a newer one. So an
 * instance that cannot fetch gets only the clusters that are pinned to it, unless none can fetch.
 */
static json_t *describe_shares(const char *self, struct instances instances,
                               struct placements placements)
{
    json_t *names = json_array();
    json_t *pinned = json_object();
    bool any_fetches = false;
    EACH (instance, instances) {
        any_fetches |= instance->fetching;
    }
    EACH (instance, instances) {
        if (instance->fetching || !any_fetches) {
            json_array_append_new(names, json_from_text(instance->name));
        }
        EACH (placement, placements) {
            if (text_equal(placement->machine, instance->machine)) {
                json_object_set_new(pinned, placement->cluster, json_from_text(instance->name));
            }
        }
    }
    return json_pack("{so so so sI}", "self", json_from_text(self), "instances", names, "pinned",
                     pinned, "alive", (json_int_t)instances.len);
}

static int renew(struct arena *arena, const struct renewal *renewal, json_t *answer,
                 struct error *err)
{
    const struct service_settings *settings = renewal->settings;
    SCOPED_STORE *store = NULL;
    struct instance self = { .fetching = renewal->fetching };
    struct strings wakeups = { 0 };
    if (machine_name(arena, settings->run.state_dir, &self.machine, err) < 0 ||
        store_open(settings->run.state_dir, true, &store, err) < 0 ||
        instances_await_wakeups(store, arena, worker_must_stop ? 0 : renewal->wait_ms, &wakeups,
                                err) < 0) {
        return -1;
    }
    self.name = strf(arena, "%s %s", self.machine, renewal->name);
    json_object_set_new(answer, "wakeups", json_from_strings(wakeups));
    struct instances instances;
    struct placements placements;
    struct origin origin;
    if (instances_renew(store, arena, fleet_key(arena, settings), self, &instances, err) < 0 ||
        placements_list(store, arena, NULL, &placements, err) < 0 ||
        origin_load(store, arena, settings->origin, &origin, err) < 0) {
        return -1;
    }
    /* The others take over at once, where they would wait for our lease to run out. */
    if (worker_must_stop) {
        return instances_leave(store, self.name, err);
    }
    bool others_fetch = false;
    EACH (instance, instances) {
        others_fetch |= instance->fetching && !text_equal(instance->name, self.name);
    }
    json_object_set_new(answer, "shares", describe_shares(self.name, instances, placements));
    json_object_set_new(answer, "othersFetch", json_boolean(others_fetch));
    json_object_set_new(answer, "revision", json_from_text(origin.revision));
    return 0;
}

static const char *renew_in_worker(struct arena *arena, void *argument)
{
    SCOPED(json_t) *answer = json_object();
    struct error err;
    if (renew(arena, argument, answer, &err) < 0) {
        json_object_set_new(answer, "problem", json_from_text(err.message));
    }
    return json_to_text(arena, answer);
}

static void set_shares(struct peers *peers, struct service *service, json_t *shares)
{
    size_t before = service->instances;
    service->instances = (size_t)json_get_int(shares, "alive");
    if (service->instances && service->instances != before) {
        SCOPED_ARENA(arena);
        log_event(LOG_PROGRESS, NULL, "the fleet has %s",
                  text_count(arena, service->instances, "instance"));
    }
    service->fleet.is_shared_out &= shares == peers->shares || json_equal(shares, peers->shares);
    json_incref(shares);
    json_decref(peers->shares);
    peers->shares = shares;
}

/* Wakeups and webhooks that came without the database are lost, so a recovery counts as both. */
static void note_problem(struct service *service, const char *problem)
{
    if (problem && !service->cut_off) {
        log_event(LOG_ERROR, NULL, "%s; this instance changes nothing until that works", problem);
    } else if (!problem && service->cut_off) {
        log_event(LOG_PROGRESS, NULL, "the database answers again");
        fleet_hurry(&service->fleet, NULL, clock_monotonic_ms());
        service->woken = true;
    }
    service->cut_off = problem != NULL;
}

static void collect(struct peers *peers, struct service *service, const char *fetched,
                    struct worker_end *end)
{
    SCOPED_ARENA(arena);
    SCOPED(json_t) *answer = json_loads(text_or(worker_answer(arena, end), ""), 0, NULL);
    const char *problem = end->failure ? strf(arena, "renewing our lease %s", end->failure)
                                       : json_get_text(arena, answer, "problem");
    int64_t now_ms = clock_monotonic_ms();
    note_problem(service, problem);
    const struct strings wakeups = json_get_strings(arena, answer, "wakeups");
    EACH (cluster, wakeups) {
        fleet_hurry(&service->fleet, *cluster, now_ms);
    }
    if (problem) {
        peers->retry_ms = now_ms + RENEW_EVERY_MS;
        return;
    }
    set_shares(peers, service, json_object_get(answer, "shares"));
    peers->valid_ms = now_ms - end->took_ms + LEASE_MS;
    service->others_fetch = json_get_bool(answer, "othersFetch");
    /* A webhook reaches only one instance. */
    const char *revision = json_get_text(arena, answer, "revision");
    if (revision && !text_equal(revision, peers->revision)) {
        service->woken |= !text_equal(revision, fetched);
        snprintf(peers->revision, sizeof(peers->revision), "%s", revision);
    }
}

static void start_round(struct peers *peers, struct service *service, const char *name)
{
    struct renewal renewal = {
        .settings = service->settings,
        .fetching = service->fetched && !service->fetch_failing,
        .wait_ms = peers->shares && !service->cut_off ? RENEW_EVERY_MS : 0,
    };
    snprintf(renewal.name, sizeof(renewal.name), "%s", name);
    struct error err;
    if (peers->worker.pid) {
        worker_reuse(&peers->worker, &renewal, ROUND_TIMEOUT_MS);
    } else if (worker_start_reusable(&peers->worker, renew_in_worker, &renewal, sizeof(renewal),
                                     ROUND_TIMEOUT_MS, &err) < 0) {
        note_problem(service, err.message);
        peers->retry_ms = clock_monotonic_ms() + RENEW_EVERY_MS;
    }
}

void peers_run(struct peers *peers, struct service *service, const char *name, const char *fetched,
               int64_t *wake_ms)
{
    if (!store_is_shared()) {
        return;
    }
    SCOPED_ARENA(arena);
    struct worker_end end;
    /* An idle worker that ends has only its old answer. */
    bool answered = peers->worker.idle;
    bool ended = worker_poll(&peers->worker, arena, wake_ms, &end);
    if (ended && answered) {
        worker_answer(arena, &end);
    } else if (ended) {
        collect(peers, service, fetched, &end);
        wake_by(wake_ms, service->woken && service->ready ? 0 : INT64_MAX);
    }
    int64_t now_ms = clock_monotonic_ms();
    if (!service->ready) {
        worker_stop(&peers->worker);
    } else if (now_ms < peers->retry_ms) {
        wake_by(wake_ms, peers->retry_ms);
    } else if (!peers->worker.pid || worker_is_reusable(&peers->worker)) {
        start_round(peers, service, name);
    }
    wake_by(wake_ms, worker_wake_ms(&peers->worker));
    if (peers->shares && (!service->ready || now_ms >= peers->valid_ms)) {
        set_shares(peers, service, NULL);
    }
    wake_by(wake_ms, peers->shares ? peers->valid_ms : INT64_MAX);
    if (!service->fleet.is_shared_out) {
        fleet_share(&service->fleet, peers->shares, now_ms);
    }
}

void peers_free(struct peers *peers)
{
    worker_cancel(&peers->worker);
    json_decref(peers->shares);
}
