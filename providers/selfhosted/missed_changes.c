#include "selfhosted/missed_changes.h"

#include <string.h>

#include "base/shell.h"
#include "plan/nodes.h"
#include "remote/remote.h"
#include "selfhosted/host_records.h"
#include "selfhosted/items.h"

#define SLEPT_REASON DRAIN_REASON_PREFIX " slept through a change"

void missed_note_lost_volume(const struct state *desired, struct host *host)
{
    const struct host *wanted = state_host(desired, host->name);
    EACH (item, host->items) {
        if (wanted && item->subject == SUBJECT_VOLUME && !volume_is_mounted(item) &&
            items_find(wanted->items, SUBJECT_VOLUME, item->id)) {
            host->lacks = item->id;
        }
    }
}

static bool shows_volumes(const struct state *desired, const struct state *observed,
                          const struct host *host)
{
    return state_node(observed, host->name) && state_node(desired, host->name) &&
           !(host->unknown & 1U << SUBJECT_VOLUME);
}

/*
 * Marks the nodes without this volume, which drains them. If most nodes are without it, the spec is
 * the likely cause, and draining them all would be an outage, so none is marked.
 */
static void note_missed_volume(const struct state *desired, struct state *observed, const char *id)
{
    size_t with = 0;
    size_t without = 0;
    EACH (host, observed->hosts) {
        const struct item *held = items_find(host->items, SUBJECT_VOLUME, id);
        if (shows_volumes(desired, observed, host)) {
            with += held && volume_is_mounted(held);
            without += !held;
        }
    }
    for (size_t i = 0; without && with >= without && i < observed->hosts.len; i++) {
        struct host *host = &observed->hosts.items[i];
        if (shows_volumes(desired, observed, host) &&
            !items_find(host->items, SUBJECT_VOLUME, id)) {
            host->lacks = text_or(host->lacks, id);
        }
    }
}

/* Every node that is only a worker gets the same volumes and users. */
static struct items worker_items(const struct state *desired)
{
    struct items items = { 0 };
    EACH (host, desired->hosts) {
        if (host->roles == ROLE_WORKER) {
            return host->items;
        }
        items = host->roles & ROLE_WORKER ? host->items : items;
    }
    return items;
}

void missed_note_missed_volumes(const struct state *desired, struct state *observed)
{
    struct items items = worker_items(desired);
    EACH (item, items) {
        if (item->subject == SUBJECT_VOLUME) {
            note_missed_volume(desired, observed, item->id);
        }
    }
}

static const char *volumes_text(struct arena *arena, const struct state *desired)
{
    struct buf text = { .arena = arena };
    struct items items = worker_items(desired);
    EACH (item, items) {
        if (item->subject == SUBJECT_VOLUME) {
            buf_printf(&text, "%s\n", item->value);
        }
    }
    return buf_text(&text);
}

void missed_call_record_volumes(struct script *script, const struct state *desired)
{
    shell_call(&script->body, ARGV("record_volumes", volumes_text(script->body.arena, desired)));
}

void missed_note_unseen_volumes(struct arena *arena, const char *recorded,
                                const struct state *desired, struct state *observed)
{
    EACH (host, observed->hosts) {
        if (host->roles & (ROLE_LOGIN | ROLE_WORKER) && !host->asleep) {
            return;
        }
    }
    if (text_equal(text_or(recorded, ""), volumes_text(arena, desired))) {
        return;
    }
    EACH (host, observed->hosts) {
        if (host->asleep && host->set && !host->unreachable) {
            missed_note_sleeper(arena, observed, host);
        }
    }
}

void missed_claim_drain(struct state *observed, const char *name)
{
    struct live_node *live = map_get(&observed->seen->live_index, name);
    if (live && live->flags & NODE_DRAIN && !live->reason) {
        live->reason = SLEPT_REASON;
    }
}

void missed_note_sleeper(struct arena *arena, const struct state *observed, struct host *host)
{
    const struct live_node *live = state_live_node(observed, host->name);
    enum drain_owner drain_owner = state_drain_owner(observed, host->name);
    if (drain_owner == CLOSED_BY_OTHERS || live->flags & NODE_FUTURE) {
        return;
    }
    bool open = drain_owner == CLOSED_BY_NOBODY;
    if (!open && strstr(live->state, "POWERING_UP")) {
        /* With its old files or key it may never register, so we do not wait for that. */
        host->asleep = false;
    } else if (!open && (strstr(live->state, "POWER_UP") || strstr(live->state, "POWERING_DOWN"))) {
        host->unreachable = strf(arena, "%s: waits for Slurm to power it up", host->name);
    } else {
        host->stale = true;
    }
}

void missed_call_mark_sleepers(const struct connection *connection, struct script *script,
                               const struct state *observed, const struct strings *concerned)
{
    struct arena *arena = script->body.arena;
    struct strings sleepers = { 0 };
    struct buf records = { .arena = arena };
    EACH (host, observed->hosts) {
        const struct live_node *live = state_live_node(observed, host->name);
        if (connection->layout.reaches_workers && host->asleep && host->set && live &&
            !(live->flags & NODE_FUTURE) && (!concerned || hostlist_has(*concerned, host->name))) {
            PUSH(arena, &sleepers, host->name);
            bool ours = state_drain_owner(observed, host->name) != CLOSED_BY_OTHERS;
            host_records_add(&records, host->name, "restart", RESTART_DUE);
            host_records_add(&records, host->name, "slept", ours ? "1" : NULL);
        }
    }
    if (sleepers.len) {
        script->topics |= TOPIC_NODES;
        shell_call(&script->body, ARGV("records_set", buf_text(&records)));
        shell_call(&script->body,
                   ARGV("drain_nodes", hostlist_fold(arena, sleepers), SLEPT_REASON));
    }
}

/*
 * Does the step bring a change of the spec, which powered-down workers would miss? If some host has
 * its result already, it only repairs the others.
 */
static bool is_new_to_workers(const struct operation *operation, const struct step *step)
{
    const struct item *item = step->new_item ? step->new_item : step->old_item;
    if (step->subject != SUBJECT_VOLUME && step->subject != SUBJECT_USER &&
        step->subject != SUBJECT_SECRET) {
        return false;
    }
    const struct item *wanted =
        items_find(worker_items(operation->desired), item->subject, item->id);
    EACH (host, operation->observed->hosts) {
        const struct item *held = items_find(host->items, item->subject, item->id);
        /* A volume counts once it is in fstab, even if it is not mounted just now. */
        bool has_it = wanted && held && text_equal(held->value, wanted->value);
        bool is_rid_of_it = !wanted && !held && state_node(operation->observed, host->name) &&
                            !(host->unknown & 1U << item->subject);
        if (has_it || is_rid_of_it) {
            return false;
        }
    }
    return true;
}

void missed_call_mark_for_items(const struct connection *connection, struct script *script,
                                const struct operation *operation)
{
    bool is_new = false;
    EACH (step, operation->steps) {
        is_new |= is_new_to_workers(operation, *step);
    }
    if (is_new) {
        missed_call_mark_sleepers(connection, script, operation->observed, NULL);
        missed_call_record_volumes(script, operation->desired);
    }
}

struct outcome missed_wake(struct connection *connection, struct arena *arena,
                           const struct operation *operation)
{
    struct script script = script_new(arena, NULL, TOPIC_NODES);
    missed_call_mark_sleepers(connection, &script, operation->observed, &operation->nodes);
    missed_call_record_volumes(&script, operation->desired);
    shell_call(&script.body, ARGV("wake_nodes", hostlist_fold(arena, operation->nodes)));
    return on_controller(connection, arena, script);
}
