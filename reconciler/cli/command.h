/* What a command is, and what commands share. */
#pragma once

#include <stdio.h>

#include "cli/database_login.h"
#include "cli/options.h"
#include "engine/converge.h"
#include "report/page.h"

#define PURPOSE "keeps Slurm clusters equal to the YAML specs in a git repository"

enum status {
    STATUS_OK = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_NOT_CONVERGED = 3,
};

struct subcommands {
    const struct subcommand *const *items;
    size_t len;
};

/* One invocation of the program: its command, options and environment. */
struct call {
    struct arena *arena;
    const char *version;
    struct subcommands subcommands; /* all of them, in the order that help shows */
    const char *const *words;       /* the arguments without the command's name; ends with NULL */
    struct options options;
    struct run run;
    struct database_login environment;
    const char *database; /* the URL of --database or the environment; NULL for SQLite */
    const char *program;  /* "sconverge", with the --state-dir and --database that were given */
};

struct subcommand {
    const char *name;
    const char *usage;   /* what follows the name */
    const char *summary; /* one line */
    const char *details, *example;
    struct syntax syntax;
    /* Returns an exit status, or -1 after filling the error. */
    int (*run)(struct call *call, struct error *err);
};

extern const struct subcommand init_command, validate_command, render_command, plan_command,
    apply_command, sync_command, serve_command, status_command, history_command, approve_command,
    resolve_command, pause_command, unpause_command, exec_command, destroy_command, import_command,
    capture_command, drain_command, resume_command, restart_command, withdraw_command,
    doctor_command, rehearse_command, comment_command, schema_command, keygen_command, seal_command,
    reference_command, completion_command, move_state_command;

/* What its usage calls its operand, such as "PATH" or "bash|zsh"; empty if it has none. */
const char *subcommand_operand(struct arena *arena, const struct subcommand *command);
/* The words that its operand may be. */
struct strings subcommand_words(struct arena *arena, const struct subcommand *command);
/* The providers that `init` has a spec for. */
struct strings init_providers(struct arena *arena);

/* Fills `run`, `database` and `program` from the options. */
MUST_CHECK int call_prepare(struct call *call, struct error *err);
/* Makes that database the process's. */
MUST_CHECK int call_use_database(const struct call *call, struct error *err);
struct strings call_provider_names(const struct call *call);
bool call_wants_json(const struct call *call);
/* call_page makes an empty page of output for a stream; the function after it prints the page. */
struct page call_page(const struct call *call, FILE *stream);
void call_show(const struct page *page, FILE *stream);
/* 1 for yes or --yes, 0 for no. With no terminal to ask on, it fails and says to pass --yes. */
MUST_CHECK int call_confirm(const struct call *call, const char *question, struct error *err);
