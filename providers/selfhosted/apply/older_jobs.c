#include "selfhosted/apply/older_jobs.h"

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/script_checks.h"
#include "selfhosted/apply/script_copy.h"
#include "selfhosted/connection.h"

enum {
    MOST_NAMED_JOBS = 5
};

struct older_jobs {
    struct strings ids;
    struct strings hosts; /* where their scripts are tried */
    bool any_recorded;    /* one of them is older than an earlier load, and not only this one */
};

/* What a script lacks on a host when no prolog has run. */
struct need {
    const char *text; /* NULL if it lacks nothing */
    bool fails;       /* else it exits with 0, and gives the job a path that does not exist */
    const char *host;
};

/* The ids of the jobs that the plan lists as ended. The load has begun, so that was agreed to. */
static struct map agreed_to_end(const struct load *load)
{
    struct map ids = { 0 };
    EACH (step, load->operation->steps) {
        EACH (job, (*step)->jobs) {
            if (job->effect == EFFECT_ENDED) {
                map_put(load->arena, &ids, job->id, job);
            }
        }
    }
    return ids;
}

static struct older_jobs find_older_jobs(const struct load *load, const char *record)
{
    struct arena *arena = load->arena;
    const struct strings lines = strings_split(arena, record, "\n");
    struct map recorded = { 0 };
    EACH (id, lines) {
        map_put(arena, &recorded, *id, *id);
    }
    const struct map agreed = agreed_to_end(load);
    bool changes_prolog = change_brings_script(&load->change, "Prolog");
    struct older_jobs older = { 0 };
    struct strings nodes = { 0 };
    EACH (job, load->observed->seen->live.jobs) {
        bool is_recorded = map_get(&recorded, job->id) != NULL;
        if (!job->pending && !text_equal(job->state, "COMPLETING") && !map_get(&agreed, job->id) &&
            (changes_prolog || is_recorded)) {
            PUSH(arena, &older.ids, job->id);
            strings_append(arena, &nodes, job->nodes);
            older.any_recorded |= is_recorded;
        }
    }
    older.hosts = script_checks_hosts(load, nodes);
    return older;
}

/* The lines of all sections "missing": see script_checks.sh. */
static struct strings missing_in(struct arena *arena, const struct reply *reply)
{
    struct strings lines = { 0 };
    EACH (section, reply->sections) {
        if (text_equal(section->name, "missing")) {
            strings_append(arena, &lines, strings_split(arena, section->text, "\n"));
        }
    }
    return lines;
}

/* What the old script lacks as well is no news: it comes from the prolog that the jobs have had. */
static struct outcome find_new_need(const struct load *load, struct strings hosts, const char *key,
                                    const char *function, struct need *need)
{
    struct arena *arena = load->arena;
    const struct reply *new = script_copy_run(load, hosts, NEW_FILES, key, function);
    const struct reply *old = NULL;
    for (size_t i = 0; i < hosts.len && !need->text; i++) {
        if (new[i].kind == REPLY_FAILED) {
            *need = (struct need){ new[i].problem, true, hosts.items[i] };
        } else if (new[i].kind != REPLY_OK) {
            return reply_outcome(arena, &new[i]);
        }
        const struct strings missing = missing_in(arena, &new[i]);
        EACH (line, missing) {
            old = old ? old : script_copy_run(load, hosts, OLD_FILES, key, function);
            if (!need->text && !strings_contain(missing_in(arena, &old[i]), *line)) {
                *need = (struct need){ *line, false, hosts.items[i] };
            }
        }
    }
    return (struct outcome){ .result = RESULT_DONE };
}

static struct outcome wait_for_jobs(struct arena *arena, const struct older_jobs *older,
                                    const char *script, const struct need *need)
{
    struct strings named = older->ids;
    named.len = named.len < MOST_NAMED_JOBS ? named.len : MOST_NAMED_JOBS;
    size_t more = older->ids.len - named.len;
    return (struct outcome){
        .result = RESULT_REFUSED,
        .hold = HOLD_JOBS,
        .detail =
            strf(arena,
                 "waits for the jobs that have not had the new prolog (%s%s), as the new %s may "
                 "need it. With no prolog, on %s: %s\nLet it do without what the prolog makes%s",
                 strings_join(arena, named, ", "), more ? strf(arena, " and %zu more", more) : "",
                 script, need->host, need->text,
                 older->any_recorded ? ", or wait" : ", or merge the prolog first"),
    };
}

/* One host goes first, so that a change that waits costs little in each pass. */
static struct outcome find_need(const struct load *load, struct strings hosts, const char *key,
                                const char *function, struct need *need)
{
    const struct strings first = nodes_one(load->arena, hosts.items[0]);
    const struct strings rest = { hosts.items + 1, hosts.len - 1, hosts.len - 1 };
    const struct outcome outcome = find_new_need(load, first, key, function, need);
    return outcome.result == RESULT_DONE && !need->text
               ? find_new_need(load, rest, key, function, need)
               : outcome;
}

static struct outcome check_task_prolog(struct load *load, const struct older_jobs *older)
{
    struct need need = { 0 };
    struct outcome outcome =
        find_need(load, older->hosts, "TaskProlog", "show_task_prolog_needs", &need);
    if (!need.text) {
        return outcome;
    }
    /* It may only need a real job. One that starts now gets the same prolog as the older jobs. */
    bool passes_in_job =
        need.fails && !older->any_recorded && load->first.len &&
        change_reaches_worker(&load->change, state_host(load->observed, load->first.items[0])) &&
        script_copy_run_task_prolog_in_job(load, load->first.items[0]).result == RESULT_DONE;
    return passes_in_job ? outcome : wait_for_jobs(load->arena, older, "task prolog", &need);
}

static struct outcome check_epilog(const struct load *load, const struct older_jobs *older)
{
    struct need need = { 0 };
    const struct outcome outcome =
        find_need(load, older->hosts, "Epilog", "show_epilog_needs", &need);
    return need.text ? wait_for_jobs(load->arena, older, "epilog", &need) : outcome;
}

struct outcome older_jobs_check(struct load *load)
{
    struct arena *arena = load->arena;
    bool brings_task_prolog = change_brings_script(&load->change, "TaskProlog");
    bool brings_epilog = change_brings_script(&load->change, "Epilog");
    if (!settings_get(load->target->conf.globals, "Prolog") ||
        !(brings_task_prolog || brings_epilog)) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    const struct reply record =
        remote_run(load->connection, arena,
                   script_calling(arena, connection_controller(load->connection), TOPIC_LOAD,
                                  ARGV("or_exit", "section", "jobs", "show_older_jobs")));
    struct outcome outcome = reply_outcome(arena, &record);
    const struct older_jobs older = find_older_jobs(load, reply_text(&record, "jobs"));
    load->has_older_jobs = older.hosts.len > 0;
    if (outcome.result == RESULT_DONE && load->has_older_jobs && brings_task_prolog) {
        outcome = check_task_prolog(load, &older);
    }
    if (outcome.result == RESULT_DONE && load->has_older_jobs && brings_epilog) {
        outcome = check_epilog(load, &older);
    }
    return outcome;
}

void older_jobs_call_record(const struct load *load, struct script *script)
{
    if (change_brings_script(&load->change, "Prolog") && !load->observed->seen->controller_down &&
        load->observed->presence == PRESENT) {
        shell_call(&script->body, ARGV("record_older_jobs"));
    }
}
