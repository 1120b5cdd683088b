#include "cli/cli.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/command.h"
#include "store/store.h"

static const char version[] = "0.2.0";

/* In the order that help shows. */
static const struct subcommand *const commands[] = {
    &init_command,      &validate_command,   &render_command,   &plan_command,
    &apply_command,     &sync_command,       &serve_command,    &status_command,
    &history_command,   &approve_command,    &resolve_command,  &pause_command,
    &unpause_command,   &exec_command,       &destroy_command,  &import_command,
    &capture_command,   &drain_command,      &resume_command,   &restart_command,
    &withdraw_command,  &doctor_command,     &rehearse_command, &comment_command,
    &schema_command,    &keygen_command,     &seal_command,     &move_state_command,
    &reference_command, &completion_command,
};

static const struct subcommands subcommands = { commands, COUNT_OF(commands) };

static void print_overview(FILE *stream)
{
    fputs("sconverge " PURPOSE ".\n\nUsage: sconverge COMMAND [ARGUMENT...]\n\nCommands:\n",
          stream);
    EACH (command, subcommands) {
        fprintf(stream, "  %-10s %s\n", (*command)->name, (*command)->summary);
    }
    fputs("\nExample:\n"
          "  sconverge init && sconverge apply && sconverge exec -- sinfo\n\n"
          "Exit status: 0 fine, 1 invalid or failed, 2 wrong usage, 3 not converged.\n"
          "See also `sconverge COMMAND --help` and `sconverge --version`.\n",
          stream);
}

static void print_help(struct arena *arena, const struct subcommand *command)
{
    struct buf flags = { .arena = arena };
    const struct option_list options = options_of(arena, &command->syntax);
    EACH (option, options) {
        buf_printf(&flags, "  %-21s %s\n", option_usage(arena, option), option_help(arena, option));
    }
    printf("Usage: sconverge %s %s\n\n%s.\n%s\n\nFlags:\n%s\nExample:\n  %s\n", command->name,
           command->usage, command->summary, command->details, buf_text(&flags), command->example);
}

static int find_command(struct arena *arena, const char *name, const struct subcommand **out,
                        struct error *err)
{
    struct strings names = { 0 };
    EACH (command, subcommands) {
        if (text_equal((*command)->name, name)) {
            *out = *command;
            return 0;
        }
        PUSH(arena, &names, (*command)->name);
    }
    return fail_unknown(err, ERR_USAGE, "command", options_without_login(arena, name), names);
}

/* Takes the command's name out of the words, which may have flags before it. */
static const char *take_name(struct arena *arena, const char *const *words, struct strings *rest)
{
    const char *name = NULL;
    for (bool is_value = false; *words; words++) {
        if (!name && !is_value && text_equal(*words, "help")) {
            PUSH(arena, rest, "--help");
        } else if (!name && !is_value && (**words != '-' || text_equal(*words, "--version"))) {
            name = *words;
        } else {
            PUSH(arena, rest, *words);
        }
        is_value = !is_value && options_wants_value(*words);
    }
    PUSH(arena, rest, NULL);
    return name;
}

static int dispatch(struct call *call, const char *const *arguments,
                    const struct subcommand **command, struct error *err)
{
    struct strings words = { 0 };
    const char *name = take_name(call->arena, arguments, &words);
    database_login_hide_arguments(call->arena, words);
    call->environment = database_login_read(call->arena);
    if (text_equal(name, "--version") || text_equal(name, "version")) {
        printf("sconverge %s\n", version);
        return STATUS_OK;
    }
    if (!name) {
        if (options_parse(call->arena, &(struct syntax){ 0 }, words.items, &call->options, err) <
            0) {
            return -1;
        }
        print_overview(call->options.help ? stdout : stderr);
        return call->options.help ? STATUS_OK : STATUS_USAGE;
    }
    if (find_command(call->arena, name, command, err) < 0 || !*command ||
        options_parse(call->arena, &(*command)->syntax, words.items, &call->options, err) < 0) {
        return -1;
    }
    if (call->options.help) {
        print_help(call->arena, *command);
        return STATUS_OK;
    }
    call->words = words.items;
    return call_prepare(call, err) < 0 || call_use_database(call, err) < 0
               ? -1
               : (*command)->run(call, err);
}

static void prepare_process(void)
{
    /* A closed pipe, as in `apply` piped to `head`, must not stop a change half-way. */
    signal(SIGPIPE, SIG_IGN);
    /* If a standard descriptor is closed, the next file opened would get our output. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0) {
            abort();
        }
    }
}

int cli_main(const struct provider *const *providers, const char *const *arguments)
{
    prepare_process();
    SCOPED_ARENA(arena);
    struct call call = {
        .arena = arena, .version = version, .subcommands = subcommands, .run.providers = providers
    };
    const struct subcommand *command = NULL;
    struct error err = { 0 };
    int status = dispatch(&call, arguments, &command, &err);
    store_disconnect();
    if (status < 0) {
        log_event(LOG_ERROR, NULL, "%s", err.message);
        status = err.kind == ERR_USAGE ? STATUS_USAGE : STATUS_FAILED;
        if (command && status == STATUS_USAGE) {
            fprintf(stderr, "Usage: sconverge %s %s\n", command->name, command->usage);
        }
    }
    struct stat output;
    bool piped = fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
    if ((fflush(stdout) != 0 || ferror(stdout)) && !piped) {
        log_event(LOG_ERROR, NULL, "cannot write the result to standard output");
        return STATUS_FAILED;
    }
    return status;
}
