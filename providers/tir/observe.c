#include "tir/observe.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "tir/catalogue.h"
#include "tir/overlay.h"
#include "tir/project.h"

/* Setting up normally takes a few minutes. */
enum {
    STUCK_SECONDS = 60 * 60
};

const char *tir_drained_path(const struct tir *tir, struct arena *arena)
{
    return strf(arena, "%s/" TIR_DRAINED_RECORD, tir->folder);
}

int tir_find_login(struct tir *tir, const struct tir_record *record, struct error *err)
{
    const struct tir_settings *settings = tir->spec->settings;
    const char *host = settings->ssh.host;
    if (!host && record->addresses.len) {
        host = record->addresses.items[0].address;
    }
    if (!host || (tir->login && text_equal(host, tir->login_host))) {
        return 0;
    }
    login_node_close(tir->login);
    tir->login = NULL;
    tir->login_host = text_dup(tir->arena, host);
    return login_node_open(tir->arena, tir->context, tir->spec, &settings->ssh, host, &tir->login,
                           err);
}

static bool image_matches(const struct image *wanted, const struct image *held)
{
    if (wanted->id) {
        return text_equal(wanted->id, held->id);
    }
    return (!wanted->name || text_equal_nocase(wanted->name, held->name)) &&
           (!wanted->version || text_equal(wanted->version, held->version));
}

static bool sku_matches(const struct node_type *wanted, const struct node_type *held)
{
    return wanted->id >= 0 ? wanted->id == held->id : text_equal(wanted->name, held->name);
}

static bool type_matches(const struct node_type *wanted, const struct tir_record *record)
{
    return sku_matches(wanted, &record->type) &&
           (!record->has_billing || wanted->billing == record->type.billing);
}

/* Items are compared as text, but a spec may name its SKU by name or by id. So the observed item is
 * written as the spec writes it if the SKU is the same, and differently if it is not. */
static void add_plan(struct arena *arena, const struct node_type *wanted,
                     const struct tir_record *record, struct state *observed)
{
    struct node_type held = record->type;
    bool same_name = text_equal(wanted->name, held.name);
    if (sku_matches(wanted, &held)) {
        if (wanted->name && !same_name) {
            PUSH(arena, &observed->seen->notes,
                 strf(arena,
                      "plan.id overrides plan.name, and TIR calls that plan %s: to change the "
                      "plan, remove "
                      "plan.id and plan.priceId, or change them too",
                      text_printable(arena, held.name, false)));
        }
        held.name = wanted->name;
        held.billing = record->has_billing ? held.billing : wanted->billing;
    } else if (same_name) {
        held.name = NULL;
    }
    PUSH(arena, &observed->items, tir_plan_item(arena, &held));
}

static void add_reservation(struct arena *arena, const char *wanted,
                            const struct tir_record *record, struct state *observed)
{
    bool as_wanted =
        !record->has_private_cluster || (wanted && text_equal(wanted, record->private_id));
    const char *name = as_wanted ? wanted : record->private_name;
    if (name) {
        PUSH(arena, &observed->items, tir_reservation_item(arena, name));
    }
}

/* Adds what TIR's API shows. What matches the spec is written as the spec has it, by name or id. */
static void add_readable(struct arena *arena, const struct spec *spec,
                         const struct tir_record *record, struct state *observed)
{
    const struct node_set *set =
        spec->sets.len ? &spec->sets.items[0] : &(struct node_set){ .name = "workers" };
    PUSH(arena, &observed->pools, { set->name, record->workers, record->type });
    add_reservation(arena, spec->top.reservation, record, observed);
    if (record->has_type) {
        add_plan(arena, &set->type, record, observed);
    } else {
        observed->unknown |= 1U << SUBJECT_NODE;
    }
    if (record->image.id && record->image.version) {
        const struct image named = { .name = record->image.name, .version = record->image.version };
        PUSH(arena, &observed->items,
             tir_image_item(arena,
                            image_matches(&set->image, &record->image) ? &set->image : &named));
    } else {
        observed->unknown |= 1U << SUBJECT_IMAGE;
    }
    if (!record->has_keys) {
        observed->unknown |= 1U << SUBJECT_KEYS;
    } else if (record->keys.len) {
        PUSH(arena, &observed->items, tir_keys_item(arena, record->keys));
    }
}

static bool is_attached(const struct tir_record *record, const struct item *item)
{
    const struct tir_ref ref = tir_network_ref(item);
    EACH (ip, record->addresses) {
        if (ref.name ? text_equal(ref.name, ip->address) : ref.id == ip->id) {
            return true;
        }
    }
    return false;
}

static bool is_address(const struct item *item)
{
    return item->subject == SUBJECT_NETWORK && text_after(item->id, TIR_IP);
}

static bool has_addresses(const struct state *state)
{
    EACH (item, state->items) {
        if (is_address(item)) {
            return true;
        }
    }
    return false;
}

/* Editing or removing a user's uid changes nothing on TIR, and so is no step. */
static const struct item *ignore_user_ids(const struct item *item, const struct state *desired)
{
    const struct item *wanted =
        item->subject == SUBJECT_USER ? items_find(desired->items, item->subject, item->id) : NULL;
    return wanted && text_equal(tir_user_without_ids(wanted), tir_user_without_ids(item)) ? wanted
                                                                                          : item;
}

/*
 * Adds what TIR's API does not show, from `believed`: what we remember or, at an adoption, the
 * spec. An address that we never attached and that the spec does not name is left out, so it stays
 * attached.
 */
static void add_unreadable(struct arena *arena, const struct state *believed,
                           const struct state *desired, const struct tir_record *record,
                           struct state *observed)
{
    observed->conf = believed->conf;
    EACH (item, believed->items) {
        bool readable = item->subject == SUBJECT_NODE || item->subject == SUBJECT_IMAGE ||
                        item->subject == SUBJECT_KEYS;
        if (!readable && (!is_address(item) || is_attached(record, item))) {
            PUSH(arena, &observed->items, *ignore_user_ids(item, desired));
        }
    }
    EACH (item, desired->items) {
        if (is_address(item) && is_attached(record, item) &&
            !items_find(observed->items, item->subject, item->id)) {
            PUSH(arena, &observed->items, *item);
        }
    }
}

static int judge_status(const struct spec *spec, struct arena *arena,
                        const struct tir_record *record, struct state *observed, struct error *err)
{
    const char *status = text_printable(arena, record->status, false);
    bool setting_up = text_equal_nocase(status, "Creating") ||
                      text_equal_nocase(status, "Initializing Worker Nodes") ||
                      text_equal_nocase(status, "Health Check Running");
    if (tir_status_is_final(status)) {
        observed->seen->broken = strf(arena, "TIR reports it as %s", status);
        observed->seen->visibility_detail = observed->seen->broken;
        observed->presence = spec->state == SPEC_TERMINATED ? ABSENT : observed->presence;
        return 0;
    }
    int64_t age = record->created ? clock_now() - record->created : 0;
    if (text_equal_nocase(status, "Creating") && age > STUCK_SECONDS) {
        /* No error if the spec asks for deletion, which must work on a stuck cluster. */
        return spec->state != SPEC_PRESENT
                   ? 0
                   : fail(err, ERR_PROVIDER,
                          "it is stuck: TIR has reported Creating for %s. Use Reconfigure in TIR's "
                          "console, or destroy it",
                          duration_format(arena, age / 60 * 60));
    }
    if (!text_equal_nocase(status, "Running")) {
        observed->seen->busy = strf(arena, "waits while TIR reports %s%s", status,
                                    setting_up && age > STUCK_SECONDS
                                        ? "; if that lasts, use Reconfigure in its console"
                                        : "");
    }
    return 0;
}

/* Adds what the login node shows: jobs, nodes, mounts, partitions and Slurm's values. */
static int observe_slurm(struct tir *tir, struct arena *arena, const struct tir_record *record,
                         const struct state *desired, struct state *observed, struct error *err)
{
    if (tir_find_login(tir, record, err) < 0) {
        return -1;
    }
    struct strings mounts = { 0 };
    struct error unseen;
    const char *drained = tir_drained_path(tir, arena);
    if (!tir->login) {
        observed->seen->visibility_detail = TIR_NO_LOGIN;
        return 0;
    }
    /* The login node answers again once the cluster is Running. So steps wait for that, instead of
     * asking for approval to go ahead with jobs unknown. */
    if (observed->seen->busy) {
        observed->seen->visibility = VISIBILITY_NO_JOBS;
        observed->seen->visibility_detail =
            strf(arena, "TIR reports %s", text_printable(arena, record->status, false));
        return 0;
    }
    bool answered = login_node_observe(tir->login, arena, observed, &mounts, &unseen) == 0;
    /* A deletion need not wait for a restart to finish. */
    if (desired->presence != ABSENT &&
        tir_restart_watch_check(arena, tir->context, tir->folder, tir->id, observed, answered,
                                &tir->restart, err) < 0) {
        return -1;
    }
    observed->seen->busy = tir->restart.reason;
    if (!answered && observed->seen->busy) {
        observed->seen->visibility = VISIBILITY_NO_JOBS;
        observed->seen->visibility_detail = text_dup(arena, unseen.message);
        return 0;
    }
    if (!answered) {
        observed->seen->visibility_detail = text_dup(arena, unseen.message);
        PUSH(arena, &observed->seen->notes, strf(arena, "jobs are unknown: %s", unseen.message));
        /* Nodes may still have our drains. Listing the login node as unreachable keeps the cluster
         * from counting as converged until we can resume them. */
        if (access(drained, F_OK) == 0) {
            PUSH(arena, &observed->hosts,
                 { .name = "login",
                   .roles = ROLE_LOGIN,
                   .unreachable = observed->seen->visibility_detail });
        }
        return 0;
    }
    tir_overlay_live(arena, desired, mounts, observed);
    bool ours = false;
    EACH (node, observed->seen->live.nodes) {
        ours |= text_after(node->reason, DRAIN_REASON_PREFIX) != NULL;
    }
    if (!ours && tir->context->writing) {
        unlink(drained);
    }
    return 0;
}

/* Costs use TIR's price where it shows one, else the spec's, else they are unknown. */
static void set_prices(struct tir *tir, struct arena *arena, const struct tir_record *record,
                       struct state *observed, struct state *desired)
{
    struct error unlisted;
    EACH (pool, desired->pools) {
        struct node_type listed = pool->type;
        bool on_demand =
            record->has_private_cluster && !record->private_name && !observed->seen->broken;
        if (tir->spec->top.reservation && !on_demand) {
            /* Its price is 0 already. Costs can be compared only in one currency. */
            listed.currency = text_or(record->type.currency, listed.currency);
            EACH (held, observed->pools) {
                held->type.currency = listed.currency;
            }
        } else if (record->has_type && !observed->seen->broken &&
                   type_matches(&pool->type, record)) {
            listed = record->type.price < 0 ? listed : record->type;
            observed->pools.items[0].type.price = listed.price;
            observed->pools.items[0].type.currency = listed.currency;
        } else if (desired->presence == ABSENT ||
                   tir_find_plan(tir->client, arena, &listed, NULL, &unlisted) < 0) {
            continue;
        }
        pool->type.price = listed.price;
        pool->type.currency = listed.currency;
    }
}

static const char *identity_of(struct arena *arena, const struct tir_settings *settings, int64_t id)
{
    return strf(arena, "id %" PRId64 " in project %" PRId64 ", %s", id, settings->project,
                settings->region);
}

/* The service reads a known cluster by its id. If each of N clusters listed the whole project in
 * every pass, the requests would grow as N squared. */
static int read_record(const struct tir *tir, struct arena *arena, const struct state *remembered,
                       struct tir_record *record, struct error *err)
{
    const struct spec *spec = tir->spec;
    const char *known = remembered && tir->context->unattended ? remembered->identity : NULL;
    int64_t id = strtoll(text_or(text_after(known, "id "), "0"), NULL, 10);
    return text_equal(known, identity_of(arena, spec->settings, id))
               ? tir_record_read_known(tir->client, arena, spec->name, id, record, err)
               : tir_record_read(tir->client, arena, spec->name, record, err);
}

int tir_observe(struct tir *tir, struct arena *arena, const struct state *remembered,
                struct state *observed, struct state *desired, struct error *err)
{
    const struct spec *spec = tir->spec;
    struct tir_record record;
    tir_project(arena, spec, desired);
    if (read_record(tir, arena, remembered, &record, err) < 0) {
        return -1;
    }
    const char *identity = identity_of(arena, spec->settings, record.id);
    /* TIR keeps listing Failed and Terminated clusters. Ignore one that has our name but another
     * id. */
    if (record.id && tir_status_is_final(record.status) && remembered && remembered->identity &&
        !text_equal(remembered->identity, identity)) {
        record = (struct tir_record){ 0 };
    }
    tir->id = record.id;
    tir->restart = (struct tir_restart_wait){ 0 };
    *observed = (struct state){ .name = spec->name,
                                .presence = ABSENT,
                                .seen = observation_new(arena, VISIBILITY_NEVER) };
    if (!record.id) {
        observed->identity = remembered ? remembered->identity : NULL;
        observed->seen->vanished = remembered != NULL;
        if (remembered && desired->presence == ABSENT) {
            PUSH(arena, &observed->seen->notes,
                 strf(arena,
                      "TIR does not list the cluster that we had (%s): unless it was "
                      "deleted, the project, region or account is wrong",
                      tir_former_cluster(observed)));
        }
        set_prices(tir, arena, &record, observed, desired);
        return 0;
    }
    observed->identity = identity;
    bool ours = remembered &&
                (!remembered->identity || text_equal(remembered->identity, observed->identity));
    const struct state *believed = ours ? remembered : desired;
    observed->presence = ours ? PRESENT : FOREIGN;
    /* We delete no cluster that is not ours, but an empty plan would suggest that it is gone while
     * TIR still bills it. */
    if (!ours && desired->presence == ABSENT && !tir_status_is_final(record.status)) {
        return fail(err, ERR_INVALID,
                    "TIR has it (%s), but this state folder neither created nor adopted it: use "
                    "the state folder that did, or adopt it first with state: present",
                    observed->identity);
    }
    if (judge_status(spec, arena, &record, observed, err) < 0 ||
        ((has_addresses(believed) || has_addresses(desired)) &&
         tir_record_read_addresses(tir->client, arena, spec->name, &record, err) < 0)) {
        return -1;
    }
    add_readable(arena, spec, &record, observed);
    add_unreadable(arena, believed, desired, &record, observed);
    set_prices(tir, arena, &record, observed, desired);
    if (observed->seen->broken) {
        observed->pools.items[0].count = 0;
    }
    return observed->seen->broken ? 0 : observe_slurm(tir, arena, &record, desired, observed, err);
}
