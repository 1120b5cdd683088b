/*
 * A folder or a git revision, as read-only files.
 *
 * A *path* here is relative to the source's top, with no "." or ".." in it; "" is the top itself.
 * Paths come from source_locate, source_resolve and source_list_yaml. Symbolic links are followed,
 * in a revision as in a folder, but nothing outside the top is ever read: a path or a link that
 * leads out, or into .git, is ERR_INVALID. What is returned lives on the arena that the source was
 * opened with, unless the function takes one.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct source;

struct revision {
    const char *id;      /* the commit, in full */
    const char *author;  /* "Name <address>" */
    const char *subject; /* the first line of its message */
    struct strings parents;
    bool cut_off; /* it has none because the clone is shallow */
};

enum source_kind {
    SOURCE_ABSENT,
    SOURCE_FILE,
    SOURCE_FOLDER,
};

/*
 * The files on disk around these command-line arguments (at least one; absolute, or relative to the
 * working directory). The top is their git work tree. Outside git it is the working directory if
 * that holds them, else their own folder; and from inside a folder named specs, that one's parent.
 * Arguments in different work trees are ERR_USAGE.
 */
MUST_CHECK int source_open_folder(struct arena *arena, struct strings arguments,
                                  struct source **out, struct error *err);
/* A revision of the repository around this argument, which need not exist on disk any more. */
MUST_CHECK int source_open_revision(struct arena *arena, const char *argument, const char *revision,
                                    struct source **out, struct error *err);
/* A revision of a bare repository. Its arguments and names are relative to its top. */
MUST_CHECK int source_open_mirror(struct arena *arena, const char *git_dir, const char *revision,
                                  struct source **out, struct error *err);
/* Accepts NULL. What the source returned stays valid. */
void source_close(struct source *source);
/* `SCOPED_SOURCE *source = NULL;` closes it when its scope ends. */
#define SCOPED_SOURCE __attribute__((cleanup(source_release))) struct source
void source_release(struct source **source);

/* Has reading a git object failed so far? A mirror is then worth rebuilding. */
bool source_is_damaged(const struct source *source);
/* NULL for a folder. */
const struct revision *source_revision(const struct source *source);
/* The work tree or bare repository that it is in, for source_open_mirror; NULL outside git. */
const char *source_repository(const struct source *source);

/* These two take only a source that is a revision, and full ids of commits in its repository. */
bool source_has_commit(const struct source *source, const char *id);
/* Also false for equal ids, and if libgit2 cannot tell, as in a shallow clone. */
bool source_descends(const struct source *source, const char *id, const char *ancestor);

enum kinship {
    KIN_ANCESTOR, /* this revision is the other one, or an ancestor of it */
    KIN_FORKED,   /* this revision has commits that the other lacks */
    KIN_CUT_OFF,  /* a shallow clone lacks the history to tell */
    KIN_UNKNOWN,  /* they are unrelated, or there is no git program to ask */
};

/* How this revision is related to another. With KIN_FORKED, *fork is their merge base. */
enum kinship source_kinship(struct source *source, const char *other, const char **fork);

/* A path's name in messages: relative to the working directory if below it, else absolute. */
const char *source_name(const struct source *source, const char *path);

/* The path that a command-line argument means. It need not exist. */
MUST_CHECK int source_locate(struct source *source, const char *argument, const char **path,
                             struct error *err);
/*
 * The path that `name` means when the file at `from` names it. It need not exist. Links are
 * resolved, so two names of one file give one path. An absolute name is ERR_INVALID.
 */
MUST_CHECK int source_resolve(struct source *source, const char *from, const char *name,
                              const char **path, struct error *err);

/* A path that cannot be examined is an error, never SOURCE_ABSENT. */
MUST_CHECK int source_stat(struct source *source, const char *path, enum source_kind *kind,
                           struct error *err);
/*
 * The whole file with a NUL after it; len may be NULL. An absent file is ERR_NOT_FOUND; a folder,
 * a file larger than max_bytes, or a Git LFS pointer or the like is ERR_INVALID. Messages name the
 * file.
 */
MUST_CHECK int source_read(struct arena *arena, struct source *source, const char *path,
                           size_t max_bytes, char **text, size_t *len, struct error *err);
/*
 * Appends the paths of the *.yaml and *.yml files at any depth under a folder, sorted. Hidden
 * folders and links to folders are not entered. A link with such a name is listed as it is named,
 * even if it is broken or leads out: source_read says so.
 */
MUST_CHECK int source_list_yaml(struct source *source, const char *folder, struct strings *paths,
                                struct error *err);
