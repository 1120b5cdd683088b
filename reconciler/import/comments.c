/*
 * Finds a place in the spec for every comment of slurm.conf. A comment at the end of a line stays
 * with that line. A block of comments belongs to the line below it, unless a blank line parts it
 * from that one and it touches the line above. A file's opening block opens the spec.
 */
#include "import/importer.h"
#include "slurm/hostlist.h"
#include "slurm/secrets.h"
#include "yaml/write.h"

struct placer {
    struct importer *importer;
    struct arena *arena;
    struct strings block;         /* the comments read since the last line with a key */
    struct strings homeless;      /* those of lines that the spec lacks; the next key gets them */
    struct import_comments *last; /* of the line above `block`; NULL after a blank line */
};

static const char *place_name(struct arena *arena, enum comment_place place, const char *name)
{
    return strf(arena, "%u %s", place, place == AT_KEY ? text_lower(arena, name) : name);
}

const struct import_comments *import_comments_at(const struct importer *importer,
                                                 enum comment_place place, const char *name)
{
    static const struct import_comments none;
    const struct import_comments *found =
        map_get(&importer->comments, place_name(importer->arena, place, name));
    return found ? found : &none;
}

static struct import_comments *open_place(struct placer *placer, enum comment_place place,
                                          const char *name)
{
    const char *key = place_name(placer->arena, place, name);
    return MAP_ENTRY(placer->arena, &placer->importer->comments, key, struct import_comments);
}

/* The text as a YAML comment, with its "#" and without any secret. */
static const char *comment_text(struct placer *placer, const struct line *line, const char *text)
{
    struct arena *arena = placer->arena;
    const char *secret = slurm_find_likely_secret(text);
    if (secret) {
        import_warn(placer->importer, "hid what may be a secret in the comment at %s:%zu",
                    line->file, line->number);
        text = strf(arena, "%.*s(hidden)", (int)(secret - text), text);
    }
    text = text_trim(arena, strf(arena, "#%s", text));
    return yaml_escape_unprintable(arena, text_printable(arena, text, false));
}

static struct strings comments_of(struct placer *placer, const struct line *line)
{
    struct strings texts = { 0 };
    char *rest = text_dup(placer->arena, line->comment);
    while (rest) {
        const char *text = strsep(&rest, "\n");
        if (!text_equal(text_after(text, " "), partition_mark_comment(MARK_KEPT))) {
            PUSH(placer->arena, &texts, comment_text(placer, line, text));
        }
    }
    return texts;
}

static void move(struct arena *arena, struct strings *to, struct strings *from)
{
    strings_append(arena, to, *from);
    from->len = 0;
}

/* *shared says that the set has nodes from other lines too. */
static struct import_comments *place_of_nodes(struct placer *placer, const char *hosts,
                                              bool *shared)
{
    struct strings names = { 0 };
    struct error ignored;
    if (text_equal_nocase(hosts, "DEFAULT")) {
        return open_place(placer, AT_SECTION, "nodeSets");
    }
    if (hostlist_expand(placer->arena, hosts, &names, &ignored) < 0 || !names.len) {
        return NULL;
    }
    const struct import_set *set = map_get(&placer->importer->sets_by_node, names.items[0]);
    *shared = set && set->nodes.len != names.len;
    return set ? open_place(placer, AT_NODE_SET, set->name) : NULL;
}

/* NULL if the spec lacks the line. *shared says that other lines have the same place. */
static struct import_comments *place_of(struct placer *placer, struct setting first, bool *shared)
{
    const struct importer *importer = placer->importer;
    if (text_equal_nocase(first.key, "NodeName")) {
        return place_of_nodes(placer, first.value, shared);
    }
    if (text_equal_nocase(first.key, "PartitionName")) {
        if (text_equal_nocase(first.value, "DEFAULT")) {
            return open_place(placer, AT_SECTION, "partitions");
        }
        return conf_find_partition(&importer->conf, first.value)
                   ? open_place(placer, AT_PARTITION, first.value)
                   : NULL;
    }
    const struct slurm_key *key = slurm_key_find(KEY_GLOBAL, first.key);
    const char *name = map_get(&importer->new_keys, text_lower(placer->arena, first.key));
    name = text_or(name, key ? slurm_key_targets(key).items[0] : first.key);
    const size_t lines = settings_get_all(placer->arena, importer->conf.globals, name).len;
    *shared = lines > 1 && key;
    return lines ? open_place(placer, AT_KEY, name) : NULL;
}

static void place_line(struct placer *placer, const struct line *line, struct setting first)
{
    struct arena *arena = placer->arena;
    struct strings beside = comments_of(placer, line);
    bool shared = false;
    struct import_comments *place = place_of(placer, first, &shared);
    struct strings *above = place ? &place->above : &placer->homeless;
    if (place) {
        move(arena, above, &placer->homeless);
    }
    if ((!place || shared) && placer->block.len + beside.len) {
        const char *label = place ? strf(arena, " At %s=%s:", first.key, first.value)
                                  : strf(arena, " At %s, which is not in this spec:", first.key);
        PUSH(arena, above, comment_text(placer, line, label));
    }
    move(arena, above, &placer->block);
    if (place && !shared && !place->beside && beside.len == 1) {
        place->beside = beside.items[0];
    } else {
        move(arena, above, &beside);
    }
    placer->last = place;
}

void import_place_comments(struct importer *importer)
{
    struct arena *arena = importer->arena;
    struct placer placer = { .importer = importer, .arena = arena };
    placer.last = open_place(&placer, AT_SECTION, "start");
    EACH (line, importer->request->lines) {
        struct settings pairs = { 0 };
        struct error ignored;
        if (!line_is_include(line->text) && line_split(arena, line->text, &pairs, &ignored) == 0 &&
            pairs.len) {
            place_line(&placer, line, pairs.items[0]);
        } else if (line->comment) {
            strings_append(arena, &placer.block, comments_of(&placer, line));
        } else {
            if (placer.last && !line_is_include(line->text)) {
                move(arena, &placer.last->below, &placer.block);
            }
            placer.last = NULL;
        }
    }
    struct import_comments *end = open_place(&placer, AT_SECTION, "end");
    move(arena, &end->above, &placer.homeless);
    move(arena, placer.last ? &placer.last->below : &end->above, &placer.block);
}
