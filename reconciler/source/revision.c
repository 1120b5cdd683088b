/* A source that is a commit, read through libgit2 with no checkout. */
#include <git2.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/process.h"
#include "base/shell.h"
#include "source/backend.h"

DEFINE_SCOPED(git_blob, git_blob_free)
DEFINE_SCOPED(git_object, git_object_free)
DEFINE_SCOPED(git_remote, git_remote_free)

enum {
    MERGE_BASE_TIMEOUT_MS = 60 * 1000
};

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* libgit2 1.5 leaks the data of a regular expression that does not match. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libpcre2-8.so\n";
}

const char *__lsan_default_options(void)
{
    return "print_suppressions=0";
}
#endif

struct checkout {
    git_repository *repository;
    git_odb *objects;
    /* By path. libgit2's own cache drops large trees, which makes reading many files quadratic. */
    struct map trees;
    struct {
        VEC(git_tree *);
    } owned;
};

static const char *git_reason(void)
{
    const git_error *last = git_error_last();
    return last && last->message ? last->message : "unknown error";
}

/* On first use, because it loads the system's certificates. */
static int git_start(struct error *err)
{
    static bool started;
    /* Sparse and partial checkouts set these, and neither changes how an object is read. */
    static const char *harmless[] = { "worktreeconfig", "partialclone" };
    if (!started && (git_libgit2_init() < 0 ||
                     git_libgit2_opts(GIT_OPT_SET_EXTENSIONS, harmless, COUNT_OF(harmless)) < 0)) {
        return fail(err, ERR_SYSTEM, "cannot start libgit2: %s", git_reason());
    }
    started = true;
    return 0;
}

static int fail_object(struct source *source, const char *path, struct error *err)
{
    source->damaged = true;
    return fail(err, ERR_SOURCE,
                "cannot read %s in %.12s: %s. The repository is damaged, or is a partial clone "
                "that lacks the file",
                source_name(source, path), source->revision->id, git_reason());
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

static int revision_look(struct source *source, const char *path, enum entry_kind *kind,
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

static int open_repository(struct source *source, const char *path, struct error *err)
{
    struct checkout *checkout = source->handle;
    int result =
        git_repository_open_ext(&checkout->repository, path, GIT_REPOSITORY_OPEN_NO_SEARCH, NULL);
    if (result == 0 && git_repository_odb(&checkout->objects, checkout->repository) == 0) {
        return 0;
    }
    /* Unless safe.directory is set at all, libgit2 1.5 reports the setting instead of the owner. */
    if (result == GIT_EOWNER || strstr(git_reason(), "safe.directory")) {
        return fail(err, ERR_SOURCE,
                    "the repository %s belongs to another user. If you trust it, run: git config "
                    "--global --add safe.directory %s",
                    path, shell_quote(source->arena, path));
    }
    if (strstr(git_reason(), "objectformat")) {
        return fail(err, ERR_SOURCE,
                    "%s is a SHA-256 repository, whose revisions cannot be read; check the "
                    "revision out and use its files",
                    path);
    }
    return fail(err, ERR_SOURCE, "cannot open the repository %s: %s", path, git_reason());
}

static bool has_remote(git_repository *repository, const char *name)
{
    SCOPED(git_remote) *remote = NULL;
    return git_remote_lookup(&remote, repository, name) == 0;
}

/* How many commits a suffix such as "~2^" needs. */
static long depth_for(const char *suffix)
{
    long depth = 1;
    for (const char *at = suffix; (at = strpbrk(at, "~^")); at++) {
        long count = *at == '~' ? strtol(at + 1, NULL, 10) : 1;
        depth += count > 1 && count < INT16_MAX ? count : 1;
    }
    return depth;
}

/* The command that brings a missing revision, or NULL if there is no remote to ask. */
static const char *fetch_command(struct arena *arena, git_repository *repository,
                                 const char *revision)
{
    const char *name = text_slice(arena, revision, strcspn(revision, "~^"));
    const char *remote = text_slice(arena, name, strcspn(name, "/"));
    const char *branch = text_after(name + strlen(remote), "/");
    const char *wanted = name;
    SCOPED(git_object) *known = NULL;
    if (!branch || !has_remote(repository, remote)) {
        remote = "origin";
        branch = NULL;
    }
    if (git_revparse_single(&known, repository, name) == 0) {
        wanted = text_dup(arena, git_oid_tostr_s(git_object_id(known)));
    } else if (branch) {
        wanted = strf(arena, "+refs/heads/%s:refs/remotes/%s", branch, name);
    } else if (strspn(name, "0123456789abcdef") != GIT_OID_HEXSZ) {
        wanted = strf(arena, "%s:%s", name, name);
    }
    bool shallow = git_repository_is_shallow(repository) == 1;
    if (!has_remote(repository, remote) || (known && !shallow)) {
        return NULL;
    }
    return strf(arena, "git fetch %s%s %s",
                shallow ? strf(arena, "--depth=%ld ", depth_for(revision + strlen(name))) : "",
                shell_quote(arena, remote), shell_quote(arena, wanted));
}

static int fail_revision(git_repository *repository, const char *path, const char *revision,
                         int result, struct error *err)
{
    if (result != GIT_ENOTFOUND) {
        return fail(err, ERR_SOURCE, "cannot read the revision \"%s\" of %s: %s", revision, path,
                    git_reason());
    }
    const char *advice = "";
    if (git_repository_is_shallow(repository) == 1) {
        advice = ". It is a shallow clone: fetch that revision, or run `git fetch --unshallow`";
    } else if (git_repository_head_unborn(repository) == 1) {
        advice = ". Nothing is committed on its branch yet";
    }
    SCOPED_ARENA(arena);
    const char *fetch = fetch_command(arena, repository, revision);
    return fail(err, ERR_SOURCE, "the repository %s has no revision \"%s\"%s%s%s", path, revision,
                advice, fetch ? ". This fetches it: " : "", text_or(fetch, ""));
}

static int open_commit(struct source *source, const char *path, const char *revision,
                       struct error *err)
{
    struct arena *arena = source->arena;
    const struct checkout *checkout = source->handle;
    SCOPED(git_object) *named = NULL;
    SCOPED(git_object) *peeled = NULL;
    int result = git_revparse_single(&named, checkout->repository, revision);
    if (result < 0) {
        return fail_revision(checkout->repository, path, revision, result, err);
    }
    if (git_object_peel(&peeled, named, GIT_OBJECT_COMMIT) < 0) {
        return fail(err, ERR_SOURCE, "\"%s\" is not a commit, a branch or a tag of one", revision);
    }
    git_commit *commit = (git_commit *)peeled;
    const git_signature *author = git_commit_author(commit);
    const char *message = text_or(git_commit_message(commit), "");
    struct revision *facts = NEW(arena, struct revision);
    *facts = (struct revision){
        .id = text_dup(arena, git_oid_tostr_s(git_commit_id(commit))),
        .author = text_printable(arena, strf(arena, "%s <%s>", author->name, author->email), false),
        .subject =
            text_printable(arena, text_slice(arena, message, strcspn(message, "\r\n")), false),
    };
    source->revision = facts;
    const git_tree *top = NULL;
    return open_tree(source, "", git_commit_tree_id(commit), &top, err);
}

static int open_at(struct arena *arena, const char *path, const char *top, const char *revision,
                   struct source **out, struct error *err)
{
    static const struct backend backend = { revision_look, revision_read, revision_list,
                                            revision_close };
    if (git_start(err) < 0) {
        return -1;
    }
    struct source *source = source_new(arena, &backend, top);
    source->handle = NEW(arena, struct checkout);
    if (open_repository(source, path, err) < 0 || open_commit(source, path, revision, err) < 0) {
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

enum kinship source_kinship(struct source *source, const char *other, const char **fork)
{
    struct arena *arena = source->arena;
    git_repository *repository = ((const struct checkout *)source->handle)->repository;
    const char *id = source->revision->id;
    SCOPED(git_object) *named = NULL;
    SCOPED(git_object) *commit = NULL;
    if (git_revparse_single(&named, repository, other) < 0 ||
        git_object_peel(&commit, named, GIT_OBJECT_COMMIT) < 0) {
        return KIN_UNKNOWN;
    }
    /* A commit names its parents even where a shallow clone hides them from git. */
    bool contained = git_oid_streq(git_object_id(commit), id) == 0;
    for (unsigned i = 0; i < git_commit_parentcount((git_commit *)commit); i++) {
        contained |= git_oid_streq(git_commit_parent_id((git_commit *)commit, i), id) == 0;
    }
    if (contained) {
        return KIN_ANCESTOR;
    }
    /* libgit2 1.5 cannot walk a shallow clone. No protocol is allowed, so git fetches nothing. */
    const struct command merge_base = {
        .argv = ARGV("git", "--git-dir", git_repository_path(repository), "merge-base", id,
                     text_dup(arena, git_oid_tostr_s(git_object_id(commit)))),
        .env = ARGV("GIT_ALLOW_PROTOCOL="),
        .timeout_ms = MERGE_BASE_TIMEOUT_MS,
    };
    const struct command_result result = command_run(arena, &merge_base);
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
        return fail(err, ERR_SOURCE, "cannot read its signature: %s", git_reason());
    }
    return 0;
}

bool revision_descends_from(const struct source *source, const char *id)
{
    const struct checkout *checkout = source->handle;
    git_oid ours;
    git_oid theirs;
    return git_oid_fromstr(&ours, source->revision->id) == 0 && git_oid_fromstr(&theirs, id) == 0 &&
           git_graph_descendant_of(checkout->repository, &ours, &theirs) == 1;
}

int source_open_mirror(struct arena *arena, const char *git_dir, const char *revision,
                       struct source **out, struct error *err)
{
    return open_at(arena, git_dir, NULL, revision, out, err);
}
