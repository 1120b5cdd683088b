/*
 * A dump has lines such as
 *
 *     Parent - 'physics'
 *     User - 'mei':DefaultAccount='astro':GrpTRES=gres/gpu:a100=2:Fairshare=1
 */
#include "import/dump.h"

#include "import/accounting.h"
#include "import/importer.h"
#include "slurm/sacctmgr_read.h"
#include "spec/accounting.h"
#include "spec/tables.h"

enum {
    LONGEST_NAME = 255,
    LONGEST_LINE = 1024 * 1024,
    MOST_KEYS_NOTED = 20,
    MOST_DEPTH = 100,
};

/* What sacctmgr prints for Fairshare=parent. */
#define SHARES_OF_PARENT "2147483647"

struct dump_reader {
    struct arena *arena;
    struct accounting *out;
    struct import_notes *notes;
    const char *parent;      /* of the lines that follow */
    struct map coordinators; /* by account, in lower case: a struct strings */
    struct strings left_out; /* keys that have been noted */
};

/* What follows "TYPE - ", or NULL. */
static const char *after_type(const char *line, const char *type)
{
    if (strncasecmp(line, type, strlen(type)) != 0) {
        return NULL;
    }
    const char *rest = line + strlen(type);
    rest += strspn(rest, " \t");
    return *rest == '-' ? rest + 1 : NULL;
}

bool dump_is_dump(const char *text)
{
    text += strspn(text, " \t\n");
    while (*text == '#') {
        text += strcspn(text, "\n");
        text += strspn(text, " \t\n");
    }
    const char *const *type = ARGV("Cluster", "Machine", "QOS", "Parent", "Account", "User");
    while (*type && !after_type(text, *type)) {
        type++;
    }
    return *type != NULL;
}

/* Splits at the colons outside quotes, up to a comment. */
static int split_line(struct arena *arena, const char *line, struct strings *pieces,
                      struct error *err)
{
    char quote = 0;
    for (const char *start = line, *at = line;; at++) {
        if (quote && !*at) {
            return fail(err, ERR_INVALID, "a quote is not closed");
        }
        if (quote) {
            quote = (char)(*at == quote ? 0 : quote);
        } else if (*at == '\'' || *at == '"') {
            quote = *at;
        } else if (!*at || *at == ':' || *at == '#') {
            PUSH(arena, pieces, text_slice(arena, start, (size_t)(at - start)));
            start = at + 1;
            if (*at != ':') {
                return 0;
            }
        }
    }
}

static const char *unquoted(struct arena *arena, const char *text)
{
    const char *trimmed = text_trim(arena, text);
    const size_t len = strlen(trimmed);
    const bool quoted = len > 1 && strchr("'\"", *trimmed) && trimmed[len - 1] == *trimmed;
    return quoted ? text_slice(arena, trimmed + 1, len - 2) : trimmed;
}

/* ACCT_KEY_COUNT if no spec has such a key. */
static enum record_key key_named(const char *name)
{
    const char *const *alias = import_field_type(&type_accounting, "qos")->item->aliases;
    for (; *alias; alias += 2) {
        name = text_equal_nocase(*alias, name) ? alias[1] : name;
    }
    enum record_key key = 0;
    while (key < ACCT_KEY_COUNT && !text_equal_nocase(record_keys[key].key, name)) {
        key++;
    }
    return key;
}

/* Does this part of a list of TRES end before the amount of its last item? */
static bool lacks_amount(const char *part)
{
    const char *last = strrchr(part, ',');
    return *part && !strchr(last ? last : part, '=');
}

/* The pieces after the name. sacctmgr does not quote the colon in "gres/gpu:a100=2". */
static int read_pairs(struct arena *arena, struct strings pieces, struct settings *pairs,
                      struct error *err)
{
    for (size_t i = 1; i < pieces.len; i++) {
        const char *piece = pieces.items[i];
        const char *key = text_trim(arena, text_slice(arena, piece, strcspn(piece, "=")));
        const char *part = strchr(piece, '=');
        if (!part && *key) {
            return fail(err, ERR_INVALID, "\"%s\" is not KEY=VALUE", text_head(arena, key, 40));
        }
        if (!part) {
            continue;
        }
        struct buf value = { .arena = arena };
        buf_puts(&value, ++part);
        const bool of_tres = strcasestr(key, "TRES") && strchr(part, '/');
        while (of_tres && lacks_amount(part) && i + 1 < pieces.len) {
            part = pieces.items[++i];
            buf_printf(&value, ":%s", part);
        }
        PUSH(arena, pairs, { key, unquoted(arena, buf_text(&value)) });
    }
    return 0;
}

static void note_left_out(struct dump_reader *reader, const char *key)
{
    if (reader->left_out.len < MOST_KEYS_NOTED && !strings_contain(reader->left_out, key)) {
        PUSH(reader->arena, &reader->left_out, key);
        PUSH(reader->arena, reader->notes,
             { true, strf(reader->arena, "left out %s, which sconverge does not manage",
                          text_head(reader->arena, key, 40)) });
    }
}

static void add_coordinator(struct dump_reader *reader, const char *user, const char *accounts)
{
    struct arena *arena = reader->arena;
    const struct strings names = strings_split(arena, text_lower(arena, accounts), ", ");
    EACH (name, names) {
        struct strings *users = MAP_ENTRY(arena, &reader->coordinators, *name, struct strings);
        PUSH(arena, users, user);
    }
}

static int set_value(struct arena *arena, struct record *record, enum record_key key,
                     const char *text, struct error *err)
{
    const enum record_value_type type = record_keys[key].type;
    if (!*text || (text_equal(text, "-1") && type != ACCT_TYPE_TEXT) ||
        text_equal(text, "(null)")) {
        return 0;
    }
    if (key == ACCT_FAIRSHARE && text_equal(text, SHARES_OF_PARENT)) {
        text = "parent";
    } else if (key == ACCT_PREEMPT_EXEMPT_TIME && !strpbrk(text, ":-")) {
        text = strf(arena, "0:%s", text); /* a dump has seconds, where a command has minutes */
    }
    if (sacctmgr_read_value(arena, record, key, text, err) < 0) {
        return fail(err, ERR_INVALID, "%s cannot be \"%s\"", record_keys[key].key,
                    text_head(arena, text, 40));
    }
    return 0;
}

static struct record *add_record(struct dump_reader *reader, enum record_kind kind,
                                 const char *name, const char *partition)
{
    struct record *record = record_new(reader->arena, kind, name,
                                       kind == RECORD_MEMBER ? reader->parent : NULL, partition);
    struct record *known = accounting_get(reader->out, record->id);
    if (!known) {
        accounting_add(reader->arena, reader->out, record);
    }
    return known ? known : record;
}

static bool is_name(const char *name)
{
    return *name && strlen(name) <= LONGEST_NAME && !strchr(name, ',');
}

static int read_record(struct dump_reader *reader, enum record_kind kind, const char *name,
                       struct settings pairs, struct error *err)
{
    static const unsigned tables[] = { [RECORD_QOS] = TABLE_QOS,
                                       [RECORD_ACCOUNT] = TABLE_ASSOCIATIONS | TABLE_ACCOUNTS,
                                       [RECORD_MEMBER] = TABLE_ASSOCIATIONS | TABLE_USERS };
    const char *partition =
        kind == RECORD_MEMBER ? text_or(settings_get(pairs, "Partition"), NULL) : NULL;
    if (partition && !is_name(partition)) {
        return fail(err, ERR_INVALID, "Partition must be one name");
    }
    struct record *record = add_record(reader, kind, name, partition);
    struct record *user =
        kind == RECORD_MEMBER ? add_record(reader, RECORD_USER, name, NULL) : NULL;
    EACH (pair, pairs) {
        const enum record_key key = key_named(pair->key);
        if (user && text_equal_nocase(pair->key, "Coordinator")) {
            add_coordinator(reader, name, pair->value);
        } else if (user && text_equal_nocase(pair->key, "Partition")) {
            continue;
        } else if (key == ACCT_KEY_COUNT || key == ACCT_PARENT || key == ACCT_COORDINATORS ||
                   !(record_keys[key].tables & tables[kind])) {
            note_left_out(reader, pair->key);
        } else if (set_value(reader->arena, record_keys[key].tables & TABLE_USERS ? user : record,
                             key, pair->value, err) < 0) {
            return -1;
        }
    }
    return 0;
}

/* A parent comes before its children, and no account comes twice, so there can be no cycle. */
static int read_account(struct dump_reader *reader, const char *name, struct settings pairs,
                        struct error *err)
{
    if (accounting_find(reader->out, RECORD_ACCOUNT, name)) {
        return fail(err, ERR_INVALID, "account %s is there twice", name);
    }
    struct record *account = add_record(reader, RECORD_ACCOUNT, name, NULL);
    record_set(account, ACCT_PARENT, reader->parent);
    SCOPED_ARENA(scratch);
    if (accounting_lineage(scratch, reader->out, account).len > MOST_DEPTH) {
        return fail(err, ERR_INVALID, "accounts may be at most %d deep", MOST_DEPTH);
    }
    return read_record(reader, RECORD_ACCOUNT, name, pairs, err);
}

static int read_line(struct dump_reader *reader, const char *line, struct error *err)
{
    struct arena *arena = reader->arena;
    const char *const *type =
        ARGV("Cluster", "Machine", "Parent", "Account", "Project", "User", "QOS");
    while (*type && !after_type(line, *type)) {
        type++;
    }
    struct strings pieces = { 0 };
    struct settings pairs = { 0 };
    if (!*type) {
        return fail(err, ERR_INVALID,
                    "it starts with none of Cluster, Parent, Account, User and QOS, and a dash");
    }
    if (split_line(arena, after_type(line, *type), &pieces, err) < 0 ||
        read_pairs(arena, pieces, &pairs, err) < 0) {
        return -1;
    }
    const char *name = unquoted(arena, pieces.items[0]);
    if (!is_name(name)) {
        return fail(err, ERR_INVALID, "it needs one name of up to %d bytes", LONGEST_NAME);
    }
    if (text_equal(*type, "Cluster") || text_equal(*type, "Machine")) {
        if (reader->out->cluster) {
            return fail(err, ERR_INVALID, "a second cluster starts: import each dump by itself");
        }
        reader->out->cluster = name;
        return read_record(reader, RECORD_ACCOUNT, ROOT_ACCOUNT, pairs, err);
    }
    if (text_equal(*type, "Parent")) {
        reader->parent = text_lower(arena, name);
        return accounting_find(reader->out, RECORD_ACCOUNT, name)
                   ? 0
                   : fail(err, ERR_INVALID, "no line above has the account %s", name);
    }
    if (text_equal(*type, "QOS") || text_equal(*type, "User")) {
        return read_record(reader, **type == 'Q' ? RECORD_QOS : RECORD_MEMBER, name, pairs, err);
    }
    return read_account(reader, name, pairs, err);
}

int dump_parse(struct arena *arena, const char *text, struct accounting *out,
               struct import_notes *notes, struct error *err)
{
    *out = (struct accounting){ 0 };
    struct dump_reader reader = { arena, out, notes, .parent = ROOT_ACCOUNT };
    add_record(&reader, RECORD_ACCOUNT, ROOT_ACCOUNT, NULL);
    size_t number = 1;
    for (char *rest = text_dup(arena, text), *line; (line = strsep(&rest, "\n")); number++) {
        for (char *tab = strchr(line, '\t'); tab; tab = strchr(tab, '\t')) {
            *tab = ' ';
        }
        line += strspn(line, " ");
        if (!*line || *line == '#') {
            continue;
        }
        if (strlen(line) > LONGEST_LINE || !text_is_printable(line)) {
            return fail(err, ERR_INVALID,
                        "line %zu is over 1 MiB long, is not UTF-8, or has a control character",
                        number);
        }
        if (read_line(&reader, line, err) < 0) {
            return error_prefix(err, "line %zu", number);
        }
    }
    EACH (record, out->records) {
        struct strings *users = map_get(&reader.coordinators, (*record)->name);
        if (users && (*record)->kind == RECORD_ACCOUNT) {
            strings_sort_unique(users);
            record_set(*record, ACCT_COORDINATORS, strings_join(arena, *users, ","));
        }
    }
    accounting_drop_inherited_coordinators(arena, out);
    return 0;
}

int import_dump(struct arena *arena, const char *text, struct imported *out, struct error *err)
{
    struct accounting accounting;
    *out = (struct imported){ 0 };
    if (dump_parse(arena, text, &accounting, &out->notes, err) < 0) {
        return -1;
    }
    out->yaml = strf(arena, "apiVersion: " SPEC_API_VERSION "\nkind: Template\n%s",
                     import_write_accounting(arena, &accounting, &out->notes));
    bool has_qos = false;
    EACH (record, accounting.records) {
        has_qos |= (*record)->kind == RECORD_QOS;
    }
    if (!has_qos) {
        PUSH(arena, &out->notes,
             { false, "this dump does not define its QOS, so they are left as they are; `import "
                      "--ssh` takes them too" });
    }
    PUSH(arena, &out->notes,
         { false, "this is a Template: name its file under `extends` in the cluster's spec" });
    return 0;
}
