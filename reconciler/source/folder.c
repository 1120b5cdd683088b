/* A source that is a folder on disk. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fs.h"
#include "source/backend.h"

DEFINE_SCOPED(DIR, closedir)

static enum entry_kind kind_of(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return ENTRY_FILE;
    case S_IFDIR:
        return ENTRY_FOLDER;
    case S_IFLNK:
        return ENTRY_LINK;
    default:
        return ENTRY_SPECIAL;
    }
}

static int folder_stat_path(struct source *source, const char *path, enum entry_kind *kind,
                            struct error *err)
{
    const char *name = source_name(source, path);
    struct stat info;
    if (lstat(name, &info) == 0) {
        *kind = kind_of(info.st_mode);
        return 0;
    }
    *kind = ENTRY_ABSENT;
    return errno == ENOENT ? 0 : fail_errno(err, "cannot read %s", name);
}

static int folder_read(struct arena *arena, struct source *source, const char *path,
                       enum entry_kind kind, size_t max_bytes, char **text, size_t *len,
                       struct error *err)
{
    const char *name = source_name(source, path);
    if (kind == ENTRY_FILE) {
        return file_read(arena, name, max_bytes, text, len, err);
    }
    *text = arena_alloc(arena, max_bytes + 1, 1);
    ssize_t got = readlink(name, *text, max_bytes);
    if (got < 0) {
        return fail_errno(err, "cannot read the link %s", name);
    }
    *len = (size_t)got;
    return 0;
}

static int folder_list(struct arena *arena, struct source *source, const char *folder,
                       struct entries *entries, struct error *err)
{
    const char *name = source_name(source, folder);
    SCOPED(DIR) *listing = opendir(name);
    if (!listing) {
        return fail_errno(err, "cannot list %s", name);
    }
    for (;;) {
        errno = 0;
        const struct dirent *item = readdir(listing);
        if (!item) {
            return errno ? fail_errno(err, "cannot list %s", name) : 0;
        }
        struct entry entry = { text_dup(arena, item->d_name),
                               kind_of(DTTOIF((mode_t)item->d_type)) };
        /* Some network file systems do not fill in d_type. */
        if (item->d_type == DT_UNKNOWN &&
            folder_stat_path(source, path_join(arena, folder, entry.name), &entry.kind, err) < 0) {
            return -1;
        }
        PUSH(arena, entries, entry);
    }
}

static const char *top_outside_git(struct arena *arena, const char *folder)
{
    const char *cwd = path_absolute(arena, ".");
    const char *top = path_is_within(folder, cwd) && !text_equal(cwd, "/") ? cwd : folder;
    for (const char *above = top; strlen(above) > 1; above = path_parent(arena, above)) {
        if (text_ends_with(above, "/specs")) {
            return path_parent(arena, above);
        }
    }
    return top;
}

int source_open_folder(struct arena *arena, struct strings arguments, struct source **out,
                       struct error *err)
{
    static const struct backend backend = { folder_stat_path, folder_read, folder_list, NULL };
    const struct place first = place_of(arena, arguments.items[0]);
    const char *top = first.work_tree ? first.work_tree : top_outside_git(arena, first.folder);
    for (size_t i = 1; i < arguments.len; i++) {
        const struct place other = place_of(arena, arguments.items[i]);
        if (!text_equal(other.work_tree, first.work_tree)) {
            return fail(err, ERR_USAGE,
                        "%s and %s are not in the same repository; run the command once for each",
                        arguments.items[0], arguments.items[i]);
        }
        const char *needed = other.work_tree ? top : top_outside_git(arena, other.folder);
        while (*top && !path_is_within(needed, top)) {
            top = path_parent(arena, top);
        }
    }
    *out = source_new(arena, &backend, top);
    (*out)->repository = first.work_tree;
    return 0;
}
