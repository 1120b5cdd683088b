#include "selfhosted/apply/older_jobs.h"

#include "base/shell.h"
#include "plan/nodes.h"
#include "selfhosted/apply/pause.h"
#include "selfhosted/apply/script_checks.h"
#include "selfhosted/apply/script_copy.h"
#include "selfhosted/connection.h"

/* The checks' user will not do: the new prolog may have made a folder for it, as for any user. */
#define USER_WITHOUT_JOBS "bin"

enum {
    MOST_NAMED_JOBS = 5,
    PAUSE_SECONDS = 120
};

struct older_jobs {
    struct strings ids;
    struct strings hosts; /* where their scripts are tried */
    bool any;             /* also if all of them are agreed to end, and so are left out */
    bool any_recorded;    /* one of them is older than an earlier load, and not only this one */
};

/* What a script lacks on a host when no prolog has run. */
struct need {
    const char *text; /* NULL if it lacks nothing */
    bool fails;       /* it is a task prolog that has failed, as it may for want of a real job */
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
        bool is_older = !job->pending && !text_equal(job->state, "COMPLETING") &&
                        (changes_prolog || is_recorded);
        older.any |= is_older;
        if (is_older && !map_get(&agreed, job->id)) {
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
static struct outcome find_new_need(const struct load *load, struct strings hosts,
                                    const struct script_trial *trial, struct need *need)
{
    struct arena *arena = load->arena;
    const struct reply *new = script_copy_run(load, hosts, NEW_FILES, trial);
    const struct reply *old = NULL;
    for (size_t i = 0; i < hosts.len && !need->text; i++) {
        if (new[i].kind != REPLY_OK) {
            return reply_outcome(arena, &new[i]);
        }
        *need = (struct need){ reply_text(&new[i], "failure"), true, hosts.items[i] };
        const struct strings missing = missing_in(arena, &new[i]);
        EACH (line, missing) {
            old = old ? old : script_copy_run(load, hosts, OLD_FILES, trial);
            if (!need->text && !strings_contain(missing_in(arena, &old[i]), *line)) {
                *need = (struct need){ *line, false, hosts.items[i] };
            }
        }
    }
    return (struct outcome){ .result = RESULT_DONE };
}

/* Records the need, so that from the next plan on only the scripts wait, and can be approved. */
static struct outcome wait_for_jobs(const struct load *load, const struct older_jobs *older,
                                    const char *script, const struct need *need)
{
    struct arena *arena = load->arena;
    bool changes_prolog = change_brings_script(&load->change, "Prolog");
    const char *cause = strf(arena, "the new %s may need the new prolog. With no prolog, on %s: %s",
                             script, need->host, need->text);
    struct strings files = { 0 };
    for (const char *const *key = ARGV("Prolog", "TaskProlog", "Epilog"); *key; key++) {
        strings_append(arena, &files, change_script_files(&load->change, *key));
    }
    strings_sort_unique(&files);
    const char *record =
        script_wait_format(arena, cause, changes_prolog ? (struct strings){ 0 } : older->ids,
                           load->operation->desired, files);
    on_controller(load->connection, arena,
                  script_calling(arena, NULL, TOPIC_LOAD, ARGV("record_script_wait", record)));
    return (struct outcome){
        .result = RESULT_REFUSED,
        .hold = HOLD_JOBS,
        .detail = strf(arena,
                       "waits for the jobs that have had an older prolog (%s), since %s. To go "
                       "ahead, let it do without what the prolog makes, %sor approve the next plan",
                       strings_name_some(arena, older->ids, MOST_NAMED_JOBS), cause,
                       changes_prolog ? "merge the prolog first, " : ""),
    };
}

/* One host goes first, so that a change that waits costs little in each pass. */
static struct outcome find_need(const struct load *load, struct strings hosts,
                                const struct script_trial *trial, struct need *need)
{
    const struct strings first = nodes_one(load->arena, hosts.items[0]);
    const struct strings rest = { hosts.items + 1, hosts.len - 1, hosts.len - 1 };
    const struct outcome outcome = find_new_need(load, first, trial, need);
    return outcome.result == RESULT_DONE && !need->text ? find_new_need(load, rest, trial, need)
                                                        : outcome;
}

static struct outcome check_task_prolog(struct load *load, const struct older_jobs *older)
{
    const struct script_trial trial = { .key = "TaskProlog",
                                        .function = "show_task_prolog_needs",
                                        .user = load->connection->layout.shared_files
                                                    ? ""
                                                    : USER_WITHOUT_JOBS };
    struct need need = { 0 };
    struct outcome outcome = find_need(load, older->hosts, &trial, &need);
    if (!need.text) {
        return outcome;
    }
    /* It may only need a real job. One that starts now gets the same prolog as the older jobs. */
    bool passes_in_job =
        need.fails && !older->any_recorded && load->first.len &&
        change_reaches_worker(&load->change, state_host(load->observed, load->first.items[0])) &&
        script_copy_run_task_prolog_in_job(load, load->first.items[0]).result == RESULT_DONE;
    return passes_in_job ? outcome : wait_for_jobs(load, older, "task prolog", &need);
}

static struct outcome check_epilog(const struct load *load, const struct older_jobs *older)
{
    const struct script_trial trial = { .key = "Epilog",
                                        .function = "show_epilog_needs",
                                        .user = USER_WITHOUT_JOBS };
    struct need need = { 0 };
    const struct outcome outcome = find_need(load, older->hosts, &trial, &need);
    return need.text ? wait_for_jobs(load, older, "epilog, whose failure drains the node,", &need)
                     : outcome;
}

/* With no older job nothing was tried, so no job may start under the old prolog from now on. */
static struct outcome keep_jobs_from_starting(struct load *load)
{
    struct buf known = { .arena = load->arena };
    EACH (job, load->observed->seen->live.jobs) {
        buf_printf(&known, "%s\n", job->pending ? "" : job->id);
    }
    struct script script =
        script_new(load->arena, connection_controller(load->connection), TOPIC_LOAD);
    call_pause(load->connection, &script, PAUSE_SECONDS);
    shell_call(&script.body, ARGV("require_no_new_job", buf_text(&known)));
    load->paused_for_prolog = true;
    return on_controller(load->connection, load->arena, script);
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
    load->has_older_jobs = older.any;
    if (outcome.result != RESULT_DONE) {
        return outcome;
    }
    if (!older.hosts.len) {
        return change_brings_script(&load->change, "Prolog") ? keep_jobs_from_starting(load)
                                                             : outcome;
    }
    if (brings_task_prolog) {
        outcome = check_task_prolog(load, &older);
    }
    if (outcome.result == RESULT_DONE && brings_epilog) {
        outcome = check_epilog(load, &older);
    }
    return outcome;
}

bool older_jobs_arise(const struct load *load)
{
    /* A rollback's target is not the operation's, and has the prolog that the jobs began with. */
    return change_brings_script(&load->change, "Prolog") &&
           load->target == load->operation->target && !load->observed->seen->controller_down &&
           load->observed->presence == PRESENT;
}
