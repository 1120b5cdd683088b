#include "source/source.h"

#include <string.h>

#include "base/fs.h"
#include "source/backend.h"
#include "source/filtered_file.h"

enum {
    MAX_LINKS = 40,
    MAX_PATH_BYTES = 4096,
    /* Git trees can share subtrees, so a tiny repository can list billions of paths. */
    MAX_ENTRIES = 2 * 1000 * 1000,
};

struct source *source_new(struct arena *arena, const struct backend *backend, const char *top)
{
    struct source *source = NEW(arena, struct source);
    *source = (struct source){
        .arena = arena,
        .backend = backend,
        .top = top,
        .cwd = top ? path_absolute(arena, ".") : NULL,
        .lock = -1,
    };
    return source;
}

void source_close(struct source *source)
{
    if (!source) {
        return;
    }
    if (source->handle) {
        source->backend->close(source);
        source->handle = NULL;
    }
    fd_close(&source->lock);
}

void source_release(struct source **source)
{
    source_close(*source);
}

bool source_is_damaged(const struct source *source)
{
    return source->damaged;
}

const struct revision *source_revision(const struct source *source)
{
    return source->revision;
}

/* The part of a path that is below a folder that holds it. */
static const char *below(const char *path, const char *folder)
{
    const char *rest = path + strlen(folder);
    return rest + (*rest == '/');
}

const char *source_name(const struct source *source, const char *path)
{
    if (!source->top) {
        return text_or(path, ".");
    }
    const char *name = path_join(source->arena, source->top, path);
    bool near = path_is_within(name, source->cwd) && !text_equal(source->cwd, "/");
    return near ? text_or(below(name, source->cwd), ".") : name;
}

/* A path being followed, one component at a time. */
struct walk {
    struct source *source;
    struct arena *arena;
    const char *label;    /* what messages call the whole */
    const char *path;     /* the part that has been resolved */
    enum entry_kind kind; /* of what is there */
    const char *rest;     /* what is left */
    const char *link;     /* the last link on the way, or NULL */
    int links;
};

static int refuse(const struct walk *walk, const char *why, struct error *err)
{
    const char *link = walk->link ? source_name(walk->source, walk->link) : NULL;
    if (link && !text_equal(link, walk->label)) {
        return fail(err, ERR_INVALID, "%s, through the link %s, %s", walk->label, link, why);
    }
    return fail(err, ERR_INVALID, "%s %s%s", walk->label, link ? "is a link that " : "", why);
}

static int refuse_outside(const struct walk *walk, struct error *err)
{
    const char *top = walk->source->top;
    const char *which = top ? strf(walk->arena, " (%s)", top) : "";
    return refuse(walk, strf(walk->arena, "leads outside the repository%s", which), err);
}

static int enter_link(struct walk *walk, struct error *err)
{
    char *target = NULL;
    size_t len = 0;
    walk->link = walk->path;
    if (++walk->links > MAX_LINKS) {
        return refuse(walk, "leads in a circle", err);
    }
    if (walk->source->backend->read(walk->arena, walk->source, walk->path, ENTRY_LINK,
                                    MAX_PATH_BYTES, &target, &len, err) < 0) {
        return -1;
    }
    if (*target == '/') {
        return refuse(walk, "leads to an absolute path; links must stay in the repository", err);
    }
    walk->rest = path_join(walk->arena, target, walk->rest);
    walk->path = path_parent(walk->arena, walk->path);
    walk->kind = ENTRY_FOLDER;
    return 0;
}

/* `path` must last as long as the source. */
static void note_kind(struct source *source, const char *path, enum entry_kind kind)
{
    enum entry_kind *noted = NEW(source->arena, enum entry_kind);
    *noted = kind;
    map_put(source->arena, &source->kinds, path, noted);
}

/* The backend's stat_path with a cache, which holds folders and the files of listed folders. */
static int stat_path(struct source *source, const char *path, enum entry_kind *kind,
                     struct error *err)
{
    const enum entry_kind *noted = map_get(&source->kinds, path);
    if (noted) {
        *kind = *noted;
        return 0;
    }
    if (source->backend->stat_path(source, path, kind, err) < 0) {
        return -1;
    }
    if (*kind == ENTRY_FOLDER) {
        note_kind(source, text_dup(source->arena, path), *kind);
    }
    return 0;
}

static int step(struct walk *walk, const char *name, struct error *err)
{
    struct source *source = walk->source;
    if (text_equal(name, "..")) {
        if (!*walk->path) {
            return refuse_outside(walk, err);
        }
        /* Walk again from the top, because the part before ".." may not be a folder. */
        walk->rest = path_join(walk->arena, path_parent(walk->arena, walk->path), walk->rest);
        walk->path = "";
        walk->kind = ENTRY_FOLDER;
        return 0;
    }
    /* A spec must not read .git/config, where a CI checkout keeps its token. */
    if (text_equal_nocase(name, ".git")) {
        return refuse(walk, "leads into .git, which is not part of the repository's files", err);
    }
    walk->path = path_join(walk->arena, walk->path, name);
    if (strlen(walk->path) + strlen(walk->rest) > MAX_PATH_BYTES) {
        return fail(err, ERR_INVALID, "a path is longer than %d bytes", MAX_PATH_BYTES);
    }
    if (walk->kind != ENTRY_FOLDER) {
        walk->kind = ENTRY_ABSENT;
    } else if (stat_path(source, walk->path, &walk->kind, err) < 0) {
        return -1;
    }
    if (walk->kind == ENTRY_SUBMODULE) {
        return fail(err, ERR_INVALID,
                    "%s is a git submodule, and a revision does not hold a submodule's files",
                    source_name(source, walk->path));
    }
    return walk->kind == ENTRY_LINK ? enter_link(walk, err) : 0;
}

/* Leaves the real path, and what is there, in *walk. */
static int follow(struct arena *arena, struct source *source, const char *path, const char *label,
                  struct walk *walk, struct error *err)
{
    *walk = (struct walk){ source, arena, label, "", ENTRY_FOLDER, path, NULL, 0 };
    while (*(walk->rest += strspn(walk->rest, "/"))) {
        const char *name = text_slice(arena, walk->rest, strcspn(walk->rest, "/"));
        walk->rest += strlen(name);
        if (!text_equal(name, ".") && step(walk, name, err) < 0) {
            return -1;
        }
    }
    return 0;
}

static int real_path(struct source *source, const char *path, const char *label, const char **real,
                     struct error *err)
{
    SCOPED_ARENA(scratch);
    struct walk walk;
    if (follow(scratch, source, path, label, &walk, err) < 0) {
        return -1;
    }
    *real = text_dup(source->arena, walk.path);
    return 0;
}

int source_locate(struct source *source, const char *argument, const char **path, struct error *err)
{
    if (!source->top) {
        return real_path(source, argument, argument, path, err);
    }
    SCOPED_ARENA(scratch);
    const char *place = place_of(scratch, argument).path;
    if (!path_is_within(place, source->top)) {
        return fail(err, ERR_INVALID, "%s is outside the repository (%s)", argument, source->top);
    }
    return real_path(source, below(place, source->top), argument, path, err);
}

int source_resolve(struct source *source, const char *from, const char *name, const char **path,
                   struct error *err)
{
    if (*name == '/') {
        return fail(err, ERR_INVALID,
                    "%s is an absolute path; name a file in the repository, relative to this one",
                    name);
    }
    SCOPED_ARENA(scratch);
    struct walk origin;
    if (follow(scratch, source, from, from, &origin, err) < 0) {
        return -1;
    }
    const char *joined = path_join(scratch, path_parent(scratch, origin.path), name);
    return real_path(source, joined, name, path, err);
}

int source_stat(struct source *source, const char *path, enum source_kind *kind, struct error *err)
{
    SCOPED_ARENA(scratch);
    struct walk walk;
    if (follow(scratch, source, path, source_name(source, path), &walk, err) < 0) {
        return -1;
    }
    *kind = SOURCE_FILE;
    if (walk.kind == ENTRY_ABSENT || walk.kind == ENTRY_FOLDER) {
        *kind = walk.kind == ENTRY_ABSENT ? SOURCE_ABSENT : SOURCE_FOLDER;
    }
    return 0;
}

/* Follows a path to something that exists. */
static int reach(struct arena *arena, struct source *source, const char *path, struct walk *walk,
                 struct error *err)
{
    if (follow(arena, source, path, source_name(source, path), walk, err) < 0) {
        return -1;
    }
    if (walk->kind != ENTRY_ABSENT) {
        return 0;
    }
    const char *what = walk->label;
    if (walk->link) {
        what = strf(arena, "%s leads to %s, which", what, source_name(source, walk->path));
    }
    const char *where = source->revision ? strf(arena, " in %.12s", source->revision->id) : "";
    return fail(err, ERR_NOT_FOUND, "%s does not exist%s", what, where);
}

int source_read(struct arena *arena, struct source *source, const char *path, size_t max_bytes,
                char **text, size_t *len, struct error *err)
{
    SCOPED_ARENA(scratch);
    struct walk walk;
    size_t unwanted = 0;
    if (reach(scratch, source, path, &walk, err) < 0) {
        return -1;
    }
    if (walk.kind != ENTRY_FILE) {
        return fail(err, ERR_INVALID, "%s is %s, not a file", walk.label,
                    walk.kind == ENTRY_FOLDER ? "a folder" : "a pipe, socket or device");
    }
    len = len ? len : &unwanted;
    if (source->backend->read(arena, source, walk.path, ENTRY_FILE, max_bytes, text, len, err) <
        0) {
        return -1;
    }
    return filtered_file_refuse(walk.label, *text, *len, err);
}

static bool is_yaml(const struct entry *entry)
{
    /* Emacs marks a file that is being edited with a broken link named .#FILE. */
    bool wanted =
        entry->kind == ENTRY_FILE || (entry->kind == ENTRY_LINK && !text_after(entry->name, ".#"));
    return wanted && (text_ends_with(entry->name, ".yaml") || text_ends_with(entry->name, ".yml"));
}

int source_list_yaml(struct source *source, const char *folder, struct strings *paths,
                     struct error *err)
{
    SCOPED_ARENA(scratch);
    struct walk walk;
    if (reach(scratch, source, folder, &walk, err) < 0) {
        return -1;
    }
    if (walk.kind != ENTRY_FOLDER) {
        return fail(err, ERR_INVALID, "%s is not a folder", walk.label);
    }
    struct strings folders = { 0 };
    struct strings found = { 0 };
    size_t seen = 0;
    PUSH(scratch, &folders, walk.path);
    while (folders.len) {
        const char *current = folders.items[--folders.len];
        struct entries entries = { 0 };
        if (source->backend->list(scratch, source, current, &entries, err) < 0) {
            return -1;
        }
        seen += entries.len;
        if (seen > MAX_ENTRIES || strlen(current) > MAX_PATH_BYTES) {
            return fail(err, ERR_INVALID, "%s is too large to search; name the folder of specs",
                        walk.label);
        }
        EACH (entry, entries) {
            if (entry->kind == ENTRY_FOLDER && entry->name[0] != '.') {
                PUSH(scratch, &folders, path_join(scratch, current, entry->name));
            } else if (is_yaml(entry)) {
                const char *path = path_join(source->arena, current, entry->name);
                note_kind(source, path, entry->kind);
                PUSH(scratch, &found, path);
            }
        }
    }
    strings_sort_unique(&found);
    EACH (path, found) {
        PUSH(source->arena, paths, *path);
    }
    return 0;
}
