/*
 * The records of Slurm's accounting database that concern one cluster: as a spec means them, or as
 * sacctmgr shows them. Pure. Slurm ignores the letter case of names, and so do the lookups here.
 */
#pragma once

#include "base/map.h"
#include "slurm/accounting_keys.h"
#include "slurm/conf.h"

#define ROOT_ACCOUNT "root"

enum record_kind {
    RECORD_QOS,
    RECORD_ACCOUNT, /* an account, with its association on this cluster */
    RECORD_MEMBER,  /* a user's association with an account */
    RECORD_USER,
};

struct record {
    enum record_kind kind;
    const char *name;      /* of the QOS, account or user. Only a user's may have capitals */
    const char *account;   /* of a member */
    const char *partition; /* of a member, or NULL */
    const char *id;        /* such as "qos short" or "member astro mei gpu". It is stored */
    /* What is set on the record itself, and not what it inherits. Slurm's defaults are NULL. */
    const char *values[ACCT_KEY_COUNT];
    bool lists_members; /* of a spec's account: it has no members but the spec's */
};

struct records {
    VEC(struct record *);
};

struct accounting {
    struct records records;
    struct map index;               /* by id */
    const struct accounting *under; /* lookups go on there: see accounting_with */

    /* Only if it was read from a database. */
    const char *cluster;
    struct strings other_clusters; /* those that share its QOS, accounts and users */
    struct strings owned;          /* sorted: see plan/accounting_step.h */
};

/* A record with no values. `account` and `partition` are NULL unless it is a member. */
struct record *record_new(struct arena *arena, enum record_kind kind, const char *name,
                          const char *account, const char *partition);
/* What Slurm gives the key if nothing sets it, or NULL. */
const char *record_default(const struct record *record, enum record_key key);
/* Sets a value in normal form, or NULL. A value that Slurm has by default is stored as NULL. */
void record_set(struct record *record, enum record_key key, const char *value);
/* The account above an account or member. NULL for root, a QOS or a user. */
const char *record_parent(const struct record *record);
/* "QOS short", "user mei in astro on partition gpu" */
const char *record_describe(struct arena *arena, const struct record *record);
/* The items of a list value. */
struct strings record_list(struct arena *arena, const struct record *record, enum record_key key);
/* The QOS that its qos, defaultQOS and preempt name. `record` may be NULL. */
struct strings record_named_qos(struct arena *arena, const struct record *record);
/* Must the key change for `found` to be as `wanted`? Some keys are left alone while unset. */
bool record_differs(const struct record *found, const struct record *wanted, enum record_key key);

/* The QOS or accounts that a partition's keys name, in lower case. `partition` may be NULL. */
struct strings partition_named_qos(struct arena *arena, const struct conf_partition *partition);
struct strings partition_named_accounts(struct arena *arena,
                                        const struct conf_partition *partition);

/* Takes the place of any record with its id in lookups. */
void accounting_add(struct arena *arena, struct accounting *accounting, struct record *record);
/* A view for lookups, in which these records are added or replace others. It lists only them. */
struct accounting *accounting_with(struct arena *arena, const struct accounting *accounting,
                                   struct records records);
/* These three return NULL if there is no such record, or if `accounting` is NULL. */
struct record *accounting_get(const struct accounting *accounting, const char *id);
struct record *accounting_find(const struct accounting *accounting, enum record_kind kind,
                               const char *name);
struct record *accounting_find_member(const struct accounting *accounting, const char *user,
                                      const char *account, const char *partition);
/* The record and the accounts above it, nearest first. It ends before a missing one or a cycle. */
struct records accounting_lineage(struct arena *arena, const struct accounting *accounting,
                                  struct record *record);
/* The nearest value of the key in a lineage, or NULL. */
const char *lineage_value(struct records lineage, enum record_key key);
/* The QOS that its first record may use, sorted. False if no record of it has a whole list. */
bool lineage_allowed_qos(struct arena *arena, struct records lineage, struct strings *out);
/*
 * A coordinator of an account is one of all accounts below it, and sacctmgr lists them there too.
 * This leaves each only on the highest account.
 */
void accounting_drop_inherited_coordinators(struct arena *arena, struct accounting *accounting);
