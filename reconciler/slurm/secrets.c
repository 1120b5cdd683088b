#include "slurm/secrets.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

/* Does the text from `start` to `end` finish with the name of a secret? */
static bool names_secret(const char *start, const char *end)
{
    static const char *const endings[] = { "pass", "password", "secret", "token" };
    while (end > start && isspace((unsigned char)end[-1])) {
        end--;
    }
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t len = strlen(endings[i]);
        if ((size_t)(end - start) >= len && strncasecmp(end - len, endings[i], len) == 0) {
            return true;
        }
    }
    return false;
}

bool slurm_line_holds_secret(const char *line)
{
    for (const char *at = line; (at = strchr(at, '=')); at++) {
        if (names_secret(line, at)) {
            return true;
        }
    }
    const char *url = strstr(line, "://");
    const char *after_login = url ? url + 3 + strcspn(url + 3, "/@ ") : "";
    return *after_login == '@';
}

bool slurm_setting_holds_secret(const char *key, const char *value)
{
    /* For slurmdbd, a path is that of a munge socket. */
    if (!value || !*value || (*value == '/' && text_equal(key, "AccountingStoragePass"))) {
        return false;
    }
    return names_secret(key, strchr(key, '\0')) || slurm_line_holds_secret(value);
}
