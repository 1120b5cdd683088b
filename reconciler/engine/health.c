#include "engine/health.h"

#include "decide/booking_index.h"
#include "slurm/hostlist.h"

enum {
    OUT_OF_SERVICE = NODE_DRAIN | NODE_DOWN | NODE_FAIL | NODE_INVALID | NODE_NOT_RESPONDING,
};

/* While our hook reboots a node, Slurm may give it a Reason of its own, as "Not responding". */
static bool is_being_changed(const struct booking_index *bookings, const char *node)
{
    const struct host *host = state_host(bookings->observed, node);
    return (host && host->busy) || booked_as_changing(bookings, node) ||
           state_drain_owner(bookings->observed, node) == CLOSED_BY_US;
}

static bool is_down(const struct live_node *node)
{
    /* Slurm never hears from a node that power saving has turned off. */
    unsigned expected = node->flags & NODE_POWERED_DOWN ? NODE_NOT_RESPONDING : 0;
    return !(node->flags & NODE_FUTURE) && (node->flags & OUT_OF_SERVICE & ~expected);
}

struct closed_nodes health_closed_nodes(struct arena *arena, const struct state *observed)
{
    const struct booking_index bookings = booking_index(arena, observed);
    struct closed_nodes closed = { 0 };
    EACH (node, observed->seen->live.nodes) {
        bool booked =
            node_is_booked(&bookings, node->name) || booked_for_window(&bookings, node->name);
        if (is_being_changed(&bookings, node->name) || (booked && !is_down(node))) {
            PUSH(arena, &closed.changing, node->name);
        } else if (is_down(node)) {
            PUSH(arena, &closed.down, node->name);
        }
    }
    hostlist_sort(&closed.changing);
    hostlist_sort(&closed.down);
    return closed;
}

static void assess_nodes(struct arena *arena, const struct state *observed,
                         struct status_facts *out)
{
    const struct strings down = health_closed_nodes(arena, observed).down;
    size_t total = 0;
    size_t in_service = 0;
    EACH (node, observed->seen->live.nodes) {
        total += !(node->flags & NODE_FUTURE);
        in_service += !(node->flags & NODE_FUTURE) && !is_down(node);
    }
    out->nodes_down = (int64_t)down.len;
    out->health = !down.len ? HEALTH_OK : in_service ? HEALTH_DEGRADED : HEALTH_DOWN;
    if (down.len) {
        const struct live_node *first = state_live_node(observed, down.items[0]);
        size_t changing = total - in_service - down.len;
        out->health_detail =
            strf(arena, "%zu of %s down or drained%s (%s: %s)", total - in_service,
                 text_count(arena, total, "node"),
                 changing ? strf(arena, ", %zu of them for a change", changing) : "", first->name,
                 text_or(first->reason, first->state));
    }
}

void health_assess(struct arena *arena, const struct state *observed, struct status_facts *out)
{
    const struct observation *seen = observed->seen;
    if (observed->presence == ABSENT || observed->presence == FORMING) {
        return;
    }
    if (seen->broken) {
        out->health = HEALTH_DOWN;
        out->health_detail = seen->broken;
    } else if (seen->visibility == VISIBILITY_LOST || seen->login_failed) {
        /* While the platform restarts the cluster, silence is expected. */
        if (!seen->busy || seen->visibility == VISIBILITY_LOST) {
            out->health = HEALTH_UNREACHABLE;
            out->health_detail = strf(arena, "Slurm does not answer: %s",
                                      text_or(seen->visibility_detail, "no cause is known"));
        }
    } else if (seen->live.nodes.len) {
        assess_nodes(arena, observed, out);
    }
}
