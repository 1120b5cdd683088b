#include "plan/prolog_folders.h"

#include <string.h>

#include "base/shell.h"

/* "" if the key is unset, or names a script that is not among the state's files. */
static const char *script_of(const struct state *state, const char *key)
{
    const char *path = text_or(settings_get(state->conf.globals, key), "");
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return text_or(state_file_text(state, name), "");
}

/* The absolute paths in a script, up to their first variable, but for those of the system. */
static struct strings paths_in(struct arena *arena, const char *script)
{
    struct strings paths = { 0 };
    const struct strings words = shell_paths(arena, script);
    EACH (word, words) {
        size_t len = strcspn(*word, "$");
        if (**word == '/' && len > 1 &&
            !text_starts_with_any(*word, ARGV("/bin/", "/sbin/", "/usr/", "/etc/", "/proc/",
                                              "/dev/null", "/var/log/"))) {
            PUSH(arena, &paths, text_slice(arena, *word, (*word)[len - 1] == '/' ? len - 1 : len));
        }
    }
    return paths;
}

const char *prolog_new_folder(struct arena *arena, const struct state *before,
                              const struct state *after)
{
    const char *prolog = script_of(after, "Prolog");
    const char *old_prolog = script_of(before, "Prolog");
    if (text_equal(prolog, old_prolog) ||
        !(strstr(prolog, "mkdir") || strstr(prolog, "install ") || strstr(prolog, "mount "))) {
        return NULL;
    }
    const struct strings made = paths_in(arena, prolog);
    const struct strings used = paths_in(arena, script_of(after, "TaskProlog"));
    struct strings known = paths_in(arena, old_prolog);
    strings_append(arena, &known, paths_in(arena, script_of(before, "TaskProlog")));
    EACH (path, used) {
        if (strings_contain(made, *path) && !strings_contain(known, *path)) {
            return *path;
        }
    }
    return NULL;
}
