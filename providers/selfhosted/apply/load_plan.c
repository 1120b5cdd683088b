#include "selfhosted/apply/load_plan.h"

#include "plan/nodes.h"
#include "selfhosted/connection.h"
#include "selfhosted/trial_conf.h"
#include "slurm/effect.h"

static enum load_need need_of(const struct load *load)
{
    const struct state *observed = load->observed;
    const struct conf *conf = &load->target->conf;
    int version = observed->slurm_version;
    enum load_need need = load_need_max(effect_of_conf(version, &observed->conf, conf),
                                        observed->seen->unloaded_need);
    bool restarts_controller = observed->seen->controller_down;
    EACH (name, load->change.files) {
        need = load_need_max(need, effect_of_file(version, *name));
    }
    EACH (key, load->change.keys) {
        restarts_controller |= trial_needs_restart(version, conf, KEY_GLOBAL, *key);
    }
    EACH (partition, conf->partitions) {
        restarts_controller |= trial_partition_needs_restart(
            version, conf, state_partition(observed, partition->name), partition);
    }
    if (load->operation->steps.items[0]->subject == SUBJECT_RESTART) {
        return LOAD_RESTART_ALL;
    }
    return restarts_controller ? load_need_max(need, LOAD_RESTART_CONTROLLER) : need;
}

bool load_owns_worker(const struct load *load, const char *name)
{
    const struct host *host = state_host(load->observed, name);
    return load->connection->layout.reaches_workers && state_node(load->target, name) && host &&
           host->set;
}

bool load_reaches_host(const struct load *load, const struct host *host)
{
    bool asked = host->roles != ROLE_WORKER || load_owns_worker(load, host->name);
    return asked && !host->unreachable && !host->asleep;
}

bool load_restarts_worker(const struct load *load, const char *node)
{
    /*
     * On `local`, a node that tried the files first has a copy of them mounted until it restarts.
     */
    return load->need == LOAD_RESTART_ALL || hostlist_has(load->joined, node) ||
           hostlist_has(load->revived, node) ||
           (load->connection->layout.shared_files && hostlist_has(load->tried, node));
}

bool load_sets_aside(const struct load *load, const char *node)
{
    return state_drain_owner(load->observed, node) == CLOSED_BY_OTHERS &&
           !(state_live_node(load->observed, node)->flags & NODE_BUSY);
}

struct load load_between(struct connection *connection, struct arena *arena,
                         const struct operation *operation, const struct state *observed,
                         const struct state *target)
{
    struct load load = {
        .connection = connection,
        .arena = arena,
        .operation = operation,
        .observed = observed,
        .target = target,
        .change = change_between(connection, arena, observed, target),
    };
    load.need = need_of(&load);
    EACH (node, target->conf.nodes) {
        if (!state_node(observed, node->name)) {
            PUSH(arena, &load.joined, node->name);
        }
    }
    EACH (host, observed->hosts) {
        if (layout_copies_files(&connection->layout, host->roles) &&
            load_reaches_host(&load, host) &&
            !text_equal(host->name, connection_controller(connection))) {
            PUSH(arena, &load.hosts, host->name);
        }
        if (change_reaches_worker(&load.change, host) && state_node(observed, host->name) &&
            !host->stopped && !host->busy && !load_sets_aside(&load, host->name) &&
            change_affects_node(&load.change, host->name)) {
            PUSH(arena, &load.affected, host->name);
        }
    }
    hostlist_sort(&load.joined);
    hostlist_sort(&load.hosts);
    hostlist_sort(&load.affected);
    return load;
}

bool load_keeps_nodes(const struct load *load)
{
    const struct conf *before = &load->observed->conf;
    EACH (node, load->target->conf.nodes) {
        const struct conf_node *old = state_node(load->observed, node->name);
        if (change_alters_node(&load->change, node->name) ||
            !settings_identical(old->settings, node->settings)) {
            return false;
        }
    }
    return before->nodes.len == load->target->conf.nodes.len;
}
