#include "slurm/sacctmgr_writer.h"

#include "base/shell.h"

enum {
    MOST_NAMES = 400 /* of 255 bytes each, they fit the 128 KiB that Linux allows one argument */
};

/* One command, for all the records that need it. */
struct shared_command {
    struct strings words;
    struct strings names; /* they go after the third word, such as "name=" */
};

void writer_next_phase(struct sacctmgr_writer *writer)
{
    writer->open = (struct map){ 0 };
}

void writer_add(struct sacctmgr_writer *writer, struct strings words, const char *name)
{
    struct arena *arena = writer->arena;
    const char *key = strings_join(arena, words, "\n");
    struct shared_command *command = map_get(&writer->open, key);
    if (!command || command->names.len == MOST_NAMES) {
        command = NEW(arena, struct shared_command);
        command->words = words;
        map_put(arena, &writer->open, key, command);
        PUSH(arena, &writer->commands, command);
    }
    PUSH(arena, &command->names, name);
}

struct sacctmgr_commands writer_finish(const struct sacctmgr_writer *writer)
{
    struct arena *arena = writer->arena;
    struct sacctmgr_commands commands = { 0 };
    EACH (each, writer->commands) {
        struct strings words = (*each)->words;
        words.items[2] =
            strf(arena, "%s%s", words.items[2], strings_join(arena, (*each)->names, ","));
        PUSH(arena, &commands, words);
    }
    return commands;
}

struct strings command_start(struct arena *arena, const char *verb, const char *entity)
{
    struct strings words = { 0 };
    PUSH(arena, &words, verb);
    PUSH(arena, &words, entity);
    PUSH(arena, &words, "name=");
    return words;
}

struct strings writer_selecting(const struct sacctmgr_writer *writer, const char *verb,
                                const struct record *record)
{
    static const char *const entities[] = { "qos", "account", "user", "user" };
    struct arena *arena = writer->arena;
    struct strings words = command_start(arena, verb, entities[record->kind]);
    if (record->kind != RECORD_QOS) {
        PUSH(arena, &words, strf(arena, "cluster=%s", writer->current->cluster));
    }
    if (record->account) {
        PUSH(arena, &words, strf(arena, "account=%s", record->account));
    }
    if (record->account && (record->partition || !text_equal(verb, "add"))) {
        PUSH(arena, &words, strf(arena, "partition=%s", text_or(record->partition, "\"\"")));
    }
    return words;
}

/* sacctmgr merges a list of TRES into the old one, so those that go must be named. */
static const char *tres_change(struct arena *arena, const char *old, const char *new)
{
    struct strings items = strings_split(arena, new, ",");
    struct tres_list before = tres_split(arena, old);
    struct tres_list after = tres_split(arena, new);
    EACH (tres, before) {
        if (tres_count(after, tres->name) < 0) {
            PUSH(arena, &items, strf(arena, "%s=-1", tres->name));
        }
    }
    return strings_join(arena, items, ",");
}

const char *command_assignment(struct arena *arena, const struct record *record,
                               enum record_key key, const char *old, const char *new)
{
    if (record_keys[key].type == ACCT_TYPE_TRES) {
        new = tres_change(arena, old, new);
    } else if (!new) {
        /* sacctmgr clears a list of QOS with an empty value, and a limit with -1. */
        bool lists_qos = key == ACCT_QOS || key == ACCT_PREEMPT;
        new = text_or(record_default(record, key), lists_qos ? "" : "-1");
    }
    return strf(arena, "%s=%s", record_keys[key].name, new);
}

void writer_modify(struct sacctmgr_writer *writer, const struct record *record,
                   struct strings assignments)
{
    if (assignments.len) {
        struct strings words = writer_selecting(writer, "modify", record);
        PUSH(writer->arena, &words, "set");
        strings_append(writer->arena, &words, assignments);
        writer_add(writer, words, record->name);
    }
}

void writer_modify_key(struct sacctmgr_writer *writer, const struct record *found,
                       enum record_key key, const char *value)
{
    struct strings assignments = { 0 };
    PUSH(writer->arena, &assignments,
         command_assignment(writer->arena, found, key, found->values[key], value));
    writer_modify(writer, found, assignments);
}

const char *sacctmgr_script(struct arena *arena, const char *program,
                            struct sacctmgr_commands commands)
{
    struct buf script = { .arena = arena };
    EACH (command, commands) {
        buf_puts(&script, program);
        EACH (word, *command) {
            buf_printf(&script, " %s", shell_quote(arena, *word));
        }
        buf_puts(&script, "\n");
    }
    return buf_text(&script);
}
