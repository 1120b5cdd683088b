#include "store/desired_specs.h"

#include <string.h>

#include "base/digest.h"
#include "base/json.h"
#include "base/map.h"
#include "spec/json.h"

enum {
    MOST_ERRORS = 20
};

int origin_load(struct store *store, struct arena *arena, const char *key, struct origin *out,
                struct error *err)
{
    struct rows rows = { 0 };
    *out = (struct origin){ .key = key };
    if (store_query(store, arena,
                    "SELECT repository, branch, revision, author, subject, errors, strays, problem,"
                    " refused, fetched, fetching_since FROM origins WHERE key = ?",
                    ARGV(key), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        const char **column = row->items;
        *out = (struct origin){ key,
                                column[0],
                                column[1],
                                column[2],
                                column[3],
                                column[4],
                                column[5],
                                column[6],
                                column[7],
                                column[8],
                                store_to_int(column[9]),
                                store_to_int(column[10]) };
    }
    return 0;
}

int origin_save_times(struct store *store, const struct origin *origin, struct error *err)
{
    SCOPED_ARENA(arena);
    return store_run(
        store,
        "INSERT INTO origins (key, fetched, fetching_since) VALUES (?, ?, ?)"
        " ON CONFLICT (key) DO UPDATE SET fetching_since = excluded.fetching_since,"
        " fetched = coalesce(excluded.fetched, origins.fetched)",
        ARGV(origin->key, origin->fetched ? store_from_int(arena, origin->fetched) : NULL,
             origin->fetching_since ? store_from_int(arena, origin->fetching_since) : NULL),
        err);
}

int origin_save_problem(struct store *store, const struct origin *origin, struct error *err)
{
    return store_run(store,
                     "INSERT INTO origins (key, problem, refused) VALUES (?1, ?2, ?3)"
                     " ON CONFLICT (key) DO UPDATE SET problem = ?2, refused = ?3"
                     " WHERE coalesce(origins.problem, '') <> coalesce(?2, '')"
                     " OR coalesce(origins.refused, '') <> coalesce(?3, '')",
                     ARGV(origin->key, origin->problem, origin->refused), err);
}

static const char *describe_error(struct arena *arena, const struct diag *diag)
{
    const char *line = diag->line ? strf(arena, ":%u", diag->line) : "";
    return strf(arena, "%s%s: %s", diag->file, line, diag->message);
}

struct commit {
    struct store *store;
    struct arena *arena;
    struct origin *origin;
    const struct loaded *loaded;
    struct map file_errors; /* a file, to its first error */
    struct map named;       /* the clusters that it has, valid or not */
    struct map owned;       /* the files that belong to invalid clusters */
};

/*
 * The first few errors, one to a line, without those of the files to leave out. NULL if there are
 * none.
 */
static const char *list_errors(struct arena *arena, const struct diags *diags,
                               const struct map *left_out)
{
    struct strings errors = { 0 };
    EACH (diag, *diags) {
        if (diag->severity == SEVERITY_ERROR && errors.len < MOST_ERRORS &&
            !map_get(left_out, diag->file)) {
            PUSH(arena, &errors, describe_error(arena, diag));
        }
    }
    return errors.len ? strings_join(arena, errors, "\n") : NULL;
}

static int save_valid(const struct commit *commit, const struct loaded_cluster *cluster,
                      struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED(json_t) *labels = labels_to_json(cluster->labels);
    const struct origin *origin = commit->origin;
    const char *spec = spec_to_text(arena, cluster->spec);
    if (store_run(commit->store, "DELETE FROM wanted WHERE name = ? AND origin = ?",
                  ARGV(cluster->name, origin->key), err) < 0) {
        return -1;
    }
    return store_run(commit->store,
                     "INSERT INTO wanted"
                     " (name, origin, file, labels, digest, revision, author, spec)"
                     " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                     ARGV(cluster->name, origin->key, cluster->file, json_to_text(arena, labels),
                          digest_hex(arena, spec), origin->revision, origin->author, spec),
                     err);
}

static const char *find_cause(struct commit *commit, const struct loaded_cluster *cluster)
{
    const char *cause = map_get(&commit->file_errors, cluster->file);
    map_put(commit->arena, &commit->owned, cluster->file, cluster->file);
    EACH (base, cluster->bases) {
        cause = text_or(cause, map_get(&commit->file_errors, *base));
        map_put(commit->arena, &commit->owned, *base, *base);
    }
    return text_or(cause, commit->origin->errors);
}

const char *desired_spec_problem(struct arena *arena, const char *revision, const char *cause)
{
    return strf(arena, "its spec is invalid at %s (%.*s)", revision_short(arena, revision),
                (int)strcspn(cause, "\n"), cause);
}

static int save_invalid(struct commit *commit, const struct loaded_cluster *cluster,
                        struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED(json_t) *json = labels_to_json(cluster->labels);
    const char *problem =
        desired_spec_problem(arena, commit->origin->revision, find_cause(commit, cluster));
    return store_run(
        commit->store,
        "INSERT INTO wanted (name, origin, file, labels, problem)"
        " VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (name, origin) DO UPDATE SET"
        " file = ?3, orphaned = 0,"
        " labels = CASE WHEN wanted.digest IS NULL THEN ?4 ELSE wanted.labels END,"
        " problem = CASE WHEN wanted.digest IS NULL THEN ?5"
        "  ELSE ?5 || '; keeping to ' || substr(wanted.revision, 1, 12) END",
        ARGV(cluster->name, commit->origin->key, cluster->file, json_to_text(arena, json), problem),
        err);
}

static int save_orphan(const struct commit *commit, const char *name, struct error *err)
{
    const char *problem =
        strf(commit->arena,
             "%s has no spec for it, so it is left as it is: bring the spec back, with "
             "`state: absent` to delete the cluster",
             revision_short(commit->arena, commit->origin->revision));
    return store_run(commit->store,
                     "UPDATE wanted SET orphaned = 1, digest = NULL, spec = NULL, problem = ?2"
                     " WHERE name = ?1 AND origin = ?3",
                     ARGV(name, problem, commit->origin->key), err);
}

/*
 * A file that cannot be parsed names no cluster. The cluster that it last defined must count as
 * invalid, not as removed.
 */
static int save_unnamed(struct commit *commit, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(commit->store, commit->arena,
                    "SELECT name, file FROM wanted WHERE origin = ? AND orphaned = 0",
                    ARGV(commit->origin->key), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        const struct loaded_cluster known = { .name = row->items[0], .file = row->items[1] };
        if (!map_get(&commit->named, known.name) &&
            (map_get(&commit->file_errors, known.file)
                 ? save_invalid(commit, &known, err)
                 : save_orphan(commit, known.name, err)) < 0) {
            return -1;
        }
    }
    return desired_specs_prune(commit->store, err);
}

static int save_commit(void *argument, struct error *err)
{
    struct commit *commit = argument;
    struct origin *origin = commit->origin;
    EACH (cluster, commit->loaded->clusters) {
        if (!cluster->name) {
            continue;
        }
        map_put(commit->arena, &commit->named, cluster->name, cluster);
        if ((cluster->valid ? save_valid(commit, cluster, err)
                            : save_invalid(commit, cluster, err)) < 0) {
            return -1;
        }
    }
    if (save_unnamed(commit, err) < 0) {
        return -1;
    }
    origin->strays = list_errors(commit->arena, &commit->loaded->diags, &commit->owned);
    return store_run(commit->store,
                     "INSERT INTO origins"
                     " (key, repository, branch, revision, author, subject, errors, strays)"
                     " VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (key) DO UPDATE SET"
                     " repository = ?2, branch = ?3, revision = ?4, author = ?5, subject = ?6,"
                     " errors = ?7, strays = ?8, problem = NULL, refused = NULL",
                     ARGV(origin->key, origin->repository, origin->branch, origin->revision,
                          origin->author, origin->subject, origin->errors, origin->strays),
                     err);
}

int desired_specs_save(struct store *store, struct arena *arena, struct origin *origin,
                       const struct loaded *loaded, struct error *err)
{
    struct commit commit = { .store = store, .arena = arena, .origin = origin, .loaded = loaded };
    EACH (diag, loaded->diags) {
        if (diag->severity == SEVERITY_ERROR && !map_get(&commit.file_errors, diag->file)) {
            map_put(arena, &commit.file_errors, diag->file, describe_error(arena, diag));
        }
    }
    origin->errors = list_errors(arena, &loaded->diags, &(struct map){ 0 });
    return store_atomically(store, save_commit, &commit, err);
}

int desired_specs_prune(struct store *store, struct error *err)
{
    return store_run(store,
                     "DELETE FROM wanted WHERE orphaned = 1 AND NOT EXISTS (SELECT 1 FROM clusters"
                     " WHERE name = wanted.name AND spec IS NOT NULL"
                     " AND status LIKE '%,\"exists\":true%')",
                     NULL, err);
}

#define DESIRED_COLUMNS "name, labels, digest, revision, file, problem"

static struct desired_spec desired_spec_from_row(struct arena *arena, const char *const *column)
{
    SCOPED(json_t) *labels = json_loads(column[1], 0, NULL);
    return (struct desired_spec){ column[0], labels_from_json(arena, labels),
                                  column[2], column[3],
                                  column[4], column[5] };
}

int desired_specs_list(struct store *store, struct arena *arena, const char *origin,
                       struct desired_specs *out, struct error *err)
{
    struct rows rows = { 0 };
    *out = (struct desired_specs){ 0 };
    if (store_query(store, arena,
                    "SELECT " DESIRED_COLUMNS " FROM wanted w WHERE origin = ?"
                    " AND NOT " GONE_AND_NEVER_REACHED " ORDER BY name",
                    ARGV(origin), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        PUSH(arena, out, desired_spec_from_row(arena, row->items));
    }
    return 0;
}

int desired_specs_find(struct store *store, struct arena *arena, const char *origin,
                       const char *name, struct desired_spec *out, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "SELECT " DESIRED_COLUMNS
                    " FROM wanted WHERE name = ? AND origin = ? AND orphaned = 0",
                    ARGV(name, origin), &rows, err) < 0) {
        return -1;
    }
    if (!rows.len) {
        return fail(err, ERR_NOT_FOUND, "the newest commit has no spec for %s", name);
    }
    *out = desired_spec_from_row(arena, rows.items[0].items);
    return 0;
}

int desired_specs_load(struct store *store, struct arena *arena, const char *origin,
                       const char *name, struct desired_spec *out, const char **spec,
                       struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "SELECT " DESIRED_COLUMNS
                    ", spec FROM wanted WHERE name = ? AND origin = ? AND digest IS NOT NULL",
                    ARGV(name, origin), &rows, err) < 0) {
        return -1;
    }
    if (!rows.len) {
        return fail(err, ERR_NOT_FOUND, "the state folder has no good spec for %s", name);
    }
    *out = desired_spec_from_row(arena, rows.items[0].items);
    *spec = rows.items[0].items[rows.items[0].len - 1];
    return 0;
}
