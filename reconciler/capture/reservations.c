#include "capture/reservations.h"

#include <ctype.h>

#include "base/zone.h"
#include "plan/reservation_change.h"
#include "plan/reservation_record.h"
#include "slurm/timelimit.h"

bool capture_ignores_reservation(const struct step *step)
{
    return step->reservation && step->reservation->action == RESERVATION_KEEP;
}

static bool is_unapplied(const struct capture *capture, const struct step *step)
{
    const struct reservation_change *found = step->reservation;
    const struct reservation *last =
        reservations_find(capture->applied->reservations, step->target);
    const struct reservation *written =
        reservations_find(capture->written->reservations, step->target);
    /* One that is not on our record was never made, so nobody deleted it. */
    const struct reservation_records records = reservation_records_parse(
        capture->arena, capture->seen->seen->reservation_records, found->now);
    if (!found->wanted || (!found->old && !reservation_records_find(records, step->target))) {
        return true;
    }
    return last && written &&
           reservation_change_find(capture->arena, last, written, 0, 0).action !=
               RESERVATION_KEEP &&
           reservation_change_find(capture->arena, found->old, last, 0, found->now).action ==
               RESERVATION_KEEP;
}

static void put_settings(struct capture *capture, struct spec_change *change, struct strings path)
{
    struct arena *arena = capture->arena;
    const struct reservation_change *found = change->step->reservation;
    const struct reservation seen = reservation_change_comparable(found);
    const struct settings has = reservation_settings(arena, &seen);
    const struct settings wanted = reservation_settings(arena, &found->made);
    EACH (setting, has) {
        if (!text_equal(setting->value, settings_get(wanted, setting->key))) {
            /* scontrol's NodeCnt is the spec's nodeCnt. */
            const char *key =
                strf(arena, "%c%s", tolower((unsigned char)*setting->key), setting->key + 1);
            change_put_text(capture, change, change_path_to(arena, path, key),
                            text_or(setting->value, NULL));
        }
    }
}

static void put_times(struct capture *capture, struct spec_change *change, struct strings path)
{
    struct arena *arena = capture->arena;
    const struct reservation_change *found = change->step->reservation;
    const struct reservation *old = found->old;
    const char *zone = found->wanted->time_zone;
    if (old->start_time == found->made.start_time && old->end_time == found->made.end_time) {
        return;
    }
    if (old->start_time != found->wanted->start_time) {
        change_put_text(capture, change, change_path_to(arena, path, "startTime"),
                        zone_format(arena, zone, old->start_time));
    }
    int64_t seconds = old->end_time - old->start_time;
    if (tree_get(change_find(capture->spec, path), "endTime")) {
        change_put_text(capture, change, change_path_to(arena, path, "endTime"),
                        zone_format(arena, zone, old->end_time));
    } else if (seconds != found->wanted->end_time - found->wanted->start_time) {
        change_put_text(capture, change, change_path_to(arena, path, "duration"),
                        timelimit_format(arena, seconds));
    }
}

void capture_find_reservation(struct capture *capture, const struct step *step)
{
    struct arena *arena = capture->arena;
    const struct reservation_change *found = step->reservation;
    if (capture_ignores_reservation(step)) {
        return;
    }
    struct spec_change *change = change_begin(capture, step);
    const struct strings path = PATH("slurmReservations", step->target);
    if (is_unapplied(capture, step)) {
        change->problem = NOT_APPLIED;
        return;
    }
    if (!found->old) {
        change_put(capture, change, path, NULL);
        return;
    }
    if (found->old->unsupported) {
        change->problem = strf(arena, "no spec can give it %s", found->old->unsupported);
        return;
    }
    put_settings(capture, change, path);
    put_times(capture, change, path);
}
