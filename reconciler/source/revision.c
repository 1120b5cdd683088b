/* A source that is a commit, read through libgit2 with no checkout. */
#include <string.h>

#include "source/backend.h"
#include "source/repository.h"

DEFINE_SCOPED(git_blob, git_blob_free)

static int fail_object(struct source *source, const char *path, struct error *err)
{
    source->damaged = true;
    return fail(err, ERR_SOURCE,
                "cannot read %s in %.12s: %s. The repository is damaged, or is a partial clone "
                "that lacks the file",
                source_name(source, path), source->revision->id, repository_reason());
}

static int open_tree(struct source *source, const char *path, const git_oid *id,
                     const git_tree **out, struct error *err)
{
    struct checkout *checkout = source->handle;
    git_tree *tree = NULL;
    if (git_tree_lookup(&tree, checkout->repository, id) < 0) {
        return fail_object(source, path, err);
    }
    PUSH(source->arena, &checkout->owned, tree);
    map_put(source->arena, &checkout->trees, text_dup(source->arena, path), tree);
    *out = tree;
    return 0;
}

static int find_entry(struct source *source, const char *path, const git_tree_entry **entry,
                      struct error *err);

static int find_tree(struct source *source, const char *folder, const git_tree **tree,
                     struct error *err)
{
    const struct checkout *checkout = source->handle;
    const git_tree_entry *entry = NULL;
    *tree = map_get(&checkout->trees, folder);
    if (*tree) {
        return 0;
    }
    if (find_entry(source, folder, &entry, err) < 0) {
        return -1;
    }
    if (!entry) {
        return fail(err, ERR_SOURCE, "the commit's entry for %s is malformed", folder);
    }
    return open_tree(source, folder, git_tree_entry_id(entry), tree, err);
}

/* *entry is NULL if there is none. */
static int find_entry(struct source *source, const char *path, const git_tree_entry **entry,
                      struct error *err)
{
    const char *slash = strrchr(path, '/');
    const git_tree *parent = NULL;
    if (find_tree(source, slash ? text_slice(source->arena, path, (size_t)(slash - path)) : "",
                  &parent, err) < 0) {
        return -1;
    }
    *entry = git_tree_entry_byname(parent, slash ? slash + 1 : path);
    return 0;
}

static enum entry_kind kind_of(const git_tree_entry *entry)
{
    switch (git_tree_entry_filemode(entry)) {
    case GIT_FILEMODE_TREE:
        return ENTRY_FOLDER;
    case GIT_FILEMODE_LINK:
        return ENTRY_LINK;
    case GIT_FILEMODE_COMMIT:
        return ENTRY_SUBMODULE;
    default:
        return ENTRY_FILE;
    }
}

static int revision_stat_path(struct source *source, const char *path, enum entry_kind *kind,
                              struct error *err)
{
    const git_tree_entry *entry = NULL;
    if (find_entry(source, path, &entry, err) < 0) {
        return -1;
    }
    *kind = entry ? kind_of(entry) : ENTRY_ABSENT;
    return 0;
}

static int revision_read(struct arena *arena, struct source *source, const char *path,
                         enum entry_kind kind, size_t max_bytes, char **text, size_t *len,
                         struct error *err)
{
    (void)kind; /* git stores a link as a file that holds its target */
    const struct checkout *checkout = source->handle;
    const git_tree_entry *entry = NULL;
    git_object_t type = GIT_OBJECT_ANY;
    if (find_entry(source, path, &entry, err) < 0) {
        return -1;
    }
    if (git_odb_read_header(len, &type, checkout->objects, git_tree_entry_id(entry)) < 0) {
        return fail_object(source, path, err);
    }
    if (*len > max_bytes) {
        return fail(err, ERR_INVALID, "%s is larger than the limit of %zu KiB",
                    source_name(source, path), max_bytes / 1024);
    }
    SCOPED(git_blob) *blob = NULL;
    if (git_blob_lookup(&blob, checkout->repository, git_tree_entry_id(entry)) < 0) {
        return fail_object(source, path, err);
    }
    *len = (size_t)git_blob_rawsize(blob);
    *text = text_slice(arena, *len ? git_blob_rawcontent(blob) : "", *len);
    return 0;
}

static int revision_list(struct arena *arena, struct source *source, const char *folder,
                         struct entries *entries, struct error *err)
{
    const git_tree *tree = NULL;
    if (find_tree(source, folder, &tree, err) < 0) {
        return -1;
    }
    for (size_t i = 0; i < git_tree_entrycount(tree); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(tree, i);
        PUSH(arena, entries, { git_tree_entry_name(entry), kind_of(entry) });
    }
    return 0;
}

static void revision_close(struct source *source)
{
    struct checkout *checkout = source->handle;
    EACH (tree, checkout->owned) {
        git_tree_free(*tree);
    }
    git_odb_free(checkout->objects);
    git_repository_free(checkout->repository);
}

static int open_commit(struct source *source, const char *path, const char *revision,
                       struct error *err)
{
    struct arena *arena = source->arena;
    const struct checkout *checkout = source->handle;
    SCOPED(git_object) *found = NULL;
    if (repository_find_commit(checkout->repository, path, revision, &found, err) < 0) {
        return -1;
    }

    git_commit *commit = (git_commit *)found;
    const git_signature *author = git_commit_author(commit);
    const char *message = text_or(git_commit_message(commit), "");
    struct revision *facts = NEW(arena, struct revision);
    *facts = (struct revision){
        .id = text_dup(arena, git_oid_tostr_s(git_commit_id(commit))),
        .author = text_printable(arena, strf(arena, "%s <%s>", author->name, author->email), false),
        .subject =
            text_printable(arena, text_slice(arena, message, strcspn(message, "\r\n")), false),
    };
    for (unsigned i = 0; i < git_commit_parentcount(commit); i++) {
        PUSH(arena, &facts->parents,
             text_dup(arena, git_oid_tostr_s(git_commit_parent_id(commit, i))));
    }
    facts->cut_off = !facts->parents.len && git_repository_is_shallow(checkout->repository) == 1;
    source->revision = facts;
    const git_tree *top = NULL;
    return open_tree(source, "", git_commit_tree_id(commit), &top, err);
}

static int open_at(struct arena *arena, const char *path, const char *top, const char *revision,
                   struct source **out, struct error *err)
{
    static const struct backend backend = { revision_stat_path, revision_read, revision_list,
                                            revision_close };
    struct source *source = source_new(arena, &backend, top);
    source->repository = text_dup(arena, path);
    source->handle = NEW(arena, struct checkout);
    if (repository_open(source->handle, path, err) < 0 ||
        open_commit(source, path, revision, err) < 0) {
        source_close(source);
        return -1;
    }
    *out = source;
    return 0;
}

int source_open_revision(struct arena *arena, const char *argument, const char *revision,
                         struct source **out, struct error *err)
{
    const struct place place = place_of(arena, argument);
    if (!place.work_tree) {
        return fail(err, ERR_SOURCE, "%s is not in a git work tree, so it has no revision \"%s\"",
                    place.path, revision);
    }
    return open_at(arena, place.work_tree, place.work_tree, revision, out, err);
}

int source_open_mirror(struct arena *arena, const char *git_dir, const char *revision,
                       struct source **out, struct error *err)
{
    return open_at(arena, git_dir, NULL, revision, out, err);
}
