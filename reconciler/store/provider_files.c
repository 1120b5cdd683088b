#include "store/provider_files.h"

#include <errno.h>
#include <unistd.h>

#include "base/fs.h"

enum {
    MOST_FILE_BYTES = 64 * 1024 * 1024
};

int provider_files_read(struct arena *arena, struct provider_files files, const char **copy,
                        struct error *err)
{
    SCOPED_ARENA(scratch);
    SCOPED(json_t) *json = json_object();
    for (const char *const *name = files.names; *name; name++) {
        char *text = NULL;
        if (file_read(scratch, strf(scratch, "%s/%s", files.folder, *name), MOST_FILE_BYTES, &text,
                      NULL, err) == 0) {
            json_object_set_new(json, *name, json_from_text(text));
        } else if (err->kind != ERR_NOT_FOUND) {
            return -1;
        }
    }
    *copy = json_to_text(arena, json);
    return 0;
}

int provider_files_write(struct provider_files files, const char *copy, struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED(json_t) *json = json_loads(copy, 0, NULL);
    if (!json_is_object(json)) {
        return fail(err, ERR_SYSTEM, "the database's copy of %s is damaged: restore a backup",
                    files.folder);
    }
    if (folder_make(files.folder, 0700, err) < 0) {
        return -1;
    }
    for (const char *const *name = files.names; *name; name++) {
        const char *path = strf(arena, "%s/%s", files.folder, *name);
        const char *text = json_get_text(arena, json, *name);
        if (text && file_replace(path, text, 0600, err) < 0) {
            return -1;
        }
        if (!text && unlink(path) < 0 && errno != ENOENT) {
            return fail_errno(err, "cannot remove %s", path);
        }
    }
    return 0;
}

int provider_files_load(struct store *store, struct arena *arena, const char *cluster,
                        const char **copy, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena, "SELECT files FROM provider_files WHERE cluster = ?",
                    ARGV(cluster), &rows, err) < 0) {
        return -1;
    }
    *copy = rows.len ? rows.items[0].items[0] : NULL;
    return 0;
}

int provider_files_save(struct store *store, const char *cluster, const char *copy,
                        struct error *err)
{
    return store_run(store,
                     "INSERT INTO provider_files (cluster, files) VALUES (?1, ?2)"
                     " ON CONFLICT (cluster) DO UPDATE SET files = ?2",
                     ARGV(cluster, copy), err);
}
