/*
 * A remote's branch, fetched into a bare repository under STATE/mirrors. The git program fetches,
 * so the user's SSH configuration, credential helpers, proxies and certificates apply. A mirror is
 * a cache: a failed fetch leaves it as it was, and a damaged one is replaced.
 */
#pragma once

#include "source/source.h"

struct fetch {
    const char *url;    /* or user@host:path, or a path */
    const char *branch; /* NULL: the remote's default branch */
    const char *state_dir;
    int64_t timeout_seconds; /* in total, including the wait for another fetch */
    bool rebuild;            /* start afresh, as after source_is_damaged */
    bool expect_change;      /* after a webhook: skip `git ls-remote`, and fetch at once */
    /* Files of trusted keys. With either, a commit that none of them has signed is refused. */
    const char *allowed_signers, *gpg_keys;
};

struct fetched {
    const char *repository; /* the URL without its user name and password */
    const char *branch;
    const char *rewritten; /* after a force-push, the commit that the branch has lost; else NULL */
    const char *refused;   /* after a failure: the commit that is not trusted; else NULL */
    bool rebuilt;          /* the mirror was replaced */
};

/* Checks the URL and the files of trusted keys. It touches neither the remote nor the mirror. */
MUST_CHECK int mirror_check(const struct fetch *fetch, struct error *err);
/*
 * Opens the branch's newest commit. The mirror is locked until the source is closed, so close it
 * before long work. No message holds the URL's password. If a force-push leads to a commit whose
 * signature is refused, the error mentions the force-push, and `rewritten` is set by the next fetch
 * that finds a trusted commit.
 */
MUST_CHECK int mirror_fetch(struct arena *arena, const struct fetch *fetch, struct fetched *fetched,
                            struct source **source, struct error *err);

/* These take no lock. The last two are also false if they cannot tell. */

const char *mirror_path(struct arena *arena, const struct fetch *fetch);
/* The same fetch, with the branch that `struct fetched` has named. */
struct fetch mirror_pin_branch(struct fetch fetch, const char *branch);
/* "main in git@example.org:hpc/clusters.git", with no password. */
const char *mirror_describe(struct arena *arena, const struct fetch *fetch);
/* Has the mirror fetched a force-push, so that its branch is at `head` and none has `dropped`? */
bool mirror_has_dropped(const struct fetch *fetch, const char *dropped, const char *head);
/* Asks the remote, and fetches nothing. */
bool mirror_remote_is_at(const struct fetch *fetch, const char *head);
