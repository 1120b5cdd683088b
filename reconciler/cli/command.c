#include "cli/command.h"

#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/keyring.h"
#include "base/log.h"
#include "base/shell.h"
#include "store/postgres_url.h"
#include "store/store.h"

enum {
    /* A command that waits takes the cluster's lock for each of its passes, so others queue. */
    LOCK_WAIT_SECONDS = 30
};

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

/* NULL if there is no home to put it in. */
static const char *default_state_dir(struct arena *arena)
{
    const char *base = getenv("XDG_STATE_HOME");
    if (text_after(base, "/")) {
        return strf(arena, "%s/sconverge", base);
    }
    const char *home = text_or(getenv("HOME"), NULL);
    const struct passwd *entry = home ? NULL : getpwuid(geteuid());
    home = entry ? entry->pw_dir : home;
    return home ? strf(arena, "%s/.local/state/sconverge", home) : NULL;
}

int call_prepare(struct call *call, struct error *err)
{
    struct arena *arena = call->arena;
    const struct options *options = &call->options;
    const char *state_dir = text_or(options->state_dir, getenv("SCONVERGE_STATE_DIR"));
    const char *ssh_config = text_or(options->ssh_config, getenv("SCONVERGE_SSH_CONFIG"));
    state_dir = text_or(state_dir, default_state_dir(arena));
    if (!state_dir) {
        return fail(err, ERR_USAGE, "this user has no home folder; pass --state-dir");
    }
    call->run.state_dir = path_absolute(arena, state_dir);
    call->run.ssh_config = text_or(ssh_config, NULL) ? path_absolute(arena, ssh_config) : NULL;
    call->run.seal_keys = options->seal_keys;
    if (!options->seal_keys.len) {
        call->run.seal_keys = strings_split(arena, getenv("SCONVERGE_SEAL_KEY"), ":");
    } else if (keyring_check((struct keyring){ .paths = options->seal_keys }, err) < 0) {
        return -1;
    }
    call->run.approvals = options->approvals;
    call->run.limits.timeout_seconds = options->timeout_seconds;
    call->run.limits.lock_wait_seconds = LOCK_WAIT_SECONDS;
    call->run.cancel_jobs = options->cancel_jobs;
    /* A user who passes local spec files could run their hooks by hand, so that needs no grant. */
    call->run.grants.allow_local_hooks = call->run.grants.any_env = true;
    call->run.grants.min_approval = IMPACT_NEVER;
    call->program = "sconverge";
    if (options->state_dir) {
        call->program = strf(arena, "sconverge --state-dir %s", shell_quote(arena, state_dir));
    }
    call->database = text_or(options->database, call->environment.url);
    if (call->database && postgres_url_check(call->database, err) < 0) {
        return -1;
    }
    if (options->database) {
        call->program = strf(arena, "%s --database %s", call->program,
                             shell_quote(arena, postgres_url_shown(arena, call->database)));
    }
    return 0;
}

int call_use_database(const struct call *call, struct error *err)
{
    if (call->database) {
        database_login_hide_environment();
    }
    return store_use_postgres(call->database, call->environment.password, err);
}
