#include "store/postgres_url.h"

#include <libpq-fe.h>

#include "base/url.h"

#define EXAMPLE "postgresql://USER@HOST:5432/NAME"

static const char *after_scheme(const char *url)
{
    const char *rest = text_after(url, "postgresql://");
    return rest ? rest : text_after(url, "postgres://");
}

int postgres_url_check(const char *url, struct error *err)
{
    const char *rest = after_scheme(url);
    if (!rest) {
        return fail(err, ERR_USAGE, "the database must be a URL such as " EXAMPLE);
    }
    /* libpq would take a part of such a password for the host or the port, and print it. */
    const char *at = strrchr(rest, '@');
    if (at && at != rest + strcspn(rest, "@/?")) {
        return fail(err, ERR_USAGE,
                    "the database's URL has an @ out of place: in a password or other value, write "
                    "@ as %%40, / as %%2F and ? as %%3F");
    }
    /* libpq's own message quotes the URL. */
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool parsed = options != NULL;
    PQconninfoFree(options);
    return parsed ? 0
                  : fail(err, ERR_USAGE,
                         "the database's URL is not one that libpq takes, such as " EXAMPLE
                         "?sslmode=verify-full: check the names after the ?, and in a password "
                         "write %% as %%25");
}

const char *postgres_url_shown(struct arena *arena, const char *url)
{
    const char *rest = after_scheme(url);
    const char *at = strchr(rest, '@');
    const char *user_end = at ? rest + strcspn(rest, ":@") : rest;
    const char *host = at ? at : rest;
    size_t host_len = strcspn(host, "?");
    const struct strings given = strings_split(arena, text_after(host + host_len, "?"), "&");
    struct strings kept = { 0 };
    EACH (pair, given) {
        const char *name = url_decode(arena, text_slice(arena, *pair, strcspn(*pair, "=")));
        if (!text_ends_with(name, "password") && !text_ends_with(name, "_secret") &&
            !text_ends_with(name, "_key")) {
            PUSH(arena, &kept, *pair);
        }
    }
    return strf(arena, "%.*s%.*s%s%s", (int)(user_end - url), url, (int)host_len, host,
                kept.len ? "?" : "", strings_join(arena, kept, "&"));
}
