/* `determined`. */

#include "spec/secret_fields.h"
#include "spec/tables.h"
#include "spec/types.h"

/* `master` is Determined's own language, so here YAML decides what type a scalar has. */

static void check_secrets(struct decoder *decoder, const struct tree *tree)
{
    EACH (entry, *tree) {
        if (master_key_is_secret(entry->key) && entry->value->kind != TREE_NULL) {
            struct secret_ref secret = { 0 };
            decoder->key = entry->key;
            type_read(decoder, &type_secret, entry->value, &secret);
        } else {
            check_secrets(decoder, entry->value);
        }
    }
}

static json_t *scalar_show(const struct tree *scalar);

/* A copy in which only numbers and booleans are plain. */
static const struct tree *typed(struct arena *arena, const struct tree *tree)
{
    struct tree *copy = tree_new(arena, tree->kind, tree->at);
    copy->text = tree->text;
    if (tree->kind == TREE_SCALAR) {
        json_t *json = scalar_show(tree);
        copy->plain = !json_is_string(json);
        json_decref(json);
    }
    EACH (entry, *tree) {
        tree_add(arena, copy,
                 (struct tree_entry){ entry->key, entry->at, .value = typed(arena, entry->value) });
    }
    return copy;
}

static bool master_read(struct decoder *decoder, const struct type *type, const struct tree *tree,
                        void *out)
{
    if (tree->kind != TREE_MAP) {
        return type_mismatch(decoder, type, tree);
    }
    check_secrets(decoder, tree);
    *(const struct tree **)out = typed(decoder->arena, tree);
    return true;
}

static json_t *scalar_show(const struct tree *scalar)
{
    const char *text = scalar->text;
    if (scalar->plain && (text_equal_nocase(text, "true") || text_equal_nocase(text, "false"))) {
        return json_boolean(text_equal_nocase(text, "true"));
    }
    json_t *number = scalar->plain ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    if (json_is_number(number)) {
        return number;
    }
    json_decref(number);
    return json_string(text);
}

static json_t *master_show(const struct type *type, const struct tree *tree, const void *value)
{
    if (tree->text) {
        return tree->kind == TREE_NULL ? json_null() : scalar_show(tree);
    }
    json_t *json = tree->kind == TREE_MAP ? json_object() : json_array();
    EACH (entry, *tree) {
        json_t *shown = master_show(type, entry->value, value);
        if (entry->key) {
            json_object_set_new(json, entry->key, shown);
        } else {
            json_array_append_new(json, shown);
        }
    }
    return json;
}

static const struct type type_master = {
    .expected = "a map of master.yaml's keys",
    .read = master_read,
    .show = master_show,
    .schema = "{\"type\": \"object\"}",
};

static const struct field admin_fields[] = {
    { "user", &type_name, offsetof(struct determined_user, name), .fallback = "admin",
      .doc = "A Determined administrator." },
    { "password", &type_secret, offsetof(struct determined_user, password), .required = true,
      .doc = "That administrator's password." },
    { 0 },
};
static const struct type type_admin = { RECORD_TYPE(admin_fields) };

static const struct field user_fields[] = {
    { "password", &type_secret, offsetof(struct determined_user, password),
      .doc = "The user's password in Determined." },
    { 0 },
};
static const struct type type_user = { RECORD_TYPE(user_fields) };
static const struct type type_users = { MAP_TYPE(struct determined_user, &type_name, &type_user) };

static const struct type type_command_name = { CHOICE_TYPE("restartLauncher", "restartMaster") };
static const struct type type_commands = {
    MAP_TYPE(struct named_text, &type_command_name, &type_line),
    .offset = offsetof(struct named_text, text),
};

#define OF(member) offsetof(struct determined, member)
static const struct field determined_fields[] = {
    { "host", &type_host, OF(host), .doc = "The machine that runs the master and the launcher." },
    { "url", &type_url, OF(url), .doc = "The master's address, as seen from `host`." },
    { "admin", &type_admin, OF(admin), .doc = "The account that manages Determined's users." },
    { "master", &type_master, OF(master), .doc = "Keys to merge into master.yaml." },
    { "users", &type_users, OF(users), .doc = "Determined's users, by name." },
    { "commands", &type_commands, OF(commands), .doc = "Shell lines that restart its services." },
    { 0 },
};

const struct type type_determined = { RECORD_TYPE(determined_fields) };
