#include "spec/json.h"

#include "base/json.h"

const char *spec_to_text(struct arena *arena, const struct spec *spec)
{
    SCOPED(json_t) *json = spec_to_json(spec);
    return json_to_text(arena, json);
}

json_t *labels_to_json(struct named_texts labels)
{
    json_t *json = json_object();
    EACH (label, labels) {
        json_object_set_new(json, label->name, json_from_text(label->text));
    }
    return json;
}

struct named_texts labels_from_json(struct arena *arena, json_t *json)
{
    struct named_texts labels = { 0 };
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach (json, name, value) {
        PUSH(arena, &labels, { text_dup(arena, name), text_dup(arena, json_string_value(value)) });
    }
    return labels;
}
