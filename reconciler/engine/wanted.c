#include "engine/wanted.h"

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
                    "SELECT repository, branch, revision, author, subject, errors, problem, refused"
                    " FROM origins WHERE key = ?",
                    ARGV(key), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        const char **column = row->items;
        *out = (struct origin){ key,       column[0], column[1], column[2], column[3],
                                column[4], column[5], column[6], column[7] };
    }
    return 0;
}

int origin_save_problem(struct store *store, const struct origin *origin, struct error *err)
{
    return store_run(store,
                     "INSERT INTO origins (key, problem, refused) VALUES (?1, ?2, ?3)"
                     " ON CONFLICT DO UPDATE SET problem = ?2, refused = ?3"
                     " WHERE problem IS NOT ?2 OR refused IS NOT ?3",
                     ARGV(origin->key, origin->problem, origin->refused), err);
}

struct commit {
    struct store *store;
    struct arena *arena;
    const struct origin *origin;
    const struct loaded *loaded;
    struct map file_errors; /* a file, to its first error */
    struct map named;       /* the clusters that it has, valid or not */
};

static int save_valid(const struct commit *commit, const struct loaded_cluster *cluster,
                      struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED(json_t) *labels = labels_to_json(cluster->labels);
    const struct origin *origin = commit->origin;
    const char *spec = spec_to_text(arena, cluster->spec);
    return store_run(commit->store,
                     "INSERT OR REPLACE INTO wanted"
                     " (name, origin, file, labels, digest, revision, author, spec)"
                     " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                     ARGV(cluster->name, origin->key, cluster->file, json_to_text(arena, labels),
                          digest_hex(arena, spec), origin->revision, origin->author, spec),
                     err);
}

static int save_invalid(const struct commit *commit, const char *name, const char *file,
                        struct named_texts labels, struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED(json_t) *json = labels_to_json(labels);
    /* With no error in its own file, it is in one that it extends. */
    const char *cause = text_or(map_get(&commit->file_errors, file), commit->origin->errors);
    const char *problem =
        strf(arena, "its spec is invalid at %s (%.*s)",
             revision_short(arena, commit->origin->revision), (int)strcspn(cause, "\n"), cause);
    return store_run(commit->store,
                     "INSERT INTO wanted (name, origin, file, labels, problem)"
                     " VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET origin = ?2,"
                     " file = ?3, orphaned = 0, labels = iif(digest IS NULL, ?4, labels), problem ="
                     " ?5 || iif(digest IS NULL, '', '; keeping to ' || substr(revision, 1, 12))",
                     ARGV(name, commit->origin->key, file, json_to_text(arena, json), problem),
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
                     " WHERE name = ?1",
                     ARGV(name, problem), err);
}

/* A file that cannot be parsed names no cluster, but the one that it had is no orphan. */
static int save_unnamed(const struct commit *commit, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(commit->store, commit->arena,
                    "SELECT name, file FROM wanted WHERE origin = ? AND NOT orphaned",
                    ARGV(commit->origin->key), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        const char *name = row->items[0];
        const char *file = row->items[1];
        if (!map_get(&commit->named, name) &&
            (map_get(&commit->file_errors, file)
                 ? save_invalid(commit, name, file, (struct named_texts){ 0 }, err)
                 : save_orphan(commit, name, err)) < 0) {
            return -1;
        }
    }
    return wanted_prune(commit->store, err);
}

static int save_commit(void *argument, struct error *err)
{
    struct commit *commit = argument;
    const struct origin *origin = commit->origin;
    EACH (cluster, commit->loaded->clusters) {
        if (!cluster->name) {
            continue;
        }
        map_put(commit->arena, &commit->named, cluster->name, cluster);
        if ((cluster->valid
                 ? save_valid(commit, cluster, err)
                 : save_invalid(commit, cluster->name, cluster->file, cluster->labels, err)) < 0) {
            return -1;
        }
    }
    if (save_unnamed(commit, err) < 0) {
        return -1;
    }
    return store_run(commit->store,
                     "INSERT OR REPLACE INTO origins"
                     " (key, repository, branch, revision, author, subject, errors)"
                     " VALUES (?, ?, ?, ?, ?, ?, ?)",
                     ARGV(origin->key, origin->repository, origin->branch, origin->revision,
                          origin->author, origin->subject, origin->errors),
                     err);
}

int wanted_save(struct store *store, struct arena *arena, struct origin *origin,
                const struct loaded *loaded, struct error *err)
{
    struct commit commit = { .store = store, .arena = arena, .origin = origin, .loaded = loaded };
    struct strings errors = { 0 };
    EACH (diag, loaded->diags) {
        if (diag->severity != SEVERITY_ERROR) {
            continue;
        }
        const char *line = diag->line ? strf(arena, ":%u", diag->line) : "";
        const char *error = strf(arena, "%s%s: %s", diag->file, line, diag->message);
        if (!map_get(&commit.file_errors, diag->file)) {
            map_put(arena, &commit.file_errors, diag->file, error);
        }
        if (errors.len < MOST_ERRORS) {
            PUSH(arena, &errors, error);
        }
    }
    origin->errors = errors.len ? strings_join(arena, errors, "\n") : NULL;
    return store_atomically(store, save_commit, &commit, err);
}

int wanted_prune(struct store *store, struct error *err)
{
    return store_run(store,
                     "DELETE FROM wanted WHERE orphaned AND NOT EXISTS (SELECT 1 FROM clusters"
                     " WHERE name = wanted.name AND spec IS NOT NULL"
                     " AND json_extract(status, '$.exists'))",
                     NULL, err);
}

#define WANTED_COLUMNS "name, labels, digest, revision, author, problem"

static struct wanted wanted_from_row(struct arena *arena, const char *const *column)
{
    SCOPED(json_t) *labels = json_loads(column[1], 0, NULL);
    return (struct wanted){ column[0], labels_from_json(arena, labels),
                            column[2], column[3],
                            column[4], column[5] };
}

int wanted_list(struct store *store, struct arena *arena, const char *origin,
                struct wanted_list *out, struct error *err)
{
    struct rows rows = { 0 };
    *out = (struct wanted_list){ 0 };
    if (store_query(store, arena,
                    "SELECT " WANTED_COLUMNS " FROM wanted WHERE origin = ? ORDER BY name",
                    ARGV(origin), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        PUSH(arena, out, wanted_from_row(arena, row->items));
    }
    return 0;
}

int wanted_load(struct store *store, struct arena *arena, const char *name, struct wanted *out,
                const char **spec, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "SELECT " WANTED_COLUMNS
                    ", spec FROM wanted WHERE name = ? AND digest NOT NULL",
                    ARGV(name), &rows, err) < 0) {
        return -1;
    }
    if (!rows.len) {
        return fail(err, ERR_NOT_FOUND, "the state folder has no good spec for %s", name);
    }
    *out = wanted_from_row(arena, rows.items[0].items);
    *spec = rows.items[0].items[rows.items[0].len - 1];
    return 0;
}
