#include "engine/session.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/fs.h"
#include "base/process.h"
#include "engine/machines.h"
#include "spec/json.h"
#include "store/cluster_lock.h"
#include "store/desired_specs.h"
#include "store/lease.h"

enum {
    LOCK_POLL_MS = 100
};

static int try_lock(struct session *session, struct error *err)
{
    const struct context *context = &session->context;
    if (cluster_lock(context->state_dir, context->cluster, context->holder, &session->lock_fd,
                     err) < 0) {
        return -1;
    }
    session->leased =
        lease_take(session->store, context->cluster, context->holder, session->lock_fd, err) == 0;
    if (!session->leased) {
        fd_close(&session->lock_fd);
    }
    return session->leased ? 0 : -1;
}

/*
 * A pass reads its spec before it takes the lease. If it was frozen in between, another instance
 * may have made a later commit since.
 */
static int check_still_desired(const struct session *session, struct error *err)
{
    const struct run_desired *asked = &session->run->desired;
    struct desired_spec now;
    const char *json = NULL;
    if (!asked->origin || !store_is_shared()) {
        return 0;
    }
    if (desired_specs_load(session->store, session->arena, asked->origin, session->spec->name, &now,
                           &json, err) < 0 &&
        err->kind != ERR_NOT_FOUND) {
        return -1;
    }
    return json && text_equal(now.digest, asked->digest)
               ? 0
               : fail(err, ERR_LOCKED, "its spec changed as the pass began");
}

static bool may_queue(const struct session *session, int64_t since_ms)
{
    const struct run_limits *limits = &session->run->limits;
    return clock_monotonic_ms() - since_ms < limits->lock_wait_seconds * 1000 &&
           !(limits->stop && *limits->stop);
}

static int take_lock(struct session *session, struct error *err)
{
    int64_t started_ms = clock_monotonic_ms();
    while (try_lock(session, err) < 0) {
        if (err->kind != ERR_LOCKED) {
            return -1;
        }
        if (!may_queue(session, started_ms)) {
            return fail(err, ERR_LOCKED,
                        "locked by %s: wait for it to finish, or end it; the lock ends with it",
                        err->message);
        }
        clock_sleep_ms(LOCK_POLL_MS);
    }
    return check_still_desired(session, err);
}

static void give_up_lock(struct session *session)
{
    machines_end(session);
    if (session->leased) {
        lease_release(session->store, session->spec->name);
    }
    session->leased = false;
    fd_close(&session->lock_fd);
}

/* Edits of other files, and of other clusters' specs, leave a checkout clean for this cluster. */
static int find_commit(struct session *session, struct error *err)
{
    SCOPED_ARENA(scratch);
    const struct run_commit *commit = &session->run->commit;
    struct committed_cluster ours;
    struct spec_version head;
    if (run_commit_find(commit, session->store, session->arena, session->spec->name, &ours, err) <
        0) {
        return -1;
    }
    session->lookup.path = ours.path;
    if (!session->revision && spec_version_read(scratch, &session->lookup, "HEAD", &head) &&
        text_equal(head.digest, session->spec_digest)) {
        session->revision = text_dup(session->arena, head.commit.id);
    }
    return 0;
}

bool session_converges(const struct session *session)
{
    const struct purpose *purpose = &session->purpose;
    return !purpose->request && !purpose->resolving && !purpose->destroying;
}

int session_open(struct arena *arena, const struct run *run, const struct spec *spec, bool writing,
                 struct session *out, struct error *err)
{
    const char *actor = run->actor ? run->actor : process_actor(arena);
    *out = (struct session){
        .arena = arena,
        .run = run,
        .spec = spec,
        .spec_digest = digest_hex(arena, spec_to_text(arena, spec)),
        .provider = provider_of(run->providers, spec),
        .context.state_dir = path_absolute(arena, run->state_dir),
        .context.ssh_config = run->ssh_config,
        .context.holder = strf(arena, "%s (process %d) since %s", actor, (int)getpid(),
                               time_format_utc(arena, clock_now())),
        .context.writing = writing,
        .context.unattended = run->unattended,
        .context.shared = store_is_shared(),
        .context.by_hand = !run->follows_repository,
        .context.any_endpoint = run->grants.any_env,
        .context.allowed_endpoints = run->grants.allowed_endpoints,
        .context.any_env = run->grants.any_env,
        .context.allowed_env = run->grants.allowed_env,
        .context.cluster = spec->name,
        .context.seal_keys = run->seal_keys,
        .signature = { .cluster = spec->name, .actor = actor, .revision = run->commit.revision },
        .revision = run->commit.revision,
        .lookup = { .commit = &run->commit, .providers = run->providers, .name = spec->name },
        .context.writer = NEW(arena, struct writer_exchange),
        .lock_fd = -1,
        .attempts.arena = arena,
    };
    const struct provider *provider = out->provider;
    out->context.writer->arena = arena;
    out->addons = addons_used(arena, provider, spec);
    if (grants_check(arena, &run->grants, provider, spec, err) < 0) {
        return -1;
    }
    if (store_open(out->context.state_dir, writing, &out->store, err) < 0) {
        return !writing && err->kind == ERR_NOT_FOUND ? find_commit(out, err) : -1;
    }
    if (cluster_record_load_spec(out->store, arena, spec->name, &out->context.last_spec, err) < 0 &&
        err->kind != ERR_NOT_FOUND) {
        return -1;
    }
    out->known_spec = out->context.last_spec;
    if ((writing && take_lock(out, err) < 0) || machines_begin(out, err) < 0 ||
        find_commit(out, err) < 0) {
        return -1;
    }
    return progress_load(out->store, arena, spec->name, &out->progress, err);
}

static int load_last_spec(struct session *session, bool *changed, struct error *err)
{
    SCOPED_ARENA(arena);
    const char *json = NULL;
    if (cluster_record_load_spec(session->store, arena, session->spec->name, &json, err) < 0 &&
        err->kind != ERR_NOT_FOUND) {
        return -1;
    }
    *changed = !text_equal(json, session->known_spec);
    if (*changed) {
        session->known_spec = text_dup(session->arena, json);
        *changed = !text_equal(json, spec_to_text(arena, session->spec));
    }
    return 0;
}

int session_release(struct session *session, struct strings awaited, struct error *err)
{
    bool changed_by_us = false; /* unused: the call is only to bring known_spec up to date */
    bool must_keep = false;
    if (session->lock_fd < 0) {
        return 0;
    }
    if (machines_have_work_here(session, &must_keep, err) < 0 ||
        load_last_spec(session, &changed_by_us, err) < 0) {
        return -1;
    }
    if (must_keep) {
        return 0;
    }
    if (session->connection && session->provider->unlock) {
        /* The state folders of a shared database all know its requests. */
        session->provider->unlock(session->connection,
                                  store_is_shared() ? (struct strings){ 0 } : awaited);
        session->released = true;
    }
    session->context.has_waited = true;
    give_up_lock(session);
    return 0;
}

int session_retake(struct session *session, bool *respecified, struct error *err)
{
    if (session->lock_fd < 0) {
        if (take_lock(session, err) < 0 || machines_begin(session, err) < 0 ||
            progress_load(session->store, session->arena, session->spec->name, &session->progress,
                          err) < 0) {
            return -1;
        }
        /* Another may have changed the cluster meanwhile. */
        *session->context.writer = (struct writer_exchange){ .arena = session->arena };
        session->claimed = false;
    }
    return load_last_spec(session, respecified, err);
}

static int try_connect(struct session *session, struct error *err)
{
    bool released = session->released;
    session->released = false;
    if (session->connection) {
        return released ? session->provider->lock(session->connection, err) : 0;
    }
    if (session->provider->open(session->arena, &session->context, session->spec,
                                &session->connection, err) < 0) {
        return -1;
    }
    if (addons_open(session->arena, &session->context, session->spec, session->addons, err) < 0) {
        session_disconnect(session);
        return -1;
    }
    return 0;
}

/* A run with another state folder meets ours only at the provider's lock, and queues there. */
int session_connect(struct session *session, struct error *err)
{
    int64_t started_ms = clock_monotonic_ms();
    while (try_connect(session, err) < 0) {
        if (err->kind != ERR_LOCKED || !may_queue(session, started_ms)) {
            return -1;
        }
        session_disconnect(session);
        clock_sleep_ms(LOCK_POLL_MS);
    }
    return 0;
}

void session_disconnect(struct session *session)
{
    if (session->connection) {
        session->provider->close(session->connection);
    }
    addons_close(session->addons);
    session->connection = NULL;
}

void session_close(struct session *session)
{
    session_disconnect(session);
    give_up_lock(session);
    store_close(session->store);
    session->store = NULL;
}

int session_observe(struct session *session, struct arena *arena, struct cluster_record *record,
                    struct state *observed, struct state *desired, struct error *err)
{
    session->context.writer->found = NULL;
    if (session_connect(session, err) < 0 ||
        (session->store &&
         cluster_record_load(session->store, arena, session->spec->name, record, err) < 0) ||
        session->provider->observe(session->connection, arena, record->remembered, observed,
                                   desired, err) < 0) {
        return -1;
    }
    state_index(arena, observed);
    state_index(arena, desired);
    return 0;
}

void session_plan_addon(struct session *session, struct arena *arena, const struct state *observed,
                        struct plan *plan)
{
    if (observed->presence == ABSENT || observed->presence == FORMING || observed->seen->broken) {
        addons_review(arena, session->addons, NULL, session->spec, plan);
        return;
    }
    EACH (used, session->addons) {
        used->addon->observe(used->connection, arena, observed, plan);
    }
}

struct outcome session_start(struct session *session, struct arena *arena,
                             const struct operation *operation)
{
    const struct used_addon *used = addons_find(session->addons, operation->addon);
    return used ? used->addon->start(used->connection, arena, operation)
                : session->provider->start(session->connection, arena, operation);
}

struct outcome session_poll(struct session *session, struct arena *arena,
                            const struct operation *operation)
{
    if (!operation->addon) {
        return session->provider->poll(session->connection, arena, operation);
    }
    const struct used_addon *used = addons_find(session->addons, operation->addon);
    if (!used) {
        return (struct outcome){ .result = RESULT_UNKNOWN,
                                 .detail = "the spec no longer says where it runs" };
    }
    return used->addon->poll(used->connection, arena, operation);
}
