#include "slurm/live.h"

#include <string.h>

#include "slurm/hostlist.h"

static int unreadable(struct arena *arena, const char *what, const char *line, struct error *err)
{
    return fail(err, ERR_PROVIDER, "cannot read Slurm's %s at \"%s\"", what,
                text_printable(arena, strf(arena, "%.80s", line), false));
}

static int cut_off(const char *what, struct error *err)
{
    return fail(err, ERR_PROVIDER, "Slurm's %s is cut off", what);
}

/*
 * The first value of a key wins, so that text such as a Comment later in the record cannot replace
 * it. Nodes are many, and their fields are only looked up, so there a later value is not dropped.
 */
static void add_field(struct arena *arena, struct settings *fields, enum key_scope scope,
                      const char *name, const char *value)
{
    const struct slurm_key *key = slurm_key_find(scope, name);
    if (scope == KEY_NODE || !settings_get(*fields, name)) {
        PUSH(arena, fields,
             (struct setting){ key ? key->name : name, text_equal(value, "(null)") ? "" : value });
    }
}

/* Adds each Key=value among the words. Cuts the text up, and keeps pointers into it. */
static void add_fields(struct arena *arena, struct settings *fields, enum key_scope scope,
                       char *text, const char *separators)
{
    for (char *word; (word = strsep(&text, separators));) {
        const char *name = strsep(&word, "=");
        if (word) {
            add_field(arena, fields, scope, name, word);
        }
    }
}

static int expand_sorted(struct arena *arena, const char *text, struct strings *nodes,
                         struct error *err)
{
    if (hostlist_expand(arena, text, nodes, err) < 0) {
        err->kind = ERR_PROVIDER;
        return -1;
    }
    hostlist_sort(nodes);
    return 0;
}

int live_parse_config(struct arena *arena, const char *text, struct settings *out,
                      struct error *err)
{
    struct settings config = { 0 };
    /* The sections after the first blank line are those of other files, such as cgroup.conf. */
    char *rest = text_dup(arena, text);
    for (char *line; (line = strsep(&rest, "\n")) && rest && *line;) {
        const char *name = strsep(&line, "=");
        if (line) {
            add_field(arena, &config, KEY_GLOBAL, text_trim(arena, name), text_trim(arena, line));
        }
    }
    if (!config.len && *text) {
        return unreadable(arena, "configuration", text, err);
    }
    /*
     * scontrol sorts the keys, and every release prints this one near the end. Without it, the
     * output was cut off.
     */
    if (!text_ends_with(text, "\n") || !settings_get(config, "SLURM_VERSION") ||
        !settings_get(config, "WaitTime")) {
        return cut_off("configuration", err);
    }
    *out = config;
    return 0;
}

/* An unknown flag is ignored. An unknown base state is an error, because it could matter. */
static bool read_node_state(struct arena *arena, const char *state, unsigned *flags)
{
    static const struct {
        const char *word;
        unsigned flags;
        bool base;
    } words[] = {
        { "IDLE", 0, true },
        { "ALLOCATED", NODE_BUSY, true },
        { "MIXED", NODE_BUSY, true },
        { "DOWN", NODE_DOWN, true },
        { "ERROR", NODE_DOWN, true },
        { "FUTURE", NODE_FUTURE, true },
        { "UNKNOWN", NODE_UNKNOWN, true },
        { "COMPLETING", NODE_BUSY, false },
        { "DRAIN", NODE_DRAIN, false },
        { "DYNAMIC_FUTURE", NODE_DYNAMIC, false },
        { "DYNAMIC_NORM", NODE_DYNAMIC, false },
        { "FAIL", NODE_FAIL, false },
        { "INVALID_REG", NODE_INVALID, false },
        { "NOT_RESPONDING", NODE_NOT_RESPONDING, false },
        { "PLANNED", NODE_PLANNED, false },
        { "POWERED_DOWN", NODE_POWERED_DOWN, false },
        { "POWERING_DOWN", NODE_POWERED_DOWN, false },
        { "POWERING_UP", NODE_POWERED_DOWN, false },
    };
    struct strings parts = strings_split(arena, state, "+");
    bool has_base = false;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strings_contain(parts, words[i].word)) {
            *flags |= words[i].flags;
            has_base = has_base || words[i].base;
        }
    }
    return has_base;
}

static const char *without_author(struct arena *arena, const char *reason)
{
    const char *open = strrchr(reason, '[');
    bool stamped = open && open > reason && open[-1] == ' ' && strchr(open, '@') &&
                   text_ends_with(reason, "]");
    return stamped ? text_slice(arena, reason, (size_t)(open - 1 - reason)) : reason;
}

/*
 * `in_text` becomes true at Comment or Extra. An admin's text can have line breaks, so later lines
 * may be part of it.
 */
static void read_node_line(struct arena *arena, struct live_node *node, char *line, bool *in_text)
{
    static const struct {
        const char *start, *key;
        bool is_text;
    } whole_lines[] = {
        { "   AvailableFeatures=", "Features", false },
        { "   ActiveFeatures=", "ActiveFeatures", false },
        { "   Gres=", "Gres", false },
        { "   OS=", "OS", false },
        { "   Comment=", "Comment", true },
        { "   Extra=", "Extra", true },
    };
    const char *reason = text_after(line, "   Reason=");
    if (reason && !*in_text) {
        node->reason = without_author(arena, reason);
        *in_text = true;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(whole_lines); i++) {
        const char *value = text_after(line, whole_lines[i].start);
        if (value) {
            add_field(arena, &node->reported, KEY_NODE, whole_lines[i].key, value);
            *in_text = *in_text || whole_lines[i].is_text;
            return;
        }
    }
    if (!*in_text) {
        add_fields(arena, &node->reported, KEY_NODE, line, " ");
    }
}

/*
 * Without slurmdbd, Slurm 23.11 to 25.11 keep a node's Reason after it is resumed, and append the
 * next one to it. nodes.sh leaves "resumed by sconverge" there.
 */
static void drop_old_reason(struct live_node *node)
{
    const char *appended = text_after(node->reason, "resumed by sconverge : ");
    if (!(node->flags & (NODE_DRAIN | NODE_DOWN | NODE_FAIL | NODE_INVALID))) {
        node->reason = NULL;
    } else if (appended) {
        node->reason = appended;
        node->flags |= NODE_REASON_APPENDED;
    }
}

static int read_node(struct arena *arena, char *record, struct live_node *node, struct error *err)
{
    bool in_text = false;
    for (char *line; (line = strsep(&record, "\n"));) {
        read_node_line(arena, node, line, &in_text);
    }
    EACH (field, node->reported) {
        field->key = text_equal(field->key, "CPUTot") ? "CPUs" : field->key;
    }
    node->name = settings_get(node->reported, "NodeName");
    node->state = settings_get(node->reported, "State");
    if (!read_node_state(arena, node->state, &node->flags)) {
        return unreadable(arena, "list of nodes",
                          strf(arena, "NodeName=%s State=%s", node->name, text_or(node->state, "")),
                          err);
    }
    drop_old_reason(node);
    return 0;
}

int64_t live_node_number(const struct live_node *node, const char *key, int64_t fallback)
{
    int64_t number = 0;
    return node && text_to_int(settings_get(node->reported, key), &number) ? number : fallback;
}

/* Ends the record at *rest, and moves on to the next, or to NULL. */
static char *take_node_record(char **rest)
{
    char *record = *rest;
    *rest = NULL;
    for (char *at = record; (at = strchr(at, '\n')); at++) {
        if (text_after(at, "\n\nNodeName=")) {
            *at = '\0';
            *rest = at + 2;
            break;
        }
    }
    return record;
}

int live_parse_nodes(struct arena *arena, const char *text, struct live_nodes *out,
                     struct error *err)
{
    struct live_nodes nodes = { 0 };
    bool none = text_equal(text, "No nodes in the system\n");
    if (!none && *text && !text_after(text, "NodeName=")) {
        return unreadable(arena, "list of nodes", text, err);
    }
    if (!none && !text_ends_with(text, "\n\n")) {
        return cut_off("list of nodes", err);
    }
    struct map seen = { 0 };
    for (char *rest = none ? NULL : text_dup(arena, text); rest;) {
        const size_t fields = nodes.len ? nodes.items[0].reported.len : 0;
        struct live_node node = { .reported = { NEW_ARRAY(arena, struct setting, fields), 0,
                                                fields } };
        if (read_node(arena, take_node_record(&rest), &node, err) < 0) {
            return -1;
        }
        if (map_get(&seen, node.name)) {
            return fail(err, ERR_PROVIDER,
                        "Slurm lists node %s twice; does a node's Comment or Extra hold a record?",
                        text_printable(arena, node.name, false));
        }
        map_put(arena, &seen, node.name, node.name);
        PUSH(arena, &nodes, node);
    }
    *out = nodes;
    return 0;
}

/* What `scontrol -o show` prints: a record on each line, starting with a name that may hold spaces.
 */
struct listing {
    const char *what, *none, *before_name, *after_name;
    enum key_scope scope;
};

struct record {
    const char *name;
    struct settings fields;
};

struct records {
    VEC(struct record);
};

static int read_records(struct arena *arena, const struct listing *listing, const char *text,
                        struct records *records, struct error *err)
{
    if (text_equal(text, listing->none)) {
        return 0;
    }
    if (!text_ends_with(text, "\n")) {
        return cut_off(listing->what, err);
    }
    struct strings lines = strings_split(arena, text, "\n");
    EACH (line, lines) {
        const char *name = text_after(*line, listing->before_name);
        const char *end = name ? strstr(name, listing->after_name) : NULL;
        if (end) {
            struct record record = { .name = text_slice(arena, name, (size_t)(end - name)) };
            add_fields(arena, &record.fields, listing->scope, text_dup(arena, end), " ");
            PUSH(arena, records, record);
        } else if (!records->len ||
                   !settings_get(records->items[records->len - 1].fields, "Comment")) {
            return unreadable(arena, listing->what, *line, err);
        }
    }
    return lines.len ? 0 : cut_off(listing->what, err);
}

/* Renames scontrol's fields to slurm.conf's keys, and translates its words for an unset value. */
static struct settings partition_settings(struct arena *arena, struct settings fields)
{
    static const struct setting unset[] = {
        { "QOS", "N/A" },
        { "DefaultTime", "NONE" },
        { "OverTimeLimit", "NONE" },
        { "SelectTypeParameters", "NONE" },
    };
    EACH (field, fields) {
        for (size_t i = 0; i < COUNT_OF(unset); i++) {
            if (text_equal(field->key, unset[i].key) && text_equal(field->value, unset[i].value)) {
                field->value = "";
            }
        }
    }
    const char *job_defaults = settings_get(fields, "JobDefaults");
    if (job_defaults) {
        add_fields(arena, &fields, KEY_PARTITION, text_dup(arena, job_defaults), ",");
        add_field(arena, &fields, KEY_PARTITION, "DefCPUPerGPU", "");
        add_field(arena, &fields, KEY_PARTITION, "DefMemPerGPU", "");
    }
    add_field(arena, &fields, KEY_PARTITION, "Alternate", "");
    add_field(arena, &fields, KEY_PARTITION, "TRESBillingWeights", "");
    return fields;
}

int live_parse_partitions(struct arena *arena, const char *text, struct live_partitions *out,
                          struct error *err)
{
    static const struct listing listing = { "list of partitions", "No partitions in the system\n",
                                            "PartitionName=", " AllowGroups=", KEY_PARTITION };
    struct records records = { 0 };
    if (read_records(arena, &listing, text, &records, err) < 0) {
        return -1;
    }
    struct live_partitions partitions = { 0 };
    struct map seen = { 0 };
    EACH (record, records) {
        if (map_get(&seen, record->name)) {
            return fail(err, ERR_PROVIDER, "Slurm lists partition %s twice",
                        text_printable(arena, record->name, false));
        }
        map_put(arena, &seen, record->name, record->name);
        struct live_partition partition = {
            .name = record->name,
            .state = settings_get(record->fields, "State"),
            .reported = partition_settings(arena, record->fields),
        };
        const char *nodes = settings_get(record->fields, "Nodes");
        if (!nodes || !partition.state || !settings_get(record->fields, "TotalNodes")) {
            return cut_off(listing.what, err);
        }
        if (expand_sorted(arena, nodes, &partition.nodes, err) < 0) {
            return error_prefix(err, "partition %s", text_printable(arena, record->name, false));
        }
        PUSH(arena, &partitions, partition);
    }
    *out = partitions;
    return 0;
}

int live_parse_reservations(struct arena *arena, const char *text, struct reservations *out,
                            struct error *err)
{
    static const struct listing listing = { "list of reservations",
                                            "No reservations in the system\n",
                                            "ReservationName=", " StartTime=", KEY_NODESET };
    struct records records = { 0 };
    if (read_records(arena, &listing, text, &records, err) < 0) {
        return -1;
    }
    struct reservations reservations = { 0 };
    EACH (record, records) {
        const char *nodes = settings_get(record->fields, "Nodes");
        const char *partition = settings_get(record->fields, "PartitionName");
        if (!nodes || !partition || !settings_get(record->fields, "State")) {
            return cut_off(listing.what, err);
        }
        struct reservation reservation = { .name = record->name };
        reservation_read_fields(arena, record->fields, &reservation);
        if (expand_sorted(arena, nodes, &reservation.nodes, err) < 0) {
            return error_prefix(err, "reservation %s", text_printable(arena, record->name, false));
        }
        PUSH(arena, &reservations, reservation);
    }
    *out = reservations;
    return 0;
}
