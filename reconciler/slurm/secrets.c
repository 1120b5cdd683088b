#include "slurm/secrets.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/url.h"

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
    SCOPED_ARENA(arena);
    size_t login_len = 0;
    const struct strings words = strings_split(arena, strstr(line, "://"), " \t\n");
    EACH (word, words) {
        if (url_find_login(*word, &login_len)) {
            return true;
        }
    }
    return false;
}

bool slurm_setting_holds_secret(const char *key, const char *value)
{
    /* For slurmdbd, a path is that of a munge socket. */
    if (!value || !*value || (*value == '/' && text_equal(key, "AccountingStoragePass"))) {
        return false;
    }
    return names_secret(key, strchr(key, '\0')) || slurm_line_holds_secret(value) ||
           strcasestr(value, "api_key=") || strcasestr(value, "apikey=");
}

size_t slurm_text_secret_line(const char *text)
{
    SCOPED_ARENA(arena);
    for (size_t number = 1; *text; number++) {
        size_t len = strcspn(text, "\n");
        const char *line = text_trim(arena, text_slice(arena, text, strcspn(text, "#\n")));
        bool is_empty = strchr(line, '=') && !strchr(line, '=')[1];
        if (!is_empty && slurm_line_holds_secret(line)) {
            return number;
        }
        text += len + (text[len] != '\0');
    }
    return 0;
}

enum file_need slurm_file_need(const char *name)
{
    const char *const *unprotected =
        ARGV("cgroup.conf", "gres.conf", "helpers.conf", "job_container.conf", "mpi.conf",
             "namespace.yaml", "oci.conf", "plugstack.conf", "topology.conf", "topology.yaml");
    if (words_contain(unprotected, name) || text_ends_with(name, ".lua")) {
        return NEEDED_BY_USERS;
    }
    if (text_after(name, "slurmdbd") || text_after(name, "dbd_")) {
        return NEEDED_BY_SLURMDBD;
    }
    bool of_controller = text_after(name, "jwt") || text_after(name, "ctld_") ||
                         text_after(name, "slurmctld") || text_after(name, "burst_buffer") ||
                         text_after(name, "jobcomp");
    return of_controller ? NEEDED_BY_CONTROLLERS : NEEDED_BY_DAEMONS;
}
