#include "plan/job_fit.h"

#include <inttypes.h>

#include "plan/nodes.h"
#include "slurm/value.h"

enum {
    DEEPEST_CONSTRAINT = 16
};

#define CONSTRAINT_OPERATORS "&,|[]()"

static bool has_feature(const struct conf_node *node, const char *name, size_t len)
{
    const char *at = text_or(settings_get(node->settings, "Features"), "");
    while (*at) {
        size_t own = strcspn(at, ",");
        if (own == len && strncmp(at, name, len) == 0) {
            return true;
        }
        at += own + (at[own] == ',');
    }
    return false;
}

/* Slurm reads "a&b|c" from left to right. Reads up to the bracket that closes this level. */
static bool meets_constraint(const struct conf_node *node, const char **at, int depth)
{
    bool met = true;
    bool either = false;
    while (**at) {
        size_t len = strcspn(*at, CONSTRAINT_OPERATORS);
        const char *word = *at;
        *at += len ? len : 1;
        bool opens = (*word == '(' || *word == '[') && depth < DEEPEST_CONSTRAINT;
        if (len || opens) {
            bool value =
                opens ? meets_constraint(node, at, depth + 1) : has_feature(node, word, len);
            met = either ? met || value : met && value;
        } else if (*word == ')' || *word == ']') {
            break;
        } else {
            either = *word == '|';
        }
    }
    return met;
}

/* How much of a GRES, such as "gpu" or "gpu:a100", the node has. */
static int64_t node_gres(const struct conf_node *node, const char *name)
{
    return gres_count(settings_get(node->settings, "Gres"), name);
}

static int64_t declared(const struct conf_node *node, const char *key, int64_t fallback)
{
    uint64_t number = 0;
    return slurm_number_parse(text_or(settings_get(node->settings, key), ""), &number) &&
                   number < INT32_MAX
               ? (int64_t)number
               : fallback;
}

static int64_t node_cpus(const struct conf_node *node, const struct live_node *live)
{
    double sockets = (double)declared(node, "Sockets", 0);
    double cores = (double)declared(node, "CoresPerSocket", 0);
    double per_board = (double)declared(node, "SocketsPerBoard", 0);
    sockets = per_board > 0 ? per_board * (double)declared(node, "Boards", 1) : sockets;
    double threads = (double)declared(node, "ThreadsPerCore", 1);
    double product = (sockets > 0 ? sockets : 1) * (cores > 0 ? cores : 1) * threads;
    bool has_layout = sockets + cores > 0 && product < INT32_MAX;
    int64_t cpus = has_layout ? (int64_t)product : live_node_number(live, "CPUs", INT32_MAX);
    return declared(node, "CPUs", cpus) - declared(node, "CoreSpecCount", 0) * (int64_t)threads;
}

bool job_fits_node(const struct job *job, const struct conf_node *node,
                   const struct live_node *live)
{
    EACH (gres, job->gres) {
        if (node_gres(node, gres->name) < gres->per_node) {
            return false;
        }
    }
    int64_t memory = declared(node, "RealMemory", live_node_number(live, "RealMemory", INT32_MAX)) -
                     declared(node, "MemSpecLimit", 0);
    int64_t gpus = job->gpus_per_node ? job->gpus_per_node : job->gpus > 0;
    /* With counts, as in "[a*2&b*1]", only some of the job's nodes need each feature. */
    const char *constraint = job->features && !strchr(job->features, '*') ? job->features : "";
    return node_gres(node, "gpu") >= gpus && node_cpus(node, live) >= job->cpus_per_node &&
           memory >= job->memory_mib && declared(node, "TmpDisk", 0) >= job->tmp_disk_mib &&
           meets_constraint(node, &constraint, 0);
}

const char *job_fit_key(struct arena *arena, const struct job *job)
{
    struct buf key = { .arena = arena };
    buf_printf(&key, "%" PRId64 " %d %" PRId64 " %" PRId64 " %" PRId64 " %s", job->gpus_per_node,
               job->gpus > 0, job->cpus_per_node, job->memory_mib, job->tmp_disk_mib,
               text_or(job->features, ""));
    EACH (gres, job->gres) {
        buf_printf(&key, "\n%s %" PRId64 " %" PRId64, gres->name, gres->per_node, gres->total);
    }
    return buf_text(&key);
}

struct suitable {
    VEC(const struct conf_node *);
};

/* Does each "NAME*COUNT" of the constraint, and each plain name beside those, find its nodes? */
static bool has_counted_features(struct arena *arena, const char *constraint, struct suitable nodes)
{
    struct strings terms = strings_split(arena, constraint, CONSTRAINT_OPERATORS);
    EACH (term, terms) {
        size_t len = strcspn(*term, "*");
        int64_t missing = 0;
        if (!(*term)[len] || !text_to_int(*term + len + 1, &missing)) {
            missing = 1;
        }
        EACH (node, nodes) {
            missing -= missing > 0 && has_feature(*node, *term, len);
        }
        if (len && missing > 0) {
            return false;
        }
    }
    return true;
}

static bool has_gres_totals(const struct job *job, struct suitable nodes)
{
    EACH (gres, job->gres) {
        int64_t missing = gres->total;
        for (size_t i = 0; missing > 0 && i < nodes.len; i++) {
            missing -= node_gres(nodes.items[i], gres->name);
        }
        if (missing > 0) {
            return false;
        }
    }
    return true;
}

bool job_fits_partition(const struct job *job, const struct conf_partition *partition,
                        const struct state *state, const struct state *observed,
                        struct strings out_of_use)
{
    SCOPED_ARENA(arena);
    struct strings excluded = { 0 };
    struct error unreadable;
    if (hostlist_expand(arena, job->excluded_nodes, &excluded, &unreadable) < 0) {
        excluded.len = 0;
    }
    hostlist_sort(&excluded);

    uint64_t cpu_limit = SLURM_NUMBER_UNLIMITED;
    const char *limit = text_or(settings_get(partition->settings, "MaxCPUsPerNode"), "UNLIMITED");
    if (slurm_number_parse(limit, &cpu_limit) && cpu_limit < (uint64_t)job->cpus_per_node) {
        return false;
    }
    struct suitable suitable = { 0 };
    size_t required = 0;
    int64_t cpus = 0;
    EACH (name, partition->nodes) {
        const struct conf_node *node = state_node(state, *name);
        const struct live_node *live = state_live_node(observed, *name);
        if (node && !hostlist_has(excluded, *name) && !hostlist_has(out_of_use, *name) &&
            job_fits_node(job, node, live)) {
            PUSH(arena, &suitable, node);
            required += hostlist_has(job->required_nodes, *name);
            int64_t own = node_cpus(node, live);
            cpus += cpu_limit < (uint64_t)own ? (int64_t)cpu_limit : own;
        }
    }
    /* From Slurm 23.11 --nodelist may name more nodes than the job takes. */
    size_t count = job->node_count > 1 ? (size_t)job->node_count : 1;
    bool counted = job->features && strchr(job->features, '*');
    return suitable.len >= count && cpus >= job->cpus &&
           (required == job->required_nodes.len || required >= count) &&
           has_gres_totals(job, suitable) &&
           (!counted || has_counted_features(arena, job->features, suitable));
}
