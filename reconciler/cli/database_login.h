/*
 * Keeps the database's password from `ps`, which shows every user our arguments, and from the hooks
 * and programs that we run, which could read our environment.
 */
#pragma once

#include "base/text.h"

struct database_login {
    const char *url;      /* $SCONVERGE_DATABASE; may be NULL */
    const char *password; /* $PGPASSWORD; may be NULL */
};

/* Replaces each value of --database among the program's arguments with a copy, and blanks it. */
void database_login_hide_arguments(struct arena *arena, struct strings words);
struct database_login database_login_read(struct arena *arena);
/* Blanks and removes both variables. */
void database_login_hide_environment(void);
