#include "store/instances.h"

#include "store/lease.h"
#include "store/postgres.h"
#include "store/shared.h"

#define CHANNEL "sconverge"

/*
 * The server ends a transaction that is left idle, but not one whose client was lost in the middle
 * of a statement. That would keep its locks until TCP gives up, which can take hours.
 */
static int end_stuck_sessions(struct store *store, struct error *err)
{
    return store_run(store,
                     "SELECT pg_terminate_backend(stuck.pid) FROM pg_stat_activity stuck"
                     " WHERE usename = current_user AND datname = current_database()"
                     " AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')"
                     " AND query_start < clock_timestamp() - interval '5s'"
                     " AND EXISTS (SELECT 1 FROM pg_stat_activity waiter"
                     "  WHERE wait_event_type = 'Lock'"
                     "  AND stuck.pid = ANY (pg_blocking_pids(waiter.pid)))",
                     NULL, err);
}

int instances_renew(struct store *store, struct arena *arena, const char *fleet,
                    struct instance self, struct instances *out, struct error *err)
{
    struct rows rows = { 0 };
    *out = (struct instances){ 0 };
    if (end_stuck_sessions(store, err) < 0 ||
        store_run(store,
                  "INSERT INTO instances (name, fleet, machine, fetching, expires)"
                  " VALUES (?1, ?2, ?3, ?4, " SERVER_NOW_MS " + ?5) ON CONFLICT (name) DO UPDATE"
                  " SET fleet = ?2, fetching = ?4, expires = excluded.expires",
                  ARGV(self.name, fleet, self.machine, store_from_int(arena, self.fetching),
                       store_from_int(arena, LEASE_MS)),
                  err) < 0 ||
        store_query(store, arena,
                    "SELECT name, machine, fetching FROM instances"
                    " WHERE fleet = ? AND expires > " SERVER_NOW_MS " ORDER BY name",
                    ARGV(fleet), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        PUSH(arena, out, { row->items[0], row->items[1], store_to_int(row->items[2]) });
    }
    return 0;
}

/* It also removes the rows of those that were lost. */
int instances_leave(struct store *store, const char *name, struct error *err)
{
    return store_run(store, "DELETE FROM instances WHERE name = ? OR expires <= " SERVER_NOW_MS,
                     ARGV(name), err);
}

int instances_wake(struct store *store, const char *cluster, struct error *err)
{
    return store_run(store, "SELECT pg_notify('" CHANNEL "', ?)", ARGV(cluster), err);
}

/* LISTEN is repeated, since the connection may be a new one. */
int instances_await_wakeups(struct store *store, struct arena *arena, int ms,
                            struct strings *clusters, struct error *err)
{
    return store_run(store, "LISTEN " CHANNEL, NULL, err) < 0
               ? -1
               : postgres_notifications(store_database(store), arena, ms, clusters, err);
}

#define PLACEMENTS_SQL                                                                             \
    "SELECT cluster, machine, lives_there, EXISTS (SELECT 1 FROM instances i"                      \
    "  WHERE i.machine = p.machine AND i.expires > " SERVER_NOW_MS ")"                             \
    " FROM (SELECT cluster, machine, 1 AS lives_there FROM homes UNION ALL"                        \
    "  SELECT cluster, machine, 0 FROM events WHERE operation IS NOT NULL AND machine IS NOT "     \
    "NULL) p"

int placements_list(struct store *store, struct arena *arena, const char *cluster,
                    struct placements *out, struct error *err)
{
    struct rows rows = { 0 };
    *out = (struct placements){ 0 };
    if (store_query(store, arena,
                    cluster ? PLACEMENTS_SQL " WHERE cluster = ?" : PLACEMENTS_SQL " ORDER BY 1, 2",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        const char **column = row->items;
        PUSH(arena, out,
             { column[0], column[1], store_to_int(column[2]), store_to_int(column[3]) });
    }
    return 0;
}

int placements_set_home(struct store *store, const char *cluster, const char *machine,
                        struct error *err)
{
    return store_run(store,
                     machine ? "INSERT INTO homes (cluster, machine) VALUES (?1, ?2)"
                               " ON CONFLICT (cluster) DO UPDATE SET machine = ?2"
                             : "DELETE FROM homes WHERE cluster = ?",
                     ARGV(cluster, machine), err);
}
