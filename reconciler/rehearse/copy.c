#include "rehearse/copy.h"

#include "plan/nodes.h"
#include "rehearse/copier.h"
#include "slurm/hostlist.h"
#include "slurm/value.h"
#include "spec/json.h"

#define NEEDS_MACHINES "needs the real machines, their users or their services"

static struct strings sampled(const struct copier *copier, struct strings nodes)
{
    return nodes_within(copier->arena, nodes, copier->request->nodes);
}

/* Nodes' addresses are left out, as every node of the copy is on loopback. */
static void note_addresses(const struct copier *copier, const struct node_set *set)
{
    for (size_t i = 0; i < CONF_NODE_LISTS; i++) {
        const char *key = conf_node_list_keys[i];
        const char *value = settings_get(set->node_conf, key);
        if (value) {
            copier_note(copier, TRIAL_STOOD_IN,
                        strf(copier->arena, "nodeSets.%s.%s", set->name, key), value,
                        "every node is on loopback");
        }
    }
}

static json_t *copy_sets(const struct copier *copier)
{
    struct arena *arena = copier->arena;
    const struct map nodes = conf_index_nodes(arena, &copier->spec->conf);
    json_t *sets = json_object();
    EACH (set, copier->spec->sets) {
        const struct strings hosts = sampled(copier, set->nodes);
        const char *place = strf(arena, "nodeSets.%s.", set->name);
        if (!hosts.len) {
            continue;
        }
        const struct conf_node *node = map_get(&nodes, hosts.items[0]);
        json_object_set_new(sets, set->name,
                            json_pack("{ss so}", "hosts", hostlist_fold(arena, hosts), "nodeConf",
                                      copy_keys(copier, KEY_NODE, place, node->settings)));
        note_addresses(copier, set);
        const struct image *image = &set->image;
        if (image->name || image->version || image->id) {
            copier_note(copier, TRIAL_NOT_TRIED, strf(arena, "%simage", place),
                        strf(arena, "%s %s %s", text_or(image->name, ""),
                             text_or(image->version, ""), text_or(image->id, "")),
                        NEEDS_MACHINES);
        }
    }
    return sets;
}

static json_t *copy_partitions(const struct copier *copier)
{
    struct arena *arena = copier->arena;
    json_t *partitions = json_object();
    EACH (partition, copier->spec->conf.partitions) {
        const char *place = strf(arena, "partitions.%s.", partition->name);
        const struct strings nodes = sampled(copier, partition->nodes);
        struct settings settings = partition->settings;
        const char *least = settings_get(settings, "MinNodes");
        uint64_t count = 0;
        if (slurm_number_parse(least, &count) && count > nodes.len &&
            nodes.len < partition->nodes.len) {
            copier_note(copier, TRIAL_NOT_TRIED, strf(arena, "%sMinNodes", place), least,
                        "the copy has fewer nodes");
            settings = settings_with(arena, settings, "MinNodes", NULL);
        }
        json_t *keys = copy_keys(copier, KEY_PARTITION, place, settings);
        json_object_set_new(keys, "Nodes", json_string(hostlist_fold(arena, nodes)));
        json_object_set_new(partitions, partition->name, keys);
    }
    return partitions;
}

/* By default each of a rehearsal's batch jobs would wait up to 3 s for the scheduler. */
static json_t *copy_globals(const struct copier *copier)
{
    json_t *keys = copy_keys(copier, KEY_GLOBAL, "", copier->spec->conf.globals);
    const char *options = text_or(json_get_text(copier->arena, keys, "SchedulerParameters"), "");
    if (!strcasestr(options, "batch_sched_delay")) {
        json_object_set_new(keys, "SchedulerParameters",
                            json_sprintf("%s%sbatch_sched_delay=0", options, *options ? "," : ""));
    }
    return keys;
}

/* A script that ends at once. One in shell keeps its lines, so that its syntax is still checked. */
static const char *skipped_script(struct arena *arena, const char *text)
{
    size_t len = strcspn(text, "\n");
    const char *first = text_slice(arena, text, len);
    const struct strings words = strings_split(arena, first, "/ ");
    bool is_shell = strings_contain(words, "sh") || strings_contain(words, "bash");
    return is_shell && text[len] ? strf(arena, "%s\nexit 0; %s", first, text + len + 1)
                                 : "#!/bin/sh\nexit 0\n";
}

static json_t *copy_scripts(const struct copier *copier)
{
    const struct spec *skipped = copier->request->skips_scripts_of;
    json_t *scripts = json_object();
    EACH (script, copier->spec->scripts) {
        const char *subject = strf(copier->arena, "scripts.%s", script->name);
        const char *text = script->text;
        if (!script_slurm_key(script->name)) {
            copier_note(copier, TRIAL_NOT_TRIED, subject, text, NEEDS_MACHINES);
            continue;
        }
        if (skipped && named_text_find(skipped->scripts, script->name)) {
            copier_note(copier, TRIAL_NOT_TRIED, subject, text, FAILS_IN_SANDBOX);
            text = skipped_script(copier->arena, text);
        }
        copier->copy->runs_scripts = true;
        json_object_set_new(scripts, script->name, json_from_text(text));
    }
    return scripts;
}

static json_t *copy_checks(const struct copier *copier, const json_t *real)
{
    json_t *checks = real ? json_deep_copy(real) : json_object();
    EACH (check, copier->spec->checks) {
        if (check->user) {
            json_object_del(json_object_get(checks, check->name), "user");
            copier_note(copier, TRIAL_STOOD_IN, strf(copier->arena, "checks.%s.user", check->name),
                        check->user, "every job is SlurmUser's");
        }
    }
    return checks;
}

static void copy_volumes(const struct copier *copier, const json_t *real)
{
    struct arena *arena = copier->arena;
    EACH (volume, copier->spec->volumes) {
        PUSH(arena, &copier->copy->folders, volume->mount);
        copier_note(copier, TRIAL_STOOD_IN, strf(arena, "volumes.%s", volume->name),
                    json_to_text(arena, json_object_get(real, volume->name)), "an empty folder");
    }
}

/* A key that is added to specs later counts as not tried, until it is copied and listed here. */
static void note_other_keys(const struct copier *copier, json_t *real)
{
    struct arena *arena = copier->arena;
    const struct strings handled = strings_split(
        arena,
        "apiVersion kind name labels state slurmVersion workers hosts plan image nodeConf nodeSets "
        "volumes partitions slurmConf scripts files checks accounting slurmReservations policy",
        " ");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (real, key, value) {
        bool is_plain_local = text_equal(key, "provider") && json_object_size(value) == 1;
        if (!strings_contain(handled, key) && !is_plain_local) {
            copier_note(copier, TRIAL_NOT_TRIED, text_dup(arena, key), json_to_text(arena, value),
                        NEEDS_MACHINES);
        }
    }
    if (json_object_get(real, "policy")) {
        copier_note(copier, TRIAL_STOOD_IN, "policy", NULL,
                    "the copy waits for no window or approval, and changes all nodes at once");
    }
}

static void note_release(const struct copier *copier)
{
    struct arena *arena = copier->arena;
    int real = copier->spec->slurm_version;
    const char *here = slurm_version_format(arena, copier->request->slurm_version);
    if (!real) {
        copier_note(copier, TRIAL_STOOD_IN, "slurmVersion", NULL,
                    strf(arena, "the spec names no release, and this machine has %s", here));
    } else if (real != copier->request->slurm_version) {
        const char *name = slurm_version_format(arena, real);
        copier_note(copier, TRIAL_NOT_TRIED, "slurmVersion", name,
                    strf(arena, "the cluster has Slurm %s, but this machine has %s", name, here));
    }
}

struct copy copy_make(struct arena *arena, const struct copy_request *request)
{
    const struct spec *spec = request->spec;
    SCOPED(json_t) *real = spec_to_json(spec);
    struct copy copy = {
        .real_conf_dir = text_or(json_get_text(arena, json_object_get(real, "provider"), "confDir"),
                                 "/etc/slurm"),
    };
    const struct copier copier = {
        .arena = arena,
        .request = request,
        .spec = spec,
        .real_conf_dir = copy.real_conf_dir,
        .copy = &copy,
        .has_database =
            spec->accounting || (request->with_accounting && conf_uses_slurmdbd(&spec->conf)),
    };
    SCOPED(json_t) *json =
        json_pack("{ss ss ss s{ss} s{ss ss}}", "apiVersion", "sconverge/v1", "kind", "Cluster",
                  "name", spec->name, "provider", "type", "local", "policy", "approval", "never",
                  "maxUnavailable", "100%");
    note_release(&copier);
    json_object_set_new(json, "nodeSets", copy_sets(&copier));
    json_object_set_new(json, "partitions", copy_partitions(&copier));
    json_object_set_new(json, "slurmConf", copy_globals(&copier));
    json_object_set_new(json, "scripts", copy_scripts(&copier));
    json_object_set_new(json, "files", copy_files(&copier));
    json_object_set_new(json, "checks", copy_checks(&copier, json_object_get(real, "checks")));
    json_object_set_new(json, "slurmReservations",
                        copy_reservations(&copier, json_object_get(real, "slurmReservations")));
    if (copier.has_database) {
        json_object_set_new(json, "accounting",
                            copy_accounting(&copier, json_object_get(real, "accounting")));
    }
    copy_volumes(&copier, json_object_get(real, "volumes"));
    note_other_keys(&copier, real);
    copy.json = json_to_text(arena, json);
    return copy;
}
