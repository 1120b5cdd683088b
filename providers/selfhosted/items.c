#include "selfhosted/items.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/fs.h"
#include "base/json.h"
#include "base/shell.h"
#include "slurm/redact.h"
#include "slurm/secrets.h"

#define VOLUME_MARK "x-sconverge="
#define KEY_MARK "sconverge:"
#define SCRIPT_PREFIX "sconverge-"

enum {
    FSTAB_SOURCE,
    FSTAB_MOUNT,
    FSTAB_TYPE,
    FSTAB_OPTIONS,
    FSTAB_FIELDS
};

static const char *fstab_escape(struct arena *arena, const char *text)
{
    struct buf field = { .arena = arena };
    for (const char *at = text; *at; at++) {
        bool special = (unsigned char)*at <= ' ' || *at == '\\' || *at == '#';
        buf_printf(&field, special ? "\\%03o" : "%c", (unsigned char)*at);
    }
    return buf_text(&field);
}

static const char *fstab_unescape(struct arena *arena, const char *field)
{
    if (!strchr(field, '\\')) {
        return field;
    }
    struct buf text = { .arena = arena };
    for (const char *at = field; *at; at++) {
        char byte = *at;
        if (byte == '\\' && strspn(at + 1, "01234567") >= 3) {
            byte = (char)strtol(text_slice(arena, at + 1, 3), NULL, 8);
            at += 3;
        }
        buf_append(&text, &byte, 1);
    }
    return buf_text(&text);
}

/* The order of mount options can matter, so only "defaults", which says nothing, is dropped. */
static struct item make_volume(struct arena *arena, const char *name, const char *const *fields,
                               struct strings options)
{
    struct strings kept = { 0 };
    struct strings told = { 0 };
    EACH (option, options) {
        if (!text_equal(*option, "defaults") && !text_after(*option, VOLUME_MARK)) {
            PUSH(arena, &kept, *option);
            if (!text_equal(*option, "bind")) {
                PUSH(arena, &told, text_equal(*option, "ro") ? "read-only" : *option);
            }
        }
    }
    bool binds = strings_contain(kept, "bind");
    const char *source = fstab_unescape(arena, fields[FSTAB_SOURCE]);
    const char *type = binds ? "bind" : fields[FSTAB_TYPE];
    return (struct item){
        .subject = SUBJECT_VOLUME,
        .id = fields[FSTAB_MOUNT],
        .label = name,
        .value = strf(arena, "%s %s %s %s", fields[FSTAB_SOURCE], fields[FSTAB_MOUNT],
                      fields[FSTAB_TYPE], text_or(strings_join(arena, kept, ","), "defaults")),
        .shown = strf(arena, "%s%s%s at %s%s%s", type, text_equal(type, "tmpfs") ? "" : " ",
                      text_equal(type, "tmpfs") ? "" : source,
                      fstab_unescape(arena, fields[FSTAB_MOUNT]), told.len ? ", " : "",
                      strings_join(arena, told, ", ")),
        .source = source,
        .read_only = strings_contain(kept, "ro"),
    };
}

struct item volume_item(struct arena *arena, const struct volume *volume)
{
    bool binds = text_equal(volume->type, "bind");
    bool in_memory = text_equal(volume->type, "tmpfs");
    struct strings options = strings_split(arena, binds ? "bind" : "", ",");
    strings_append(arena, &options,
                   strings_split(arena, fstab_escape(arena, text_or(volume->options, "")), ","));
    if (volume->read_only && !strings_contain(options, "ro")) {
        PUSH(arena, &options, "ro");
    }
    const char *const fields[] = {
        fstab_escape(arena, in_memory ? "tmpfs" : text_or(volume->source, volume->name)),
        fstab_escape(arena, volume->mount),
        fstab_escape(arena, binds ? "none" : volume->type),
    };
    return make_volume(arena, volume->name, fields, options);
}

struct volume volume_item_parse(struct arena *arena, const struct item *item)
{
    const char **fields = strings_split(arena, item->value, " ").items;
    const struct strings options = strings_split(arena, fields[FSTAB_OPTIONS], ",");
    struct volume volume = {
        .name = item->label,
        .type = fstab_unescape(arena, fields[FSTAB_TYPE]),
        .source = fstab_unescape(arena, fields[FSTAB_SOURCE]),
        .mount = fstab_unescape(arena, fields[FSTAB_MOUNT]),
    };
    struct strings others = { 0 };
    for (size_t i = 0; i < options.len; i++) {
        if (text_equal(options.items[i], "bind")) {
            volume.type = "bind";
        } else if (text_equal(options.items[i], "ro") && i + 1 == options.len) {
            volume.read_only = true;
        } else if (!text_equal(options.items[i], "defaults")) {
            PUSH(arena, &others, fstab_unescape(arena, options.items[i]));
        }
    }
    volume.options = text_or(strings_join(arena, others, ","), NULL);
    volume.source = text_equal(volume.type, "tmpfs") ? NULL : volume.source;
    return volume;
}

static struct item check_mounted(struct arena *arena, struct item item, const char *mounted)
{
    struct strings points = strings_split(arena, mounted, "\n");
    const char *wanted = fstab_unescape(arena, item.id);
    EACH (point, points) {
        if (text_equal(fstab_unescape(arena, *point), wanted)) {
            return item;
        }
    }
    item.condition = ITEM_NOT_MOUNTED;
    item.shown = "not mounted";
    return item;
}

static bool names_path_on(const char *text, const struct item *volume)
{
    SCOPED_ARENA(arena);
    const struct strings paths = shell_paths(arena, text);
    bool names = false;
    EACH (path, paths) {
        names |= path_is_within(*path, volume->id);
    }
    return names;
}

const char *volume_named_by(const struct state *state, const struct item *volume)
{
    EACH (file, state->items) {
        if (file->subject == SUBJECT_FILE && names_path_on(file->value, volume)) {
            return file->label;
        }
    }
    EACH (setting, state->conf.globals) {
        if (names_path_on(setting->value, volume)) {
            return setting->key;
        }
    }
    return NULL;
}

bool volume_is_mounted(const struct item *item)
{
    return item->condition == ITEM_IN_ORDER;
}

void volume_items_read(struct arena *arena, const char *fstab, const char *mounted,
                       struct items *items)
{
    struct strings lines = strings_split(arena, fstab, "\n");
    EACH (line, lines) {
        struct strings fields = strings_split(arena, *line, " \t");
        if (fields.len < FSTAB_FIELDS || fields.items[0][0] == '#') {
            continue;
        }
        struct strings options = strings_split(arena, fields.items[FSTAB_OPTIONS], ",");
        EACH (option, options) {
            const char *name = text_after(*option, VOLUME_MARK);
            if (name) {
                struct item item = make_volume(arena, name, fields.items, options);
                PUSH(arena, items, mounted ? check_mounted(arena, item, mounted) : item);
            }
        }
    }
}

void volume_items_cover(struct arena *arena, const char *covered, struct items *items)
{
    struct strings points = strings_split(arena, covered, "\n");
    EACH (point, points) {
        struct item folder = {
            .subject = SUBJECT_VOLUME,
            .id = *point,
            .label = *point,
            .value = "",
            .shown = "a local folder",
            .condition = ITEM_PLAIN_FOLDER,
        };
        bool listed = false;
        EACH (item, *items) {
            if (item->subject == SUBJECT_VOLUME && text_equal(item->id, *point)) {
                folder.label = item->label;
                folder.read_only = item->read_only;
                *item = folder;
                listed = true;
            }
        }
        if (!listed) {
            PUSH(arena, items, folder);
        }
    }
}

const char *volume_line(struct arena *arena, const struct item *item)
{
    return strf(arena, "%s," VOLUME_MARK "%s 0 0", item->value, item->label);
}

bool volume_is_in_memory(const struct item *item)
{
    return strstr(item->value, " tmpfs ") || strstr(item->value, " ramfs ");
}

static struct item make_keys(struct arena *arena, struct strings lines)
{
    strings_sort_unique(&lines);
    struct strings names = { 0 };
    EACH (line, lines) {
        /* The end of the key tells a new key from an old one of the same label. */
        const char *mark = strstr(*line, " " KEY_MARK);
        int shown = mark - *line < 6 ? (int)(mark - *line) : 6;
        PUSH(arena, &names,
             strf(arena, "%s (...%.*s)", mark + strlen(" " KEY_MARK), shown, mark - shown));
    }
    strings_sort_unique(&names);
    return (struct item){
        .subject = SUBJECT_KEYS,
        .id = "keys",
        .label = "login",
        .value = strf(arena, "%s\n", strings_join(arena, lines, "\n")),
        .shown = strings_join(arena, names, ", "),
    };
}

struct item keys_item(struct arena *arena, struct ssh_keys keys)
{
    struct strings lines = { 0 };
    EACH (key, keys) {
        PUSH(arena, &lines,
             strf(arena, "%s " KEY_MARK "%s", key->key, fstab_escape(arena, key->label)));
    }
    return make_keys(arena, lines);
}

void keys_item_read(struct arena *arena, const char *authorized_keys, struct items *items)
{
    struct strings ours = { 0 };
    struct strings lines = strings_split(arena, authorized_keys, "\n");
    EACH (line, lines) {
        struct strings words = strings_split(arena, *line, " \t");
        if (words.len == 3 && words.items[0][0] != '#' && text_after(words.items[2], KEY_MARK)) {
            PUSH(arena, &ours, strings_join(arena, words, " "));
        }
    }
    if (ours.len) {
        PUSH(arena, items, make_keys(arena, ours));
    }
}

struct ssh_keys key_lines_parse(struct arena *arena, const char *lines)
{
    struct ssh_keys keys = { 0 };
    const struct strings each = strings_split(arena, lines, "\n");
    EACH (line, each) {
        const char *mark = strstr(*line, " " KEY_MARK);
        if (mark) {
            PUSH(arena, &keys,
                 { fstab_unescape(arena, mark + strlen(" " KEY_MARK)),
                   text_slice(arena, *line, (size_t)(mark - *line)) });
        }
    }
    return keys;
}

const char *key_line_base64(struct arena *arena, const char *line)
{
    struct strings words = strings_split(arena, line, " \t");
    return words.len >= 2 ? words.items[words.len - 2] : line;
}

const char *key_lines_without(struct arena *arena, const char *lines, const char *others)
{
    struct buf left = { .arena = arena };
    struct strings each = strings_split(arena, lines, "\n");
    EACH (line, each) {
        if (!strstr(text_or(others, ""), strf(arena, " %s ", key_line_base64(arena, *line)))) {
            buf_printf(&left, "%s\n", *line);
        }
    }
    return buf_text(&left);
}

bool image_item(struct arena *arena, const struct image *image, struct item *out)
{
    SCOPED(json_t) *json =
        json_pack("{ss* ss* ss*}", "name", image->name, "version", image->version, "id", image->id);
    *out = image_item_of(arena, json_to_text(arena, json));
    return json_object_size(json) > 0;
}

struct item image_item_of(struct arena *arena, const char *value)
{
    SCOPED(json_t) *json = json_loads(value, 0, NULL);
    struct strings parts = { 0 };
    const char *key = NULL;
    const json_t *part = NULL;
    json_object_foreach (json, key, part) {
        PUSH(arena, &parts, text_or(json_string_value(part), ""));
    }
    return (struct item){
        .subject = SUBJECT_IMAGE,
        .id = "image",
        .label = "image",
        .value = value,
        .shown = text_or(strings_join(arena, parts, " "), "unset"),
    };
}

const char *image_version(struct arena *arena, const char *value)
{
    SCOPED(json_t) *json = json_loads(text_or(value, ""), 0, NULL);
    return text_or(json_get_text(arena, json, "version"), "");
}

struct item file_item(struct arena *arena, const char *name, const char *text)
{
    size_t lines = 0;
    for (const char *at = text; (at = strchr(at, '\n')); at++) {
        lines++;
    }
    /* Show no hash of a file with a password: a reader of the plan could test guesses with it. */
    bool guessable = text_ends_with(name, ".conf") && slurm_text_secret_line(text);
    SCOPED_ARENA(scratch);
    const char *hidden = guessable ? "with a password" : NULL;
    hidden = !hidden && redact_text(scratch, text).cut.len ? "may hold a secret" : hidden;
    return (struct item){
        .subject = SUBJECT_FILE,
        .id = name,
        .label = file_is_script(name) ? strf(arena, "scripts.%s", text_after(name, SCRIPT_PREFIX))
                                      : name,
        .value = text,
        .shown = strf(arena, "%s (%s)", text_count(arena, lines, "line"),
                      hidden ? hidden : digest_short(arena, text, 7)),
    };
}

const char *script_file_name(struct arena *arena, const char *script)
{
    return strf(arena, SCRIPT_PREFIX "%s", script);
}

bool file_is_script(const char *name)
{
    return text_after(name, SCRIPT_PREFIX) != NULL;
}

struct item item_unproven(struct arena *arena, struct item item)
{
    item.shown = strf(arena, "%s (changed, not proven)", item.shown);
    item.condition = ITEM_UNPROVEN;
    return item;
}
