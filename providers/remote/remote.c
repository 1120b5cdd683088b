#include "remote/remote.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/embed.h"
#include "base/shell.h"
#include "remote/prune.h"
#include "slurm/secrets.h"

EMBED(common_sh, "providers/remote/scripts/common.sh");
EMBED(entries_sh, "providers/remote/scripts/entries.sh");
EMBED(observe_live_sh, "providers/remote/scripts/observe_live.sh");
EMBED(pause_sh, "providers/remote/scripts/pause.sh");
EMBED(task_sh, "providers/remote/scripts/task.sh");
EMBED(reservations_sh, "providers/remote/scripts/reservations.sh");
EMBED(bookings_sh, "providers/remote/scripts/bookings.sh");
EMBED(nodes_sh, "providers/remote/scripts/nodes.sh");

enum {
    FAN_OUT = 64,
    DEFAULT_TIMEOUT_SECONDS = 300,
    MOST_PROBLEMS_TOLD = 3
};

struct script script_new(struct arena *arena, const char *host, unsigned topics)
{
    return (struct script){ .host = host,
                            .topics = topics,
                            .body.arena = arena,
                            .timeout_seconds = DEFAULT_TIMEOUT_SECONDS };
}

struct script script_calling(struct arena *arena, const char *host, unsigned topics,
                             const char *const *words)
{
    struct script script = script_new(arena, host, topics);
    shell_call(&script.body, words);
    return script;
}

void script_call_with(struct script *script, const char *const *words, struct strings more)
{
    struct arena *arena = script->body.arena;
    struct strings call = words_list(arena, words);
    strings_append(arena, &call, more);
    PUSH(arena, &call, NULL);
    shell_call(&script->body, call.items);
}

struct scripts scripts_for_hosts(struct arena *arena, struct strings hosts, struct script script)
{
    struct scripts scripts = { 0 };
    EACH (host, hosts) {
        script.host = *host;
        PUSH(arena, &scripts, script);
    }
    return scripts;
}

const char *secret_files_names(struct arena *arena, const struct spec *spec)
{
    struct strings names = strings_split(arena, SLURMDBD_CONF, " ");
    EACH (file, spec->sealed_files) {
        PUSH(arena, &names, file->name);
    }
    strings_sort_unique(&names);
    return strings_join(arena, names, "\n");
}

static void write_variables(const struct connection *connection, const struct script *script,
                            const char *separator, struct buf *text)
{
    unsigned roles = connection_roles(connection, script->host);
    shell_assign(text, "CLUSTER", connection->spec->name);
    shell_assign(text, "HOST", script->host);
    shell_assign(text, "ROLES",
                 strf(text->arena, "%s %s %s", roles & ROLE_CONTROLLER ? "controller" : "",
                      roles & ROLE_LOGIN ? "login" : "", roles & ROLE_WORKER ? "worker" : ""));
    shell_assign(text, "CONF_DIR", connection->layout.conf_dir);
    shell_assign(text, "ALONE", connection->layout.controllers.len == 1 ? "1" : "0");
    shell_assign(text, "SECRET_FILES", secret_files_names(text->arena, connection->spec));
    shell_assign(text, "SEPARATOR", separator);
    connection->transport->variables(connection, script->host, text);
}

static void write_library(const struct connection *connection, const struct script *script,
                          struct buf *text)
{
    buf_puts(text, common_sh);
    buf_puts(text, entries_sh);
    for (const char *const *functions = connection->transport->functions; *functions; functions++) {
        buf_puts(text, *functions);
    }
    buf_puts(text, script->topics & TOPIC_OBSERVE ? observe_live_sh : "");
    buf_puts(text, script->topics & TOPIC_RESERVATIONS ? reservations_sh : "");
    buf_puts(text, script->topics & TOPIC_TASK ? task_sh : "");
    buf_puts(text, script->topics & (TOPIC_NODES | TOPIC_JOBS | TOPIC_BOOKINGS) ? nodes_sh : "");
    buf_puts(text, script->topics & TOPIC_BOOKINGS ? bookings_sh : "");
    buf_puts(text, script->topics & (TOPIC_PAUSE | TOPIC_OBSERVE | TOPIC_LOAD) ? pause_sh : "");
    if (connection->transport->add_topics) {
        connection->transport->add_topics(script->topics, text);
    }
}

/* The functions that the script may call. */
static void write_functions(const struct connection *connection, const struct script *script,
                            struct buf *text)
{
    SCOPED_ARENA(scratch);
    struct buf library = { .arena = scratch };
    struct buf calls = { .arena = scratch };
    EACH (launch, script->launches) {
        buf_printf(&calls, "%s\n", launch->call);
    }
    buf_printf(&calls, "%s\n%s\nend_output\n", text_or(connection->transport->guard, ""),
               buf_text(&script->body));
    write_library(connection, script, &library);
    prune_library(text, buf_text(&library), buf_text(&calls));
}

static const char *detached_text(const struct connection *connection, struct arena *arena,
                                 const struct script *script)
{
    struct buf text = { .arena = arena };
    write_variables(connection, script, "", &text);
    write_functions(connection, script, &text);
    buf_puts(&text, buf_text(&script->body));
    return buf_text(&text);
}

const char *script_text(const struct connection *connection, const struct script *script)
{
    return detached_text(connection, script->body.arena, script);
}

const char *script_functions(const struct connection *connection, struct arena *arena,
                             const struct script *script)
{
    struct buf text = { .arena = arena };
    write_functions(connection, script, &text);
    return buf_text(&text);
}

/* What framed_text needs. */
struct visit {
    const struct connection *connection;
    const struct script *script;
    const char *separator;
    const char *functions; /* if other hosts get the same script, and share them; else NULL */
    const char *ready;     /* what the shell prints if it stays for another script; else NULL */
};

/*
 * The braces make the shell read all of the body before it runs any, so a script that is cut off on
 * its way does nothing, and no command can swallow the rest as its input. If the shell is to
 * stay, the script runs in a subshell, so that it leaves nothing behind for the next.
 */
static const char *framed_text(struct arena *arena, const void *argument)
{
    const struct visit *visit = argument;
    const struct script *script = visit->script;
    struct buf text = { .arena = arena };
    buf_puts(&text, visit->ready ? "cd / && (\n" : "");
    write_variables(visit->connection, script, visit->separator, &text);
    if (visit->functions) {
        buf_puts(&text, visit->functions);
    } else {
        write_functions(visit->connection, script, &text);
    }
    buf_printf(&text, "{\n%s\n", text_or(visit->connection->transport->guard, ""));
    EACH (launch, script->launches) {
        SCOPED_ARENA(scratch);
        buf_printf(&text, "%s ", launch->call);
        buf_puts(&text,
                 shell_quote(scratch, detached_text(visit->connection, scratch, launch->script)));
        buf_puts(&text, "\n");
    }
    buf_puts(&text, buf_text(&script->body));
    buf_puts(&text, "end_output\n} </dev/null\n");
    if (visit->ready) {
        /* 255 is what ssh reports when the shell itself is killed. */
        buf_printf(&text, ") || exit $(($? > 128 ? 255 : $?)); echo %s\n", visit->ready);
    }
    return buf_text(&text);
}

/*
 * False if the output was cut short. Text before the first section, such as a banner, is skipped.
 */
static bool read_sections(struct arena *arena, const char *output, const char *separator,
                          struct sections *sections)
{
    const char *frame = strf(arena, "\n%s ", separator);
    struct section *section = NULL;
    for (const char *at = strstr(output, frame); at;) {
        const char *line = at + strlen(frame);
        const char *line_end = line + strcspn(line, "\n");
        const char *body = line_end + (*line_end != '\0');
        const char *words = text_slice(arena, line, (size_t)(line_end - line));
        at = strstr(body, frame);
        const char *text = text_slice(arena, body, at ? (size_t)(at - body) : 0);
        if (text_after(words, "begin ")) {
            PUSH(arena, sections, { text_after(words, "begin "), text, -1, "" });
            section = &sections->items[sections->len - 1];
        } else if (section && text_after(words, "end ")) {
            section->status = (int)strtol(text_after(words, "end "), NULL, 10);
            section->errors = text_tail(arena, text, 3);
        } else if (text_equal(words, "done")) {
            return true;
        }
    }
    return false;
}

enum reply_kind reply_kind_of(int status)
{
    if (status == SCRIPT_REFUSED || status == SCRIPT_REFUSED_FOR_JOBS) {
        return REPLY_REFUSED;
    }
    return status ? REPLY_FAILED : REPLY_OK;
}

static struct reply read_reply(const struct connection *connection, struct arena *arena,
                               const struct command_result *result, const char *separator)
{
    struct reply reply = { .status = result->status };
    bool whole = read_sections(arena, result->out, separator, &reply.sections);
    reply_index(arena, &reply);
    if (whole && !result->status) {
        return reply;
    }
    reply.problem =
        result->status ? connection->transport->explain(arena, result) : "its answer was cut short";
    if (reply_kind_of(result->status) == REPLY_REFUSED) {
        reply.kind = REPLY_REFUSED;
    } else {
        bool lost = connection->transport->lost && connection->transport->lost(result);
        reply.kind = !result->status || lost ? REPLY_LOST : REPLY_FAILED;
    }
    return reply;
}

/* Did scripts_for_hosts make them from one script? */
static bool are_copies(const struct script *a, const struct script *b)
{
    return a->body.data == b->body.data && a->body.len == b->body.len && a->topics == b->topics &&
           a->launches.items == b->launches.items;
}

/* Adds the call that reads or writes the record of the last writer, if that is due on its host. */
static const struct script *with_writer_call(const struct connection *connection,
                                             struct arena *arena, const struct script *script)
{
    const struct writer_exchange *writer =
        connection->keeps_writer ? connection->context->writer : NULL;
    if (!writer || (writer->found && !writer->to_write) ||
        !text_equal(script->host, connection_controller(connection))) {
        return script;
    }
    struct script *longer = NEW(arena, struct script);
    *longer = *script;
    longer->body = (struct buf){ .arena = arena };
    shell_call(&longer->body, ARGV(connection->keeps_writer, text_or(writer->to_write, "")));
    buf_puts(&longer->body, buf_text(&script->body));
    return longer;
}

static void note_writer(struct writer_exchange *writer, const struct reply *reply)
{
    const char *found = reply_text(reply, "writer");
    if (found) {
        writer->found = text_dup(writer->arena, found);
        writer->to_write = text_equal(found, writer->to_write) ? NULL : writer->to_write;
    }
}

struct reply *remote_run_all(struct connection *connection, struct arena *arena,
                             struct scripts scripts)
{
    const char *separator = random_hex(arena, 24);
    const char *ready = strf(arena, "%s-ready", separator);
    struct command *commands = NEW_ARRAY(arena, struct command, scripts.len);
    struct visit *visits = NEW_ARRAY(arena, struct visit, scripts.len);
    const char *shared =
        scripts.len > 1 ? script_functions(connection, arena, scripts.items) : NULL;
    for (size_t i = 0; i < scripts.len; i++) {
        const struct script *script = with_writer_call(connection, arena, &scripts.items[i]);
        commands[i] = connection->transport->reach(connection, arena, script->host, script->fresh);
        commands[i].keep_after = commands[i].kept && script->keeps_shell ? ready : NULL;
        visits[i] = (struct visit){ connection, script, separator,
                                    are_copies(scripts.items, script) ? shared : NULL,
                                    commands[i].keep_after };
        commands[i].make_input = framed_text;
        commands[i].input_argument = &visits[i];
        commands[i].timeout_ms = script->timeout_seconds * 1000;
    }
    const struct command_result *results = command_run_all(arena, commands, scripts.len, FAN_OUT);
    struct reply *replies = NEW_ARRAY(arena, struct reply, scripts.len);
    for (size_t i = 0; i < scripts.len; i++) {
        replies[i] = read_reply(connection, arena, &results[i], separator);
        replies[i].host = scripts.items[i].host;
        if (visits[i].script != &scripts.items[i]) {
            note_writer(connection->context->writer, &replies[i]);
        }
    }
    return replies;
}

struct reply remote_run(struct connection *connection, struct arena *arena, struct script script)
{
    return *remote_run_all(connection, arena, (struct scripts){ &script, 1, 1 });
}

void reply_index(struct arena *arena, struct reply *reply)
{
    EACH (section, reply->sections) {
        map_put(arena, &reply->section_index, section->name, section);
    }
}

const struct section *reply_section(const struct reply *reply, const char *name)
{
    return map_get(&reply->section_index, name);
}

const char *reply_text(const struct reply *reply, const char *name)
{
    const struct section *section = reply_section(reply, name);
    return section && !section->status ? section->text : NULL;
}

const char *reply_trimmed(struct arena *arena, const struct reply *reply, const char *name)
{
    return text_trim(arena, text_or(reply_text(reply, name), ""));
}

struct outcome outcome_failed(struct arena *arena, const char *detail)
{
    return (struct outcome){ .result = RESULT_FAILED, .detail = text_dup(arena, detail) };
}

struct outcome reply_outcome(struct arena *arena, const struct reply *reply)
{
    switch (reply->kind) {
    case REPLY_OK:
        return (struct outcome){ .result = RESULT_DONE };
    case REPLY_REFUSED:
        return (struct outcome){
            .result = RESULT_REFUSED,
            .hold = reply->status == SCRIPT_REFUSED_FOR_JOBS ? HOLD_JOBS : HOLD_PROVIDER,
            .detail = reply->problem,
        };
    case REPLY_LOST:
        /* Every script is safe to repeat, so a later round can retry whatever is left undone. */
        return (struct outcome){
            .result = RESULT_REFUSED,
            .hold = HOLD_UNREACHABLE,
            .detail = strf(arena, "lost %s: %s", reply->host, reply->problem),
        };
    default:
        return (struct outcome){
            .result = RESULT_FAILED,
            .detail = reply->problem,
            .old_fault = reply->status == SCRIPT_OLD_FAULT,
        };
    }
}

static int weight_of(enum result result)
{
    static const int weights[] = {
        [RESULT_DONE] = 0,   [RESULT_UNKNOWN] = 1, [RESULT_REFUSED] = 2,
        [RESULT_FAILED] = 3, [RESULT_RUNNING] = 4,
    };
    return weights[result];
}

/* Each cause is told once. If there are too many to tell, the last line counts the other nodes. */
static void add_problem(struct arena *arena, struct outcome *total, const char *cause,
                        const char *detail)
{
    bool is_new = !strstr(total->detail, cause);
    if (is_new && total->nodes.len < MOST_PROBLEMS_TOLD) {
        total->detail = strf(arena, "%s\n%s", total->detail, detail);
        return;
    }
    total->unnamed++;
    if (is_new && !total->named) {
        total->named = total->detail;
    }
    if (total->named) {
        total->detail = strf(arena, "%s\nand %zu more", total->named, total->unnamed);
    }
}

void outcome_merge(struct arena *arena, struct outcome *total, const char *node,
                   struct outcome outcome)
{
    if (outcome.result == RESULT_DONE || weight_of(outcome.result) < weight_of(total->result)) {
        return;
    }
    const char *cause = text_or(outcome.detail, "no cause was given");
    const char *detail = strf(arena, "%s: %s", node, cause);
    if (outcome.result != total->result) {
        *total = outcome;
        total->detail = outcome.result == RESULT_RUNNING ? NULL : detail;
        total->nodes = (struct strings){ 0 };
        total->unnamed = 0;
        total->named = NULL;
    } else if (total->detail) {
        add_problem(arena, total, cause, detail);
    }
    PUSH(arena, &total->nodes, node);
}

struct outcome replies_outcome(struct arena *arena, const struct reply *replies, size_t count)
{
    struct outcome total = { .result = RESULT_DONE };
    for (size_t i = 0; i < count; i++) {
        outcome_merge(arena, &total, replies[i].host, reply_outcome(arena, &replies[i]));
    }
    return total;
}

struct outcome remote_change(struct connection *connection, struct arena *arena,
                             struct scripts scripts)
{
    return replies_outcome(arena, remote_run_all(connection, arena, scripts), scripts.len);
}

struct outcome on_controller(struct connection *connection, struct arena *arena,
                             struct script script)
{
    script.host = connection_controller(connection);
    const struct reply reply = remote_run(connection, arena, script);
    return reply_outcome(arena, &reply);
}
