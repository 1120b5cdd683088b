#include "slurm/redact.h"

#include <string.h>

#include "base/url.h"
#include "slurm/secrets.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define BLANK " \t\r"

enum {
    RANDOM_WORD_LENGTH = 20,
    MOST_SECRETS_IN_LINE = 8, /* each has the line read again; after these, all of it is hidden */
};

/* How much of its line a secret may be. */
enum reach {
    REACH_WORD,      /* one word, as the shell counts them */
    REACH_STATEMENT, /* several words, as in "password: two words" */
    REACH_LINE,
};

/* Each find_ function returns the first that starts at `from` or later. */
struct found {
    const char *start; /* NULL: there is none */
    enum reach reach;
    const char *end; /* if it is known already */
};

static bool ends_with_any(const char *text, const char *const *endings)
{
    while (*endings && !text_ends_with(text, *endings)) {
        endings++;
    }
    return *endings != NULL;
}

/* Is it all "$NAME", "${NAME}" or "$(cat PATH)", by which a script gets a secret from elsewhere? */
static bool is_reference(const char *value)
{
    value += *value == '"';
    const char *path = text_or(text_after(value, "$(cat /"), text_after(value, "$(</"));
    if (path) {
        value = path + strspn(path, ALPHANUMERIC "/._-");
    } else if (*value == '$') {
        value += 1 + (value[1] == '{');
        value += strspn(value, ALPHANUMERIC "_");
    } else {
        return false;
    }
    value += strspn(value, ")}\"");
    return !*value || strchr(BLANK ";", *value);
}

/* The value of "password = x", "token": "x", --api-key x or "Bearer x". It may be empty. */
static struct found find_named(struct arena *arena, const char *line, const char *from,
                               bool in_script)
{
    for (const char *at = line; *at;) {
        size_t len = strspn(at, ALPHANUMERIC "_-");
        if (!len) {
            at++;
            continue;
        }
        const char *name = text_lower(arena, text_slice(arena, at, len));
        bool in_query = at > line && strchr("?&", at[-1]) && at[len] == '=';
        at += len;
        if (!slurm_name_may_be_secret(name) &&
            !(in_query && ends_with_any(name, ARGV("key", "sig")))) {
            continue;
        }
        const char *sign = at + strspn(at, BLANK "\"']");
        bool needs_no_sign = *name == '-' || ends_with_any(name, ARGV("password", "bearer"));
        const char *value = NULL;
        /* A comma is for calls such as set("token", "x"). */
        if (*sign && (strchr("=:(", *sign) || (*sign == ',' && sign > at))) {
            value = sign + 1 + strspn(sign + 1, BLANK);
        } else if (needs_no_sign && *sign) {
            value = at + strspn(at, BLANK);
        }
        if (value && value > from && !(in_script && is_reference(value))) {
            return (struct found){ value, *name == '-' ? REACH_WORD : REACH_STATEMENT, NULL };
        }
    }
    return (struct found){ 0 };
}

/* Of two that start together, the one that reaches further. */
static struct found earlier(struct found a, struct found b)
{
    bool a_first = a.start && (!b.start || a.start < b.start ||
                               (a.start == b.start && !a.end && a.reach >= b.reach));
    return a_first ? a : b;
}

static struct found find_flag(const char *line, const char *from)
{
    static const struct {
        const char *program, *flag;
    } flags[] = {
        { "mysql", " -p" },      { "mariadb", " -p" },
        { "sshpass", " -p" },    { " login", " -p" },
        { "ipmi", " -P" },       { "ipmi", " -p" },
        { "ldap", " -w" },       { "redis-cli", " -a" },
        { "curl", " -u" },       { "curl", " --user" },
        { "smbclient", " -U" },  { "identified", " by" },
        { "IDENTIFIED", " BY" }, { "hooks.slack.com", "/services/" },
    };
    if (strstr(from, "chpasswd") || strstr(from, "passwd --stdin")) {
        return (struct found){ from, REACH_LINE, NULL };
    }
    struct found found = { strstr(from, "-----BEGIN "), REACH_LINE, NULL };
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const char *program = strstr(line, flags[i].program);
        const char *flag = program ? strstr(program > from ? program : from, flags[i].flag) : NULL;
        if (flag) {
            found = earlier(found, (struct found){ .start = flag + strlen(flags[i].flag) });
        }
    }
    return found;
}

/* A URL with a login, or a word with a long run of letters and digits, as most tokens have. */
static struct found find_word(struct arena *arena, const char *from)
{
    for (const char *at = from; *at;) {
        size_t len = strcspn(at, BLANK "\"'");
        const char *word = text_slice(arena, at, len);
        size_t login_len = 0;
        const char *login = strstr(word, "://") ? url_find_login(word, &login_len) : NULL;
        if (login) {
            const char *start = at + (login - word);
            return (struct found){ .start = start, .end = start + login_len };
        }
        for (const char *run = word; *run;) {
            size_t run_len = strspn(run, ALPHANUMERIC);
            if (run_len >= RANDOM_WORD_LENGTH && strcspn(run, "0123456789") < run_len) {
                const char *sign = memchr(word, '=', (size_t)(run - word));
                return (struct found){ .start = sign ? at + (sign + 1 - word) : at };
            }
            run += run_len ? run_len : 1;
        }
        at += len ? len : 1;
    }
    return (struct found){ 0 };
}

/* Where a secret ends */

/* Reads one character, or two if the first is a backslash. *quote is the open quote, or 0. */
static const char *read_character(const char *at, char *quote)
{
    if (*at == '\\' && at[1]) {
        return at + 2;
    }
    if (*quote == *at) {
        *quote = 0;
    } else if (!*quote && strchr("\"'`", *at)) {
        *quote = *at;
    }
    return at + 1;
}

static const char *secret_end(const char *line, struct found secret, bool in_script)
{
    /* Quotes mean nothing in a comment. */
    if (secret.reach == REACH_LINE || memchr(line, '#', (size_t)(secret.start - line))) {
        return strchr(secret.start, '\0');
    }
    char quote = 0;
    for (const char *at = line; at < secret.start;) {
        at = read_character(at, &quote);
    }
    const char around = quote;
    const char *at = secret.start + strspn(secret.start, BLANK);
    bool is_word = secret.reach == REACH_WORD || around;
    bool is_code = in_script || *at == '"' || *at == '\'';
    for (int depth = 0; *at; at = read_character(at, &quote)) {
        if (quote) {
            continue;
        }
        depth += (*at == '(' || *at == '{') - (*at == ')' || *at == '}');
        bool ends = (is_word && strchr(BLANK, *at)) ||
                    (is_code && text_starts_with_any(at, ARGV("; ", " && ", " | ")));
        if (ends && depth <= 0) {
            break;
        }
    }
    return at - (around && !quote && at > secret.start + 1 && at[-1] == around);
}

/* How far a secret that began on an earlier line reaches. */
struct open_secret {
    const char *until; /* the lines up to one that holds this */
    bool deeper;       /* the lines that are indented by more than `indent` */
    size_t indent;
    bool next; /* the next line that is not empty */
};

static struct open_secret opened_by(struct arena *arena, const char *line, const char *secret)
{
    const char *value = text_trim(arena, secret);
    const char *here = strstr(value, "<<");
    struct open_secret open = { .indent = strspn(line, BLANK) };
    size_t quotes = 0;
    for (const char *at = line; *at; at++) {
        quotes += *at == *value;
    }
    if (strstr(line, "-----BEGIN ") && !strstr(line, "-----END ")) {
        open.until = "-----END ";
    } else if (here) {
        here += strspn(here, "<-\"'\\ ");
        open.until = text_or(text_slice(arena, here, strspn(here, ALPHANUMERIC "_")), NULL);
    } else if (text_after(value, "[[") && !strstr(value, "]]")) {
        open.until = "]]";
    } else if (*value && strchr("\"'", *value) && quotes % 2) {
        open.until = text_slice(arena, value, 1);
    }
    open.deeper = !value[strspn(value, "|>+-[{(")];
    open.next = text_ends_with(value, "\\");
    return open;
}

static const char *find_continued(struct open_secret *open, const char *line)
{
    size_t indent = strspn(line, BLANK);
    if (!line[indent]) {
        return NULL;
    }
    open->deeper &= indent > open->indent;
    bool continues = open->until || open->deeper || open->next;
    open->until = open->until && strstr(line, open->until) ? NULL : open->until;
    open->next = continues && text_ends_with(line, "\\");
    return continues ? line + indent : NULL;
}

/* Appends the line to `shown` without its secrets, and those to `hidden`. */
static void redact_line(const char *line, bool in_script, struct open_secret *open,
                        struct buf *shown, struct buf *hidden)
{
    struct arena *arena = shown->arena;
    const char *from = line;
    for (size_t count = 0; *from; count++) {
        const struct found secret = earlier(find_named(arena, line, from, in_script),
                                            earlier(find_flag(line, from), find_word(arena, from)));
        if (!secret.start) {
            break;
        }
        const char *end = secret.end ? secret.end : secret_end(line, secret, in_script);
        end = count < MOST_SECRETS_IN_LINE ? end : strchr(end, '\0');
        if (!end[strspn(end, BLANK)]) {
            *open = opened_by(arena, line, secret.start);
        }
        buf_append(shown, from, (size_t)(secret.start - from));
        if (end > secret.start) {
            buf_puts(shown, REDACTED);
            buf_printf(hidden, "%.*s\n", (int)(end - secret.start), secret.start);
        }
        from = end;
    }
    buf_puts(shown, from);
}

struct redacted redact_text(struct arena *arena, const char *text)
{
    struct redacted result = { 0 };
    struct open_secret open = { 0 };
    bool in_script = text_after(text, "#!");
    while (*text) {
        size_t len = strcspn(text, "\n");
        const char *line = text_slice(arena, text, len);
        text += len + (text[len] == '\n');
        struct buf shown = { .arena = arena };
        struct buf hidden = { .arena = arena };
        const char *continued = find_continued(&open, line);
        if (continued) {
            buf_printf(&shown, "%.*s" REDACTED, (int)(continued - line), line);
            buf_puts(&hidden, continued);
        } else {
            redact_line(line, in_script, &open, &shown, &hidden);
        }
        if (hidden.len) {
            PUSH(arena, &result.cut, line);
        }
        PUSH(arena, &result.lines, buf_text(&shown));
        PUSH(arena, &result.hidden, buf_text(&hidden));
    }
    return result;
}

/* Is its value free text that is meant for a login, or for anything at all? */
static bool takes_any_secret(enum key_scope scope, const char *key)
{
    return !slurm_key_find(scope, key) || text_ends_with(key, "Program") ||
           text_starts_with_any(key, ARGV("AccountingStorageLoc", "AccountingStorageParameters",
                                          "AuthAltParameters", "AuthInfo", "Cert", "Comment",
                                          "Extra", "JobCompLoc", "JobCompParams", "TLSParameters"));
}

const char *redact_found_value(struct arena *arena, enum key_scope scope, const char *key,
                               const char *found, const char *wanted)
{
    if (slurm_setting_holds_secret(key, found)) {
        return REDACTED;
    }
    const struct strings known = strings_split(arena, wanted, ",");
    const struct strings options = strings_split(arena, found, ",");
    bool hides = false;
    EACH (option, options) {
        const char *path = *option + strspn(*option, ALPHANUMERIC "_");
        path = *path == '=' ? path + 1 : *option;
        bool is_path = *path == '/' && !path[strspn(path, ALPHANUMERIC "/._-")];
        if (is_path || strings_contain(known, *option)) {
            continue;
        }
        const struct redacted text = redact_text(arena, *option);
        bool is_free = takes_any_secret(scope, key);
        if (is_free || text.cut.len) {
            *option = is_free ? REDACTED : strings_join(arena, text.lines, "\n");
            hides = true;
        }
    }
    return hides ? strings_join(arena, options, ",") : found;
}

const char *redact_parse_errors(struct arena *arena, const char *errors)
{
    const struct strings lines = strings_split(arena, errors, "\n");
    EACH (line, lines) {
        const char *first = strchr(*line, '"');
        const char *last = strrchr(*line, '"');
        if (first) {
            *line = strf(arena, "%.*s" REDACTED "%s", (int)(first - *line), *line,
                         last > first ? last + 1 : "");
        }
        *line = strings_join(arena, redact_text(arena, *line).lines, "");
    }
    return strings_join(arena, lines, "\n");
}

bool redact_whole_file(const char *name)
{
    return slurm_file_need(name) == NEEDED_BY_SLURMDBD ||
           ends_with_any(name, ARGV(".key", ".pem", ".jwks", ".keytab", "token", "secret",
                                    "password", "credentials"));
}
