#include "slurm/secrets.h"

#include <string.h>

#include "base/text.h"

static bool names_secret(struct arena *arena, const char *key)
{
    const char *lower = text_lower(arena, text_trim(arena, key));
    return text_ends_with(lower, "pass") || text_ends_with(lower, "password") ||
           text_ends_with(lower, "secret") || text_ends_with(lower, "token");
}

bool slurm_line_holds_secret(struct arena *arena, const char *line)
{
    /* For slurmdbd, this is the path of a munge socket. */
    if (text_after(line, "AccountingStoragePass=/")) {
        return false;
    }
    for (const char *from = line, *at; (at = strchr(from, '=')); from = at + 1) {
        if (names_secret(arena, text_slice(arena, from, (size_t)(at - from)))) {
            return true;
        }
    }
    const char *url = strstr(line, "://");
    const char *after_login = url ? url + 3 + strcspn(url + 3, "/@ ") : "";
    return *after_login == '@';
}
