#include "store/pauses.h"

const char *pause_describe(struct arena *arena, const struct pause *pause)
{
    return strf(arena, "paused by %s: %s", pause->actor, pause->reason);
}

int pauses_load(struct store *store, struct arena *arena, const char *cluster, struct pause *out,
                struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "SELECT reason, actor, since FROM pauses WHERE cluster IN (?, '*')"
                    " ORDER BY since DESC, cluster DESC",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    const char *const *column = rows.len ? rows.items[0].items : NULL;
    *out = column ? (struct pause){ column[0], column[1], store_to_int(column[2]) }
                  : (struct pause){ 0 };
    return 0;
}

int pauses_save(struct store *store, const char *cluster, const struct pause *pause,
                struct error *err)
{
    SCOPED_ARENA(arena);
    return store_run(
        store,
        "INSERT INTO pauses (cluster, reason, actor, since) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (cluster) DO UPDATE SET reason = excluded.reason,"
        " actor = excluded.actor, since = excluded.since",
        ARGV(cluster, pause->reason, pause->actor, store_from_int(arena, pause->since)), err);
}

int pauses_end_of_cluster(struct store *store, struct arena *arena, const char *cluster,
                          struct rows *ended, struct error *err)
{
    return store_query(store, arena,
                       "DELETE FROM pauses WHERE cluster = ? RETURNING cluster, reason",
                       ARGV(cluster), ended, err);
}

int pauses_end_of_actor(struct store *store, struct arena *arena, const char *actor,
                        struct rows *ended, struct error *err)
{
    return store_query(store, arena, "DELETE FROM pauses WHERE actor = ? RETURNING cluster, reason",
                       ARGV(actor), ended, err);
}
