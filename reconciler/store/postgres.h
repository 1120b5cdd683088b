/* A connection to PostgreSQL. It is made at the first statement, and made again if it was lost. */
#pragma once

#include "store/database.h"

struct postgres_login {
    const char *url;      /* has passed postgres_url_check */
    const char *password; /* for a URL that has none; may be NULL */
};

/* It borrows the login's texts. A statement fails if the server is silent for `patience_ms`. */
struct database *postgres_new(struct postgres_login login, int patience_ms);
/*
 * Waits up to `ms` for a NOTIFY on a channel that the connection listens on, and appends the
 * payloads that have come.
 */
MUST_CHECK int postgres_notifications(struct database *database, struct arena *arena, int ms,
                                      struct strings *payloads, struct error *err);
