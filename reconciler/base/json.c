#include "base/json.h"

json_t *json_from_text(const char *text)
{
    json_t *json = text ? json_string(text) : json_null();
    if (!json) {
        SCOPED_ARENA(arena);
        json = json_string(text_printable(arena, text, true));
    }
    return json;
}

json_t *json_from_strings(struct strings list)
{
    json_t *array = json_array();
    EACH (text, list) {
        json_array_append_new(array, json_from_text(*text));
    }
    return array;
}

const char *json_get_text(struct arena *arena, const json_t *object, const char *key)
{
    return text_dup(arena, json_string_value(json_object_get(object, key)));
}

struct strings json_get_strings(struct arena *arena, const json_t *object, const char *key)
{
    struct strings list = { 0 };
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach (json_object_get(object, key), i, item) {
        if (json_is_string(item)) {
            PUSH(arena, &list, text_dup(arena, json_string_value(item)));
        }
    }
    return list;
}

int64_t json_get_int(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool json_get_bool(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static int append_json(const char *bytes, size_t len, void *buf)
{
    buf_append(buf, bytes, len);
    return 0;
}

char *json_to_text(struct arena *arena, const json_t *json)
{
    struct buf text = { .arena = arena };
    buf_puts(&text, "");
    json_dump_callback(json, append_json, &text, JSON_COMPACT | JSON_ENCODE_ANY);
    return text.data;
}
