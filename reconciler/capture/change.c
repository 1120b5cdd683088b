#include "capture/change.h"

#include "slurm/grammar.h"
#include "slurm/secrets.h"
#include "slurm/value.h"
#include "yaml/write.h"

struct strings change_path_to(struct arena *arena, struct strings path, const char *key)
{
    path = strings_copy(arena, path);
    PUSH(arena, &path, key);
    return path;
}

const struct tree *change_find(const struct spec *spec, struct strings path)
{
    return tree_get_path(spec->tree, path);
}

struct spec_change *change_begin(struct capture *capture, const struct step *step)
{
    struct spec_change *change = NEW(capture->arena, struct spec_change);
    change->step = step;
    PUSH(capture->arena, &capture->changes, change);
    return change;
}

void change_put(struct capture *capture, struct spec_change *change, struct strings path,
                const struct tree *value)
{
    if (value || change_find(capture->spec, path)) {
        PUSH(capture->arena, change, { .path = path, .value = value });
    }
}

struct tree *change_scalar(struct arena *arena, const char *text)
{
    return tree_scalar(arena, text, (struct position){ 0 });
}

struct tree *change_list(struct arena *arena, struct strings items)
{
    struct tree *list = tree_new(arena, TREE_LIST, (struct position){ 0 });
    EACH (item, items) {
        tree_add(arena, list, (struct tree_entry){ .value = change_scalar(arena, *item) });
    }
    return list;
}

struct tree *change_map(struct arena *arena, struct settings settings)
{
    struct tree *map = tree_new(arena, TREE_MAP, (struct position){ 0 });
    EACH (setting, settings) {
        tree_add(
            arena, map,
            (struct tree_entry){ setting->key, .value = change_scalar(arena, setting->value) });
    }
    return map;
}

void change_put_text(struct capture *capture, struct spec_change *change, struct strings path,
                     const char *text)
{
    struct arena *arena = capture->arena;
    const struct tree *old = change_find(capture->spec, path);
    struct tree *value = text ? change_scalar(arena, text) : NULL;
    bool was_switch = old && (text_equal(old->text, "true") || text_equal(old->text, "false"));
    if (text && *text && old && old->kind == TREE_LIST && !strchr(text, ' ')) {
        value = change_list(arena, yaml_split_list(arena, text));
    } else if (was_switch && (text_equal(text, "YES") || text_equal(text, "NO"))) {
        value = change_scalar(arena, *text == 'Y' ? "true" : "false");
        value->plain = true;
    }
    change_put(capture, change, path, value);
}

void change_put_setting(struct capture *capture, struct spec_change *change, struct strings map,
                        enum key_scope scope, const char *key, const char *value)
{
    struct arena *arena = capture->arena;
    const struct strings path = change_path_to(arena, map, key);
    const struct slurm_key *known = slurm_key_find(scope, key);
    /* A key that DEFAULT or `plan` gives cannot be removed, only set to Slurm's default. */
    if (!value && !change_find(capture->spec, path)) {
        value = known ? known->grammar->unset : NULL;
        if (!value) {
            change->problem = strf(arena, "%s follows from another part of the spec", key);
            return;
        }
    }
    if (slurm_setting_holds_secret(key, value)) {
        change->problem = "it holds a secret, which would then be in git";
    } else if (value &&
               (strchr(value, '\n') || (known && slurm_key_repeats(known, 0) &&
                                        tree_count(change_find(capture->spec, path)) > 1))) {
        change_put(capture, change, path, change_list(arena, strings_split(arena, value, "\n")));
    } else if (value && known && slurm_key_repeats(known, 0)) {
        change_put(capture, change, path, change_scalar(arena, value));
    } else {
        change_put_text(capture, change, path, value);
    }
}

bool setting_is_unapplied(enum key_scope scope, const char *key, struct settings applied,
                          struct settings written, struct settings seen)
{
    SCOPED_ARENA(arena);
    const char *last = settings_get_lines(arena, applied, key);
    return !slurm_value_equal(scope, key, last, settings_get_lines(arena, written, key)) &&
           slurm_value_equal(scope, key, last, settings_get_lines(arena, seen, key));
}
