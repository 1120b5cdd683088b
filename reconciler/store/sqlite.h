/* A database in one file. */
#pragma once

#include "store/database.h"

/* Without `create`, a missing file is ERR_NOT_FOUND. */
MUST_CHECK int sqlite_open(const char *path, bool create, struct database **out, struct error *err);
