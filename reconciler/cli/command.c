#include "cli/command.h"

#include <unistd.h>

#include "base/log.h"

bool call_wants_json(const struct call *call)
{
    return text_equal(call->options.format, "json");
}

struct page call_page(const struct call *call, FILE *stream)
{
    return (struct page){
        .text = { .arena = call->arena },
        .colour = log_wants_colour(fileno(stream)),
        .program = call->program,
    };
}

void call_show(const struct page *page, FILE *stream)
{
    fputs(buf_text(&page->text), stream);
    fflush(stream);
}

int call_confirm(const struct call *call, const char *question, struct error *err)
{
    if (call->options.yes) {
        return 1;
    }
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        return fail(err, ERR_USAGE,
                    "nothing was changed: there is no terminal to ask on. Pass --yes to go ahead");
    }
    char line[64] = "";
    fprintf(stderr, "%s [y/N] ", question);
    if (!fgets(line, sizeof(line), stdin)) {
        fputs("\n", stderr);
    }
    const char *answer = text_trim(call->arena, line);
    if (text_equal_nocase(answer, "y") || text_equal_nocase(answer, "yes")) {
        return 1;
    }
    log_event(LOG_PROGRESS, NULL, "nothing was changed");
    return 0;
}
