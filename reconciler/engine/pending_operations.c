#include "engine/snapshot.h"

#include "base/clock.h"
#include "plan/nodes.h"

int pending_operations_confirm(struct session *session, struct arena *arena,
                               struct snapshot *snapshot, struct error *err)
{
    struct journal_entries open = { 0 };
    EACH (entry, snapshot->record.open) {
        bool shown = false;
        if (act_confirm(session, arena, entry, &snapshot->observed, &shown, err) < 0) {
            return -1;
        }
        snapshot->confirmed |= shown && session->context.writing;
        if (!shown) {
            PUSH(arena, &open, *entry);
        }
    }
    snapshot->record.open = open;
    return 0;
}

/* A plan without steps reads as converged, so mark it while an operation has yet to end. */
static void note_unsettled(struct arena *arena, struct plan *plan, const char *why)
{
    if (!plan->steps.len) {
        plan->unsettled = true;
        PUSH(arena, &plan->notes, why);
    }
}

static struct hold await_entry(struct arena *arena, struct snapshot *snapshot,
                               const struct journal_entry *entry, const struct decide_input *input)
{
    const char *summary = entry->operation.summary;
    int64_t patience = input->policy.hook_timeout_seconds + entry->takes_seconds;
    if (entry->unknown && entry->machine) {
        return (struct hold){
            HOLD_MANUAL, strf(arena,
                              "the outcome of \"%s\" is unknown: it ran on %s. Start an instance "
                              "there again; or see that it has ended, then run "
                              "`sconverge resolve --cluster %s`",
                              summary, entry->machine, snapshot->plan->name)
        };
    }
    if (entry->unknown) {
        return (struct hold){ HOLD_MANUAL,
                              strf(arena,
                                   "the outcome of \"%s\" is unknown, so nothing like "
                                   "it is sent until the cluster shows it. If it never does, check "
                                   "what became of it, then run `sconverge resolve --cluster %s`",
                                   summary, snapshot->plan->name) };
    }
    if (input->now - entry->accepted < patience) {
        snapshot->settling = true;
        return (struct hold){ HOLD_PROVIDER,
                              strf(arena, "waits until the cluster shows \"%s\"", summary) };
    }
    plan_add_error(arena, snapshot->plan,
                   strf(arena,
                        "%s: failed: it was accepted, but the cluster does not show it after %s",
                        summary, duration_format(arena, patience)));
    return (struct hold){
        HOLD_MANUAL, strf(arena, "nothing like \"%s\" is sent until the cluster shows it", summary)
    };
}

void pending_operations_note(const struct session *session, struct arena *arena,
                             struct snapshot *snapshot, struct decide_input *input)
{
    /*
     * Only a session that writes polls the journal's open entries. For one that only reads, they
     * may have ended long ago.
     */
    bool polled = session->context.writing;
    EACH (entry, snapshot->record.open) {
        const char *waits = strf(arena, "waits for %s", entry->operation.summary);
        if (entry->unknown || entry->accepted) {
            input->unresolved = await_entry(arena, snapshot, entry, input);
            note_unsettled(arena, snapshot->plan, input->unresolved.detail);
            if (entry->unknown && entry->machine) {
                input->busy = input->unresolved.detail;
                input->busy_is_unknown = true;
            }
        } else if (entry->exclusive && (polled || entry->operation.handle || entry->once)) {
            input->busy = waits;
        } else if (polled) {
            strings_append(arena, &input->busy_nodes, entry->operation.nodes);
        }
        if (polled && !entry->unknown && !entry->accepted) {
            note_unsettled(arena, snapshot->plan, waits);
        }
    }
    hostlist_sort(&input->busy_nodes);
    if (snapshot->observed.seen->busy && !snapshot->plan->steps.len) {
        snapshot->settling = true;
        note_unsettled(arena, snapshot->plan, snapshot->observed.seen->busy);
    }
}
