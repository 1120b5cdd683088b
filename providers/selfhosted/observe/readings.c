#include "selfhosted/observe/readings.h"

#include "base/clock.h"
#include "base/digest.h"
#include "spec/json.h"

enum {
    LONGEST_ROTATION_SECONDS = 600
};

static const char *file_path(const struct connection *connection, struct arena *arena)
{
    return strf(arena, "%s/readings/%s", connection->context->state_dir, connection->spec->name);
}

/* Readings count for one spec, one script that takes them, and one boot, as they have uptimes. */
static const char *make_file_key(const struct connection *connection, struct arena *arena,
                                 const char *boot)
{
    const struct script script = script_calling(arena, connection_controller(connection),
                                                TOPIC_OBSERVE, ARGV("observe_host"));
    return digest_hex(connection->arena,
                      strf(arena, "%s\n%s\n%s", boot, spec_to_text(arena, connection->spec),
                           script_functions(connection, arena, &script)));
}

void readings_begin(struct connection *connection, struct arena *arena)
{
    const struct context *context = connection->context;
    struct readings *readings = connection->readings;
    const struct clock_reading clock = clock_read(arena);
    if (!readings->reusable) {
        reading_set_free(&readings->last);
    }
    if (context->writing && !readings->file_key) {
        readings->file_key =
            context->unattended ? make_file_key(connection, arena, clock.boot) : "";
        readings_file_take(file_path(connection, arena), text_or(readings->file_key, NULL),
                           &readings->last);
    }
    readings->now = clock.uptime;
    readings->recalled = 0;
    readings->reusable = false;
}

/* Each host has its turn at a time of its own, even if all were last read together. */
static bool has_had_turn(int64_t since, int64_t now, size_t place, size_t count)
{
    int64_t period = count < LONGEST_ROTATION_SECONDS ? (int64_t)count : LONGEST_ROTATION_SECONDS;
    int64_t offset = (int64_t)place * period / (int64_t)count;
    return (since + offset) / period != (now + offset) / period;
}

const struct reply *readings_recall(struct connection *connection, struct arena *arena,
                                    const char *host, const char *signature, size_t place,
                                    size_t count)
{
    struct readings *readings = connection->readings;
    struct reading *reading = map_get(&readings->last.by_host, host);
    if (!reading || reading->forgotten || !text_equal(reading->signature, signature) ||
        has_had_turn(reading->time, readings->now, place, count)) {
        return NULL;
    }
    reading->recalled = true;
    readings->recalled++;
    reading_set_add(&readings->next, *reading);
    struct reply *reply = NEW(arena, struct reply);
    *reply = (struct reply){ .host = host, .kind = REPLY_OK };
    EACH (section, reading->sections) {
        PUSH(arena, &reply->sections,
             { text_dup(arena, section->name), text_dup(arena, section->text), section->status,
               text_dup(arena, section->errors) });
    }
    reply_index(arena, reply);
    return reply;
}

void readings_keep(struct connection *connection, const struct reply *reply, const char *signature)
{
    struct readings *readings = connection->readings;
    if (connection->context->writing) {
        reading_set_add(&readings->next, (struct reading){ .host = reply->host,
                                                           .signature = signature,
                                                           .time = readings->now,
                                                           .sections = reply->sections });
    }
}

void readings_end(struct connection *connection)
{
    struct readings *readings = connection->readings;
    readings->next.converged = readings->last.converged;
    reading_set_free(&readings->last);
    readings->last = readings->next;
    readings->next = (struct reading_set){ 0 };
}

/* Whether to drain a node that is in trouble depends on how many others are too. */
static bool drains_node_in_trouble(const struct operation *operation)
{
    EACH (node, operation->nodes) {
        const struct host *host = state_host(operation->observed, *node);
        if (host && (host->unreachable || host->lacks)) {
            return true;
        }
    }
    return false;
}

static struct strings nodes_of_jobs(struct arena *arena, const struct operation *operation)
{
    struct strings nodes = { 0 };
    EACH (job, operation->observed->seen->live.jobs) {
        if (strings_contain(operation->job_ids, job->id)) {
            strings_append(arena, &nodes, job->nodes);
        }
    }
    return nodes;
}

/* Adds the workers that the operation rests on or changes. False if that may be any of them. */
static bool add_concerned(struct arena *arena, const struct operation *operation,
                          struct strings *hosts)
{
    strings_append(arena, hosts, operation->nodes);
    switch (operation->action) {
    case ACTION_DRAIN:
        return !drains_node_in_trouble(operation);
    case ACTION_RESUME:
    case ACTION_PLACEHOLDER:
    case ACTION_RESERVE:
    case ACTION_RELEASE:
        return true;
    case ACTION_REQUEUE:
    case ACTION_CANCEL:
        strings_append(arena, hosts, nodes_of_jobs(arena, operation));
        return true;
    case ACTION_APPLY:
        EACH (step, operation->steps) {
            if (!step_rolls(*step) || step_changes_files(*step)) {
                return false;
            }
        }
        return true;
    default:
        return false;
    }
}

/* Has the next snapshot ask these hosts. True if the last one did not ask them all. */
static bool forget_hosts(struct readings *readings, struct strings hosts)
{
    bool any_recalled = false;
    EACH (host, hosts) {
        struct reading *reading = map_get(&readings->last.by_host, *host);
        if (reading) {
            reading->forgotten = true;
            any_recalled |= reading->recalled;
        }
    }
    return any_recalled;
}

/*
 * Nodes that return to service make room for as many others of a rollout. If the next snapshot
 * reads the likely ones, it need not be repeated for them.
 */
static struct strings next_in_rollouts(struct arena *arena, const struct plan *plan,
                                       const struct operation *operation)
{
    struct strings next = { 0 };
    for (size_t i = 0; operation->action == ACTION_RESUME && i < plan->steps.len; i++) {
        const struct step *step = &plan->steps.items[i];
        for (size_t n = 0; step_rolls(step) && n < step->nodes.len; n++) {
            if (next.len < operation->nodes.len &&
                !strings_contain(operation->nodes, step->nodes.items[n])) {
                PUSH(arena, &next, step->nodes.items[n]);
            }
        }
    }
    return next;
}

bool readings_too_old(struct connection *connection, const struct plan *plan,
                      const struct operation *operations, size_t count)
{
    SCOPED_ARENA(arena);
    struct readings *readings = connection->readings;
    bool converged = !count && plan_verdict(plan) == VERDICT_CONVERGED;
    bool still_converged = connection->context->unattended && readings->last.converged;
    bool needs_all = converged && !still_converged && readings->recalled;
    struct strings concerned = { 0 };
    for (size_t i = 0; i < count; i++) {
        needs_all |= !add_concerned(arena, &operations[i], &concerned);
        forget_hosts(readings, next_in_rollouts(arena, plan, &operations[i]));
    }
    bool too_old = forget_hosts(readings, concerned) || (needs_all && readings->recalled);
    /* Fresh readings may lead to other nodes each time, so the second repeat asks every host. */
    if (needs_all || (too_old && readings->repeated)) {
        reading_set_free(&readings->last);
    }
    readings->last.converged = converged && !too_old;
    readings->repeated = too_old;
    readings->reusable = true;
    return too_old;
}

void readings_close(struct connection *connection)
{
    SCOPED_ARENA(arena);
    struct readings *readings = connection->readings;
    if (connection->context->unattended && readings->reusable && readings->last.len) {
        readings_file_write(file_path(connection, arena), readings->file_key, &readings->last);
    }
    reading_set_free(&readings->last);
}
