#include "selfhosted/needs.h"

#include <inttypes.h>
#include <string.h>

#include "base/shell.h"
#include "selfhosted/bundle.h"
#include "slurm/value.h"

#define WORKER_KEYS ARGV("Prolog", "Epilog", "TaskProlog", "TaskEpilog")
#define CONTROLLER_KEYS ARGV("PrologSlurmctld", "EpilogSlurmctld")

struct change {
    const struct connection *connection;
    const struct conf *before, *after; /* `before` is NULL if everything counts as new */
    struct named_texts bundle;
};

/* `text` is the program's if it is a file of ours. */
static void call_program(struct script *script, const char *key, const char *path, const char *text)
{
    if (text) {
        const char *line = text_slice(script->body.arena, text, strcspn(text, "\n"));
        shell_call(&script->body, ARGV("require_interpreter", key, path, line));
    } else if (*path == '/' && !strpbrk(path, "*?[")) {
        shell_call(&script->body, ARGV("require_program", key, path));
    }
}

static void call_programs(const struct change *change, struct script *script,
                          const char *const *keys)
{
    const struct connection *connection = change->connection;
    struct arena *arena = script->body.arena;
    for (; *keys; keys++) {
        struct strings paths = settings_get_all(arena, change->after->globals, *keys);
        EACH (path, paths) {
            const char *text = bundle_text_at(connection, change->bundle, *path);
            if (!change->before ||
                !strings_contain(settings_get_all(arena, change->before->globals, *keys), *path) ||
                !text_equal(text, bundle_text_at(connection, connection->on_disk, *path))) {
                call_program(script, *keys, *path, text);
            }
        }
    }
}

static uint64_t memory_of(const struct conf_node *node)
{
    uint64_t mib = 0;
    return node && slurm_number_parse(settings_get(node->settings, "RealMemory"), &mib) ? mib : 0;
}

/* More memory is loaded on all nodes at once: no rollout would stop at the first that lacks it. */
static void call_memory(struct script *script, const struct conf *conf,
                        const struct conf_node *before, const struct conf_node *after)
{
    struct arena *arena = script->body.arena;
    if (memory_of(after) > memory_of(before) &&
        !slurm_option_get(arena, settings_get(conf->globals, "SlurmdParameters"),
                          "config_overrides") &&
        !slurm_option_get(arena, settings_get(conf->globals, "SlurmctldParameters"),
                          "node_reg_mem_percent") &&
        !text_equal_nocase(settings_get(after->settings, "State"), "CLOUD")) {
        shell_call(&script->body,
                   ARGV("require_memory", strf(arena, "%" PRIu64, memory_of(after))));
    }
}

/* A node that an admin has set aside may well be broken, and must not hold up the others. */
static bool is_asked(const struct connection *connection, const struct state *observed,
                     const struct state *state, const struct host *host)
{
    return connection->layout.reaches_workers && host->set && !host->unreachable && !host->asleep &&
           state_node(observed, host->name) && state_node(state, host->name) &&
           state_node_closer(observed, host->name) != CLOSED_BY_OTHERS;
}

struct outcome needs_check(struct connection *connection, struct arena *arena,
                           const struct state *observed, const struct state *state,
                           struct named_texts bundle)
{
    const struct change change = { connection, &observed->conf, &state->conf, bundle };
    struct scripts scripts = { 0 };
    bool seen_all = false;
    EACH (host, observed->hosts) {
        struct script script = script_new(arena, host->name, TOPIC_CHECK);
        if (host->roles & ROLE_CONTROLLER && !host->unreachable) {
            call_programs(&change, &script, CONTROLLER_KEYS);
        }
        if (!seen_all && is_asked(connection, observed, state, host)) {
            call_programs(&change, &script, WORKER_KEYS);
            call_memory(&script, &state->conf, state_node(observed, host->name),
                        state_node(state, host->name));
            seen_all = connection->layout.shared_files;
        }
        if (script.body.len) {
            PUSH(arena, &scripts, script);
        }
    }
    return remote_change(connection, arena, scripts);
}

void needs_call_all(const struct connection *connection, struct script *script,
                    const struct state *state, struct named_texts bundle)
{
    size_t before = script->body.len;
    call_programs(&(struct change){ connection, NULL, &state->conf, bundle }, script, WORKER_KEYS);
    call_memory(script, &state->conf, NULL, state_node(state, script->host));
    script->topics |= script->body.len > before ? TOPIC_CHECK : 0U;
}
