#include "remote/bookings.h"

#include <inttypes.h>

#include "base/embed.h"
#include "base/shell.h"
#include "slurm/bookings.h"
#include "slurm/hostlist.h"

EMBED(placeholder_sh, "providers/remote/scripts/placeholder.sh");
EMBED(lapse_sh, "providers/remote/scripts/lapse.sh");
EMBED(reboot_sh, "providers/remote/scripts/reboot.sh");

static const char *number(struct arena *arena, int64_t value)
{
    return strf(arena, "%" PRId64, value);
}

static void call_placeholder(struct buf *body, const char *node, const struct booking *booking)
{
    struct arena *arena = body->arena;
    const char *minutes = number(arena, booking->seconds / 60);
    const char *deadline = number(arena, booking->time);
    const char *priority = number(arena, booking->priority);
    shell_assign(body, "PLACEHOLDER", placeholder_sh);
    if (!booking->job) {
        shell_call(body, ARGV("submit_placeholder", node, placeholder_name(arena, node),
                              booking->partition, text_or(booking->excluded, ""), minutes, deadline,
                              priority, booking->comment));
        if (booking->node_is_empty) {
            shell_call(body, ARGV("await_placeholder"));
        }
    } else if (booking->reservation) {
        shell_call(body, ARGV("close_under_placeholder", node, booking->job, minutes,
                              booking->comment, booking->reservation));
    } else {
        shell_call(body,
                   ARGV("rank_placeholder", booking->job, deadline, priority, booking->comment));
    }
}

static void call_release(struct buf *body, const char *nodes, const struct booking *booking)
{
    if (booking->drains) {
        shell_call(body, ARGV("close_half_changed", nodes));
    }
    /* If the job went first, backfill would for a moment see the node as reserved and idle. */
    if (booking->reservation) {
        shell_call(body, ARGV("delete_reservation", booking->reservation));
    }
    if (booking->job) {
        shell_call(body, ARGV("cancel_placeholder", booking->job));
    }
}

void call_drain_for_placeholder(struct script *script, const struct placeholder *placeholder)
{
    const struct booking booking = {
        .job = placeholder->job.id,
        .reservation =
            our_reservation_name(script->body.arena, RESERVED_CHANGING, placeholder->node),
        .drains = true,
    };
    script->topics |= TOPIC_BOOKINGS;
    call_release(&script->body, placeholder->node, &booking);
}

struct outcome book_or_release(struct connection *connection, struct arena *arena,
                               const struct operation *operation)
{
    const struct booking *booking = &operation->booking;
    const char *nodes = hostlist_fold(arena, operation->nodes);
    struct script script = script_new(arena, NULL, TOPIC_BOOKINGS);
    if (operation->action == ACTION_PLACEHOLDER) {
        call_placeholder(&script.body, operation->nodes.items[0], booking);
    } else if (operation->action == ACTION_RESERVE) {
        shell_call(&script.body,
                   ARGV("reserve_nodes", booking->reservation, nodes, number(arena, booking->time),
                        number(arena, booking->time + booking->seconds)));
        if (booking->lapses) {
            shell_call(&script.body, ARGV("detach", lapse_sh, "sconverge-lapse",
                                          booking->reservation, number(arena, booking->lapses)));
        }
    } else {
        call_release(&script.body, nodes, booking);
    }
    struct outcome outcome = on_controller(connection, arena, script);
    /* A booking that Slurm does not take is no error: the next round uses another way. */
    if (outcome.result == RESULT_FAILED && operation->action != ACTION_RELEASE) {
        outcome.result = RESULT_REFUSED;
        outcome.hold = HOLD_JOBS;
    }
    outcome.nodes = outcome.result == RESULT_DONE ? outcome.nodes : operation->nodes;
    return outcome;
}

void call_reboot_by_slurm(struct script *script, const char *node, int64_t seconds)
{
    struct arena *arena = script->body.arena;
    script->topics |= TOPIC_BOOKINGS;
    shell_assign(&script->body, "PLACEHOLDER", placeholder_sh);
    buf_puts(&script->body, reboot_sh);
    shell_call(&script->body,
               ARGV("reboot_node", node, placeholder_name(arena, node),
                    number(arena, PLACEHOLDER_SECONDS / 60), number(arena, PRIORITY_TOP),
                    our_reservation_name(arena, RESERVED_CHANGING, node), number(arena, seconds)));
}
