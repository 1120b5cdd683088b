#include "source/mirror.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/fs.h"
#include "source/backend.h"
#include "source/remote.h"

enum {
    LOCK_POLL_MS = 50,
    SHA1_DIGITS = 40,
    BRANCHES_SHOWN = 10,
};

struct mirror {
    struct arena *arena;
    const struct fetch *fetch;
    struct remote remote;
    int64_t deadline_ms;
    const char *path;
    const char *branch;             /* "HEAD" if the remote is on none */
    const char *theirs, *ours, *id; /* the branch's ref on each side, and the remote's commit */
};

static struct command_result git(const struct mirror *mirror, const char *git_dir,
                                 const char *const *words)
{
    return remote_git(mirror->arena, &mirror->remote, git_dir, words,
                      mirror->deadline_ms - clock_monotonic_ms());
}

static int fail_git(const struct mirror *mirror, const struct command_result *result,
                    struct error *err)
{
    if (result->timed_out) {
        return fail(err, ERR_SOURCE, "timed out after %s",
                    duration_format(mirror->arena, mirror->fetch->timeout_seconds));
    }
    return fail(err, ERR_SOURCE, "%s", remote_failure(mirror->arena, &mirror->remote, result));
}

static int fail_branch(const struct mirror *mirror, struct strings branches, struct error *err)
{
    if (!branches.len) {
        return fail(err, ERR_SOURCE, "the repository has no commits on any branch");
    }
    const char *more = branches.len > BRANCHES_SHOWN ? ", ..." : "";
    branches.len = *more ? BRANCHES_SHOWN : branches.len;
    const char *known = strings_join(mirror->arena, branches, ", ");
    if (mirror->fetch->branch) {
        return fail(err, ERR_SOURCE, "it has no branch \"%s\"; its branches are %s%s",
                    mirror->fetch->branch, known, more);
    }
    return fail(err, ERR_SOURCE,
                "its default branch does not exist; name one of %s%s with --branch", known, more);
}

/* Asked with no repository, so that a failure here is the remote's and never the mirror's. */
static int ask_remote(struct mirror *mirror, struct error *err)
{
    struct arena *arena = mirror->arena;
    const struct command_result listed =
        git(mirror, NULL,
            ARGV("ls-remote", "--symref", "--", mirror->remote.url, "HEAD", "refs/heads/*"));
    if (listed.status) {
        return fail_git(mirror, &listed, err);
    }
    const char *wanted = mirror->fetch->branch;
    struct strings branches = { 0 };
    const struct strings lines = strings_split(arena, listed.out, "\n");
    EACH (line, lines) {
        const struct strings fields = strings_split(arena, *line, "\t");
        if (fields.len != 2) {
            continue;
        }
        const char *branch = text_after(fields.items[1], "refs/heads/");
        bool is_head = text_equal(fields.items[1], "HEAD");
        if (text_after(fields.items[0], "ref: ")) {
            wanted = !wanted && is_head ? text_after(fields.items[0], "ref: refs/heads/") : wanted;
        } else if (wanted ? text_equal(branch, wanted) : is_head) {
            mirror->id = fields.items[0];
            mirror->theirs = fields.items[1];
        } else if (branch) {
            PUSH(arena, &branches, branch);
        }
    }
    if (!mirror->id) {
        return fail_branch(mirror, branches, err);
    }
    if (strlen(mirror->id) != SHA1_DIGITS) {
        return fail(err, ERR_SOURCE, "it is a SHA-256 repository, whose revisions cannot be read");
    }
    mirror->branch = text_or(wanted, "HEAD");
    mirror->ours = wanted ? mirror->theirs : "refs/detached";
    return 0;
}

static int lock_mirror(const struct mirror *mirror, int *lock, struct error *err)
{
    struct arena *arena = mirror->arena;
    if (folder_make(mirror->fetch->state_dir, 0755, err) < 0 ||
        folder_make(path_parent(arena, mirror->path), 0700, err) < 0) {
        return -1;
    }
    const char *path = strf(arena, "%s.lock", mirror->path);
    const char *holder = strf(arena, "%s (pid %d)", process_actor(arena), getpid());
    while (file_lock(path, holder, lock, err) < 0) {
        if (err->kind != ERR_LOCKED) {
            return -1;
        }
        if (clock_monotonic_ms() >= mirror->deadline_ms) {
            return fail(err, ERR_LOCKED, "%s is still fetching it", err->message);
        }
        clock_sleep_ms(LOCK_POLL_MS);
    }
    return 0;
}

static int download(const struct mirror *mirror, const char *git_dir, struct error *err)
{
    const char *refspec = strf(mirror->arena, "+%s:%s", mirror->theirs, mirror->ours);
    const struct command_result fetched =
        git(mirror, git_dir,
            ARGV("fetch", "--quiet", "--no-tags", "--update-shallow", "--", mirror->remote.url,
                 refspec));
    return fetched.status ? fail_git(mirror, &fetched, err) : 0;
}

/* The old mirror goes only once the new one is whole. */
static int build_afresh(const struct mirror *mirror, struct error *err)
{
    const char *staged = strf(mirror->arena, "%s.new", mirror->path);
    if (folder_remove(staged, err) < 0) {
        return -1;
    }
    const struct command_result made =
        git(mirror, staged, ARGV("init", "--quiet", "--bare", "--template="));
    if (made.status) {
        return fail_git(mirror, &made, err);
    }
    if (download(mirror, staged, err) < 0 || folder_remove(mirror->path, err) < 0) {
        return -1;
    }
    return rename(staged, mirror->path) < 0 ? fail_errno(err, "cannot make %s", mirror->path) : 0;
}

static int open_branch(const struct mirror *mirror, struct source **source, struct error *err)
{
    return source_open_mirror(mirror->arena, mirror->path, mirror->ours, source, err);
}

/* The commit that the mirror has for the branch, or NULL. */
static const char *mirrored_id(const struct mirror *mirror)
{
    SCOPED_SOURCE *source = NULL;
    struct error unknown;
    return open_branch(mirror, &source, &unknown) < 0 ? NULL : source_revision(source)->id;
}

static int update(const struct mirror *mirror, struct fetched *fetched, struct source **source,
                  struct error *err)
{
    bool exists = access(mirror->path, F_OK) == 0;
    const char *before = mirrored_id(mirror);
    bool usable = exists && !mirror->fetch->rebuild &&
                  (text_equal(before, mirror->id) || download(mirror, mirror->path, err) == 0) &&
                  open_branch(mirror, source, err) == 0;
    if (!usable && (build_afresh(mirror, err) < 0 || open_branch(mirror, source, err) < 0)) {
        return -1;
    }
    fetched->rebuilt = exists && !usable;
    const char *after = source_revision(*source)->id;
    if (before && !text_equal(before, after)) {
        const struct command_result kept =
            git(mirror, mirror->path, ARGV("merge-base", "--is-ancestor", before, after));
        fetched->rewritten = kept.status && !kept.timed_out ? before : NULL;
    }
    return 0;
}

int mirror_fetch(struct arena *arena, const struct fetch *fetch, struct fetched *fetched,
                 struct source **source, struct error *err)
{
    struct mirror mirror = {
        .arena = arena,
        .fetch = fetch,
        .remote = remote_parse(arena, fetch->url),
        .deadline_ms = clock_monotonic_ms() + fetch->timeout_seconds * 1000,
    };
    mirror.path = strf(arena, "%s/mirrors/%s.git", path_absolute(arena, fetch->state_dir),
                       digest_short(arena, mirror.remote.name, 16));
    *fetched = (struct fetched){ .repository = mirror.remote.name };
    int lock = -1;
    if (lock_mirror(&mirror, &lock, err) < 0 || ask_remote(&mirror, err) < 0 ||
        update(&mirror, fetched, source, err) < 0) {
        fd_close(&lock);
        return error_prefix(err, "cannot fetch %s", mirror.remote.name);
    }
    fetched->branch = mirror.branch;
    (*source)->lock = lock;
    return 0;
}
