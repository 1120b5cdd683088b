#include "plan/state.h"

#include <ctype.h>
#include <string.h>

#include "base/digest.h"
#include "slurm/hostlist.h"

struct observation *observation_new(struct arena *arena, enum slurm_visibility visibility)
{
    struct observation *seen = NEW(arena, struct observation);
    seen->visibility = visibility;
    return seen;
}

const struct observation *state_seen(const struct state *state)
{
    static const struct observation nothing = { .visibility = VISIBILITY_OFFLINE };
    return state->seen ? state->seen : &nothing;
}

void state_index(struct arena *arena, struct state *state)
{
    state->node_index = conf_index_nodes(arena, &state->conf);
    state->partition_index = conf_index_partitions(arena, &state->conf);
    state->host_index = (struct map){ 0 };
    EACH (host, state->hosts) {
        map_put(arena, &state->host_index, host->name, host);
    }
    if (!state->seen) {
        return;
    }
    state->seen->live_index = (struct map){ 0 };
    EACH (node, state->seen->live.nodes) {
        map_put(arena, &state->seen->live_index, node->name, node);
    }
}

struct host *state_host(const struct state *state, const char *name)
{
    return map_get(&state->host_index, name);
}

const struct conf_node *state_node(const struct state *state, const char *name)
{
    return map_get(&state->node_index, name);
}

const struct conf_partition *state_partition(const struct state *state, const char *name)
{
    return map_get(&state->partition_index, name);
}

const struct live_node *state_live_node(const struct state *state, const char *name)
{
    return map_get(&state_seen(state)->live_index, name);
}

const struct live_partition *state_live_partition(const struct state *state, const char *name)
{
    EACH (partition, state_seen(state)->live.partitions) {
        if (text_equal(partition->name, name)) {
            return partition;
        }
    }
    return NULL;
}

bool state_host_in_service(const struct state *state, const struct host *host)
{
    return host->roles != ROLE_WORKER || state_node(state, host->name);
}

struct strings state_node_names(struct arena *arena, const struct state *state)
{
    struct strings names = strings_copy(arena, state_seen(state)->other_nodes);
    EACH (node, state->conf.nodes) {
        PUSH(arena, &names, node->name);
    }
    for (size_t i = 0; !state->conf.nodes.len && i < state_seen(state)->live.nodes.len; i++) {
        PUSH(arena, &names, state_seen(state)->live.nodes.items[i].name);
    }
    hostlist_sort(&names);
    return names;
}

void state_from_spec(struct arena *arena, const struct spec *spec, struct state *out)
{
    *out = (struct state){
        .name = spec->name,
        .presence = spec->state == SPEC_PRESENT ? PRESENT : ABSENT,
        .slurm_version = spec->slurm_version,
        .conf = spec->conf,
        .reservations = spec->reservations,
        .accounting = spec->accounting,
        .spec = spec,
    };
    EACH (set, spec->sets) {
        PUSH(arena, &out->pools, { set->name, set->workers, set->type });
    }
}

const struct item *items_find(struct items items, enum subject subject, const char *id)
{
    EACH (item, items) {
        if (item->subject == subject && text_equal(item->id, id)) {
            return item;
        }
    }
    return NULL;
}

const char *state_file_text(const struct state *state, const char *name)
{
    const struct item *item = items_find(state->items, SUBJECT_FILE, name);
    return item ? item->value : NULL;
}

const struct item *host_image(const struct host *host)
{
    return host ? items_find(host->items, SUBJECT_IMAGE, "image") : NULL;
}

bool stale_host_has_file(const struct host *host, const char *name, const char *text)
{
    SCOPED_ARENA(scratch);
    return host && host->digests && text &&
           strstr(host->digests, strf(scratch, "%s  %s\n", digest_hex(scratch, text), name));
}

bool item_matches(const struct item *found, const struct item *wanted)
{
    return found && wanted && found->condition == ITEM_IN_ORDER &&
           text_equal(found->value, wanted->value);
}

bool state_node_is_closed(const struct state *state, const char *name)
{
    return state_drain_owner(state, name) != CLOSED_BY_NOBODY;
}

bool state_node_takes_jobs(const struct state *state, const char *name)
{
    const struct live_node *live = state_live_node(state, name);
    const struct host *host = state_host(state, name);
    return host && !host->stopped && !(live && live->flags & (NODE_DOWN | NODE_DRAIN));
}

enum drain_owner state_drain_owner(const struct state *state, const char *name)
{
    const struct live_node *node = state_live_node(state, name);
    if (!node || !(node->flags & (NODE_DRAIN | NODE_DOWN | NODE_FAIL | NODE_FUTURE))) {
        return CLOSED_BY_NOBODY;
    }
    if (node->flags & NODE_DRAIN) {
        return text_after(node->reason, DRAIN_REASON_PREFIX) ? CLOSED_BY_US : CLOSED_BY_OTHERS;
    }
    /* Slurm may bring such a node back by itself, with whatever files it has. */
    return text_ends_with(text_or(node->reason, ""), "Not responding") ? CLOSED_BY_NOBODY
                                                                       : CLOSED_BY_OTHERS;
}

bool state_node_awaits_return(const struct state *state, const char *name)
{
    const struct live_node *node = state_live_node(state, name);
    unsigned looked_at = NODE_REASON_APPENDED | NODE_DOWN | NODE_DRAIN | NODE_NOT_RESPONDING;
    return node && (node->flags & looked_at) == (NODE_REASON_APPENDED | NODE_DOWN) &&
           text_equal(node->reason, "Not responding") &&
           text_equal(settings_get(state_seen(state)->live.config, "ReturnToService"), "1");
}

const char *partition_file_state(struct arena *arena, const struct conf_partition *partition)
{
    char *state = text_dup(arena, text_or(settings_get(partition->settings, "State"), "UP"));
    for (char *at = state; *at; at++) {
        *at = (char)toupper((unsigned char)*at);
    }
    return state;
}

const char *state_admin_closure(struct arena *arena, const struct state *state,
                                const struct conf_partition *partition)
{
    const struct live_partition *live = state_live_partition(state, partition->name);
    const char *written = partition_file_state(arena, partition);
    const char *actual = live ? live->state : written;
    bool by_admin = partition->mark == MARK_KEPT || !text_equal(actual, written);
    return by_admin && !text_equal(actual, "UP") ? actual : NULL;
}
