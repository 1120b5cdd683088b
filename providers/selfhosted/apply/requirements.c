#include "selfhosted/apply/requirements.h"

#include <inttypes.h>
#include <string.h>

#include "base/shell.h"
#include "selfhosted/apply/requirements_accounting.h"
#include "selfhosted/bundle.h"
#include "selfhosted/trial_conf.h"
#include "slurm/value.h"

/* The keys that name a program, and the hosts that run it. */
static const struct {
    const char *key;
    unsigned roles;
} program_keys[] = {
    { "Epilog", ROLE_WORKER },
    { "EpilogSlurmctld", ROLE_CONTROLLER },
    { "HealthCheckProgram", ROLE_WORKER },
    { "MailProg", ROLE_CONTROLLER },
    { "Prolog", ROLE_WORKER },
    { "PrologSlurmctld", ROLE_CONTROLLER },
    { "ResumeFailProgram", ROLE_CONTROLLER },
    { "ResumeProgram", ROLE_CONTROLLER },
    { "ResvEpilog", ROLE_CONTROLLER },
    { "ResvProlog", ROLE_CONTROLLER },
    { "SlurmctldPrimaryOffProg", ROLE_CONTROLLER },
    { "SlurmctldPrimaryOnProg", ROLE_CONTROLLER },
    { "SrunEpilog", ROLE_LOGIN | ROLE_WORKER },
    { "SrunProlog", ROLE_LOGIN | ROLE_WORKER },
    { "SuspendProgram", ROLE_CONTROLLER },
    { "TaskEpilog", ROLE_WORKER },
    { "TaskProlog", ROLE_WORKER },
    { "UnkillableStepProgram", ROLE_WORKER },
};

/* The questions for one host. */
struct requirements_query {
    const struct change *change;
    struct arena *arena;
    const char *host;
    unsigned roles;        /* the roles for which it is checked */
    bool everything;       /* check all that it needs, and not only what changes */
    bool only_our_scripts; /* it is checked in place of other hosts: only the spec's scripts */
    struct buf calls;      /* that need nothing staged */
    struct buf trials;     /* that read the staged files */
};

static bool has_new_key(const struct requirements_query *query, const char *key)
{
    return query->everything || strings_contain(query->change->keys, key);
}

static bool has_new_file(const struct requirements_query *query, const char *name)
{
    return query->everything || strings_contain(query->change->files, name);
}

/* Programs */

static void ask_program(struct requirements_query *query, const char *key, const char *path)
{
    const struct change *change = query->change;
    const char *text = bundle_text_at(change->connection, change->bundle, path);
    /* A configless cluster's scripts are named without a folder. */
    const char *name = strchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (text && (has_new_key(query, key) || has_new_file(query, name))) {
        shell_call(&query->calls, ARGV("require_script", key, path, text));
    } else if (!text && !query->only_our_scripts && *path == '/' && has_new_key(query, key)) {
        bool glob = strpbrk(path, "*?[") != NULL;
        shell_call(&query->calls, ARGV(glob ? "require_programs" : "require_program", key, path));
    }
}

static void ask_programs(struct requirements_query *query)
{
    for (size_t i = 0; i < COUNT_OF(program_keys); i++) {
        const char *key = program_keys[i].key;
        struct strings paths =
            settings_get_all(query->arena, query->change->target->conf.globals, key);
        for (size_t j = 0; program_keys[i].roles & query->roles && j < paths.len; j++) {
            ask_program(query, key, paths.items[j]);
        }
    }
}

/* Hardware */

static uint64_t size_of(const struct conf_node *node, const char *key)
{
    uint64_t size = 0;
    return node && slurm_number_parse(settings_get(node->settings, key), &size) ? size : 0;
}

/* Without CPUs, a line has as many as its sockets, cores and threads make. */
static uint64_t cpus_of(const struct conf_node *node)
{
    uint64_t product = 1;
    for (const char *const *key =
             ARGV("Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore");
         *key; key++) {
        product *= size_of(node, *key) ? size_of(node, *key) : 1;
    }
    return size_of(node, "CPUs") ? size_of(node, "CPUs") : product;
}

static void ask_size(struct requirements_query *query, const char *function, uint64_t before,
                     uint64_t after, const char *argument)
{
    if (after > before) {
        shell_call(&query->calls, ARGV(function, strf(query->arena, "%" PRIu64, after), argument));
    }
}

/*
 * Slurm drains a node that has less hardware than its line declares. A value that is too high would
 * drain every node of the set at once.
 */
static void ask_hardware(struct requirements_query *query)
{
    struct arena *arena = query->arena;
    const struct change *change = query->change;
    struct settings globals = change->target->conf.globals;
    const struct conf_node *after = state_node(change->target, query->host);
    bool all_new = has_new_key(query, "SlurmdParameters");
    const struct conf_node *before = all_new ? NULL : state_node(change->observed, query->host);
    if (slurm_option_get(arena, settings_get(globals, "SlurmdParameters"), "config_overrides") ||
        text_equal_nocase(settings_get(after->settings, "State"), "CLOUD")) {
        return;
    }
    if (!slurm_option_get(arena, settings_get(globals, "SlurmctldParameters"),
                          "node_reg_mem_percent")) {
        ask_size(query, "require_memory", size_of(before, "RealMemory"),
                 size_of(after, "RealMemory"), NULL);
    }
    ask_size(query, "require_cpus", before ? cpus_of(before) : 1, cpus_of(after), NULL);
    ask_size(query, "require_tmp_disk",
             has_new_key(query, "TmpFS") ? 0 : size_of(before, "TmpDisk"),
             size_of(after, "TmpDisk"), text_or(settings_get(globals, "TmpFS"), "/tmp"));
}

static void ask_gres(struct requirements_query *query)
{
    struct arena *arena = query->arena;
    const struct change *change = query->change;
    const struct conf_node *node = state_node(change->target, query->host);
    const char *gres = settings_get(node->settings, "Gres");
    /* If we generate gres.conf, as on `local`, its devices are created only at the load. */
    bool derived = change->connection->transport->derive_files &&
                   !items_find(change->target->items, SUBJECT_FILE, "gres.conf");
    bool is_new = query->everything ||
                  (has_new_file(query, "gres.conf") && change_affects_node(change, node->name)) ||
                  has_new_key(query, "GresTypes") || change_alters_node(change, node->name);
    if (derived || !is_new || (!gres && !named_text_find(change->bundle, "gres.conf"))) {
        return;
    }
    shell_call(&query->trials,
               ARGV("require_gres", trial_conf_of_node(arena, &change->target->conf, node),
                    strf(arena, "%" PRId64, gres_gpu_count(gres))));
}

/* Plugins and clients */

static bool names_plugin(const char *key)
{
    return text_ends_with(key, "Type") || text_ends_with(key, "Types") ||
           text_ends_with(key, "Plugin") || text_ends_with(key, "Plugins");
}

/*
 * The program on this host that loads the key's plugin, or NULL. slurmctld's plugins were already
 * loaded by the trial controller.
 */
static const char *plugin_loader(const struct requirements_query *query, const char *key)
{
    if (text_equal(key, "CliFilterPlugins")) {
        return query->roles & (ROLE_LOGIN | ROLE_WORKER) ? "srun" : NULL;
    }
    if (query->roles & ROLE_CONTROLLER &&
        trial_omits(&query->change->target->conf, KEY_GLOBAL, key)) {
        return "slurmctld";
    }
    return query->roles & ROLE_WORKER && readers_of_key(key) != READ_BY_CONTROLLER ? "slurmd"
                                                                                   : NULL;
}

static void ask_plugins(struct requirements_query *query)
{
    const struct conf *conf = &query->change->target->conf;
    EACH (key, query->change->keys) {
        const char *value = settings_get(conf->globals, *key);
        const char *program = value && names_plugin(*key) ? plugin_loader(query, *key) : NULL;
        if (program) {
            shell_call(&query->trials, ARGV("require_plugin", program, *key,
                                            trial_conf_of_key(query->arena, conf, *key)));
        } else if (value && text_equal(*key, "MpiDefault") && query->roles & ROLE_WORKER) {
            shell_call(&query->calls, ARGV("require_mpi", value));
        }
    }
}

/* srun loads SPANK plugins and cli_filter scripts before it reads its options. */
static void ask_clients(struct requirements_query *query)
{
    bool is_new = has_new_key(query, "PlugStackConfig") || has_new_key(query, "PluginDir") ||
                  has_new_key(query, "CliFilterPlugins");
    EACH (name, query->change->files) {
        is_new |= text_after(*name, "plugstack") || text_after(*name, "cli_filter");
    }
    if (is_new) {
        shell_call(&query->trials, ARGV("require_srun"));
    }
    if (is_new && query->roles & ROLE_WORKER && !query->everything &&
        settings_get(query->change->target->conf.globals, "CliFilterPlugins")) {
        shell_call(&query->trials, ARGV("require_steps_pass"));
    }
}

static bool is_new_to_some(enum key_scope scope, struct settings before, struct settings after)
{
    EACH (setting, after) {
        const struct slurm_key *key = slurm_key_find(scope, setting->key);
        if ((!key || key->first > SLURM_OLDEST) && !settings_get(before, setting->key)) {
            return true;
        }
    }
    return false;
}

/* Every client reads all of slurm.conf, and a host may have an older Slurm than the controller. */
static bool may_be_unreadable(const struct change *change)
{
    const struct conf *before = &change->observed->conf;
    bool doubtful = change->keys.len > 0;
    EACH (partition, change->target->conf.partitions) {
        const struct conf_partition *old = conf_find_partition(before, partition->name);
        doubtful |= is_new_to_some(KEY_PARTITION, old ? old->settings : (struct settings){ 0 },
                                   partition->settings);
    }
    EACH (node, change->target->conf.nodes) {
        const struct conf_node *old = state_node(change->observed, node->name);
        doubtful |=
            is_new_to_some(KEY_NODE, old ? old->settings : (struct settings){ 0 }, node->settings);
    }
    return doubtful && !change->connection->layout.shared_files;
}

/* Asking */

static struct requirements_query query_new(const struct change *change, const char *host,
                                           unsigned roles)
{
    struct arena *arena = change->arena;
    return (struct requirements_query){
        change, arena, host, roles, .calls.arena = arena, .trials.arena = arena
    };
}

static void append_questions(const struct requirements_query *query, struct script *script)
{
    script->topics |= query->calls.len ? TOPIC_CHECK : 0U;
    buf_puts(&script->body, buf_text(&query->calls));
    if (query->trials.len) {
        script->topics |= TOPIC_TRIAL;
        shell_call(&script->body, ARGV("trial_begin"));
        bundle_call_stage(script, query->change->bundle);
        buf_puts(&script->body, buf_text(&query->trials));
    }
}

/* A node that an admin has set aside may well be broken, and must not hold up the others. */
static unsigned roles_asked(const struct change *change, const struct host *host)
{
    const struct host_layout *layout = &change->connection->layout;
    bool as_worker = change_reaches_worker(change, host) &&
                     state_node(change->observed, host->name) &&
                     state_drain_owner(change->observed, host->name) != CLOSED_BY_OTHERS;
    if (host->unreachable || (!layout->shared_files && !layout_copies_files(layout, host->roles))) {
        return 0;
    }
    return as_worker ? host->roles : host->roles & ~(unsigned)ROLE_WORKER;
}

struct outcome requirements_check(struct connection *connection, const struct change *change)
{
    struct arena *arena = change->arena;
    const struct host_layout *layout = &connection->layout;
    bool doubtful = may_be_unreadable(change);
    struct scripts scripts = { 0 };
    struct map kinds = { 0 };
    EACH (host, change->observed->hosts) {
        struct requirements_query query = query_new(change, host->name, roles_asked(change, host));
        bool is_primary = text_equal(host->name, connection_controller(connection));
        /* Where all hosts are one machine, one worker of each kind answers for the rest. */
        if (layout->shared_files && query.roles == ROLE_WORKER) {
            const char *kind =
                strf(arena, "%s\n%s",
                     readers_node_hardware(arena, state_node(change->target, host->name)),
                     change_gres_lines(change, host->name));
            query.roles = map_get(&kinds, kind) ? 0 : ROLE_WORKER;
            map_put(arena, &kinds, kind, kind);
        }
        if (!query.roles) {
            continue;
        }
        if (doubtful && !is_primary) {
            shell_call(&query.trials, ARGV("require_readable"));
        }
        ask_programs(&query);
        ask_plugins(&query);
        ask_clients(&query);
        if (query.roles & ROLE_WORKER) {
            ask_hardware(&query);
            ask_gres(&query);
        }
        if (is_primary) {
            requirements_call_accounting(change, &query.trials);
        }
        /*
         * We cannot log in to the workers, so check their scripts on the controller, which most
         * likely has the same interpreters.
         */
        if (is_primary && !layout->reaches_workers) {
            query.roles = ROLE_WORKER;
            query.only_our_scripts = true;
            ask_programs(&query);
        }
        struct script script = script_new(arena, host->name, 0);
        append_questions(&query, &script);
        if (script.body.len) {
            PUSH(arena, &scripts, script);
        }
    }
    return remote_change(connection, arena, scripts);
}

void requirements_call_all(const struct connection *connection, struct script *script,
                           const struct state *state, struct named_texts bundle)
{
    const struct change change = {
        .connection = connection,
        .arena = script->body.arena,
        .observed = state,
        .target = state,
        .bundle = bundle,
    };
    struct requirements_query query = query_new(&change, script->host, ROLE_WORKER);
    query.everything = true;
    ask_programs(&query);
    ask_hardware(&query);
    ask_gres(&query);
    if (named_text_find(bundle, "plugstack.conf")) {
        ask_clients(&query);
    }
    append_questions(&query, script);
}
