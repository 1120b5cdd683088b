/* Progress and problems, one event per line on stderr. Results go to stdout, never through here. */
#pragma once

#include "base/macros.h"

enum log_level {
    LOG_PROGRESS,
    LOG_WARNING,
    LOG_ERROR,
};

/* cluster may be NULL. */
void log_event(enum log_level level, const char *cluster, const char *format, ...) PRINTF(3, 4);
/* May this descriptor get colour? Only a terminal may, and not under NO_COLOR. */
bool log_wants_colour(int fd);
