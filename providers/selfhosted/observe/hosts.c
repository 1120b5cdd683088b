/* Which hosts a snapshot asks, and what the controller has on record for them. */
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "plan/nodes.h"
#include "remote/task.h"
#include "selfhosted/access.h"
#include "selfhosted/bundle.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/image_probe.h"
#include "selfhosted/items.h"
#include "selfhosted/missed_changes.h"
#include "selfhosted/observe/host_reply.h"
#include "selfhosted/observe/observe.h"
#include "selfhosted/observe/readings.h"

enum {
    OBSERVE_TIMEOUT_SECONDS = 30
};

static void read_host_records(struct host_scan *scan, const char *text)
{
    struct arena *arena = scan->arena;
    struct strings lines = strings_split(arena, text, "\n");
    EACH (line, lines) {
        const char *key = strchr(*line, ' ');
        const char *value = key ? strchr(key + 1, ' ') : NULL;
        if (!value) {
            continue;
        }
        const char *node = text_slice(arena, *line, (size_t)(key - *line));
        struct node_records *records = map_get(&scan->records, node);
        if (!records) {
            records = NEW(arena, struct node_records);
            map_put(arena, &scan->records, node, records);
            PUSH(arena, &scan->marked, node);
        }
        const struct {
            const char *key, **slot;
        } slots[] = {
            { " set ", &records->set },
            { " provisioned ", &records->provisioned },
            { " image ", &records->image },
            { " staged ", &records->staged },
            { " unproven ", &records->needs_health_check },
            { " restart ", &records->restart },
            { " address ", &records->address },
            { " untaken ", &records->untaken },
            { " slept ", &records->slept },
        };
        for (size_t i = 0; i < COUNT_OF(slots); i++) {
            *slots[i].slot = text_after(key, slots[i].key) ? value + 1 : *slots[i].slot;
        }
    }
}

/* Its value stays the image on record, which must not be shown as what the node runs. */
static struct item unproven_image(struct arena *arena, struct item image, const struct host *host)
{
    image.shown = host->staged_image ? strf(arena, "%s (installed, not proven)",
                                            image_item_of(arena, host->staged_image).shown)
                  : *image.value     ? strf(arena, "unknown (was %s)", image.shown)
                                     : "unknown";
    image.condition = ITEM_UNPROVEN;
    return image;
}

static struct item recorded_image(struct host_scan *scan, const char *record)
{
    struct item *image = map_entry(scan->arena, &scan->images, record, sizeof *image);
    if (!image->value) {
        *image = image_item_of(scan->arena, record);
    }
    return *image;
}

static void apply_host_records(struct host_scan *scan, const struct node_records *records,
                               struct host *host)
{
    struct arena *arena = scan->arena;
    host->set = host->set ? host->set : records->set;
    host->stage = records->provisioned ? STAGE_PROVISIONED : STAGE_NONE;
    host->needs_health_check = records->needs_health_check != NULL;
    host->image_begun = records->staged != NULL;
    host->staged_image = text_equal(records->staged, STAGED_IN_DOUBT) ? NULL : records->staged;
    const struct item image = recorded_image(scan, text_or(records->image, ""));
    /* Once the image hook has begun, the node may have the old image, the new one or neither. */
    if (records->image || records->staged) {
        PUSH(arena, &host->items, records->staged ? unproven_image(arena, image, host) : image);
    }
    if (records->restart) {
        map_put(arena, &scan->connection->snapshot->restart_due, host->name, host->name);
    }
    if (records->slept) {
        missed_claim_drain(scan->observed, host->name);
    }
    if (records->untaken) {
        map_put(arena, &scan->connection->snapshot->untaken, host->name, host->name);
    }
}

/* False if the host is not to be asked. */
static bool begin_host(struct host_scan *scan, const char *name, struct host *host)
{
    const struct connection *connection = scan->connection;
    const struct state *observed = scan->observed;
    const struct host *wanted = state_host(scan->desired, name);
    const struct node_records *records = map_get(&scan->records, name);
    const struct live_node *live = state_live_node(observed, name);
    *host = (struct host){
        .name = name,
        .set = wanted ? wanted->set : NULL,
        .roles = connection_roles(connection, name),
        .busy = strings_contain(scan->tasks, name),
        .asleep = live && live->flags & (NODE_POWERED_DOWN | NODE_FUTURE),
    };
    const struct conf_node *node = state_node(observed, name);
    const struct access_record *record = map_get(&connection->snapshot->access_records, name);
    const char *address = records ? records->address : NULL;
    address = text_or(address, record ? record->address : NULL);
    connection_learn_address(scan->connection,
                             node ? node : &(struct conf_node){ .name = name, .addr = address });
    if (record && !wanted && !node && !records) {
        host->former = true;
        host->stage = record->is_node ? STAGE_PROVISIONED : STAGE_NONE;
        return true;
    }
    if (records) {
        apply_host_records(scan, records, host);
    } else if (observed->presence == FOREIGN) {
        /* Adopting records the spec's image as the one that the nodes have. */
        host->unknown |= 1U << SUBJECT_IMAGE;
    }
    if (host->roles != ROLE_WORKER) {
        return true;
    }
    if (host->asleep && records && records->restart && connection->layout.reaches_workers) {
        missed_note_sleeper(scan->arena, observed, host);
    }
    if (!connection->layout.reaches_workers || host->asleep) {
        host->unknown |= host->asleep ? ~0U : ~(1U << SUBJECT_IMAGE);
        host->stage = host->stage ? STAGE_PREPARED : STAGE_NONE;
        return false;
    }
    return state_node(observed, name) ? wanted || records : host->stage == STAGE_PROVISIONED;
}

/* What sha256sum prints on a host that has the controller's files, and their names. */
static const char *expected_digests(const struct host_scan *scan, struct strings *files)
{
    struct arena *arena = scan->arena;
    const struct connection *connection = scan->connection;
    struct named_texts bundle = { 0 };
    /* If slurmctld has not loaded its files, other hosts must not be updated to them. */
    if (!connection->layout.shared_files && connection->snapshot->conf_text &&
        !scan->observed->seen->unloaded) {
        bundle = bundle_on_disk(connection, arena);
    }
    EACH (file, bundle) {
        PUSH(arena, files, file->name);
    }
    return bundle_digests(arena, bundle);
}

/*
 * A host that is off costs a time-out at every snapshot, and a change takes many snapshots. So its
 * failure is remembered for a while, and it is not asked again until then.
 */
struct unreachable_host {
    struct reply reply;
    int64_t until_ms;
};

static void remember_unreachable(struct connection *connection, const struct reply *reply,
                                 int64_t cost_ms)
{
    struct arena *arena = connection->arena;
    struct unreachable_host *known = NEW(arena, struct unreachable_host);
    known->reply.kind = REPLY_LOST;
    known->reply.problem = text_dup(arena, reply->problem);
    known->until_ms = clock_monotonic_ms() + 2 * cost_ms;
    map_put(arena, &connection->unreachable_hosts, text_dup(arena, reply->host), known);
}

static struct strings all_names(const struct host_scan *scan)
{
    struct strings names = strings_copy(scan->arena, scan->marked);
    strings_append(scan->arena, &names, scan->connection->snapshot->recorded);
    EACH (host, scan->desired->hosts) {
        PUSH(scan->arena, &names, host->name);
    }
    EACH (node, scan->observed->conf.nodes) {
        PUSH(scan->arena, &names, node->name);
    }
    hostlist_sort(&names);
    return names;
}

/* We never log in to dynamic nodes, but drain and resume them with the rest. */
static void note_dynamic_nodes(struct arena *arena, struct state *observed)
{
    EACH (node, observed->seen->live.nodes) {
        if (node->flags & NODE_DYNAMIC && !state_node(observed, node->name)) {
            PUSH(arena, &observed->seen->other_nodes, node->name);
        }
    }
    hostlist_sort(&observed->seen->other_nodes);
}

/*
 * What the controller tells of a worker. If that changes, as it does when the worker boots or is
 * drained, or when it is drained and its last job ends, its last answer no longer counts. NULL if
 * the host is asked at every snapshot. BootTime is left out: slurmctld works it out from the
 * uptime, so it can move by a second at any registration, and a boot changes SlurmdStartTime too.
 */
static const char *signature_of(const struct host_scan *scan, const struct host *host)
{
    const struct state *observed = scan->observed;
    const struct live_node *live = state_live_node(observed, host->name);
    if (host->roles != ROLE_WORKER || !live || !state_node(observed, host->name) || host->busy ||
        host->needs_health_check || observed->presence != PRESENT || observed->seen->busy) {
        return NULL;
    }
    unsigned ignored = live->flags & NODE_DRAIN ? NODE_PLANNED : NODE_PLANNED | NODE_BUSY;
    const struct node_records *records = map_get(&scan->records, host->name);
    return strf(scan->arena, "%s %x %s %s %s", scan->compared, live->flags & ~ignored,
                text_or(settings_get(live->reported, "SlurmdStartTime"), ""),
                text_or(records ? records->image : NULL, ""), text_or(live->reason, ""));
}

/* Such trouble may end by itself, or by an admin's hand, and Slurm would not tell us. */
static bool has_trouble(const struct reply *reply, const struct host *host)
{
    return host->unreachable || host->unread || host->busy || host->stopped || host->stale ||
           host->lacks || host->revoked_sessions || reply_text(reply, "keys-unproven");
}

/* What we have to go on without asking the host, or NULL. */
static const struct reply *known_reply(const struct host_scan *scan, const struct host *host,
                                       size_t place, size_t count)
{
    const struct unreachable_host *known =
        map_get(&scan->connection->unreachable_hosts, host->name);
    if (known && clock_monotonic_ms() < known->until_ms) {
        return &known->reply;
    }
    return readings_recall(scan->connection, scan->arena, host->name, signature_of(scan, host),
                           place, count);
}

static struct script host_script(const struct host_scan *scan, struct strings files, bool is_backup)
{
    struct script script = script_new(scan->arena, NULL, TOPIC_OBSERVE);
    script_call_with(&script, ARGV(is_backup ? "observe_controller_host" : "observe_host"), files);
    script.timeout_seconds = OBSERVE_TIMEOUT_SECONDS;
    return script;
}

static void ask_hosts(struct host_scan *scan, struct strings hosts, struct strings files)
{
    const struct scripts scripts =
        scripts_for_hosts(scan->arena, hosts, host_script(scan, files, false));
    EACH (script, scripts) {
        const char *host = script->host;
        if (connection_roles(scan->connection, host) & ROLE_CONTROLLER) {
            *script = host_script(scan, files, true);
            script->host = host;
        }
        /* Every host is read before an operation that may concern any of them. */
        script->keeps_shell = !scan->connection->readings->recalled;
        image_probe_call(scan->connection->spec, script);
    }
    int64_t asked_ms = clock_monotonic_ms();
    const struct reply *replies = remote_run_all(scan->connection, scan->arena, scripts);
    for (const struct reply *reply = replies; reply < replies + scripts.len; reply++) {
        struct host *host = state_host(scan->observed, reply->host);
        host_reply_read(scan, reply, host);
        const char *signature = signature_of(scan, host);
        if (reply->kind == REPLY_LOST) {
            remember_unreachable(scan->connection, reply, clock_monotonic_ms() - asked_ms);
        } else if (signature && !has_trouble(reply, host)) {
            readings_keep(scan->connection, reply, signature);
        }
    }
}

void observe_hosts(struct connection *connection, struct arena *arena, const struct reply *reply,
                   const struct state *desired, struct state *observed)
{
    struct host_scan scan = {
        .connection = connection,
        .arena = arena,
        .desired = desired,
        .observed = observed,
        .theirs = reply_text(reply, "theirs"),
        .tasks = strings_split(arena, reply_text(reply, "tasks"), "\n"),
        .root_keys = keys_item(arena, connection->spec->ssh_keys).value,
        .keys.newer = reply_text(reply, "auth-key-unused") != NULL,
    };
    connection->snapshot->restart_due = connection->snapshot->untaken = (struct map){ 0 };
    connection->snapshot->up_to_date = (struct map){ 0 };
    connection->snapshot->claimed = NULL;
    read_host_records(&scan, reply_text(reply, "marks"));
    access_read_records(connection, arena, reply, observed);
    if (strings_contain(scan.tasks, LOAD_TASK)) {
        observed->seen->busy = "waits for slurmctld to load its files";
    }
    struct strings files = { 0 };
    scan.digests = observed->seen->digests = expected_digests(&scan, &files);
    scan.key = text_or(reply_text(reply, "auth-key"), NULL);
    scan.compared = digest_short(
        arena, strf(arena, "%s%s%d", scan.digests, text_or(scan.key, ""), scan.keys.newer), 16);
    note_dynamic_nodes(arena, observed);
    readings_begin(connection, arena);
    struct strings names = all_names(&scan);
    struct strings to_ask = { 0 };
    EACH (name, names) {
        struct host host;
        bool ask = begin_host(&scan, *name, &host);
        const struct reply *known = text_equal(*name, reply->host) ? reply : NULL;
        if (ask && !known) {
            known = known_reply(&scan, &host, (size_t)(name - names.items), names.len);
        }
        if (known) {
            host_reply_read(&scan, known, &host);
        } else if (ask) {
            PUSH(arena, &to_ask, *name);
        }
        /* A node that is only in the spec has no record yet, and is no host of the cluster. */
        if (state_host_in_service(observed, &host) || map_get(&scan.records, *name) ||
            host.former) {
            PUSH(arena, &observed->hosts, host);
        }
    }
    state_index(arena, observed);
    ask_hosts(&scan, to_ask, files);
    readings_end(connection);
    if (connection->layout.reaches_workers && observed->presence == PRESENT) {
        missed_note_unseen_volumes(arena, reply_text(reply, "volumes"), desired, observed);
    }
    host_replies_conclude(&scan);
}
