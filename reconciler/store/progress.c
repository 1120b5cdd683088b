#include "store/progress.h"

#include "plan/json.h"

int progress_load(struct store *store, struct arena *arena, const char *cluster,
                  struct cluster_progress *out, struct error *err)
{
    struct rows rows = { 0 };
    *out = (struct cluster_progress){ 0 };
    if (store_query(store, arena,
                    "SELECT writer, before_edits, released, converged, well_since, longest_well,"
                    " trouble FROM progress WHERE cluster = ?",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        const char **column = row->items;
        *out = (struct cluster_progress){
            column[0],
            column[1],
            column[2],
            column[3],
            store_to_int(column[4]),
            store_to_int(column[5]),
            column[6],
        };
    }
    return 0;
}

int progress_save(struct store *store, const char *cluster, const struct cluster_progress *progress,
                  struct error *err)
{
    SCOPED_ARENA(arena);
    return store_run(store,
                     "INSERT INTO progress (cluster, writer, before_edits, released, converged,"
                     " well_since, longest_well, trouble) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)"
                     " ON CONFLICT (cluster) DO UPDATE SET writer = ?2, before_edits = ?3,"
                     " released = ?4, converged = ?5, well_since = ?6, longest_well = ?7,"
                     " trouble = ?8",
                     ARGV(cluster, progress->writer, progress->before_edits, progress->released,
                          progress->converged, store_from_int(arena, progress->well_since),
                          store_from_int(arena, progress->longest_well), progress->trouble),
                     err);
}

int progress_last_pass(struct store *store, struct arena *arena, const char *cluster,
                       struct last_pass *out, struct error *err)
{
    struct rows rows = { 0 };
    *out = (struct last_pass){ 0 };
    if (store_query(store, arena,
                    "SELECT status FROM clusters WHERE name = ? AND status IS NOT NULL",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        SCOPED(json_t) *json = json_loads(row->items[0], 0, NULL);
        const struct plan *plan = plan_from_json(arena, json_object_get(json, "plan"));
        *out = (struct last_pass){ .time = plan->time,
                                   .failed = plan_verdict(plan) == VERDICT_FAILED,
                                   .converged = plan_verdict(plan) == VERDICT_CONVERGED };
        EACH (step, plan->steps) {
            out->behind = step->hold.reason == HOLD_BEHIND ? step->hold.detail : out->behind;
            out->after = step->hold.reason == HOLD_AFTER ? step->hold.detail : out->after;
        }
    }
    return 0;
}
