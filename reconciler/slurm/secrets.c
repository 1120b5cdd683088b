#include "slurm/secrets.h"

#include <string.h>

#include "base/text.h"
#include "base/url.h"

#define SPACE " \t\n\v\f\r"

/* Each list has the endings of names, such as "pass" for StoragePass. They match in any case. */
static const char *const certain_names[] = { "pass", "password", "secret", "token", NULL };
static const char *const likely_names[] = {
    "password", "passwd", "secret", "token", "apikey", "api_key", "secret_key", "access_key", NULL,
};
static const char *const possible_names[] = { "pass", "pwd", "pw", "key", "auth", "cookie", NULL };
/* These count anywhere in a name. */
static const char *const possible_parts[] = {
    "passw",         "passphrase", "secret",  "token", "credential",
    "authorization", "bearer",     "webhook", NULL,
};

/* Does the text from `start` to `end`, less the `filler` at its end, finish with one of those? */
static bool ends_with_name(const char *start, const char *end, const char *filler,
                           const char *const *names)
{
    while (end > start && strchr(filler, end[-1])) {
        end--;
    }
    for (; *names; names++) {
        size_t len = strlen(*names);
        if ((size_t)(end - start) >= len && strncasecmp(end - len, *names, len) == 0) {
            return true;
        }
    }
    return false;
}

/* What follows the first of the `signs` that has one of the names before it, or NULL. */
static const char *find_value(const char *line, const char *const *names, const char *filler,
                              const char *signs)
{
    for (const char *at = line; (at = strpbrk(at, signs)); at++) {
        if (ends_with_name(line, at, filler, names)) {
            return at + 1;
        }
    }
    return NULL;
}

/* Does KEY=VALUE hold a secret: as the key, as one of its options, or as the login in a URL? */
static bool line_holds_secret(const char *line)
{
    if (find_value(line, certain_names, SPACE, "=")) {
        return true;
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
    return ends_with_name(key, strchr(key, '\0'), SPACE, certain_names) ||
           line_holds_secret(value) || strcasestr(value, "api_key=") ||
           strcasestr(value, "apikey=");
}

size_t slurm_text_secret_line(const char *text)
{
    SCOPED_ARENA(arena);
    for (size_t number = 1; *text; number++) {
        size_t len = strcspn(text, "\n");
        const char *line = text_trim(arena, text_slice(arena, text, strcspn(text, "#\n")));
        bool is_empty = strchr(line, '=') && !strchr(line, '=')[1];
        if (!is_empty && line_holds_secret(line)) {
            return number;
        }
        text += len + (text[len] != '\0');
    }
    return 0;
}

static const char *earlier(const char *a, const char *b)
{
    return a && (!b || a < b) ? a : b;
}

const char *slurm_find_likely_secret(const char *line)
{
    /* The name may be in quotes, as in JSON, or in brackets too, as in Lua. */
    const char *start = find_value(line, likely_names, "\"'] \t", "=:");
    start = earlier(start, earlier(strstr(line, "Bearer "), strstr(line, "PRIVATE KEY-")));
    if (line_holds_secret(line)) {
        start = earlier(start, strpbrk(line, "=:") + 1);
    }
    /* Slurm's example file has the line "#JobCompPass=". */
    return start && start[strspn(start, " \t\r")] ? start : NULL;
}

bool slurm_name_may_be_secret(const char *name)
{
    const char *end = strchr(name, '\0');
    if (ends_with_name(name, end, "", ARGV("file", "path", "dir", "bypass")) ||
        text_equal_nocase(name, "key")) {
        return false;
    }
    for (const char *const *part = possible_parts; *part; part++) {
        if (strcasestr(name, *part)) {
            return true;
        }
    }
    return ends_with_name(name, end, "", possible_names);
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
