/* The commands that add records, and that change them in place. */
#include "slurm/sacctmgr_writer.h"

struct change {
    struct record *found; /* NULL if it is new */
    struct record *wanted;
    size_t depth; /* in the account tree that is wanted */
};

struct changes {
    VEC(struct change);
};

static int compare_depths(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;
    if (a->depth != b->depth) {
        return a->depth < b->depth ? -1 : 1;
    }
    return strcmp(a->wanted->id, b->wanted->id);
}

static bool changes_key(const struct change *change, enum record_key key)
{
    return change->found && record_differs(change->found, change->wanted, key);
}

/* Accounts of one depth can share commands, but those of the next must come after them. */
static void enter_depth(struct sacctmgr_writer *writer, struct changes changes,
                        const struct change *change)
{
    if (change == changes.items || change[-1].depth != change->depth) {
        writer_next_phase(writer);
    }
}

static void add_records(struct sacctmgr_writer *writer, struct changes changes,
                        enum record_kind kind)
{
    struct arena *arena = writer->arena;
    EACH (change, changes) {
        enter_depth(writer, changes, change);
        const struct record *wanted = change->wanted;
        if (change->found || wanted->kind != kind) {
            continue;
        }
        struct strings words = writer_selecting(writer, "add", wanted);
        for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
            /* Preempt may name a QOS that is added later. */
            if (wanted->values[key] && key != ACCT_PREEMPT && key != ACCT_COORDINATORS) {
                PUSH(arena, &words,
                     command_assignment(arena, wanted, key, NULL, wanted->values[key]));
            }
        }
        writer_add(writer, words, wanted->name);
    }
    writer_next_phase(writer);
}

static void change_qos(struct sacctmgr_writer *writer, const struct change *change)
{
    struct arena *arena = writer->arena;
    const struct record *wanted = change->wanted;
    struct strings assignments = { 0 };
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        const char *old = change->found ? change->found->values[key] : NULL;
        if (changes_key(change, key) ||
            (!change->found && key == ACCT_PREEMPT && wanted->values[key])) {
            PUSH(arena, &assignments,
                 command_assignment(arena, wanted, key, old, wanted->values[key]));
        }
    }
    writer_modify(writer, wanted, assignments);
}

/*
 * Slurm refuses any change after which an association could not use its default QOS, whether that
 * is its own or inherited. So while defaults and parents change, it may use both its old and its
 * new QOS. Returns whether the list was widened.
 */
static bool widen_qos(struct sacctmgr_writer *writer, const struct accounting *after,
                      const struct change *change)
{
    struct arena *arena = writer->arena;
    if (!changes_key(change, ACCT_QOS) && !changes_key(change, ACCT_PARENT)) {
        return false;
    }
    struct strings both;
    struct strings new;
    lineage_allowed_qos(arena, accounting_lineage(arena, writer->current, change->found), &both);
    lineage_allowed_qos(arena, accounting_lineage(arena, after, change->wanted), &new);
    strings_append(arena, &both, new);
    strings_sort_unique(&both);
    const char *list = strings_join(arena, both, ",");
    if (!text_equal(list, change->found->values[ACCT_QOS])) {
        writer_modify_key(writer, change->found, ACCT_QOS, list);
    }
    return true;
}

static bool amends(const char *qos)
{
    return qos && (*qos == '+' || *qos == '-');
}

static void change_association(struct sacctmgr_writer *writer, const struct change *change,
                               bool widened)
{
    struct arena *arena = writer->arena;
    const struct record *found = change->found;
    const struct record *wanted = change->wanted;
    struct strings limits = { 0 };
    struct strings texts = { 0 };
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        bool has_own_phase = key == ACCT_PARENT || key == ACCT_DEFAULT_QOS || key == ACCT_QOS ||
                             key == ACCT_COORDINATORS;
        if (!has_own_phase && changes_key(change, key)) {
            PUSH(arena, record_keys[key].type == ACCT_TYPE_TEXT ? &texts : &limits,
                 command_assignment(arena, found, key, found->values[key], wanted->values[key]));
        }
    }
    /* +NAME and -NAME would amend the list that it has, so that is cleared first. */
    const char *qos = wanted->values[ACCT_QOS];
    if (widened || changes_key(change, ACCT_QOS)) {
        PUSH(arena, &limits,
             command_assignment(arena, found, ACCT_QOS, NULL, amends(qos) ? NULL : qos));
    }
    writer_modify(writer, found, limits);
    writer_modify(writer, found, texts);
}

static bool has_default_qos(const struct accounting *accounting)
{
    EACH (record, accounting->records) {
        if ((*record)->values[ACCT_DEFAULT_QOS]) {
            return true;
        }
    }
    return false;
}

static void change_tree(struct sacctmgr_writer *writer, const struct accounting *after,
                        struct changes changes)
{
    bool widens = has_default_qos(writer->current) || has_default_qos(after);
    bool *widened = NEW_ARRAY(writer->arena, bool, changes.len);
    for (size_t i = 0; widens && i < changes.len; i++) {
        widened[i] = widen_qos(writer, after, &changes.items[i]);
    }
    /* Children first, so that none inherits a default that is not meant for it. */
    for (size_t i = changes.len; i > 0; i--) {
        const struct change *change = &changes.items[i - 1];
        if (i == changes.len || change[1].depth != change->depth) {
            writer_next_phase(writer);
        }
        if (changes_key(change, ACCT_DEFAULT_QOS) && change->wanted->values[ACCT_DEFAULT_QOS]) {
            writer_modify_key(writer, change->found, ACCT_DEFAULT_QOS,
                              change->wanted->values[ACCT_DEFAULT_QOS]);
        }
    }
    add_records(writer, changes, RECORD_ACCOUNT);
    EACH (change, changes) {
        if (changes_key(change, ACCT_PARENT)) {
            /* One at a time, since a move renumbers the tree. */
            writer_next_phase(writer);
            writer_modify_key(writer, change->found, ACCT_PARENT,
                              change->wanted->values[ACCT_PARENT]);
        }
    }
    EACH (change, changes) {
        enter_depth(writer, changes, change);
        if (changes_key(change, ACCT_DEFAULT_QOS) && !change->wanted->values[ACCT_DEFAULT_QOS]) {
            writer_modify_key(writer, change->found, ACCT_DEFAULT_QOS, NULL);
        }
    }
    for (size_t i = 0; i < changes.len; i++) {
        const struct change *change = &changes.items[i];
        enum record_kind kind = change->wanted->kind;
        enter_depth(writer, changes, change);
        if (change->found && (kind == RECORD_ACCOUNT || kind == RECORD_MEMBER)) {
            change_association(writer, change, widened[i]);
        }
    }
    writer_next_phase(writer);
    for (size_t i = 0; i < changes.len; i++) {
        const struct change *change = &changes.items[i];
        const char *qos = change->wanted->values[ACCT_QOS];
        if (amends(qos) && (widened[i] || changes_key(change, ACCT_QOS))) {
            writer_modify_key(writer, change->found, ACCT_QOS, qos);
        }
    }
    add_records(writer, changes, RECORD_MEMBER);
}

static void change_user(struct sacctmgr_writer *writer, const struct change *change)
{
    const struct record *found = change->found;
    if (!found) {
        found = record_new(writer->arena, RECORD_USER, change->wanted->name, NULL, NULL);
    }
    for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
        if (record_differs(found, change->wanted, key)) {
            writer_modify_key(writer, found, key, change->wanted->values[key]);
        }
    }
}

/* Runs `verb` for each coordinator that `having` has and `lacking` does not. Either may be NULL. */
static void coordinate(struct sacctmgr_writer *writer, const char *verb,
                       const struct record *having, const struct record *lacking)
{
    struct arena *arena = writer->arena;
    struct strings names = record_list(arena, having, ACCT_COORDINATORS);
    struct strings others = record_list(arena, lacking, ACCT_COORDINATORS);
    EACH (name, names) {
        if (!strings_contain_nocase(others, *name)) {
            struct strings words = command_start(arena, verb, "coordinator");
            PUSH(arena, &words, strf(arena, "account=%s", having->name));
            writer_add(writer, words, *name);
        }
    }
}

struct sacctmgr_commands sacctmgr_to_set(struct arena *arena, const struct accounting *current,
                                         struct records wanted)
{
    struct sacctmgr_writer writer = { .arena = arena, .current = current };
    const struct accounting *after = accounting_with(arena, current, wanted);
    struct changes changes = { 0 };
    EACH (record, wanted) {
        PUSH(arena, &changes,
             { accounting_get(current, (*record)->id), *record,
               accounting_lineage(arena, after, *record).len });
    }
    SORT(&changes, compare_depths);
    add_records(&writer, changes, RECORD_QOS);
    EACH (change, changes) {
        if (change->wanted->kind == RECORD_QOS) {
            change_qos(&writer, change);
        }
    }
    change_tree(&writer, after, changes);
    EACH (change, changes) {
        if (change->wanted->kind == RECORD_USER) {
            change_user(&writer, change);
        }
        coordinate(&writer, "delete", change->found, change->wanted);
        coordinate(&writer, "add", change->wanted, change->found);
    }
    return writer_finish(&writer);
}
