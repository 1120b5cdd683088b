#include "base/shell.h"

#include <string.h>

#include "base/digest.h"

/* Single-quotes the text, but puts each character of `escaped` outside, after a backslash. */
static char *quote(struct arena *arena, const char *text, const char *escaped)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-./:,@+";
    if (*text && !text[strspn(text, plain)]) {
        return text_dup(arena, text);
    }
    struct buf word = { .arena = arena };
    buf_puts(&word, "'");
    for (const char *at; (at = strpbrk(text, escaped)); text = at + 1) {
        buf_append(&word, text, (size_t)(at - text));
        buf_printf(&word, "'\\%c'", *at);
    }
    buf_puts(&word, text);
    buf_puts(&word, "'");
    return word.data;
}

char *shell_quote(struct arena *arena, const char *text)
{
    return quote(arena, text, "'");
}

const char *shell_as_one_line(struct arena *arena, const char *script)
{
    const struct strings lines = strings_split(arena, script, "\n");
    struct strings code = { 0 };
    EACH (line, lines) {
        if (**line != '#') {
            PUSH(arena, &code, *line);
        }
    }
    return strings_join(arena, code, "; ");
}

const char *shell_login_script(struct arena *arena, const char *script)
{
    return strf(arena, "sh -c 'eval \"$(echo \"$0\" | base64 -d)\"' %s",
                base64_encode(arena, script, strlen(script)));
}

const char *shell_login_line(struct arena *arena, struct strings words)
{
    struct strings quoted = { 0 };
    EACH (word, words) {
        /* Even inside single quotes, csh expands '!' and fish reads a backslash as an escape. */
        PUSH(arena, &quoted, quote(arena, *word, "'!\\"));
    }
    const char *line = strings_join(arena, quoted, " ");
    /* csh and sh have no common way to quote a line break. */
    return strchr(line, '\n') ? shell_login_script(arena, line) : line;
}

struct strings shell_paths(struct arena *arena, const char *script)
{
    const struct strings words = strings_split(arena, script, " \t\n\"'`;|&()<>=,:");
    struct strings paths = { 0 };
    EACH (word, words) {
        if (strchr(*word, '/')) {
            PUSH(arena, &paths, *word);
        }
    }
    return paths;
}

void shell_call(struct buf *script, const char *const *words)
{
    for (; *words; words++) {
        buf_puts(script, shell_quote(script->arena, *words));
        buf_puts(script, words[1] ? " " : "\n");
    }
}

void shell_define(struct buf *script, const char *name, const struct buf *lines)
{
    buf_printf(script, "%s() {\n%s}\n", name, buf_text(lines));
}

void shell_assign(struct buf *script, const char *name, const char *value)
{
    buf_printf(script, "%s=%s\n", name, shell_quote(script->arena, text_or(value, "")));
}
