#include "store/move.h"

#include <stdio.h>

#include "store/shared.h"

/* PostgreSQL takes 65,535 parameters in a statement. */
enum {
    BATCH_VALUES = 4000,
    BATCH_BYTES = 4 * 1024 * 1024
};

struct move {
    struct arena *arena;
    struct store *from, *to;
    move_addition *add;
    void *argument;
    size_t rows;
};

/* Rows that are yet to be inserted. */
struct batch {
    struct move *move;
    const char *insert; /* the statement up to its values */
    struct arena *arena;
    struct strings values;
    size_t columns, bytes;
};

static int insert_batch(struct batch *batch, struct error *err)
{
    struct buf sql = { .arena = batch->arena };
    buf_puts(&sql, batch->insert);
    for (size_t i = 0; i < batch->values.len; i++) {
        buf_puts(&sql, i % batch->columns ? ",?" : i ? "),(?" : "(?");
    }
    buf_puts(&sql, ")");
    int status = batch->values.len
                     ? store_run(batch->move->to, buf_text(&sql), batch->values.items, err)
                     : 0;
    arena_free(batch->arena);
    *batch = (struct batch){ batch->move, batch->insert, arena_new(), .columns = batch->columns };
    return status;
}

static int add_row(void *argument, struct strings row, struct error *err)
{
    struct batch *batch = argument;
    EACH (value, row) {
        PUSH(batch->arena, &batch->values, text_dup(batch->arena, *value));
        batch->bytes += strlen(text_or(*value, ""));
    }
    batch->move->rows++;
    return batch->values.len < BATCH_VALUES && batch->bytes < BATCH_BYTES
               ? 0
               : insert_batch(batch, err);
}

/* Rows keep their ids, so the next id of a table that numbers them must come after those. */
static int continue_numbering(struct move *move, const char *table, struct error *err)
{
    struct rows numbered = { 0 };
    if (store_query(move->to, move->arena,
                    "SELECT attname FROM pg_attribute"
                    " WHERE attrelid = to_regclass(?) AND attidentity <> ''",
                    ARGV(table), &numbered, err) < 0) {
        return -1;
    }
    EACH (row, numbered) {
        const char *sql =
            strf(move->arena, "SELECT setval(pg_get_serial_sequence(?, ?), max(%s)) FROM %s",
                 row->items[0], table);
        if (store_run(move->to, sql, ARGV(table, row->items[0]), err) < 0) {
            return -1;
        }
    }
    return 0;
}

static int copy_table(struct move *move, const char *table, struct error *err)
{
    struct arena *arena = move->arena;
    struct rows columns = { 0 };
    struct rows existing = { 0 };
    if (store_query(move->from, arena, "SELECT name FROM pragma_table_info(?) ORDER BY cid",
                    ARGV(table), &columns, err) < 0 ||
        store_query(move->to, arena, strf(arena, "SELECT 1 FROM %s LIMIT 1", table), NULL,
                    &existing, err) < 0) {
        return -1;
    }
    if (existing.len) {
        return fail(
            err, ERR_INVALID,
            "%s is in use already (its table %s has rows), and two states cannot be merged: "
            "name an empty database",
            store_database(move->to)->name, table);
    }
    struct strings names = { 0 };
    EACH (column, columns) {
        PUSH(arena, &names, column->items[0]);
    }
    const char *list = strings_join(arena, names, ", ");
    struct batch batch = { move, strf(arena, "INSERT INTO %s (%s) VALUES ", table, list),
                           arena_new(), .columns = names.len };
    bool failed =
        store_each(move->from, strf(arena, "SELECT %s FROM %s ORDER BY rowid", list, table), NULL,
                   add_row, &batch, err) < 0 ||
        insert_batch(&batch, err) < 0;
    arena_free(batch.arena);
    return failed ? -1 : continue_numbering(move, table, err);
}

static int copy_tables(void *argument, struct error *err)
{
    struct move *move = argument;
    struct rows tables = { 0 };
    if (store_query(
            move->from, move->arena,
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'",
            NULL, &tables, err) < 0) {
        return -1;
    }
    EACH (table, tables) {
        if (copy_table(move, table->items[0], err) < 0) {
            return -1;
        }
    }
    return move->add(move->to, move->argument, err);
}

/* This holds SQLite's write lock. Whoever waits for it then finds that the file has moved. */
static int copy_and_rename(void *argument, struct error *err)
{
    struct move *move = argument;
    const char *path = store_database(move->from)->name;
    if (store_atomically(move->to, copy_tables, move, err) < 0) {
        return error_prefix(err, "nothing was moved");
    }
    return rename(path, strf(move->arena, "%s.moved", path)) < 0
               ? fail_errno(err, "the state was copied, so remove %s; it could not be renamed",
                            path)
               : 0;
}

int store_move(const char *state_dir, move_addition *add, void *argument, size_t *rows,
               struct error *err)
{
    SCOPED_ARENA(arena);
    SCOPED_STORE *from = NULL;
    SCOPED_STORE *to = NULL;
    if (store_open_file(state_dir, &from, err) < 0 || store_open_for_move(&to, err) < 0) {
        return -1;
    }
    struct move move = { .arena = arena, .from = from, .to = to, .add = add, .argument = argument };
    int status = store_atomically(from, copy_and_rename, &move, err);
    *rows = move.rows;
    return status;
}
