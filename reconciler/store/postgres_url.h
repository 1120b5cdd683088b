/* The URL of a PostgreSQL database, as libpq reads it. No error or result here has its password. */
#pragma once

#include "base/error.h"
#include "base/text.h"

MUST_CHECK int postgres_url_check(const char *url, struct error *err);
/* A URL that has passed the check, without its passwords. */
const char *postgres_url_shown(struct arena *arena, const char *url);
