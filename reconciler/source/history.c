/* What git knows of a revision beside its files: its ancestry and its signature. */
#include "source/backend.h"
#include "source/repository.h"

enum kinship source_kinship(struct source *source, const char *other, const char **fork)
{
    struct arena *arena = source->arena;
    git_repository *repository = ((const struct checkout *)source->handle)->repository;
    const char *id = source->revision->id;
    SCOPED(git_object) *named = NULL;
    SCOPED(git_object) *commit = NULL;
    struct error unknown;
    if (repository_resolve(repository, other, &named, &unknown) < 0 ||
        git_object_peel(&commit, named, GIT_OBJECT_COMMIT) < 0) {
        return KIN_UNKNOWN;
    }
    /* Check the parents directly: a commit still lists them in a shallow clone. */
    bool contained = git_oid_streq(git_object_id(commit), id) == 0;
    for (unsigned i = 0; i < git_commit_parentcount((git_commit *)commit); i++) {
        contained |= git_oid_streq(git_commit_parent_id((git_commit *)commit, i), id) == 0;
    }
    if (contained) {
        return KIN_ANCESTOR;
    }
    /* The git program finds the merge base, because libgit2 1.5 cannot walk a shallow clone. */
    const char *other_id = text_dup(arena, git_oid_tostr_s(git_object_id(commit)));
    const struct command_result result =
        repository_git(arena, repository, ARGV("merge-base", id, other_id));
    if (result.status != 0) {
        return git_repository_is_shallow(repository) == 1 ? KIN_CUT_OFF : KIN_UNKNOWN;
    }
    *fork = text_trim(arena, result.out);
    return text_equal(*fork, id) ? KIN_ANCESTOR : KIN_FORKED;
}

int revision_signature(struct source *source, struct signed_commit *out, struct error *err)
{
    const struct checkout *checkout = source->handle;
    git_oid id;
    git_oid_fromstr(&id, source->revision->id);
    git_buf signature = { 0 };
    git_buf payload = { 0 };
    int result =
        git_commit_extract_signature(&signature, &payload, checkout->repository, &id, NULL);
    *out = (struct signed_commit){ 0 };
    if (result == 0) {
        out->signature = text_dup(source->arena, signature.ptr);
        out->payload = text_dup(source->arena, payload.ptr);
    }
    git_buf_dispose(&signature);
    git_buf_dispose(&payload);
    if (result < 0 && result != GIT_ENOTFOUND) {
        return fail(err, ERR_SOURCE, "cannot read its signature: %s", repository_reason());
    }
    return 0;
}

const char *source_repository(const struct source *source)
{
    return source->repository;
}

bool source_has_commit(const struct source *source, const char *id)
{
    const struct checkout *checkout = source->handle;
    git_oid parsed;
    return git_oid_fromstr(&parsed, id) == 0 && git_odb_exists(checkout->objects, &parsed);
}

bool source_descends(const struct source *source, const char *id, const char *ancestor)
{
    const struct checkout *checkout = source->handle;
    git_oid newer;
    git_oid older;
    return git_oid_fromstr(&newer, id) == 0 && git_oid_fromstr(&older, ancestor) == 0 &&
           git_graph_descendant_of(checkout->repository, &newer, &older) == 1;
}
