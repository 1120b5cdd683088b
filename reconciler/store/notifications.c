#include "store/notifications.h"

int notifications_load(struct store *store, const char *prefix, json_t *states, struct error *err)
{
    SCOPED_ARENA(arena);
    struct rows rows = { 0 };
    if (store_query(store, arena,
                    "SELECT substr(topic, length(?1) + 1), state FROM announced"
                    " WHERE substr(topic, 1, length(?1)) = ?1 AND state != '' ORDER BY topic",
                    ARGV(prefix), &rows, err) < 0) {
        return -1;
    }
    EACH (row, rows) {
        json_object_set_new(states, row->items[0], json_from_text(row->items[1]));
    }
    return 0;
}

struct changes {
    struct store *store;
    const char *prefix;
    const json_t *states;
};

static int save_changes(void *argument, struct error *err)
{
    SCOPED_ARENA(arena);
    const struct changes *changes = argument;
    const char *topic = NULL;
    const json_t *value = NULL;
    json_object_foreach ((json_t *)changes->states, topic, value) {
        const char *state = json_string_value(value);
        if (store_run(changes->store,
                      text_or(state, NULL) ? "INSERT INTO announced VALUES (?1, ?2)"
                                             " ON CONFLICT (topic) DO UPDATE SET state = ?2"
                                           : "DELETE FROM announced WHERE topic = ?",
                      ARGV(strf(arena, "%s%s", changes->prefix, topic), state), err) < 0) {
            return -1;
        }
    }
    return 0;
}

int notifications_save(struct store *store, const char *prefix, const json_t *changes,
                       struct error *err)
{
    struct changes all = { store, prefix, changes };
    return json_object_size(changes) ? store_atomically(store, save_changes, &all, err) : 0;
}
