#include "cli/command.h"

#include <unistd.h>

#include "base/log.h"

static const struct subcommand *const commands[] = {
    &init_command,       &validate_command, &render_command,  &plan_command,    &apply_command,
    &sync_command,       &serve_command,    &status_command,  &history_command, &approve_command,
    &resolve_command,    &pause_command,    &unpause_command, &exec_command,    &destroy_command,
    &import_command,     &drain_command,    &resume_command,  &restart_command, &doctor_command,
    &comment_command,    &schema_command,   &keygen_command,  &seal_command,    &reference_command,
    &completion_command,
};

const struct subcommands subcommands = { commands, COUNT_OF(commands) };

const char *subcommand_operand(struct arena *arena, const struct subcommand *command)
{
    const struct strings words = strings_split(arena, command->usage, " [].");
    bool is_value = false;
    EACH (word, words) {
        if (!is_value && **word != '-' && **word != '|') {
            return *word;
        }
        is_value = options_wants_value(*word);
    }
    return "";
}

struct strings subcommand_words(struct arena *arena, const struct subcommand *command)
{
    return strings_split(arena, subcommand_operand(arena, command), "|");
}

struct strings call_provider_names(const struct call *call)
{
    struct strings names = { 0 };
    for (const struct provider *const *provider = call->run.providers; *provider; provider++) {
        PUSH(call->arena, &names, (*provider)->platform->name);
    }
    return names;
}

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
