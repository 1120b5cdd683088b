/* The commands that close and delete records, and that leave each user a default account. */
#include "slurm/sacctmgr_writer.h"

bool record_is_closed(const struct record *record)
{
    return text_equal(record->values[ACCT_GRP_SUBMIT_JOBS], "0");
}

/* What a user who loses associations keeps. */
struct remainder {
    const char *default_account; /* NULL if they have none */
    bool loses_default;          /* an association with the default account leaves */
    bool leaves_other;           /* one with another account leaves */
    const struct record *best;   /* of those that stay, the best to have as default; or NULL */
};

struct removal {
    struct records records; /* those of the leaving records that still exist */
    struct map remainders;  /* by lower-case user name */
    struct map has_children;
};

static int merit_as_default(const struct record *member, const char *default_account)
{
    if (!member) {
        return 0;
    }
    return record_is_closed(member) ? 1 : 2 + text_equal(member->account, default_account);
}

static struct removal removal_of(const struct sacctmgr_writer *writer, struct records leaving)
{
    struct arena *arena = writer->arena;
    struct removal removal = { 0 };
    struct map leaves = { 0 };
    EACH (each, leaving) {
        struct record *record = accounting_get(writer->current, (*each)->id);
        if (record) {
            PUSH(arena, &removal.records, record);
            map_put(arena, &leaves, record->id, record);
        }
    }
    EACH (each, writer->current->records) {
        const struct record *record = *each;
        if (record_parent(record)) {
            map_put(arena, &removal.has_children, record_parent(record), record);
        }
        if (record->kind != RECORD_MEMBER) {
            continue;
        }
        const char *name = text_lower(arena, record->name);
        struct remainder *rest = map_get(&removal.remainders, name);
        if (!rest) {
            const struct record *user = accounting_find(writer->current, RECORD_USER, name);
            rest = NEW(arena, struct remainder);
            rest->default_account = user ? user->values[ACCT_DEFAULT_ACCOUNT] : NULL;
            map_put(arena, &removal.remainders, name, rest);
        }
        if (map_get(&leaves, record->id)) {
            bool is_default = text_equal(record->account, rest->default_account);
            rest->loses_default |= is_default;
            rest->leaves_other |= !is_default;
        } else if (merit_as_default(record, rest->default_account) >
                   merit_as_default(rest->best, rest->default_account)) {
            rest->best = record;
        }
    }
    return removal;
}

static struct remainder *remainder_of(struct arena *arena, const struct removal *removal,
                                      const struct record *record)
{
    return record->account ? map_get(&removal->remainders, text_lower(arena, record->name)) : NULL;
}

static void set_default(struct sacctmgr_writer *writer, const char *user, const char *account)
{
    writer_modify_key(writer, record_new(writer->arena, RECORD_USER, user, NULL, NULL),
                      ACCT_DEFAULT_ACCOUNT, account);
}

/*
 * Without a default account a plain sbatch fails. Slurm marks the default on each association, so
 * before a deletion it is set even if the account stays the same.
 */
static void move_defaults(struct sacctmgr_writer *writer, const struct removal *removal,
                          bool deleting)
{
    EACH (record, removal->records) {
        struct remainder *rest = remainder_of(writer->arena, removal, *record);
        if (rest && rest->loses_default && rest->best &&
            (deleting || !text_equal(rest->best->account, rest->default_account))) {
            set_default(writer, (*record)->name, rest->best->account);
            rest->loses_default = false;
        }
    }
    writer_next_phase(writer);
}

struct sacctmgr_commands sacctmgr_to_close(struct arena *arena, const struct accounting *current,
                                           struct records leaving)
{
    struct sacctmgr_writer writer = { .arena = arena, .current = current };
    const struct removal removal = removal_of(&writer, leaving);
    move_defaults(&writer, &removal, false);
    EACH (record, removal.records) {
        if (!record_is_closed(*record)) {
            writer_modify_key(&writer, *record, ACCT_GRP_SUBMIT_JOBS, "0");
        }
    }
    return writer_finish(&writer);
}

/*
 * Slurm 24.11 refuses to delete one of a user's associations with their default account, even if
 * another with that account stays; 22.05 and 26.05 do not. So for that moment the user's default is
 * a closed association with root. Returns those associations, each with the true default.
 */
static struct records park_defaults(struct sacctmgr_writer *writer, const struct removal *removal)
{
    struct arena *arena = writer->arena;
    struct records temporaries = { 0 };
    EACH (record, removal->records) {
        struct remainder *rest = remainder_of(arena, removal, *record);
        if (rest && rest->loses_default && rest->best &&
            text_equal(rest->best->account, rest->default_account) &&
            !text_equal(rest->default_account, ROOT_ACCOUNT)) {
            struct record *temporary =
                record_new(arena, RECORD_MEMBER, (*record)->name, ROOT_ACCOUNT, "sconverge");
            struct strings words = writer_selecting(writer, "add", temporary);
            PUSH(arena, &words, "GrpSubmitJobs=0");
            writer_add(writer, words, temporary->name);
            temporary->values[ACCT_DEFAULT_ACCOUNT] = rest->default_account;
            PUSH(arena, &temporaries, temporary);
            rest->loses_default = false;
        }
    }
    writer_next_phase(writer);
    EACH (temporary, temporaries) {
        set_default(writer, (*temporary)->name, ROOT_ACCOUNT);
    }
    return temporaries;
}

static void restore_defaults(struct sacctmgr_writer *writer, struct records temporaries)
{
    writer_next_phase(writer);
    EACH (temporary, temporaries) {
        set_default(writer, (*temporary)->name, (*temporary)->values[ACCT_DEFAULT_ACCOUNT]);
    }
    writer_next_phase(writer);
    EACH (temporary, temporaries) {
        writer_add(writer, writer_selecting(writer, "delete", *temporary), (*temporary)->name);
    }
}

/* Deletes either the associations that are their user's default, or all the other records. */
static void delete_records(struct sacctmgr_writer *writer, const struct removal *removal,
                           bool defaults)
{
    EACH (each, removal->records) {
        const struct record *record = *each;
        const struct remainder *rest = remainder_of(writer->arena, removal, record);
        bool is_default =
            rest && rest->loses_default && text_equal(record->account, rest->default_account);
        /* Slurm refuses to delete a user's default association before their others. */
        bool goes_last = is_default && rest->leaves_other;
        /* Deleting an account would delete all that is beneath it. */
        bool is_parent =
            record->kind == RECORD_ACCOUNT && map_get(&removal->has_children, record->name);
        if (is_default == defaults && !goes_last && !is_parent) {
            writer_add(writer, writer_selecting(writer, "delete", record), record->name);
        }
    }
    writer_next_phase(writer);
}

struct sacctmgr_commands sacctmgr_to_delete(struct arena *arena, const struct accounting *current,
                                            struct records leaving, int slurm_version)
{
    struct sacctmgr_writer writer = { .arena = arena, .current = current };
    const struct removal removal = removal_of(&writer, leaving);
    struct records temporaries = { 0 };
    if (slurm_version > 2205 && slurm_version < 2605) {
        temporaries = park_defaults(&writer, &removal);
    }
    move_defaults(&writer, &removal, true);
    /* Slurm refuses a command that deletes one user's default while another of its users stays. */
    delete_records(&writer, &removal, false);
    delete_records(&writer, &removal, true);
    restore_defaults(&writer, temporaries);
    return writer_finish(&writer);
}
