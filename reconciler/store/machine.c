#include "store/machine.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/fs.h"

static const char *name_path(struct arena *arena, const char *state_dir)
{
    return strf(arena, "%s/machine", state_dir);
}

bool machine_has_name(const char *state_dir)
{
    SCOPED_ARENA(arena);
    return access(name_path(arena, state_dir), F_OK) == 0;
}

/* Of several processes that do this at once, link(2) lets only the first succeed. */
static int make_name(struct arena *arena, const char *state_dir, struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof(host) - 1);
    const char *random = random_hex(arena, 8);
    const char *name = strf(arena, "%s:%s#%s\n", host, path_absolute(arena, state_dir), random);
    const char *path = name_path(arena, state_dir);
    const char *staged = strf(arena, "%s.%s", path, random);
    if (folder_make(state_dir, 0755, err) < 0 || file_replace(staged, name, 0644, err) < 0) {
        return -1;
    }
    int status =
        link(staged, path) < 0 && errno != EEXIST ? fail_errno(err, "cannot make %s", path) : 0;
    unlink(staged);
    return status;
}

int machine_name(struct arena *arena, const char *state_dir, const char **out, struct error *err)
{
    char *text = NULL;
    if ((!machine_has_name(state_dir) && make_name(arena, state_dir, err) < 0) ||
        file_read(arena, name_path(arena, state_dir), (size_t)2 * PATH_MAX, &text, NULL, err) < 0) {
        return -1;
    }
    *out = text_printable(arena, text_trim(arena, text), false);
    return 0;
}
