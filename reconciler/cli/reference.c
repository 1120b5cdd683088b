/* The man page and the manual's reference parts, made from the tables of commands and flags. */
#include "spec/reference.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/embed.h"
#include "cli/command.h"

EMBED(man_ending, "reconciler/cli/reference_ending.man");

static const char *const status_meanings[] = {
    [STATUS_OK] = "Fine, or converged",
    [STATUS_FAILED] = "A spec is invalid, or something failed",
    [STATUS_USAGE] = "Wrong usage, which includes a question with no terminal to ask it on",
    [STATUS_NOT_CONVERGED] =
        ("Not converged: plan --check found changes, steps are still held, or you answered no. "
         "Of rehearse: a part of the change was not tried"),
};

static struct option_list common_options(struct arena *arena)
{
    return options_of(arena, &(struct syntax){ 0 });
}

static struct option_list own_options(struct arena *arena, const struct subcommand *command)
{
    struct option_list options = options_of(arena, &command->syntax);
    options.len -= common_options(arena).len;
    return options;
}

/* A copy in which each of these characters follows a backslash. */
static const char *escaped(struct arena *arena, const char *text, const char *special)
{
    struct buf out = { .arena = arena };
    for (; *text; text++) {
        buf_printf(&out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
    return buf_text(&out);
}

/* Markdown, in named parts that tools/generate.sh puts between the same marks in the manual */

static void begin_part(struct buf *out, const char *name)
{
    buf_printf(out, "<!-- generated: %s -->\n", name);
}

static void end_part(struct buf *out)
{
    buf_puts(out, "\n<!-- end -->\n");
}

static void markdown_options(struct buf *out, struct option_list options)
{
    struct arena *arena = out->arena;
    buf_puts(out, options.len ? "\n| Flag | Meaning |\n|---|---|\n" : "");
    EACH (option, options) {
        buf_printf(out, "| `%s` | %s |\n", escaped(arena, option_usage(arena, option), "|"),
                   escaped(arena, option_help(arena, option), "|<*"));
    }
}

static void markdown_commands(struct buf *out, const struct call *call)
{
    begin_part(out, "commands");
    buf_puts(out, "\n| Command | Does |\n|---|---|\n");
    EACH (each, call->subcommands) {
        buf_printf(out, "| [`%s`](#%s) | %s |\n", (*each)->name, (*each)->name, (*each)->summary);
    }
    end_part(out);

    begin_part(out, "common flags");
    markdown_options(out, common_options(out->arena));
    end_part(out);

    begin_part(out, "exit statuses");
    buf_puts(out, "\n| Exit status | Meaning |\n|---|---|\n");
    for (size_t i = 0; i < COUNT_OF(status_meanings); i++) {
        buf_printf(out, "| %zu | %s |\n", i, status_meanings[i]);
    }
    end_part(out);

    EACH (each, call->subcommands) {
        const struct subcommand *command = *each;
        begin_part(out, command->name);
        buf_printf(out, "## %s\n\n    sconverge %s %s\n\n%s.\n%s\n", command->name, command->name,
                   command->usage, command->summary, escaped(out->arena, command->details, "<*"));
        markdown_options(out, own_options(out->arena, command));
        buf_printf(out, "\nExample: `%s`\n", command->example);
        end_part(out);
    }
}

static void markdown_spec(struct buf *out, const struct call *call)
{
    begin_part(out, "keys");
    buf_puts(out,
             reference_of_spec(out->arena, provider_platforms(out->arena, call->run.providers)));
    end_part(out);
}

/* The man page */

/* Text that roff prints as it is, so that flags and quotes can be copied from the page. */
static const char *roff(struct arena *arena, const char *text)
{
    struct buf out = { .arena = arena };
    for (const char *at = text; *at; at++) {
        if (*at == '-') {
            buf_puts(&out, "\\-");
        } else if (*at == '\'') {
            buf_puts(&out, "\\(aq");
        } else if (*at == '\\') {
            buf_puts(&out, "\\e");
        } else {
            bool starts_line = at == text || at[-1] == '\n';
            buf_printf(&out, "%s%c", *at == '.' && starts_line ? "\\&" : "", *at);
        }
    }
    return buf_text(&out);
}

static void man_options(struct buf *out, struct option_list options)
{
    struct arena *arena = out->arena;
    EACH (option, options) {
        buf_printf(out, ".TP\n.B %s\n%s\n", roff(arena, option_usage(arena, option)),
                   roff(arena, option_help(arena, option)));
    }
}

/* $SOURCE_DATE_EPOCH makes a package's page the same at each build. */
static const char *man_date(struct arena *arena)
{
    int64_t time = 0;
    if (!text_to_int(text_or(getenv("SOURCE_DATE_EPOCH"), ""), &time)) {
        time = clock_now();
    }
    const char *stamp = time_format_utc(arena, time);
    return text_slice(arena, stamp, strcspn(stamp, "T"));
}

static void man_page(struct buf *out, const struct call *call)
{
    struct arena *arena = out->arena;
    buf_printf(out, ".TH SCONVERGE 1 %s \"sconverge %s\"\n.nh\n.ad l\n", man_date(arena),
               call->version);
    buf_puts(out, ".SH NAME\nsconverge \\- " PURPOSE "\n"
                  ".SH SYNOPSIS\n.B sconverge\n.I COMMAND\n.RI [ ARGUMENT ...]\n"
                  ".br\n.B sconverge \\-\\-version\n"
                  ".SH DESCRIPTION\nsconverge " PURPOSE ",\n"
                  "without ending a job that nobody agreed to end.\n"
                  "Results go to standard output, and progress to standard error.\n"
                  ".SH OPTIONS\nEvery command takes these.\n");
    man_options(out, common_options(arena));
    buf_puts(out, ".SH COMMANDS\n");
    EACH (each, call->subcommands) {
        const struct subcommand *command = *each;
        buf_printf(out, ".SS %s\n.B sconverge %s\n%s\n.PP\n%s.\n%s\n", command->name, command->name,
                   roff(arena, command->usage), roff(arena, command->summary),
                   roff(arena, command->details));
        man_options(out, own_options(arena, command));
        buf_printf(out, ".PP\nExample:\n.B %s\n", roff(arena, command->example));
    }
    buf_puts(out, ".SH EXIT STATUS\n");
    for (size_t i = 0; i < COUNT_OF(status_meanings); i++) {
        buf_printf(out, ".TP\n.B %zu\n%s.\n", i, roff(arena, status_meanings[i]));
    }
    buf_puts(out, man_ending);
}

static int run_reference(struct call *call, struct error *err)
{
    const char *name = call->options.operands.len ? call->options.operands.items[0] : "spec";
    struct buf out = { .arena = call->arena };
    if (text_equal(name, "spec")) {
        markdown_spec(&out, call);
    } else if (text_equal(name, "commands")) {
        markdown_commands(&out, call);
    } else if (text_equal(name, "man")) {
        man_page(&out, call);
    } else {
        return fail_unknown(err, ERR_USAGE, "reference", name,
                            subcommand_words(call->arena, &reference_command));
    }
    fputs(buf_text(&out), stdout);
    return STATUS_OK;
}

const struct subcommand reference_command = {
    .name = "reference",
    .usage = "[spec|commands|man]",
    .summary = "Print the reference of this release",
    .details = "The spec's keys (the default) or the commands, as Markdown; or the man page.",
    .example = "sconverge reference man | man -l -",
    .syntax = { 0, NULL, 1, false },
    .run = run_reference,
};
