#include "cli/database_login.h"

#include <stdlib.h>

#define URL_VARIABLE "SCONVERGE_DATABASE"
#define PASSWORD_VARIABLE "PGPASSWORD"

static void blank(const char *text)
{
    memset((char *)text, '*', strlen(text));
}

void database_login_hide_arguments(struct arena *arena, struct strings words)
{
    bool is_value = false;
    for (const char **word = words.items; *word && !text_equal(*word, "--"); word++) {
        const char *value = is_value ? *word : text_after(*word, "--database=");
        is_value = text_equal(*word, "--database");
        if (value) {
            *word = text_dup(arena, *word);
            blank(value);
        }
    }
}

struct database_login database_login_read(struct arena *arena)
{
    return (struct database_login){ text_dup(arena, text_or(getenv(URL_VARIABLE), NULL)),
                                    text_dup(arena, getenv(PASSWORD_VARIABLE)) };
}

/* unsetenv alone would leave the text in /proc/PID/environ. */
void database_login_hide_environment(void)
{
    for (const char *const *name = ARGV(URL_VARIABLE, PASSWORD_VARIABLE); *name; name++) {
        const char *value = getenv(*name);
        if (value) {
            blank(value);
            unsetenv(*name);
        }
    }
}
