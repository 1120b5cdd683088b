/* What a provider adds to the spec's language. Pure. */
#pragma once

#include "spec/spec.h"
#include "yaml/diag.h"

struct field;

/* A field's row names the feature that it needs. On a platform without it, it is an error. */
enum feature {
    FEATURE_SLURM = 1 << 0, /* we manage its Slurm: workers, partitions, volumes and so on */
    FEATURE_NODE_SETS = 1 << 1,
    FEATURE_NODE_CONF = 1 << 2,
    FEATURE_HOSTS = 1 << 3, /* the spec names the nodes */
    FEATURE_RESERVATION = 1 << 4,
    FEATURE_USERS = 1 << 5,
    FEATURE_FILES = 1 << 6,
    FEATURE_HOOKS = 1 << 7,
    FEATURE_ADDONS = 1 << 8,
    FEATURE_TERMINATED = 1 << 9, /* state: terminated */
    FEATURE_SSH_HOST = 1 << 10,
    FEATURE_PLAN_IDS = 1 << 11,
    FEATURE_IMAGE_PROJECT = 1 << 12,
    FEATURE_VOLUME_ID = 1 << 13,
    FEATURE_VOLUME_OPTIONS = 1 << 14,
    FEATURE_VOLUME_HOMES = 1 << 15,
    FEATURE_VOLUME_ANY_PATH = 1 << 16, /* mount and source may hold any printable character */
    FEATURE_CHECKS = 1 << 17,
    FEATURE_ACCOUNTING = 1 << 18,
    FEATURE_IMAGE_PROBE = 1 << 19,
    FEATURE_IMAGE_REBOOT = 1 << 20,
};

/* Something that only one cluster can have. */
struct claim {
    const char *what;  /* for the message, such as "controller ctl" */
    const char *scope; /* where `what` is unique, such as a project */
    struct position at;
    const char *fix;   /* static; NULL for "give each its own" */
    bool doubtful;     /* two clusters may mean different things by one name, so only warn */
    const char *value; /* if set, clusters of any platform may share it, but must agree on this */
};

struct claims {
    VEC(struct claim);
};

struct addon_specs {
    VEC(const struct addon_spec *);
};

struct platform {
    const char *name;             /* provider.type */
    const struct field *settings; /* the other keys under `provider`; may be NULL */
    size_t settings_size;
    unsigned features;               /* of enum feature */
    const char *const *hooks;        /* with FEATURE_HOOKS, their names; ends with NULL */
    const char *const *volume_types; /* ends with NULL; NULL allows any */
    const char *ssh_user;            /* of its login node; NULL leaves that to ssh */
    const char *const *unquoted;     /* its keys that no plan quotes; ends with NULL, or is NULL */
    /*
     * What comes before the number, counted from 0, in the names of a set's nodes. NULL if `hosts`
     * names the nodes or the platform hides them.
     */
    const char *(*node_prefix)(struct arena *arena, const struct spec *spec,
                               const struct node_set *set);
    /* Adds the global keys that follow from the settings. May be NULL. */
    void (*derive)(struct arena *arena, const struct spec *spec, struct settings *globals);
    /* Adds all the keys that the provider sets where the spec does not. NULL if none or unknown. */
    void (*add_defaults)(struct arena *arena, struct conf *conf);
    /*
     * Reports what this platform would refuse. May be NULL. It also sees specs with errors, in
     * which a value that could not be read is unset; spec->tree tells what was written.
     */
    void (*validate)(struct arena *arena, const struct spec *spec, struct diags *diags);
    /* Where a valid spec's cluster is, such as "project 12, Delhi". May be NULL. */
    const char *(*place)(struct arena *arena, const struct spec *spec);
    /* Adds what a present cluster with a valid spec takes for itself. May be NULL. */
    void (*claim)(struct arena *arena, const struct spec *spec, struct claims *claims);
    /* Set by platform_with_addons. Only with FEATURE_ADDONS may a spec use them. */
    struct addon_specs addons;
};
