#include "base/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

bool log_wants_colour(int fd)
{
    return isatty(fd) && !text_or(getenv("NO_COLOR"), NULL) && !text_equal(getenv("TERM"), "dumb");
}

void log_event(enum log_level level, const char *cluster, const char *format, ...)
{
    static const char *const labels[][2] = {
        [LOG_PROGRESS] = { "", "" },
        [LOG_WARNING] = { "warning: ", "\033[1;33mwarning:\033[0m " },
        [LOG_ERROR] = { "error: ", "\033[1;31merror:\033[0m " },
    };
    SCOPED_ARENA(arena);
    va_list args;
    va_start(args, format);
    const char *message = text_printable(arena, vstrf(arena, format, args), true);
    va_end(args);
    struct strings lines = strings_split(arena, message, "\n");
    EACH (line, lines) {
        char *copy = text_slice(arena, *line, strlen(*line));
        text_defuse_commands(copy);
        *line = copy;
    }
    fflush(stdout);
    fprintf(stderr, "%s: %s%s\n", text_or(cluster, "sconverge"),
            labels[level][log_wants_colour(STDERR_FILENO)], strings_join(arena, lines, "\n    "));
}
