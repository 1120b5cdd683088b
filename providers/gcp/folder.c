#include "gcp/folder.h"

enum {
    MAX_TEXT_BYTES = 16 * 1024 * 1024
};

const char *path_in(struct arena *arena, const char *folder, const char *name)
{
    return strf(arena, "%s/%s", folder, name);
}

const char *folder_get(struct arena *arena, const char *folder, const char *name)
{
    char *text = NULL;
    struct error ignored;
    int status =
        file_read(arena, path_in(arena, folder, name), MAX_TEXT_BYTES, &text, NULL, &ignored);
    return status < 0 ? NULL : text;
}

int folder_put(const char *folder, const char *name, const char *text, struct error *err)
{
    SCOPED_ARENA(arena);
    return file_replace(path_in(arena, folder, name), text, 0600, err);
}
