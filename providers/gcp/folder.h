/* Small records, each a file in a folder. */
#pragma once

#include "base/fs.h"

const char *path_in(struct arena *arena, const char *folder, const char *name);
/* NULL if it cannot be read. */
const char *folder_get(struct arena *arena, const char *folder, const char *name);
MUST_CHECK int folder_put(const char *folder, const char *name, const char *text,
                          struct error *err);
