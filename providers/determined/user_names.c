#include "determined/user_names.h"

#include "base/fs.h"
#include "remote/this_machine.h"

enum {
    MAX_RECORD_BYTES = 16 * 1024 * 1024
};

static const char *record_path(const struct addon_connection *connection, struct arena *arena)
{
    return strf(arena, "%s/" ADDON_USERS_RECORD,
                cluster_folder(arena, connection->context, connection->spec));
}

int user_names_load(const struct addon_connection *connection, struct arena *arena,
                    struct strings *names, struct error *err)
{
    char *text = NULL;
    if (file_read(arena, record_path(connection, arena), MAX_RECORD_BYTES, &text, NULL, err) < 0 &&
        err->kind != ERR_NOT_FOUND) {
        return -1;
    }
    strings_append(arena, names, strings_split(arena, text, "\n"));
    strings_sort_unique(names);
    return 0;
}

int user_names_save(const struct addon_connection *connection, struct strings names,
                    struct error *err)
{
    SCOPED_ARENA(arena);
    const char *text = strings_join(arena, names, "\n");
    const char *folder = cluster_folder(arena, connection->context, connection->spec);
    if (folder_make(folder, 0700, err) < 0 ||
        file_replace(record_path(connection, arena), text, 0600, err) < 0) {
        return -1;
    }
    return context_save_files(connection->context, err);
}
