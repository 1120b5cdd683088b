/*
 * What differs between two states' files, and which daemons read that. The more daemons read it,
 * the more it is tested before it is loaded everywhere. Pure.
 */
#pragma once

#include "remote/transport.h"
#include "slurm/gres_conf.h"
#include "slurm/readers.h"

struct change {
    const struct connection *connection;
    struct arena *arena;
    const struct state *observed, *target;
    struct named_texts bundle; /* the target's files */
    struct strings keys;       /* the global keys that differ */
    struct strings files;      /* those beside slurm.conf that are added, changed or removed */
    enum readers readers;      /* the widest circle of readers among these keys and files */
    struct gres_conf old_gres, new_gres;
    bool only_gres_lines; /* nodes read nothing new but their own lines of gres.conf */
};

struct change change_between(const struct connection *connection, struct arena *arena,
                             const struct state *observed, const struct state *target);
/* Does the node join, or does a key of its line that slurmd reads change? */
bool change_alters_node(const struct change *change, const char *node);
/* The node's lines of the target's gres.conf. */
const char *change_gres_lines(const struct change *change, const char *node);
/* Will the node's slurmd, or a job on it, read anything new? */
bool change_affects_node(const struct change *change, const char *node);
/* Is it a worker of the target whose machine is ours, and which answered at the last snapshot? */
bool change_reaches_worker(const struct change *change, const struct host *host);
/* The seconds that Slurm gives a node's "Prolog" or "Epilog". INT64_MAX for no limit, or another
 * key. */
int64_t change_script_timeout(const struct conf *conf, const char *key);
/*
 * Does the key, such as Prolog, name another script after the change, or one with other text,
 * with less time to run, or that names a file which changes?
 */
bool change_alters_script(const struct change *change, const char *key);
/* The changed files that are the key's script, or that it may read. */
struct strings change_script_files(const struct change *change, const char *key);
/* Does the key name a script after the change that has not been in service as it then is? */
bool change_brings_script(const struct change *change, const char *key);
/* Is there a script afterwards that can fail a job or drain its node, and does any such change? */
bool change_brings_job_script(const struct change *change);
