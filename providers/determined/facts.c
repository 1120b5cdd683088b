/* Asks the running Slurm or PBS for the facts from which master.yaml's keys are derived. */
#include "base/shell.h"
#include "determined/view.h"
#include "spec/platform.h"

static struct determined_facts facts_of_slurm(struct view *view, const struct live *live)
{
    struct arena *arena = view->arena;
    struct conf *conf = NEW(arena, struct conf);
    conf->globals = live->config;
    EACH (node, live->nodes) {
        PUSH(arena, &conf->nodes, { .name = node->name, .settings = node->reported });
    }
    EACH (partition, live->partitions) {
        PUSH(arena, &conf->partitions,
             { .name = partition->name,
               .nodes = partition->nodes,
               .settings = partition->reported });
    }
    struct determined_facts facts =
        determined_facts(arena, view->spec, conf, settings_get(live->config, "SLURM_VERSION"));
    /* The running Slurm reports everything, including what the platform added to the spec. */
    facts.partial = false;
    facts.gres_types = text_or(facts.gres_types, "");
    return facts;
}

static void learn_pbs(struct view *view, const char *queues)
{
    struct conf *conf = NEW(view->arena, struct conf);
    const struct strings names = strings_split(view->arena, queues, "\n");
    EACH (name, names) {
        PUSH(view->arena, &conf->partitions, { .name = *name });
    }
    view->facts.scheduler = SCHEDULER_PBS;
    view->facts.conf = conf;
}

static int read_slurm(struct arena *arena, const struct reply *reply, struct live *live,
                      struct error *err)
{
    for (const char *const *name = ARGV("config", "nodes", "partitions"); *name; name++) {
        const struct section *section = reply_section(reply, *name);
        section = section ? section : reply_section(reply, "queues");
        if (!section || section->status) {
            return fail(err, ERR_PROVIDER, "%s",
                        text_or(section ? section->errors : reply->problem, "no answer in time"));
        }
    }
    if (live_parse_config(arena, reply_text(reply, "config"), &live->config, err) < 0 ||
        live_parse_nodes(arena, reply_text(reply, "nodes"), &live->nodes, err) < 0) {
        return -1;
    }
    return live_parse_partitions(arena, reply_text(reply, "partitions"), &live->partitions, err);
}

/* The spec's value for a key of resource_manager, else the file's. */
static const char *setting(const struct view *view, const char *key)
{
    return text_or(manager_text(determined_of(view->spec)->master, key),
                   manager_text(view->file, key));
}

static void learn_scheduler(struct view *view, const struct state *cluster)
{
    struct arena *arena = view->arena;
    if (state_seen(cluster)->live.config.len && state_seen(cluster)->live.partitions.len) {
        view->facts = facts_of_slurm(view, &state_seen(cluster)->live);
        return;
    }
    view->facts = determined_facts(arena, view->spec, NULL, NULL);
    static const char *const types[] = {
        [SCHEDULER_UNKNOWN] = "", [SCHEDULER_SLURM] = "slurm", [SCHEDULER_PBS] = "pbs"
    };
    struct script script = view_script(view);
    shell_call(&script.body, ARGV("inspect_scheduler", types[view->facts.scheduler],
                                  text_or(setting(view, "path"), "")));
    const struct reply reply = remote_run(view->connection->shell, arena, script);
    struct live live = { 0 };
    struct error err;
    if (reply_text(&reply, "queues")) {
        learn_pbs(view, reply_text(&reply, "queues"));
    } else if (read_slurm(arena, &reply, &live, &err) == 0) {
        view->facts = facts_of_slurm(view, &live);
    } else {
        view->blind = text_dup(arena, err.message);
    }
}

/* If we know no name by which the nodes reach the master, use the host's own name. */
static void learn_master_host(struct view *view)
{
    const char *own = reply_trimmed(view->arena, &view->host, "name");
    const char *written = manager_text(view->file, "master_host");
    if (!view->facts.master_host && *own && !determined_is_loopback(own)) {
        view->facts.master_host = own;
        view->facts.host_is_guess = !written || !determined_is_loopback(written);
    }
}

void view_learn_facts(struct view *view, const struct state *cluster)
{
    learn_scheduler(view, cluster);
    learn_master_host(view);
}
