#include "slurm/gres_conf.h"

#include <ctype.h>
#include <inttypes.h>

#include "slurm/hostlist.h"

#define RESOURCE_KEYS                                                                              \
    "Name Type File Files MultipleFiles Count Cores CPUs Link Links Flags AutoDetect"

struct gres_parser {
    struct arena *arena;
    struct gres_conf conf;
    size_t number; /* of the line */
    size_t names;  /* how many node and device names have been expanded */
};

static void report(struct gres_parser *parser, bool fatal, const char *message, const char *hint)
{
    PUSH(parser->arena, &parser->conf.problems, { parser->number, message, hint, fatal });
    parser->conf.readable &= !fatal;
}

static bool expand(struct gres_parser *parser, const char *key, const char *list,
                   struct strings *names)
{
    struct error err;
    /* Only a warning, because Slurm accepts some lists that we find malformed. */
    if (parser->names > HOSTLIST_MAX_NAMES ||
        (text_equal(key, "NodeName") ? hostlist_expand : hostlist_expand_paths)(parser->arena, list,
                                                                                names, &err) < 0) {
        report(parser, false,
               strf(parser->arena, "cannot read %s: %s", key,
                    parser->names > HOSTLIST_MAX_NAMES ? "too many names" : err.message),
               "write a range as in gpu[0-3,6]");
        parser->conf.readable = false;
        return false;
    }
    parser->names += names->len;
    return true;
}

/* A number with an optional K, M, G, T or P, each of which may be followed by B or iB. */
static bool parse_count(const char *text, int64_t *count)
{
    static const char units[] = "KMGTP";
    SCOPED_ARENA(scratch);
    size_t digits = strspn(text, "0123456789");
    const char *unit = text[digits] ? strchr(units, toupper((unsigned char)text[digits])) : NULL;
    const char *rest = text + digits + (unit != NULL);
    bool decimal = unit && text_equal_nocase(rest, "B");
    bool valid = text_to_int(text_slice(scratch, text, digits), count) &&
                 (!*rest || decimal || (unit && text_equal_nocase(rest, "iB")));
    for (const char *at = units; valid && unit && at <= unit; at++) {
        valid = !__builtin_mul_overflow(*count, decimal ? 1000 : 1024, count);
    }
    return valid;
}

static void read_devices(struct gres_parser *parser, struct settings pairs, struct gres_line *line)
{
    struct arena *arena = parser->arena;
    const char *file = text_or(line_get(pairs, "File"), line_get(pairs, "Files"));
    const char *multiple = line_get(pairs, "MultipleFiles");
    const char *count = line_get(pairs, "Count");
    if (file && multiple) {
        report(parser, true, "File and MultipleFiles exclude each other", "keep one of them");
        return;
    }
    if ((file || multiple) &&
        !expand(parser, file ? "File" : "MultipleFiles", text_or(file, multiple), &line->files)) {
        return;
    }
    if (multiple && line->files.len < 2) {
        report(parser, true, "MultipleFiles names only one file", "use File");
    } else if (multiple) {
        line->files.items[0] = strings_join(arena, line->files, ",");
        line->files.len = 1;
    }
    line->count = line->files.len ? (int64_t)line->files.len : 1;
    /* For mps and shard, Count is the number of shares, not of devices. */
    bool shared = text_equal_nocase(line->name, "mps") || text_equal_nocase(line->name, "shard");
    if (count && !parse_count(count, &line->count)) {
        report(parser, true, strf(arena, "Count=%s is not a count", count),
               "write a whole number, with K, M or G after it if you like");
    } else if (!shared && line->files.len && line->count != (int64_t)line->files.len) {
        report(parser, true,
               strf(arena, "Count is %s, but the line has %s", count,
                    text_count(arena, line->files.len, "device")),
               "remove Count: Slurm counts the files");
    }
}

/* Appends the text so that line_read reads it back. */
static void write_escaped(struct buf *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        buf_printf(out, *at == '#' || *at == '\\' ? "\\%c" : "%c", *at);
    }
}

/* Appends Key=value, quoted so that line_split reads it back. */
static void write_pair(struct buf *out, const char *key, const char *value)
{
    bool quoted = !*value || (value[strcspn(value, " \t\r\v\f")] && !strchr(value, '"'));
    buf_printf(out, "%s%s=%s", out->len ? " " : "", key, quoted ? "\"" : "");
    write_escaped(out, value);
    buf_puts(out, quoted ? "\"" : "");
}

static const struct gres_line *read_resource(struct gres_parser *parser, struct settings pairs)
{
    struct arena *arena = parser->arena;
    struct gres_line *line = NEW(arena, struct gres_line);
    line->number = parser->number;
    line->name = line_get(pairs, "Name");
    line->type = line_get(pairs, "Type");
    line->count_only = strcasestr(text_or(line_get(pairs, "Flags"), ""), "CountOnly") != NULL;
    struct buf text = { .arena = arena };
    write_pair(&text, "Name", line->name);
    EACH (pair, pairs) {
        if (!text_equal_nocase(pair->key, "NodeName") && !text_equal_nocase(pair->key, "Name") &&
            !text_equal_nocase(pair->key, "AutoDetect")) {
            write_pair(&text, pair->key, pair->value);
        }
    }
    line->text = buf_text(&text);
    read_devices(parser, pairs, line);
    return line;
}

static void read_node_line(struct gres_parser *parser, struct settings pairs)
{
    struct arena *arena = parser->arena;
    const char *autodetect = line_get(pairs, "AutoDetect");
    const struct gres_line *line = line_get(pairs, "Name") ? read_resource(parser, pairs) : NULL;
    struct strings nodes = { 0 };
    if (!line && !autodetect) {
        report(parser, false, "Slurm ignores a line without Name", "add one, as in Name=gpu");
    }
    if (!expand(parser, "NodeName", pairs.items[0].value, &nodes)) {
        return;
    }
    hostlist_sort(&nodes);
    EACH (node, nodes) {
        struct gres_view *view = MAP_ENTRY(arena, &parser->conf.by_node, *node, struct gres_view);
        view->autodetect = text_or(view->autodetect, autodetect);
        if (line) {
            PUSH(arena, &view->lines, line);
        }
    }
}

static void read_pairs(struct gres_parser *parser, struct settings pairs)
{
    struct arena *arena = parser->arena;
    const struct setting first = pairs.items[0];
    bool autodetects = text_equal_nocase(first.key, "AutoDetect");
    const char *hint = NULL;
    const char *key = line_unknown_key(arena, (struct settings){ pairs.items, 1, 1 }, 0,
                                       "NodeName Name AutoDetect", &hint);
    if (key) {
        report(parser, true, strf(arena, "a line cannot start with \"%s\"", key), hint);
    } else if ((key = line_unknown_key(arena, pairs, 1, autodetects ? "" : RESOURCE_KEYS, &hint))) {
        report(parser, true, strf(arena, "\"%s\" is not a key after %s", key, first.key), hint);
    } else if (autodetects) {
        parser->conf.general.autodetect = text_or(first.value, NULL);
    } else if (text_equal_nocase(first.key, "Name")) {
        PUSH(arena, &parser->conf.general.lines, read_resource(parser, pairs));
    } else {
        read_node_line(parser, pairs);
    }
}

struct gres_conf gres_conf_parse(struct arena *arena, const char *text)
{
    struct gres_parser parser = { .arena = arena, .conf.readable = true, .number = 1 };
    for (const char *at = text_or(text, ""); *at;) {
        struct line line = { 0 };
        struct settings pairs = { 0 };
        struct error err;
        size_t count = line_read(arena, &at, &line);
        if (line_is_include(line.text)) {
            PUSH(arena, &parser.conf.includes, text_trim(arena, line.text));
        } else if (line_split(arena, line.text, &pairs, &err) < 0) {
            report(&parser, true, text_dup(arena, err.message),
                   "a line looks like Name=gpu File=/dev/nvidia[0-3]");
        } else if (pairs.len) {
            read_pairs(&parser, pairs);
        }
        parser.number += count;
    }
    return parser.conf;
}

/* Slurm reads the lines without NodeName first, wherever in the file they are. */
struct gres_view gres_conf_view(struct arena *arena, const struct gres_conf *conf, const char *node)
{
    const struct gres_view *own = map_get(&conf->by_node, node);
    if (!own) {
        return conf->general;
    }
    struct gres_view view = { .autodetect = text_or(own->autodetect, conf->general.autodetect) };
    EACH (line, conf->general.lines) {
        PUSH(arena, &view.lines, *line);
    }
    EACH (line, own->lines) {
        PUSH(arena, &view.lines, *line);
    }
    return view;
}

const char *gres_view_text(struct arena *arena, struct gres_view view)
{
    struct buf text = { .arena = arena };
    if (view.autodetect) {
        write_pair(&text, "AutoDetect", view.autodetect);
        buf_puts(&text, "\n");
    }
    EACH (line, view.lines) {
        buf_printf(&text, "%s\n", (*line)->text);
    }
    return buf_text(&text);
}

bool gres_view_detects(struct gres_view view)
{
    return view.autodetect && !text_equal_nocase(view.autodetect, "off");
}

const char *gres_view_devices(struct arena *arena, struct gres_view view, const char *gres)
{
    struct strings devices = { 0 };
    if (gres_view_detects(view) && gres_gpu_count(gres)) {
        PUSH(arena, &devices, text_lower(arena, view.autodetect));
    }
    EACH (each, view.lines) {
        const struct gres_line *line = *each;
        const char *kind =
            text_lower(arena, strf(arena, "%s:%s", line->name, text_or(line->type, "")));
        if (!gres_count(gres, line->name) && !gres_count(gres, text_lower(arena, line->name))) {
            continue;
        }
        EACH (file, line->files) {
            PUSH(
                arena, &devices,
                strf(arena, "%s %s %" PRId64, kind, *file, line->count / (int64_t)line->files.len));
        }
        if (!line->files.len) {
            PUSH(arena, &devices, strf(arena, "%s %" PRId64, kind, line->count));
        }
    }
    strings_sort_unique(&devices);
    return strings_join(arena, devices, "\n");
}

/* Checking a node */

static struct line_problem check_lines_agree(struct arena *arena, struct gres_view view,
                                             const char *types)
{
    struct strings known = strings_split(arena, text_lower(arena, text_or(types, "")), ", ");
    struct map firsts = { 0 };
    struct line_problem ignored = { 0 };
    EACH (each, view.lines) {
        const struct gres_line *line = *each;
        const char *name = text_lower(arena, line->name);
        const struct gres_line *first = map_get(&firsts, name);
        if (!strings_contain(known, name)) {
            ignored = (struct line_problem){
                line->number,
                strf(arena, "slurmd ignores \"%s\", which GresTypes lacks", line->name),
                "add it to GresTypes in slurmConf, or correct the name", false
            };
        } else if (!first) {
            map_put(arena, &firsts, name, line);
        } else if (!first->files.len != !line->files.len || !first->type != !line->type) {
            const char *key = !first->type != !line->type ? "Type" : "File";
            return (struct line_problem){
                line->number,
                strf(arena, "only one of lines %zu and %zu gives %s a %s", first->number,
                     line->number, line->name, key),
                strf(arena, "give %s on all of a node's lines for it, or on none", key), true
            };
        } else if (!line->files.len && !line->type) {
            return (struct line_problem){
                line->number, strf(arena, "line %zu has %s already", first->number, line->name),
                "keep one line, with the whole Count", true
            };
        }
    }
    return ignored;
}

/* One item of a Gres value, such as "gpu:a100:4". Slurm drops each GPU that has no device file. */
static struct line_problem check_gpus(struct arena *arena, struct gres_view view, const char *item)
{
    struct strings words = strings_split(arena, text_slice(arena, item, strcspn(item, "(")), ":");
    int64_t number = 0;
    bool typed = words.len > 1 && !text_equal(words.items[1], "no_consume") &&
                 (words.len > 2 || !parse_count(words.items[1], &number));
    const char *type = typed ? words.items[1] : NULL;
    int64_t wanted = gres_gpu_count(item);
    size_t found = 0;
    size_t place = 0;
    EACH (each, view.lines) {
        const struct gres_line *line = *each;
        if (!text_equal_nocase(line->name, "gpu")) {
            continue;
        }
        if (line->count_only) {
            return (struct line_problem){ 0 };
        }
        bool fits = !type || text_equal_nocase(line->type, type);
        found += fits ? line->files.len : 0;
        place = fits || !place ? line->number : place;
    }
    if ((int64_t)found >= wanted) {
        return (struct line_problem){ 0 };
    }
    return (struct line_problem){
        place,
        strf(arena, "Gres has %s, but the file has %s%s%s", item,
             text_count(arena, found, "GPU device"), type ? " of Type=" : "", text_or(type, "")),
        strf(arena,
             "Slurm would drain the node: list each device, as in Name=gpu%s%s "
             "File=/dev/nvidia[0-%" PRId64 "], or change Gres",
             type ? " Type=" : "", text_or(type, ""), wanted - 1),
        true
    };
}

struct line_problem gres_conf_check_node(struct arena *arena, const struct gres_conf *conf,
                                         const char *node, const char *gres, const char *types)
{
    if (!conf->readable) {
        return (struct line_problem){ 0 };
    }
    struct gres_view view = gres_conf_view(arena, conf, node);
    struct line_problem problem = check_lines_agree(arena, view, types);
    if (gres_view_detects(view) || conf->includes.len ||
        !strings_contain(strings_split(arena, types, ", "), "gpu")) {
        return problem;
    }
    struct strings items = strings_split(arena, gres, ",");
    EACH (item, items) {
        struct line_problem lack = check_gpus(arena, view, *item);
        problem = lack.message && !problem.fatal ? lack : problem;
    }
    return problem;
}

/* Mixing two files */

struct group {
    const char *lines;
    struct strings nodes;
};

struct groups {
    VEC(struct group *);
    struct map by_lines;
};

static void group_nodes(struct arena *arena, struct groups *groups, struct gres_conf conf,
                        bool with_general, struct strings nodes)
{
    conf.general = with_general ? conf.general : (struct gres_view){ 0 };
    EACH (node, nodes) {
        const char *lines = gres_view_text(arena, gres_conf_view(arena, &conf, *node));
        struct group *group = map_get(&groups->by_lines, lines);
        if (!group) {
            group = NEW(arena, struct group);
            group->lines = lines;
            map_put(arena, &groups->by_lines, lines, group);
            PUSH(arena, groups, group);
        }
        PUSH(arena, &group->nodes, *node);
    }
}

const char *gres_conf_mix(struct arena *arena, const struct gres_conf *old,
                          struct strings old_nodes, const struct gres_conf *new,
                          struct strings new_nodes)
{
    /*
     * If the lines without NodeName do not change, keep them as they are: dynamic nodes read only
     * those.
     */
    const char *general = gres_view_text(arena, new->general);
    bool general_changes = !text_equal(general, gres_view_text(arena, old->general));
    struct groups groups = { 0 };
    group_nodes(arena, &groups, *new, general_changes, new_nodes);
    group_nodes(arena, &groups, *old, general_changes, old_nodes);

    struct buf out = { .arena = arena };
    buf_puts(&out, "# Written by sconverge while some nodes have yet to change.\n");
    EACH (include, new->includes) {
        write_escaped(&out, *include);
        buf_puts(&out, "\n");
    }
    buf_puts(&out, general_changes ? "" : general);
    EACH (group, groups) {
        hostlist_sort(&(*group)->nodes);
        const char *nodes = hostlist_fold(arena, (*group)->nodes);
        struct strings lines = strings_split(arena, (*group)->lines, "\n");
        EACH (line, lines) {
            buf_printf(&out, "NodeName=%s %s\n", nodes, *line);
        }
    }
    return buf_text(&out);
}
