/* Small records, each a file in a folder. */
#pragma once

#include "base/fs.h"

const char *path_in(struct arena *arena, const char *folder, const char *name);
/* NULL if it cannot be read. */
const char *record_read(struct arena *arena, const char *folder, const char *name);
MUST_CHECK int record_write(const char *folder, const char *name, const char *text,
                            struct error *err);
