/* The types that field tables share. Each comment names what a value is read into. */
#pragma once

#include "spec/field.h"

enum {
    MAX_SPEC_PARTITIONS = 10 * 1000,
    MAX_SLURM_CONF_LINES = 2000,
    /* Nodes times users and volumes: a step that changes one of those lists every node. */
    MAX_NODE_ITEMS = 20 * 1000 * 1000,
    MAX_GRES_ENTRIES = 20 * 1000 * 1000, /* lines and devices of gres.conf, summed over the nodes */
    MAX_NODES = 1000 * 1000,             /* of a cluster */
    MAX_EXPANDED_NAMES = 5 * 1000 * 1000, /* over all of a spec's hostlists and partitions */
};

extern const struct type type_bool;     /* bool */
extern const struct type type_id;       /* int64_t, not negative */
extern const struct type type_amount;   /* double, not negative; -1 if unset */
extern const struct type type_memory;   /* int64_t, in MiB; -1 if unset */
extern const struct type type_duration; /* int64_t, in seconds */

/* Each is a const char *. */
extern const struct type type_line; /* any one line */
extern const struct type type_name; /* safe in a file name, a comment or a command */
extern const struct type type_cluster_name;
extern const struct type type_slurm_name;    /* of a node set, partition or reservation */
extern const struct type type_login;         /* of a user or group */
extern const struct type type_host;          /* a name or an address */
extern const struct type type_url;           /* http or https, without credentials */
extern const struct type type_absolute_path; /* needs no quoting in fstab or slurm.conf */
extern const struct type type_any_path;      /* absolute, of any printable characters */
extern const struct type type_text;          /* inline or {file: PATH}; every line ends in LF */
extern const struct type type_script;        /* the same, and starts with "#!" */
extern const struct type type_public_key;    /* "TYPE BASE64" */

extern const struct type type_hostlist; /* struct strings: expanded, with no name twice */
/* An entry of `files`: as type_text, or sealed. */
extern const struct type type_file_text;
/* struct secret_ref. A field's fallback is the name of an environment variable. */
extern const struct type type_secret;

#define TEXT_SCHEMA                                                                                \
    "{\"anyOf\": [{\"type\": \"string\"}, {\"type\": \"object\", \"required\": [\"file\"],"        \
    " \"properties\": {\"file\": {\"type\": \"string\"}}, \"additionalProperties\": false}]}"
#define STRINGS_SCHEMA "{\"type\": [\"string\", \"array\"], \"items\": {\"type\": \"string\"}}"

/* Counts names against MAX_EXPANDED_NAMES, and reports going over it. */
MUST_CHECK bool names_allow(struct decoder *decoder, struct position at, size_t count);
/* Appends a hostlist's names, or reports why not. */
MUST_CHECK bool names_expand(struct decoder *decoder, struct position at, const char *hostlist,
                             struct strings *names);
