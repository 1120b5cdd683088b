#include "plan/kind.h"

#include <limits.h>

_Static_assert(SUBJECT_COUNT <= sizeof(unsigned) * CHAR_BIT, "sets of subjects are `unsigned`");

/* A key may need a secret file. Those are written first anyway, so only a failure holds keys up. */
static const struct dependency setting_after[] = {
    { ANY_VERB, WAIT_IF_FAILED, SUBJECT_SECRET, ADDING },
    { 0 },
};

/* The key that needs a secret file must be gone before the file is. */
static const struct dependency secret_after[] = {
    { REMOVING, WAIT_BEFORE_DRAINING, SUBJECT_SETTING, ANY_VERB },
    { 0 },
};

/* An add-on needs a running cluster, and its settings may name partitions, volumes and users. */
static const struct dependency addon_after[] = {
    { ADDING | CHANGING, WAIT_UNTIL_DONE, SUBJECT_CLUSTER, ANY_VERB },
    { ADDING | CHANGING, WAIT_UNTIL_DONE, SUBJECT_CONTROLLER, ANY_VERB },
    { ADDING | CHANGING, WAIT_UNTIL_DONE, SUBJECT_PARTITION, ADDING },
    { ADDING | CHANGING, WAIT_UNTIL_DONE, SUBJECT_VOLUME, ADDING },
    { ADDING | CHANGING, WAIT_UNTIL_DONE, SUBJECT_USER, ADDING },
    { 0 },
};

static const struct kind kinds[SUBJECT_COUNT] = {
    [SUBJECT_CLUSTER] = { .name = "cluster", .op = OP_CREATE, .removal_op = OP_DELETE },
    [SUBJECT_CONTROLLER] = { .op = OP_RECONFIGURE,
                             .removal_op = OP_RECONFIGURE,
                             .traits = KIND_IN_FILES | KIND_REACHES_WORKERS },
    [SUBJECT_SIZE] = { .name = "workers",
                       .op = OP_SCALE,
                       .removal_op = OP_SCALE,
                       .traits = KIND_IN_FILES | KIND_IN_CONF | KIND_REACHES_WORKERS },
    [SUBJECT_QOS] = { .name = "qos",
                      .op = OP_QOS,
                      .removal_op = OP_QOS,
                      .traits = KIND_HAS_OWN_METHOD },
    [SUBJECT_ACCOUNT] = { .name = "accounts",
                          .op = OP_ACCOUNT,
                          .removal_op = OP_ACCOUNT,
                          .traits = KIND_HAS_OWN_METHOD },
    [SUBJECT_PARTITION] = { .name = "partitions",
                            .op = OP_PARTITION,
                            .removal_op = OP_PARTITION,
                            .traits = KIND_IN_FILES | KIND_IN_CONF | KIND_REACHES_WORKERS },
    [SUBJECT_SETTING] = { .name = "slurmConf",
                          .op = OP_RECONFIGURE,
                          .removal_op = OP_RECONFIGURE,
                          .traits = KIND_IN_FILES | KIND_IN_CONF | KIND_REACHES_WORKERS,
                          .after = setting_after },
    [SUBJECT_NODE] = { .name = "nodeConf",
                       .item_name = "plan",
                       .op = OP_RECONFIGURE,
                       .removal_op = OP_RECONFIGURE,
                       .traits = KIND_IN_FILES | KIND_IN_CONF | KIND_REACHES_WORKERS },
    [SUBJECT_FILE] = { .name = "files",
                       .item_name = "file",
                       .op = OP_RECONFIGURE,
                       .removal_op = OP_RECONFIGURE,
                       .traits = KIND_IN_FILES | KIND_REACHES_WORKERS },
    [SUBJECT_VOLUME] = { .name = "volumes",
                         .item_name = "volume",
                         .op = OP_MOUNT,
                         .removal_op = OP_UNMOUNT,
                         .traits = KIND_REACHES_WORKERS },
    [SUBJECT_USER] = { .name = "users",
                       .item_name = "user",
                       .op = OP_USER,
                       .removal_op = OP_USER,
                       .traits = KIND_REACHES_WORKERS },
    [SUBJECT_KEYS] = { .name = "sshKeys",
                       .item_name = "keys",
                       .op = OP_SSH_KEYS,
                       .removal_op = OP_SSH_KEYS },
    [SUBJECT_NETWORK] = { .name = "network",
                          .item_name = "network",
                          .op = OP_NETWORK,
                          .removal_op = OP_NETWORK,
                          .traits = KIND_REACHES_WORKERS },
    [SUBJECT_IMAGE] = { .name = "image",
                        .item_name = "image",
                        .op = OP_IMAGE_UPDATE,
                        .removal_op = OP_IMAGE_UPDATE,
                        .traits = KIND_REACHES_WORKERS },
    [SUBJECT_RESERVATION] = { .name = "slurmReservations",
                              .op = OP_RESERVATION,
                              .removal_op = OP_RESERVATION,
                              .traits = KIND_HAS_OWN_METHOD },
    [SUBJECT_RESTART] = { .op = OP_RESTART, .removal_op = OP_RESTART },
    [SUBJECT_STALE] = { .op = OP_RECONFIGURE,
                        .removal_op = OP_RECONFIGURE,
                        .traits = KIND_NEEDS_NO_APPROVAL | KIND_REPAIRS_HOSTS,
                        .goal_number = 13 },
    [SUBJECT_DAEMON] = { .op = OP_RESTART,
                         .removal_op = OP_RESTART,
                         .traits = KIND_REPAIRS_HOSTS,
                         .goal_number = 14 },
    [SUBJECT_RETIRE] = { .op = OP_SCALE,
                         .removal_op = OP_SCALE,
                         .traits = KIND_NEEDS_NO_APPROVAL,
                         .goal_number = 15 },
    [SUBJECT_RESUME] = { .op = OP_RESTART,
                         .removal_op = OP_RESTART,
                         .traits = KIND_NEEDS_NO_APPROVAL | KIND_REPAIRS_HOSTS,
                         .goal_number = 16 },
    [SUBJECT_UNSEEN] = { .op = OP_RECONFIGURE,
                         .removal_op = OP_RECONFIGURE,
                         .traits = KIND_NEEDS_NO_APPROVAL | KIND_REPAIRS_HOSTS,
                         .goal_number = 17 },
    [SUBJECT_ADDON] = { .op = OP_DETERMINED, .removal_op = OP_DETERMINED, .after = addon_after },
    [SUBJECT_SECRET] = { .op = OP_RECONFIGURE,
                         .removal_op = OP_RECONFIGURE,
                         .traits = KIND_REPAIRS_HOSTS,
                         .after = secret_after },
    [SUBJECT_SESSIONS] = { .op = OP_SSH_KEYS,
                           .removal_op = OP_SSH_KEYS,
                           .traits = KIND_NEEDS_NO_APPROVAL,
                           .goal_number = 18 },
};

const struct kind *kind_row(enum subject subject)
{
    return &kinds[subject];
}

bool kind_has(enum subject subject, enum kind_trait trait)
{
    return (kinds[subject].traits & trait) != 0;
}

enum op kind_op(enum subject subject, enum verb verb)
{
    return verb == VERB_REMOVE ? kinds[subject].removal_op : kinds[subject].op;
}

bool kind_depends_on(enum subject subject, enum subject other, enum verb verb_of_other)
{
    for (const struct dependency *row = kinds[subject].after; row && row->verbs; row++) {
        if (row->subject == other && row->of_verbs & 1U << verb_of_other) {
            return true;
        }
    }
    return false;
}

struct strings subjects_to_names(struct arena *arena, unsigned subjects)
{
    struct strings names = { 0 };
    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        if (kinds[i].name && subjects & 1U << i) {
            PUSH(arena, &names, kinds[i].name);
        }
    }
    return names;
}

unsigned subjects_from_names(struct strings names)
{
    unsigned subjects = 0;
    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        if (kinds[i].name && strings_contain(names, kinds[i].name)) {
            subjects |= 1U << i;
        }
    }
    return subjects;
}

const char *op_name(enum op op)
{
    static const char *const names[OP_COUNT] = {
        [OP_CREATE] = "create",
        [OP_DELETE] = "delete",
        [OP_REPLACE] = "replace",
        [OP_ADOPT] = "adopt",
        [OP_SCALE] = "scale",
        [OP_MOUNT] = "mount",
        [OP_UNMOUNT] = "unmount",
        [OP_RECONFIGURE] = "reconfigure",
        [OP_PARTITION] = "partition",
        [OP_IMAGE_UPDATE] = "image-update",
        [OP_SSH_KEYS] = "ssh-keys",
        [OP_USER] = "user",
        [OP_NETWORK] = "network",
        [OP_RESTART] = "restart",
        [OP_DETERMINED] = "determined",
        [OP_DRAIN] = "drain",
        [OP_RESERVATION] = "reservation",
        [OP_QOS] = "qos",
        [OP_ACCOUNT] = "account",
    };
    return names[op];
}
