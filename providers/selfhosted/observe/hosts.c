#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/shell.h"
#include "plan/nodes.h"
#include "remote/observe_live.h"
#include "remote/task.h"
#include "selfhosted/access.h"
#include "selfhosted/auth.h"
#include "selfhosted/bundle.h"
#include "selfhosted/configless.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/image_probe.h"
#include "selfhosted/items.h"
#include "selfhosted/missed_changes.h"
#include "selfhosted/observe/observe.h"
#include "selfhosted/observe/readings.h"
#include "selfhosted/secret_files.h"
#include "selfhosted/users.h"

enum {
    OBSERVE_TIMEOUT_SECONDS = 30
};

/* What the controller has on record for a node. docs/reference/state.md lists the keys. */
struct node_records {
    const char *set, *address, *provisioned, *image, *staged, *needs_health_check, *restart,
        *untaken;
    const char *slept;
};

struct host_scan {
    struct connection *connection;
    struct arena *arena;
    const struct state *desired;
    struct state *observed;
    struct map records;
    struct strings marked;
    const char *digests, *key; /* what a host prints that has the controller's files and key */
    const char *theirs;        /* the controller's ClusterName, if the spec has another */
    const char *compared;      /* a digest of what hosts' answers are compared with */
    struct strings tasks;      /* keys of those that run on the controller */
    const char *root_keys;     /* the lines that the spec's sshKeys give */
    struct map images;         /* by their record, to struct item; most nodes share one */
    struct key_census keys;
    struct strings other_key; /* hosts whose auth key is not the one in the controller's file */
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

static struct item unproven_item(struct arena *arena, struct item item)
{
    item.shown = strf(arena, "%s (changed, not proven)", item.shown);
    item.condition = ITEM_UNPROVEN;
    return item;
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

static bool is_prepared(const struct host_scan *scan, const struct host *host)
{
    const struct host *wanted = state_host(scan->desired, host->name);
    size_t matches = 0;
    size_t held = 0;
    EACH (item, host->items) {
        held += item->subject != SUBJECT_IMAGE;
    }
    for (size_t i = 0; wanted && i < wanted->items.len; i++) {
        const struct item *item = &wanted->items.items[i];
        const struct item *found = items_find(host->items, item->subject, item->id);
        if (item->subject != SUBJECT_IMAGE && !item_matches(found, item)) {
            return false;
        }
        matches += item->subject != SUBJECT_IMAGE;
    }
    return matches == held;
}

static void note_unseen(struct host_scan *scan, struct host *host, enum subject subject,
                        const char *what)
{
    host->unknown |= 1U << subject;
    const struct spec *spec = scan->connection->spec;
    if (layout_keeps_keys(&scan->connection->layout, host->name) && !host->unread &&
        (subject == SUBJECT_KEYS ? spec->ssh_keys.len : spec->users.len)) {
        PUSH(scan->arena, &scan->observed->seen->notes,
             strf(scan->arena, "%s on %s are not compared: this login may not read them", what,
                  host->name));
    }
}

/* New keys await their test login, so the file is not what we read. Even a revert must write it. */
static void doubt_keys(struct arena *arena, struct host *host)
{
    EACH (item, host->items) {
        if (item->subject == SUBJECT_KEYS) {
            *item = unproven_item(arena, *item);
        }
    }
}

static void read_items(struct host_scan *scan, const struct reply *reply, struct host *host)
{
    struct arena *arena = scan->arena;
    const struct section *keys = reply_section(reply, "keys");
    volume_items_read(arena, reply_text(reply, "fstab"), reply_text(reply, "mounted"),
                      &host->items);
    if (state_node(scan->observed, host->name) && scan->observed->presence != FORMING) {
        missed_note_lost_volume(scan->desired, host);
        volume_items_cover(arena, reply_text(reply, "covered"), &host->items);
    }
    secret_files_read(arena, reply, &host->items);
    if (reply_text(reply, "hung")) {
        host->unknown |= 1U << SUBJECT_VOLUME;
        host->unread = strf(arena, "%s: %s does not answer", host->name, reply_text(reply, "hung"));
    }
    /*
     * A host that is not to have keys may be a login node under another name, or have the key that
     * we log in with. So it loses only the keys that the spec has dropped.
     */
    const struct spec *spec = scan->connection->spec;
    bool keeps_keys = layout_keeps_keys(&scan->connection->layout, host->name);
    const char *lines = reply_text(reply, "keys");
    if (lines && *lines && !keeps_keys && !host->former) {
        lines = key_lines_without(arena, lines, scan->root_keys);
    }
    keys_item_read(arena, lines, &host->items);
    if (reply_text(reply, "keys-unproven")) {
        doubt_keys(arena, host);
    }
    host->revoked_sessions = reply_text(reply, "revoked-sessions") != NULL;
    if (keys && keys->status) {
        note_unseen(scan, host, SUBJECT_KEYS, "root's keys");
    }
    if (!user_items_read(arena, reply, spec, keeps_keys, host)) {
        note_unseen(scan, host, SUBJECT_USER, "users");
    }
}

static bool has_other_files(const struct host_scan *scan, const struct reply *reply,
                            const struct host *host)
{
    const struct section *held = reply_section(reply, "digests");
    bool readable = held && !strstr(held->errors, "Permission denied");
    /* A configless host has no slurm.conf, and is not stale for that. The next load copies it. */
    bool configless = readable && strstr(held->errors, " slurm.conf: No such file") &&
                      !(host->roles & ROLE_CONTROLLER) && conf_is_configless(&scan->observed->conf);
    return layout_copies_files(&scan->connection->layout, host->roles) && readable && !configless &&
           !text_equal(held->text, scan->digests);
}

static void compare_key(struct host_scan *scan, const struct reply *reply, const struct host *host)
{
    const char *key = reply_text(reply, "auth-key");
    if (!key || !scan->key || text_equal(host->name, connection_controller(scan->connection))) {
        return;
    }
    bool differs = !text_equal(key, scan->key);
    bool runs_with_other = reply_text(reply, "auth-key-unused") &&
                           text_equal(auth_kind(&scan->desired->conf), "munge");
    scan->keys.any_same |= !differs && !runs_with_other;
    scan->keys.any_worker |= *key && host->roles & ROLE_WORKER;
    if (differs && *key && !scan->keys.holder) {
        scan->keys.holder = host->name;
    }
    if ((differs || runs_with_other) && !host->busy &&
        layout_copies_files(&scan->connection->layout, host->roles)) {
        PUSH(scan->arena, &scan->other_key, host->name);
    }
}

/* Finds the new nodes whose load was cut short before it had restarted the other slurmds. */
static void note_unknown_nodes(const struct host_scan *scan)
{
    const struct state *observed = scan->observed;
    bool any_is_behind = false;
    EACH (host, observed->hosts) {
        const struct node_records *records = map_get(&scan->records, host->name);
        any_is_behind |= records && text_equal(records->restart, RESTART_DUE) &&
                         state_node_takes_jobs(observed, host->name);
    }
    for (size_t i = 0; any_is_behind && i < observed->hosts.len; i++) {
        struct host *host = &observed->hosts.items[i];
        const struct node_records *records = map_get(&scan->records, host->name);
        host->unknown_to_others = records && text_equal(records->restart, FIRST_START_DUE) &&
                                  text_equal(host->stopped, "slurmd");
    }
}

/* Draws the conclusions that need the answers of all hosts. */
static void conclude(struct host_scan *scan)
{
    struct connection *connection = scan->connection;
    struct state *observed = scan->observed;
    connection->snapshot->key_problem =
        auth_key_problem(connection, scan->arena, observed, scan->keys);
    for (size_t i = 0; !connection->snapshot->key_problem && i < scan->other_key.len; i++) {
        state_host(observed, scan->other_key.items[i])->stale = true;
    }
    connection->snapshot->key_is_new = scan->keys.holder && !scan->keys.any_same;
    note_unknown_nodes(scan);
    missed_note_missed_volumes(scan->desired, observed);
    EACH (host, observed->hosts) {
        /* We cannot copy a file from another folder. A load writes a slurm.conf with no Include. */
        if (host->stale && connection->snapshot->included_afar && !observed->seen->unloaded) {
            observed->seen->unloaded = strf(scan->arena, "includes %s, which %s may lack",
                                            connection->snapshot->included_afar, host->name);
            observed->seen->unloaded_need = LOAD_RECONFIGURE;
        }
    }
}

/*
 * Why the host must be left alone, if it runs Slurm for another cluster; else NULL. A host that is
 * joining or has left is checked by the step that adds or releases it.
 */
static const char *why_not_ours(const struct host_scan *scan, const struct reply *reply,
                                const struct host *host)
{
    const struct state *observed = scan->observed;
    const char *theirs = reply_text(reply, "theirs");
    if (!theirs || observed->presence == FORMING || !state_host_in_service(observed, host) ||
        text_equal(theirs, scan->theirs) ||
        text_equal_nocase(theirs, settings_get(observed->conf.globals, "ClusterName"))) {
        return NULL;
    }
    return strf(scan->arena,
                "it runs Slurm for the cluster %s, so it is left alone: correct the spec's hosts, "
                "or stop Slurm on %s",
                theirs, host->name);
}

static void finish_host(struct host_scan *scan, const struct reply *reply, struct host *host)
{
    struct arena *arena = scan->arena;
    const char *problem =
        reply->kind == REPLY_OK ? why_not_ours(scan, reply, host) : reply->problem;
    if (problem) {
        host->unreachable = strf(arena, "%s: %s", host->name, problem);
        if (host->former) {
            host->unreachable = strf(
                arena,
                "%s. If the machine is gone for good, delete /var/spool/sconverge/hosts/%s on %s",
                host->unreachable, host->name, connection_controller(scan->connection));
        }
        host->unknown |= ~(1U << SUBJECT_IMAGE);
        return;
    }
    if (reply_text(reply, "identity")) {
        map_put(arena, &scan->connection->snapshot->identities, host->name,
                reply_text(reply, "identity"));
    }
    /* A former host now works for another cluster, whose users and keys we must not remove. */
    if (host->former && reply_text(reply, "theirs")) {
        return;
    }
    if (reply_text(reply, "claimed")) {
        scan->connection->snapshot->claimed = host->name;
    }
    host->busy |=
        strings_contain(strings_split(arena, reply_text(reply, "host-tasks"), "\n"), host->name);
    host->stopped = text_or(reply_trimmed(arena, reply, "stopped"), NULL);
    if (text_equal(host->stopped, "slurmctld")) {
        host->stop_cause = observe_stop_cause(arena, reply);
    }
    read_items(scan, reply, host);
    if (state_node(scan->observed, host->name)) {
        image_probe_read(arena, reply, scan->desired, scan->observed->presence, host);
    } else if (scan->observed->presence == PRESENT) {
        host->swapped = image_probe_differs(arena, reply, scan->desired, host->name);
    }
    if (host->stage == STAGE_PROVISIONED && reply_text(reply, "ready") &&
        !map_get(&scan->connection->snapshot->untaken, host->name) && is_prepared(scan, host)) {
        host->stage = STAGE_PREPARED;
    }
    bool in_slurm = state_host_in_service(scan->observed, host);
    bool due = map_get(&scan->connection->snapshot->restart_due, host->name) && !host->stopped;
    host->stale = in_slurm && !host->busy && (due || has_other_files(scan, reply, host));
    if (in_slurm) {
        compare_key(scan, reply, host);
    }
    if (!host->busy && text_equal(reply_text(reply, "digests"), scan->digests)) {
        map_put(arena, &scan->connection->snapshot->up_to_date, host->name, host->name);
    }
    host->digests = host->stale ? reply_text(reply, "digests") : NULL;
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
    script_call_with(&script, ARGV("observe_host"), files);
    if (is_backup) {
        shell_call(&script.body, ARGV("platform_observe_controller"));
    }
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
        image_probe_call(scan->connection->spec, script);
    }
    int64_t asked_ms = clock_monotonic_ms();
    const struct reply *replies = remote_run_all(scan->connection, scan->arena, scripts);
    for (const struct reply *reply = replies; reply < replies + scripts.len; reply++) {
        struct host *host = state_host(scan->observed, reply->host);
        finish_host(scan, reply, host);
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
            finish_host(&scan, known, &host);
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
    conclude(&scan);
}
