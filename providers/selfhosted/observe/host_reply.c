#include "selfhosted/observe/host_reply.h"

#include "plan/nodes.h"
#include "remote/observe_live.h"
#include "selfhosted/configless.h"
#include "selfhosted/connection.h"
#include "selfhosted/host_records.h"
#include "selfhosted/image_probe.h"
#include "selfhosted/items.h"
#include "selfhosted/missed_changes.h"
#include "selfhosted/secret_files.h"
#include "selfhosted/users.h"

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
            *item = item_unproven(arena, *item);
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

void host_reply_read(struct host_scan *scan, const struct reply *reply, struct host *host)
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

void host_replies_conclude(struct host_scan *scan)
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
