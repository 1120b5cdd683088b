/* A copy's `slurmReservations`: the spec's, on the copy's nodes and for the sandbox's user. */
#include <inttypes.h>

#include "base/zone.h"
#include "plan/nodes.h"
#include "rehearse/copier.h"
#include "rehearse/sandbox.h"

enum {
    DAY_SECONDS = 24 * 60 * 60,
    WEEK_SECONDS = 7 * DAY_SECONDS,
};

static int64_t shift_for(const struct spec *spec, int64_t now)
{
    int64_t shift = 0;
    for (size_t i = 0; spec && i < spec->reservations.len; i++) {
        const struct reservation *reservation = &spec->reservations.items[i];
        int64_t early = now + DAY_SECONDS - reservation->start_time;
        if (!reservation_is_over(reservation, now) && early > shift) {
            shift = (early / WEEK_SECONDS + 1) * WEEK_SECONDS;
        }
    }
    return shift;
}

int64_t copy_reservation_shift(const struct spec *spec, const struct spec *base, int64_t now)
{
    int64_t one = shift_for(spec, now);
    int64_t other = shift_for(base, now);
    return one > other ? one : other;
}

/* On the wall clock, so that daylight saving moves no hour. */
static void shift_time(const struct copier *copier, json_t *entry, const char *key)
{
    const char *text = json_get_text(copier->arena, entry, key);
    int64_t time = 0;
    if (text && zone_parse(NULL, text, &time)) {
        json_object_set_new(
            entry, key,
            json_string(zone_format(copier->arena, NULL, time + copier->request->shift_seconds)));
    }
}

static const char *subject_of(const struct copier *copier, const struct reservation *reservation,
                              const char *key)
{
    return strf(copier->arena, "slurmReservations.%s%s%s", reservation->name, key ? "." : "",
                text_or(key, ""));
}

static void copy_access(const struct copier *copier, const struct reservation *reservation,
                        json_t *entry)
{
    struct arena *arena = copier->arena;
    const char *key = reservation->groups.len ? "groups" : "users";
    const char *names = strings_join(
        arena, reservation->groups.len ? reservation->groups : reservation->users, ",");
    if (*names && (reservation->accounts.len || !text_equal(names, "root"))) {
        json_object_del(entry, key);
        /* With accounts too, Slurm wants an association for each pair. */
        if (!reservation->accounts.len) {
            json_object_set_new(entry, key, json_string(SANDBOX_USER));
        }
        copier_note(copier, TRIAL_NOT_TRIED, subject_of(copier, reservation, key), names,
                    "needs the real users and groups");
    }
    if (reservation->accounts.len && !copier->has_database) {
        copier_note(copier, TRIAL_NOT_TRIED, subject_of(copier, reservation, "accounts"),
                    strings_join(arena, reservation->accounts, ","), NO_DATABASE);
    }
}

/* Returns why the copy cannot have the reservation, or NULL. */
static const char *copy_nodes(const struct copier *copier, const struct reservation *reservation,
                              json_t *entry)
{
    struct arena *arena = copier->arena;
    if (reservation->partition &&
        !conf_find_partition(&copier->spec->conf, reservation->partition)) {
        return "its partition is not in the spec";
    }
    if (strchr(strings_join(arena, reservation->licenses, ","), '@')) {
        return "its licenses are in the real database";
    }
    if (reservation->node_count) {
        json_object_set_new(entry, "nodeCnt", json_integer(1));
        json_object_set_new(
            entry, "flags",
            json_from_strings(reservation_flag_list(arena, reservation->flags | RESERVE_OVERLAP)));
        copier_note(copier, TRIAL_STOOD_IN, subject_of(copier, reservation, "nodeCnt"),
                    strf(arena, "%" PRId64, reservation->node_count),
                    "Slurm chose one node, which other reservations may have too");
    } else if (reservation->nodes.len && !reservation->all_nodes) {
        const struct strings nodes =
            nodes_within(arena, reservation->nodes, copier->request->nodes);
        json_object_set_new(entry, "nodes", json_string(hostlist_fold(arena, nodes)));
        return nodes.len ? NULL : "the copy has none of its nodes";
    }
    return NULL;
}

json_t *copy_reservations(const struct copier *copier, const json_t *real)
{
    struct arena *arena = copier->arena;
    json_t *copies = json_object();
    EACH (reservation, copier->spec->reservations) {
        const json_t *written = json_object_get(real, reservation->name);
        SCOPED(json_t) *entry = json_deep_copy(written);
        /* The real cluster does not get it either. */
        if (reservation_is_over(reservation, copier->request->now)) {
            continue;
        }
        const char *why = copy_nodes(copier, reservation, entry);
        if (why) {
            copier_note(copier, TRIAL_NOT_TRIED, subject_of(copier, reservation, NULL),
                        json_to_text(arena, written), why);
            continue;
        }
        copy_access(copier, reservation, entry);
        shift_time(copier, entry, "startTime");
        shift_time(copier, entry, "endTime");
        json_object_set(copies, reservation->name, entry);
    }
    if (json_object_size(copies) && copier->request->shift_seconds) {
        copier_note(copier, TRIAL_STOOD_IN, "the dates of slurmReservations", NULL,
                    "they are whole weeks later, so that none keeps the checks off a node");
    }
    return copies;
}
