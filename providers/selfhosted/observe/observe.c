#include "selfhosted/observe/observe.h"

#include "accounting/database.h"
#include "base/digest.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "remote/observe_live.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/connection.h"
#include "selfhosted/image_probe.h"

enum {
    RECORDS_FORMAT = 1,
    FILE_ABSENT = 2
};

static struct script controller_script(struct connection *connection, struct arena *arena,
                                       const struct state *desired, const char *job_separator)
{
    struct script script = script_new(arena, connection_controller(connection), TOPIC_OBSERVE);
    struct strings files = { 0 };
    EACH (file, desired->items) {
        PUSH(arena, &files, file->id);
    }
    script_call_with(&script, ARGV("observe_controller", live_job_format(arena, job_separator)),
                     files);
    image_probe_call(connection->spec, &script);
    return script;
}

/* Being unable to read one of these is not the same as its absence. */
static int check_readable(const struct reply *reply, struct error *err)
{
    static const char *const names[] = { "cluster", "marks", "managed", "conf", "asked" };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct section *section = reply_section(reply, names[i]);
        if (!section || (section->status && section->status != FILE_ABSENT)) {
            return fail(err, ERR_PROVIDER, "cannot look at %s: %s", reply->host,
                        section ? section->errors : "its answer is incomplete");
        }
    }
    return 0;
}

static int read_presence(const struct connection *connection, struct arena *arena,
                         const struct reply *reply, enum presence *presence, struct error *err)
{
    const char *mark = reply_text(reply, "cluster");
    if (!mark && reply_text(reply, "stray")) {
        return fail(err, ERR_INVALID,
                    "slurmctld runs on %s, but there is no %s/slurm.conf: set provider.confDir, or "
                    "import's --conf-dir, to its folder",
                    reply->host, connection->layout.conf_dir);
    }
    if (!mark) {
        *presence = reply_text(reply, "conf") ? FOREIGN : ABSENT;
        return 0;
    }
    struct strings words = strings_split(arena, mark, " \n");
    int64_t format = 0;
    if (words.len < 4 || !text_to_int(words.items[1], &format) || format > RECORDS_FORMAT) {
        return fail(err, ERR_PROVIDER,
                    "the records on %s are in a format that this release does not know: "
                    "upgrade sconverge",
                    reply->host);
    }
    /* An import has no name yet. */
    if (connection->spec->name && !text_equal(words.items[3], connection->spec->name)) {
        /* A misspelt name never had a cluster, and `destroy` must be able to find that out. */
        if (connection->spec->state == SPEC_ABSENT) {
            *presence = ABSENT;
            return 0;
        }
        return fail(err, ERR_INVALID,
                    "%s is the controller of the cluster named %s: use that name, or to rename "
                    "that cluster, first run `sconverge destroy --cluster %s`",
                    reply->host, words.items[3], words.items[3]);
    }
    *presence = reply_text(reply, "forming") ? FORMING : PRESENT;
    return 0;
}

/* A set that the spec no longer has keeps its size, and has no known price. */
static void count_pools(struct arena *arena, const struct state *desired, struct state *observed)
{
    struct map counts = { 0 };
    struct strings names = { 0 };
    EACH (node, observed->conf.nodes) {
        const struct host *host = state_host(observed, node->name);
        const char *set = text_or(host ? host->set : NULL, "workers");
        int64_t *count = map_get(&counts, set);
        if (!count) {
            count = NEW(arena, int64_t);
            map_put(arena, &counts, set, count);
            PUSH(arena, &names, set);
        }
        ++*count;
    }
    EACH (name, names) {
        struct pool pool = { *name, *(int64_t *)map_get(&counts, *name), { .price = -1 } };
        EACH (wanted, desired->pools) {
            pool.type = text_equal(wanted->name, *name) ? wanted->type : pool.type;
        }
        PUSH(arena, &observed->pools, pool);
    }
}

static void note_closures(struct arena *arena, struct state *observed)
{
    struct map by_reason = { 0 };
    struct strings reasons = { 0 };
    EACH (node, observed->seen->live.nodes) {
        if (state_drain_owner(observed, node->name) == CLOSED_BY_US || !node->reason ||
            !(node->flags & (NODE_DRAIN | NODE_DOWN | NODE_FAIL))) {
            continue;
        }
        struct strings *nodes = map_get(&by_reason, node->reason);
        if (!nodes) {
            nodes = NEW(arena, struct strings);
            map_put(arena, &by_reason, node->reason, nodes);
            PUSH(arena, &reasons, node->reason);
        }
        PUSH(arena, nodes, node->name);
    }
    EACH (reason, reasons) {
        struct strings *nodes = map_get(&by_reason, *reason);
        hostlist_sort(nodes);
        PUSH(arena, &observed->seen->notes,
             strf(arena, "%s out of service, not for a change: %s", hostlist_fold(arena, *nodes),
                  *reason));
    }
    EACH (partition, observed->conf.partitions) {
        const char *closure = state_admin_closure(arena, observed, partition);
        if (closure) {
            PUSH(arena, &observed->seen->notes,
                 strf(arena, "partition %s was set %s by hand", partition->name, closure));
        }
    }
}

/*
 * A killed run can leave scheduling paused, and the pause takes over a minute to expire. So this
 * plans a load, which ends it, unless a slurmd is yet to restart and still needs the pause.
 */
static void note_pause(const struct reply *reply, struct state *observed)
{
    bool needed = observed->seen->busy || observed->seen->visibility == VISIBILITY_LOST;
    EACH (host, observed->hosts) {
        needed |= state_node(observed, host->name) && (host->stale || host->stopped) &&
                  !state_node_is_closed(observed, host->name);
    }
    if (reply_text(reply, "paused") && !needed && !observed->seen->unloaded) {
        observed->seen->unloaded = "is loaded, but scheduling is still paused for a restart";
        observed->seen->unloaded_need = LOAD_RECONFIGURE;
    }
}

/* Notes a load or a recovery of slurmctld that was left unfinished. Another load finishes it. */
static void note_unfinished_load(const struct reply *reply, struct state *observed)
{
    if (observed->seen->busy || observed->seen->visibility == VISIBILITY_LOST ||
        observed->presence != PRESENT) {
        return;
    }
    if (reply_text(reply, "recovering")) {
        observed->seen->controller_recovering =
            observed->seen->unloaded_need <= LOAD_RESTART_CONTROLLER;
        observed->seen->unloaded = "lacks what slurmctld has recovered from its saved state";
        observed->seen->unloaded_need =
            load_need_max(observed->seen->unloaded_need, LOAD_RESTART_CONTROLLER);
    } else if (reply_text(reply, "loading") && !observed->seen->unloaded) {
        observed->seen->unloaded = "was being loaded, and that was cut short";
        observed->seen->unloaded_need = LOAD_RECONFIGURE;
    }
}

int selfhosted_observe(struct connection *connection, struct arena *arena, struct state *observed,
                       struct state *desired, struct error *err)
{
    const char *job_separator = random_hex(arena, 20);
    const struct reply reply =
        remote_run(connection, arena, controller_script(connection, arena, desired, job_separator));
    if (reply.kind != REPLY_OK) {
        return fail(err, reply.kind == REPLY_LOST ? ERR_UNREACHABLE : ERR_PROVIDER,
                    "cannot look at %s: %s", reply.host, reply.problem);
    }
    *observed =
        (struct state){ .name = desired->name, .seen = observation_new(arena, VISIBILITY_LOST) };
    if (check_readable(&reply, err) < 0 ||
        read_presence(connection, arena, &reply, &observed->presence, err) < 0) {
        return -1;
    }
    if (observed->presence == ABSENT && reply_text(&reply, "cluster")) {
        /* The nodes and jobs here are another cluster's. */
        state_index(arena, observed);
        state_index(arena, desired);
        return 0;
    }
    observe_live(arena, &reply, job_separator, observed);
    observed->seen->reservation_records = reply_text(&reply, "our-reservations");
    observed->seen->script_wait = script_wait_parse(arena, reply_text(&reply, "script-wait"));
    connection->snapshot->slurm_version = observed->slurm_version;
    if (observe_conf(connection, arena, &reply, desired, observed, err) < 0) {
        return -1;
    }
    state_index(arena, observed);
    state_index(arena, desired);
    if (observed->presence != ABSENT) {
        observe_hosts(connection, arena, &reply, desired, observed);
        note_unfinished_load(&reply, observed);
        note_pause(&reply, observed);
    }
    count_pools(arena, desired, observed);
    note_closures(arena, observed);
    job_checks_note_failing(arena, reply_text(&reply, "failing-checks"), observed);
    accounting_observe((struct accounting_site){ connection, NULL }, arena, observed, desired);
    const struct transport *transport = connection->transport;
    return transport->complete ? transport->complete(connection, arena, observed, desired, err) : 0;
}
