#include "tir/method.h"

#include <inttypes.h>

#include "base/clock.h"
#include "plan/order.h"
#include "slurm/hostlist.h"
#include "slurm/secrets.h"
#include "tir/actions.h"

#define ENDS_EVERY_JOB "restarts every worker; drains first"

/* TIR updates the image of one node at a time, and gives these times for each. */
enum {
    IMAGE_LEAST_SECONDS = 3 * 60,
    IMAGE_MOST_SECONDS = 8 * 60,
};

static struct method ending_jobs(const char *note)
{
    return (struct method){ .impact = IMPACT_JOBS, .drains = true, .note = note };
}

static const char *partition_text(struct arena *arena, const struct state *to, const char *name)
{
    const struct conf_partition *partition = conf_find_partition(&to->conf, name);
    const char *time = settings_get(partition->settings, "MaxTime");
    const char *state = settings_get(partition->settings, "State");
    return strf(arena, "give the partition \"%s\" %s%s, Max time %s%s%s", name,
                partition->nodes.len ? "the nodes " : "every node",
                hostlist_fold(arena, partition->nodes), text_or(time, "unlimited"),
                state ? ", state " : "", text_or(state, ""));
}

/* TIR's console has one text box for all of slurmConf, so every line is listed. */
static const char *settings_text(struct arena *arena, const struct state *to)
{
    struct buf text = { .arena = arena };
    buf_puts(&text, to->conf.globals.len ? "make its extra slurm.conf lines these:"
                                         : "empty its extra slurm.conf lines");
    EACH (setting, to->conf.globals) {
        bool secret = slurm_setting_holds_secret(setting->key, setting->value);
        buf_printf(&text, "\n%s=%s", setting->key, secret ? "(as in the spec)" : setting->value);
    }
    return buf_text(&text);
}

/* TIR refuses to unmount the homes' volume while Login User Management is on. Else NULL. */
static const char *homes_warning(const struct state *from, const struct step *step)
{
    if (step->subject != SUBJECT_VOLUME || !step->old_item ||
        !text_after(step->old_item->value, "sfs ")) {
        return NULL;
    }
    if (tir_volume_has_homes(step->old_item)) {
        return "first turn off Login User Management, which keeps the homes on this volume";
    }
    EACH (item, from->items) {
        if (item->subject == SUBJECT_VOLUME && tir_volume_has_homes(item)) {
            return NULL;
        }
    }
    return "if this volume has the homes, first turn off Login User Management";
}

/* What to enter in TIR's form for a new cluster. */
static const char *creation_text(struct arena *arena, const struct state *to)
{
    struct buf text = { .arena = arena };
    buf_printf(&text,
               "create it as below, and make this plan's other changes too: the next plan adopts "
               "it, and takes them as made\n%s",
               text_count(arena, (size_t)to->spec->top.workers, "worker"));
    EACH (item, to->items) {
        if (item->subject == SUBJECT_NETWORK && !item->later) {
            buf_printf(&text, "\n%s", item->id);
        } else if (item->subject == SUBJECT_VOLUME && !item->later) {
            buf_printf(&text, "\nvolume: %s", item->shown);
        } else if (item->subject == SUBJECT_NODE || item->subject == SUBJECT_IMAGE ||
                   item->subject == SUBJECT_KEYS) {
            buf_printf(&text, "\n%s: %s", item->id, item->shown);
        }
    }
    if (named_text_find(to->spec->scripts, "lifecycle")) {
        buf_puts(&text,
                 "\nlifecycle script: the spec's scripts.lifecycle, which cannot be added later");
    }
    return buf_text(&text);
}

/* What a person must do in TIR's console to make the step. */
static const char *console_task(struct arena *arena, const struct state *to,
                                const struct step *step)
{
    bool removes = step->verb == VERB_REMOVE;
    switch (step->subject) {
    case SUBJECT_CLUSTER:
        return step->op == OP_DELETE ? "Terminate it" : creation_text(arena, to);
    case SUBJECT_SIZE:
        return strf(arena, "Scale it to %s workers", step->after);
    case SUBJECT_PARTITION:
        return removes ? strf(arena, "delete the partition \"%s\"", step->target)
                       : partition_text(arena, to, step->target);
    case SUBJECT_SETTING:
        return settings_text(arena, to);
    case SUBJECT_FILE:
        return removes ? strf(arena, "empty its %s", step->target)
                       : strf(arena, "make its %s this:\n%s", step->target, step->new_item->value);
    case SUBJECT_VOLUME:
        if (step->verb == VERB_CHANGE) {
            return strf(arena, "unmount %s, and mount %s", step->before, step->after);
        }
        return strf(arena, "%s %s", removes ? "unmount" : "mount",
                    removes ? step->before : step->after);
    case SUBJECT_USER:
        return removes ? strf(arena,
                              "under Login User Management, revoke the access of %s. Deleting "
                              "the member would delete their home too",
                              step->target)
                       : strf(arena, "under Login User Management, give %s access: %s",
                              step->target, tir_user_without_ids(step->new_item));
    default:
        return strf(arena, "change its %s to %s", step->target, step->after);
    }
}

/* NULL if the cluster's nodes are on demand. */
static const struct item *private_cluster(const struct state *state)
{
    return items_find(state->items, SUBJECT_NODE, TIR_RESERVATION);
}

/* A change that TIR has no API for is made by a hook, else by replacing the cluster, else by hand.
 */
static struct method without_api(struct arena *arena, const struct state *from,
                                 const struct state *to, const struct step *step,
                                 struct method method)
{
    const struct spec *spec = to->spec;
    const struct tir_settings *settings = spec->settings;
    bool replaceable =
        step->subject == SUBJECT_SIZE || (step->subject == SUBJECT_NODE && method.drains) ||
        (step->subject == SUBJECT_VOLUME && !(step->new_item && step->new_item->later));
    const char *homes = homes_warning(from, step);
    if (named_text_find(spec->hooks, op_name(step->op))) {
        if (homes) {
            tir_add_note(arena, &method, homes);
        }
        method.how = HOW_HOOK;
        method.note = strf(arena, "by hooks.%s%s%s", op_name(step->op), method.note ? "; " : "",
                           text_or(method.note, ""));
    } else if (spec->policy.replace && replaceable && tir_can_create(spec) &&
               !private_cluster(from)) {
        method.how = HOW_REPLACE;
    } else {
        method.how = HOW_MANUAL;
        method.note = strf(
            arena, "%sin TIR's console (project %" PRId64 ", %s), for the Slurm Cluster %s: %s%s%s",
            method.drains ? "once no job is in the way, " : "", settings->project, settings->region,
            spec->name, text_or(homes, ""), homes ? "; then " : "", console_task(arena, to, step));
    }
    return method;
}

static bool is_committed(const struct state *state)
{
    return state->pools.len && state->pools.items[0].type.billing != BILLING_HOURLY;
}

/* The note for a step that buys a committed cluster. */
static const char *prepayment(struct arena *arena, const struct state *state)
{
    static const double months[] = {
        [BILLING_1_MONTH] = 1, [BILLING_3_MONTH] = 3, [BILLING_6_MONTH] = 6
    };
    const struct pool *pool = &state->pools.items[0];
    const struct node_type *type = &pool->type;
    double sum = type->price * (double)pool->count * months[type->billing] * HOURS_PER_MONTH;
    return strf(arena, "pays for its whole term now%s, with no refund",
                type->price < 0
                    ? ""
                    : strf(arena, " (about %.0f %s)", sum, text_or(type->currency, "in all")));
}

/* For creating, adopting, replacing or deleting. Returns false if TIR has no API for the step. */
static bool cluster_method(struct arena *arena, const struct state *from, const struct state *to,
                           const struct step *step, struct method *method)
{
    const struct spec *spec = to->spec;
    *method = (struct method){ .impact = IMPACT_DESTRUCTIVE };
    if (step->op == OP_ADOPT) {
        method->note = "changes nothing; takes the spec's word for what TIR does not show";
        return true;
    }
    if (step->op != OP_CREATE) {
        method->drains = method->loses_queue = !state_seen(from)->broken;
        method->asks = step->op == OP_REPLACE;
        method->note = step->op == OP_REPLACE
                           ? "deletes it first, and TIR may then have no capacity; volumes are kept"
                           : "volumes are kept, and still billed";
        if (is_committed(from) && !state_seen(from)->broken) {
            method->note = strf(arena, "%s; what was prepaid is not refunded", method->note);
        }
        if (step->op != OP_REPLACE) {
            return spec->state != SPEC_TERMINATED;
        }
        if (is_committed(to)) {
            method->note = strf(arena, "%s; %s", method->note, prepayment(arena, to));
        }
        if (private_cluster(from) && !private_cluster(to)) {
            tir_add_note(arena, method,
                         strf(arena, "the old nodes were on the %s, but the new ones are billed",
                              private_cluster(from)->shown));
        }
        bool has_scripts =
            spec->scripts.len > (named_text_find(spec->scripts, "lifecycle") ? 1 : 0);
        if (to->conf.globals.len || to->conf.partitions.len || spec->users.len || has_scripts) {
            tir_add_note(arena, method,
                         "slurmConf, prologs, epilogs, partitions and users must be set up again");
        }
        return true;
    }
    method->omits =
        1U << SUBJECT_PARTITION | 1U << SUBJECT_SETTING | 1U << SUBJECT_FILE | 1U << SUBJECT_USER;
    method->asks = state_seen(from)->vanished;
    if (method->asks) {
        method->note = strf(arena,
                            "TIR no longer lists the cluster that we had (%s): was it deleted, or "
                            "is the project wrong?",
                            tir_former_cluster(from));
        if (is_committed(to)) {
            method->note = strf(arena, "%s A new one %s", method->note, prepayment(arena, to));
        }
    } else if (is_committed(to)) {
        method->note = prepayment(arena, to);
    } else {
        method->impact = IMPACT_NONE;
    }
    return tir_can_create(spec);
}

static bool keeps_sku(const struct state *from, const struct state *to)
{
    const struct node_type *held = &from->pools.items[0].type;
    const struct node_type *wanted = &to->pools.items[0].type;
    return held->id >= 0 && wanted->id >= 0 ? held->id == wanted->id
                                            : held->name && text_equal(held->name, wanted->name);
}

static struct method plan_change(struct arena *arena, const struct state *from,
                                 const struct state *to)
{
    struct method method = keeps_sku(from, to) ? (struct method){ 0 } : ending_jobs(ENDS_EVERY_JOB);
    if (is_committed(to)) {
        method.impact = IMPACT_DESTRUCTIVE;
        method.note = strf(arena, "%s%s%s", prepayment(arena, to), method.note ? "; " : "",
                           text_or(method.note, ""));
    }
    return method;
}

static struct method image_update(struct arena *arena, const struct state *from,
                                  const struct state *to)
{
    /* A scale-up in the same plan goes first. */
    int64_t before = from->pools.items[0].count;
    int64_t after = to->pools.items[0].count;
    int64_t workers = before > after ? before : after;
    struct method method = ending_jobs(strf(arena, ENDS_EVERY_JOB "; takes about %s to %s",
                                            duration_format(arena, workers * IMAGE_LEAST_SECONDS),
                                            duration_format(arena, workers * IMAGE_MOST_SECONDS)));
    method.takes_seconds = workers * IMAGE_MOST_SECONDS;
    return method;
}

/* Slinky registers a restarted worker anew, without the drain that an admin gave it. */
static void note_erased_drains(struct arena *arena, const struct state *from, struct method *method)
{
    struct strings nodes = { 0 };
    EACH (node, state_seen(from)->live.nodes) {
        if (node->flags & NODE_DRAIN && state_drain_owner(from, node->name) == CLOSED_BY_OTHERS) {
            PUSH(arena, &nodes, node->name);
        }
    }
    hostlist_sort(&nodes);
    if (nodes.len) {
        tir_add_note(
            arena, method,
            strf(arena, "the restart erases the drain of %s", hostlist_fold(arena, nodes)));
    }
}

/*
 * Moving to or from a Private Cluster. Between two specs it is no error, since the new one may only
 * name the Private Cluster that the cluster has been on all along.
 */
static struct method reservation_change(struct arena *arena, const struct state *from)
{
    if (!from->seen) {
        return (struct method){ .how = HOW_MANUAL,
                                .note = "TIR cannot move a cluster to or from a Private Cluster: "
                                        "unless the cluster is there already, destroy it first" };
    }
    const struct item *held = private_cluster(from);
    return (struct method){
        .how = HOW_UNSUPPORTED,
        .note = strf(
            arena, "the cluster uses %s, and TIR cannot move it: %s, or destroy the cluster first",
            held ? strf(arena, "the %s", held->shown) : "on-demand nodes",
            held ? strf(arena, "write `reservation: %s`", held->value) : "remove reservation")
    };
}

/* What a change disrupts, whoever makes it. */
static struct method disruption(struct arena *arena, const struct state *from,
                                const struct state *to, const struct step *step)
{
    switch (step->subject) {
    case SUBJECT_SIZE:
        return step->verb == VERB_ADD ? (struct method){ 0 } : ending_jobs(ENDS_EVERY_JOB);
    case SUBJECT_NODE:
        return plan_change(arena, from, to);
    case SUBJECT_IMAGE:
        return image_update(arena, from, to);
    case SUBJECT_VOLUME:
    case SUBJECT_RESTART:
        return ending_jobs(ENDS_EVERY_JOB);
    case SUBJECT_PARTITION:
        return step->verb == VERB_REMOVE ? ending_jobs("once no job needs it")
                                         : (struct method){ .impact = IMPACT_SERVICE };
    case SUBJECT_SETTING:
    case SUBJECT_FILE:
    case SUBJECT_USER:
        return (struct method){ .impact = IMPACT_SERVICE, .note = "may restart the login node" };
    default:
        return (struct method){ 0 };
    }
}

struct method tir_method(struct arena *arena, const struct state *from, const struct state *to,
                         const struct step *step)
{
    if (step->subject == SUBJECT_NODE && text_equal(step->target, TIR_RESERVATION)) {
        return reservation_change(arena, from);
    }
    struct method method = disruption(arena, from, to, step);
    if (method.drains && step->subject != SUBJECT_PARTITION) {
        note_erased_drains(arena, from, &method);
    }
    bool published = step->subject == SUBJECT_CLUSTER
                         ? cluster_method(arena, from, to, step, &method)
                         : tir_action_for(step) != NULL;
    method.scope = step->subject == SUBJECT_PARTITION ? SCOPE_PER_NODE : SCOPE_WHOLE_CLUSTER;
    /* TIR has no idempotency key, so a request that is sent twice may be carried out twice. */
    method.once = step->op != OP_ADOPT;
    /* TIR refuses to remove the last volume, group or address. */
    if (step->verb == VERB_REMOVE) {
        method.after =
            (struct edge){ order_group_of(arena, step->subject, VERB_ADD), WAIT_BEFORE_DRAINING };
    }
    const char *refusal = NULL;
    if (is_committed(from) && (step->subject == SUBJECT_SIZE || step->subject == SUBJECT_NODE)) {
        refusal = "a committed cluster's size and plan are fixed for its term: undo the change, or "
                  "add a second cluster";
    } else if (step->subject == SUBJECT_RESTART &&
               (!published || (step->restart == RESTART_WORKERS &&
                               step->nodes.len < state_seen(from)->live.nodes.len))) {
        refusal = "TIR's API restarts only everything (--all) or every worker (--nodes ALL); its "
                  "console can do the rest";
    }
    if (refusal) {
        method.how = HOW_UNSUPPORTED;
        method.note = refusal;
        return method;
    }
    return published ? method : without_api(arena, from, to, step, method);
}
