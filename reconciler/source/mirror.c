#include "source/mirror.h"

#include <limits.h>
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
    ASK_SECONDS = 20,
};

struct mirror {
    struct arena *arena;
    const struct fetch *fetch;
    struct remote remote;
    int64_t deadline_ms;
    const char *path;
    const char *branch;             /* "HEAD" if the remote's HEAD is detached */
    const char *theirs, *ours, *id; /* the remote's ref, the mirror's, and the remote's commit */
    const char *moved_ref, *moved_from; /* what download_unasked has fetched, and its old commit */
    const char *followed;               /* the last commit that a caller was given, or NULL */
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

/*
 * Finds the branch's commit with `git ls-remote`. That runs outside the mirror, so a failure is the
 * remote's, and does not make us rebuild the mirror.
 */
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

/* `more` is a second refspec, or NULL. */
static int download(const struct mirror *mirror, const char *git_dir, const char *more,
                    struct error *err)
{
    const char *refspec = strf(mirror->arena, "+%s:%s", mirror->theirs, mirror->ours);
    const struct command_result fetched =
        git(mirror, git_dir,
            ARGV("fetch", "--quiet", "--no-tags", "--no-auto-gc", "--update-shallow", "--",
                 mirror->remote.url, refspec, more));
    return fetched.status ? fail_git(mirror, &fetched, err) : 0;
}

/* Fetches into a new repository, which replaces the old mirror only once it is complete. */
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
    if (download(mirror, staged, NULL, err) < 0 || folder_remove(mirror->path, err) < 0) {
        return -1;
    }
    return rename(staged, mirror->path) < 0 ? fail_errno(err, "cannot make %s", mirror->path) : 0;
}

static int open_branch(const struct mirror *mirror, struct source **source, struct error *err)
{
    return source_open_mirror(mirror->arena, mirror->path, mirror->ours, source, err);
}

/* The commit that the mirror has for this ref, or NULL. */
static const char *mirrored_id(const struct mirror *mirror, const char *ref)
{
    SCOPED_SOURCE *source = NULL;
    struct error unknown;
    return source_open_mirror(mirror->arena, mirror->path, ref, &source, &unknown) < 0
               ? NULL
               : source_revision(source)->id;
}

static const char *default_branch_path(const struct mirror *mirror)
{
    return strf(mirror->arena, "%s/default-branch", mirror->path);
}

/*
 * Fetches the same branch as last time without running `git ls-remote` first, which saves a
 * connection. On any failure it returns false, and ask_remote and update then report the cause.
 */
static bool download_unasked(struct mirror *mirror)
{
    static const char their_head[] = "refs/their-head";
    struct arena *arena = mirror->arena;
    const char *named = mirror->fetch->branch;
    char *remembered = NULL;
    struct error ignored;
    if (!named &&
        file_read(arena, default_branch_path(mirror), PATH_MAX, &remembered, NULL, &ignored) < 0) {
        return false;
    }
    struct mirror guess = *mirror;
    guess.branch = text_or(named, remembered);
    guess.theirs = guess.ours = strf(arena, "refs/heads/%s", guess.branch);
    const char *before = mirrored_id(&guess, guess.ours);
    const char *head = named ? NULL : strf(arena, "+HEAD:%s", their_head);
    if (!before || download(&guess, guess.path, head, &ignored) < 0) {
        return false;
    }
    mirror->moved_ref = guess.ours;
    mirror->moved_from = before;
    guess.id = mirrored_id(&guess, guess.ours);
    if (!guess.id || (!named && !text_equal(guess.id, mirrored_id(&guess, their_head)))) {
        return false;
    }
    mirror->branch = guess.branch;
    mirror->theirs = mirror->ours = guess.ours;
    mirror->id = guess.id;
    return true;
}

static int find_head(struct mirror *mirror, struct error *err)
{
    bool found =
        mirror->fetch->expect_change && !mirror->fetch->rebuild && download_unasked(mirror);
    return found ? 0 : ask_remote(mirror, err);
}

static bool was_rewritten(const struct mirror *mirror, const struct source *source,
                          const char *before)
{
    if (source_descends(source, source_revision(source)->id, before)) {
        return false;
    }
    const struct command_result kept =
        git(mirror, mirror->path,
            ARGV("merge-base", "--is-ancestor", before, source_revision(source)->id));
    return kept.status && !kept.timed_out;
}

/* While the mirror's branch is at a refused commit, this file has the last one that was not. */
static const char *followed_path(const struct mirror *mirror)
{
    return strf(mirror->arena, "%s.followed-%s", mirror->path,
                digest_short(mirror->arena, mirror->ours, 16));
}

static int update(struct mirror *mirror, struct fetched *fetched, struct source **source,
                  struct error *err)
{
    bool exists = access(mirror->path, F_OK) == 0;
    const char *held = mirrored_id(mirror, mirror->ours);
    const char *before = text_equal(mirror->moved_ref, mirror->ours) ? mirror->moved_from : held;
    bool usable =
        exists && !mirror->fetch->rebuild &&
        (text_equal(held, mirror->id) || download(mirror, mirror->path, NULL, err) == 0) &&
        open_branch(mirror, source, err) == 0;
    if (!usable && (build_afresh(mirror, err) < 0 || open_branch(mirror, source, err) < 0)) {
        return -1;
    }
    fetched->rebuilt = exists && !usable;
    const char *after = source_revision(*source)->id;
    char *noted = NULL;
    struct error absent;
    bool was_refused =
        file_read(mirror->arena, followed_path(mirror), SHA1_DIGITS, &noted, NULL, &absent) == 0;
    mirror->followed = was_refused ? text_or(noted, NULL) : before;
    if (mirror->followed && !text_equal(mirror->followed, after) &&
        was_rewritten(mirror, *source, mirror->followed)) {
        fetched->rewritten = mirror->followed;
    }
    /* `git gc --auto` rarely has work, so it runs only for one commit id in 16. */
    if (usable && !text_equal(before, after) && *after == '0') {
        git(mirror, mirror->path, ARGV("gc", "--auto", "--quiet"));
    }
    return 0;
}

/* A failure is ignored: without this file, download_unasked only falls back to ask_remote. */
static void remember_default_branch(const struct mirror *mirror)
{
    struct error ignored;
    if (!mirror->fetch->branch &&
        file_replace(default_branch_path(mirror), mirror->branch, 0600, &ignored) < 0) {
        unlink(default_branch_path(mirror));
    }
}

static struct signers signers_of(const struct fetch *fetch)
{
    return (struct signers){ .ssh = fetch->allowed_signers, .openpgp = fetch->gpg_keys };
}

/* This runs even if the commit is unchanged, because its key may have expired or been removed. */
static int require_signature(const struct mirror *mirror, struct source *source,
                             struct fetched *fetched, struct error *err)
{
    const struct signers signers = signers_of(mirror->fetch);
    const char *id = source_revision(source)->id;
    const char *folder = strf(mirror->arena, "%s/signers", mirror->path);
    struct signed_commit commit;
    bool refused = false;
    if ((!signers.ssh && !signers.openpgp) ||
        (revision_signature(source, &commit, err) == 0 &&
         signature_verify(signers, commit, folder, &refused, err) == 0)) {
        unlink(followed_path(mirror));
        return 0;
    }
    const char *why = text_dup(mirror->arena, err->message);
    const char *what = strf(mirror->arena, "commit %.12s of %s", id, mirror->branch);
    if (fetched->rewritten) {
        what = strf(mirror->arena, "%s, force-pushed over %.12s,", what, fetched->rewritten);
    }
    fetched->rewritten = NULL;
    if (file_replace(followed_path(mirror), text_or(mirror->followed, ""), 0600, err) < 0) {
        return -1;
    }
    if (!refused) {
        return fail(err, ERR_SOURCE, "%s cannot be checked: %s", what, why);
    }
    fetched->refused = id;
    return fail(err, ERR_SOURCE, "%s is refused: it %s", what, why);
}

int mirror_check(const struct fetch *fetch, struct error *err)
{
    return fetch->url && remote_check(fetch->url, err) < 0 ? -1
                                                           : signers_check(signers_of(fetch), err);
}

const char *mirror_path(struct arena *arena, const struct fetch *fetch)
{
    return strf(arena, "%s/mirrors/%s.git", path_absolute(arena, fetch->state_dir),
                digest_short(arena, remote_parse(arena, fetch->url).name, 16));
}

static struct mirror mirror_of(struct arena *arena, const struct fetch *fetch, int64_t seconds)
{
    return (struct mirror){
        .arena = arena,
        .fetch = fetch,
        .remote = remote_parse(arena, fetch->url),
        .deadline_ms = clock_monotonic_ms() + seconds * 1000,
        .path = mirror_path(arena, fetch),
    };
}

struct fetch mirror_pin_branch(struct fetch fetch, const char *branch)
{
    fetch.branch = text_equal(branch, "HEAD") ? NULL : branch;
    return fetch;
}

const char *mirror_describe(struct arena *arena, const struct fetch *fetch)
{
    return strf(arena, "%s in %s", text_or(fetch->branch, "HEAD"),
                remote_parse(arena, fetch->url).name);
}

bool mirror_has_dropped(const struct fetch *fetch, const char *dropped, const char *head)
{
    SCOPED_ARENA(arena);
    const struct mirror mirror = mirror_of(arena, fetch, ASK_SECONDS);
    const char *ref = fetch->branch ? strf(arena, "refs/heads/%s", fetch->branch) : "refs/detached";
    if (!text_equal(mirrored_id(&mirror, ref), head)) {
        return false;
    }
    /* This fails for a commit that the mirror never had. */
    const struct command_result holders =
        git(&mirror, mirror.path,
            ARGV("for-each-ref", "--contains", dropped, "refs/heads", "refs/detached"));
    return holders.status == 0 && !*holders.out;
}

bool mirror_remote_is_at(const struct fetch *fetch, const char *head)
{
    SCOPED_ARENA(arena);
    struct mirror mirror = mirror_of(arena, fetch, ASK_SECONDS);
    struct error unreachable;
    return ask_remote(&mirror, &unreachable) == 0 && text_equal(mirror.id, head);
}

int mirror_fetch(struct arena *arena, const struct fetch *fetch, struct fetched *fetched,
                 struct source **source, struct error *err)
{
    struct mirror mirror = mirror_of(arena, fetch, fetch->timeout_seconds);
    *fetched = (struct fetched){ .repository = mirror.remote.name };
    int lock = -1;
    if (lock_mirror(&mirror, &lock, err) < 0 || find_head(&mirror, err) < 0 ||
        update(&mirror, fetched, source, err) < 0) {
        fd_close(&lock);
        return error_prefix(err, "cannot fetch %s", mirror.remote.name);
    }
    fetched->branch = mirror.branch;
    (*source)->lock = lock;
    remember_default_branch(&mirror);
    if (require_signature(&mirror, *source, fetched, err) < 0) {
        source_close(*source);
        *source = NULL;
        return -1;
    }
    return 0;
}
