#include "engine/run_commit.h"

#include "base/digest.h"
#include "spec/json.h"
#include "store/desired_specs.h"

static const struct loaded_cluster *find_loaded(struct loaded_clusters clusters, const char *name)
{
    EACH (cluster, clusters) {
        if (text_equal(cluster->name, name)) {
            return cluster;
        }
    }
    return NULL;
}

static const char *digest_of(struct arena *arena, const struct loaded_cluster *cluster)
{
    SCOPED_ARENA(scratch);
    return cluster->spec ? digest_hex(arena, spec_to_text(scratch, cluster->spec)) : NULL;
}

int run_commit_find(const struct run_commit *commit, struct store *store, struct arena *arena,
                    const char *name, struct committed_cluster *out, struct error *err)
{
    *out = (struct committed_cluster){ 0 };
    if (commit->origin) {
        struct desired_spec desired;
        if (desired_specs_find(store, arena, commit->origin, name, &desired, err) < 0) {
            return err->kind == ERR_NOT_FOUND ? 0 : -1;
        }
        *out = (struct committed_cluster){ desired.file, desired.problem ? NULL : desired.digest };
        return 0;
    }
    const struct loaded_cluster *cluster = find_loaded(commit->clusters, name);
    if (cluster) {
        *out = (struct committed_cluster){ cluster->path, digest_of(arena, cluster) };
    }
    return 0;
}

bool spec_version_read(struct arena *arena, struct spec_lookup *lookup, const char *revision,
                       struct spec_version *out)
{
    SCOPED_SOURCE *source = NULL;
    struct error unreadable;
    if (!lookup->commit->repository || !lookup->path ||
        source_open_mirror(arena, lookup->commit->repository, revision, &source, &unreadable) < 0) {
        return false;
    }
    struct load_request request = {
        .source = source,
        .paths = { &lookup->path, 1, 1 },
        .platforms = provider_platforms(arena, lookup->providers),
    };
    const struct loaded_cluster *cluster =
        find_loaded(specs_load(arena, &request).clusters, lookup->name);
    request.paths = (struct strings){ 0 };
    if (!cluster && lookup->may_move &&
        specs_locate(arena, source, lookup->commit->paths, &request.paths, &unreadable) == 0) {
        cluster = find_loaded(specs_load(arena, &request).clusters, lookup->name);
        lookup->path = cluster ? cluster->path : lookup->path;
    }
    *out = (struct spec_version){ .commit = *source_revision(source) };
    if (cluster) {
        *out = (struct spec_version){ out->commit, true, cluster->spec, digest_of(arena, cluster) };
    }
    return !source_is_damaged(source);
}
