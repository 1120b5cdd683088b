#include "accounting/database.h"

#include "base/embed.h"
#include "base/fs.h"
#include "base/shell.h"
#include "plan/accounting_step.h"
#include "remote/remote.h"
#include "slurm/sacctmgr_read.h"
#include "slurm/sacctmgr_write.h"

EMBED(accounting_sh, "providers/accounting/scripts/accounting.sh");

#define LIST_HEADER "format 1\n"
#define ACCOUNTING_SUBJECTS (1U << SUBJECT_QOS | 1U << SUBJECT_ACCOUNT)

enum {
    MAX_LIST_BYTES = 64 * 1024 * 1024,
    SECONDS_PER_COMMAND = 30,
    /* An account is deleted a round after those beneath it, so this is more than a tree's depth. */
    MOST_ROUNDS = 64,
};

static const char *const query_names[QUERY_COUNT] = { "clusters", "qos", "associations", "accounts",
                                                      "users" };

static struct script script_for(struct accounting_site site, struct arena *arena)
{
    struct script script = script_new(arena, connection_controller(site.connection), 0);
    buf_puts(&script.body, accounting_sh);
    return script;
}

/* Our list of records: see plan/accounting_step.h */

static const char *list_path(struct accounting_site site, struct arena *arena)
{
    return strf(arena, "%s/" ACCOUNTING_RECORD, site.folder);
}

/* Leaves *text NULL if there is no list. */
static int read_own_list(struct accounting_site site, struct arena *arena, const char **text,
                         struct error *err)
{
    char *read = NULL;
    if (file_read(arena, list_path(site, arena), MAX_LIST_BYTES, &read, NULL, err) < 0) {
        return err->kind == ERR_NOT_FOUND ? 0 : -1;
    }
    *text = read;
    return 0;
}

static int parse_list(struct arena *arena, const char *text, struct strings *out, struct error *err)
{
    const char *entries = text ? text_after(text, LIST_HEADER) : "";
    if (!entries) {
        return fail(err, ERR_PROVIDER,
                    "our list of its records is in a format that this release does not know");
    }
    *out = strings_split(arena, entries, "\n");
    return 0;
}

/* `entries` is sorted. */
static struct outcome write_list(struct accounting_site site, struct arena *arena,
                                 struct strings entries)
{
    const char *text = strf(arena, LIST_HEADER "%s\n", strings_join(arena, entries, "\n"));
    struct error err;
    if (!site.folder) {
        struct script script = script_for(site, arena);
        shell_call(&script.body, ARGV("write_owned", text));
        return on_controller(site.connection, arena, script);
    }
    if (folder_make(site.folder, 0700, &err) < 0 ||
        file_replace(list_path(site, arena), text, 0600, &err) < 0 ||
        context_save_files(site.connection->context, &err) < 0) {
        return outcome_failed(arena, err.message);
    }
    return (struct outcome){ .result = RESULT_DONE };
}

/* Reading */

static void call_queries(struct script *script, const char *cluster)
{
    for (enum sacctmgr_query query = 0; query < QUERY_COUNT; query++) {
        script_call_with(script, ARGV("query", query_names[query]),
                         sacctmgr_query_words(script->body.arena, query, cluster));
    }
}

static int read_records(struct arena *arena, const struct reply *reply, const char *cluster,
                        struct accounting *out, struct error *err)
{
    const char *outputs[QUERY_COUNT];
    if (reply->kind != REPLY_OK) {
        return fail(err, ERR_UNREACHABLE, "%s: %s", reply->host, reply->problem);
    }
    for (enum sacctmgr_query query = 0; query < QUERY_COUNT; query++) {
        const struct section *section = reply_section(reply, query_names[query]);
        /* Some releases print an error, and no records, and still exit with 0. */
        if (!section || section->status || (!*section->text && *section->errors)) {
            return fail(err, ERR_UNREACHABLE, "sacctmgr failed: %s",
                        text_or(section ? section->errors : NULL, "no answer in time"));
        }
        outputs[query] = section->text;
    }
    return sacctmgr_parse(arena, cluster, outputs, out, err);
}

static bool uses_slurmdbd(const struct state *observed)
{
    const struct conf loaded = { .globals = observed->seen->live.config };
    return conf_uses_slurmdbd(loaded.globals.len ? &loaded : &observed->conf);
}

static const char *cluster_name(struct arena *arena, const struct state *observed)
{
    const char *loaded = settings_get(observed->seen->live.config, "ClusterName");
    const char *written = settings_get(observed->conf.globals, "ClusterName");
    return text_lower(arena, text_or(loaded, text_or(written, observed->name)));
}

/* Leaves observed->accounting NULL if we manage no record, and the spec has none. */
static int read_site(struct accounting_site site, struct arena *arena, struct state *observed,
                     bool wanted, struct error *err)
{
    const char *list = NULL;
    if (site.folder && read_own_list(site, arena, &list, err) < 0) {
        return -1;
    }
    bool readable = site.connection && uses_slurmdbd(observed);
    if (!wanted && (!readable || (site.folder && !list))) {
        return 0;
    }
    if (!site.connection || (site.folder && !observed->seen->live.config.len)) {
        return fail(err, ERR_UNREACHABLE, "%s",
                    text_or(observed->seen->visibility_detail, "there is no login node to ask"));
    }
    if (!readable) {
        return fail(err, ERR_PROVIDER, "the Slurm that runs does not use slurmdbd");
    }
    const char *cluster = cluster_name(arena, observed);
    struct script script = script_for(site, arena);
    struct script queries = script_new(arena, NULL, 0);
    call_queries(&queries, cluster);
    shell_define(&script.body, "read_records", &queries.body);
    if (!site.folder) {
        buf_puts(&script.body, wanted ? "read_owned\n" : "read_owned && ");
    }
    buf_puts(&script.body, "read_records\n");
    const struct reply reply = remote_run(site.connection, arena, script);
    const struct section *owned = reply_section(&reply, "owned");
    if (owned && owned->status) {
        return fail(err, ERR_PROVIDER, "%s", owned->errors);
    }
    struct strings entries = { 0 };
    if (parse_list(arena, owned ? owned->text : list, &entries, err) < 0) {
        return -1;
    }
    if (!wanted && !entries.len && reply.kind == REPLY_OK) {
        return 0;
    }
    /* From here on there are records of ours, even if they cannot be read. */
    struct accounting *accounting = NEW(arena, struct accounting);
    observed->accounting = accounting;
    if (read_records(arena, &reply, cluster, accounting, err) < 0) {
        *accounting = (struct accounting){ 0 };
        return -1;
    }
    accounting->owned = entries;
    return 0;
}

/*
 * slurmctld does not start if a partition's QOS is missing, and we can add a QOS only once the
 * cluster runs. So it starts without, and a later step gives the partition its QOS.
 */
static void postpone_partition_qos(struct arena *arena, struct state *desired)
{
    struct conf_partitions partitions = { 0 };
    EACH (each, desired->conf.partitions) {
        struct conf_partition partition = *each;
        for (const char *const *key = ARGV("QOS", "AllowQos", "DenyQos"); *key; key++) {
            struct strings names = strings_split(arena, settings_get(each->settings, *key), ",");
            EACH (name, names) {
                if (accounting_find(desired->accounting, RECORD_QOS, *name)) {
                    partition.settings = settings_with(arena, partition.settings, *key, NULL);
                }
            }
        }
        PUSH(arena, &partitions, partition);
    }
    desired->conf.partitions = partitions;
}

void accounting_observe(struct accounting_site site, struct arena *arena, struct state *observed,
                        struct state *desired)
{
    struct error err;
    observed->accounting = NULL;
    observed->unknown &= ~ACCOUNTING_SUBJECTS;
    if (observed->presence == ABSENT || observed->presence == FORMING) {
        if (desired->accounting && !site.folder) {
            postpone_partition_qos(arena, desired);
            /* Nobody has an association yet, so the job that checks a new cluster would fail. */
            desired->conf.globals =
                settings_with(arena, desired->conf.globals, "AccountingStorageEnforce", NULL);
        }
    } else if (desired->presence != ABSENT &&
               read_site(site, arena, observed, desired->accounting != NULL, &err) < 0) {
        observed->unknown |= ACCOUNTING_SUBJECTS;
        PUSH(arena, &observed->seen->notes,
             strf(arena, "accounting records are unknown: %s", err.message));
    }
}

/* Changing */

bool accounting_has_operation(const struct operation *operation)
{
    return operation->steps.len && operation->steps.items[0]->records;
}

static struct sacctmgr_commands commands_for(struct arena *arena, const struct operation *operation,
                                             const struct accounting *current,
                                             struct records records)
{
    if (operation->action == ACTION_CLOSE) {
        return sacctmgr_to_close(arena, current, records);
    }
    return operation->steps.items[0]->verb == VERB_REMOVE
               ? sacctmgr_to_delete(arena, current, records, operation->observed->slurm_version)
               : sacctmgr_to_set(arena, current, records);
}

static bool deletes(const struct operation *operation)
{
    return operation->action == ACTION_APPLY && operation->steps.items[0]->verb == VERB_REMOVE;
}

static void call_job_guard(struct script *script, struct records leaving)
{
    struct buf lines = { .arena = script->body.arena };
    EACH (each, leaving) {
        const struct record *record = *each;
        if (record->kind == RECORD_MEMBER) {
            buf_printf(&lines, "%s %s * %s\n", record->name, record->account,
                       text_or(record->partition, "*"));
        } else {
            buf_printf(&lines, record->kind == RECORD_QOS ? "* * %s *\n" : "* %s * *\n",
                       record->name);
        }
    }
    shell_call(&script->body, ARGV("require_no_jobs", text_lower(lines.arena, buf_text(&lines))));
}

/* The same commands have left the records as they were. Finds what sacctmgr said to them. */
static struct outcome explain_refusal(struct arena *arena, const struct reply *reply,
                                      struct sacctmgr_commands commands)
{
    size_t chosen = 0;
    const char *said = "";
    for (size_t i = 0; i < commands.len && i < reply->sections.len; i++) {
        const struct section *section = &reply->sections.items[i];
        if (i == 0 || section->status) {
            chosen = i;
            said = section->text;
        }
        if (section->status) {
            break;
        }
    }
    const char *command = strings_join(arena, commands.items[chosen], " ");
    /* slurmdbd hears a moment after slurmctld that a job has ended. */
    bool for_jobs = strstr(said, "Job(s) ") != NULL;
    return (struct outcome){
        .result = for_jobs ? RESULT_REFUSED : RESULT_FAILED,
        .hold = HOLD_JOBS,
        .detail = strf(arena, "`sacctmgr %s` had no effect: %s", text_head(arena, command, 300),
                       text_or(text_tail(arena, said, 4), "it gave no cause")),
    };
}

static struct outcome confirm_deleted(struct arena *arena, const struct accounting *current,
                                      struct records leaving)
{
    EACH (record, leaving) {
        if (accounting_get(current, (*record)->id)) {
            return (struct outcome){
                .result = RESULT_REFUSED,
                .hold = HOLD_PROVIDER,
                .detail =
                    strf(arena, "%s has a new record beneath it", record_describe(arena, *record)),
            };
        }
    }
    return (struct outcome){ .result = RESULT_DONE };
}

/* Runs commands and reads the records back, until none is left or they get no further. */
static struct outcome converge(struct accounting_site site, struct arena *arena,
                               const struct operation *operation, struct records records)
{
    struct accounting current = *operation->observed->accounting;
    struct reply reply = { 0 };
    const char *last = NULL;
    for (size_t round = 0; round < MOST_ROUNDS; round++) {
        struct sacctmgr_commands commands = commands_for(arena, operation, &current, records);
        const char *calls = sacctmgr_script(arena, "change", commands);
        if (!commands.len) {
            return confirm_deleted(arena, &current,
                                   deletes(operation) ? records : (struct records){ 0 });
        }
        if (text_equal(calls, last)) {
            return explain_refusal(arena, &reply, commands);
        }
        last = calls;
        struct script script = script_for(site, arena);
        script.timeout_seconds += SECONDS_PER_COMMAND * (int64_t)commands.len;
        if (deletes(operation) && !operation->force) {
            call_job_guard(&script, records);
        }
        buf_puts(&script.body, calls);
        call_queries(&script, current.cluster);
        reply = remote_run(site.connection, arena, script);
        struct error err;
        if (reply.kind != REPLY_OK) {
            return reply_outcome(arena, &reply);
        }
        if (read_records(arena, &reply, current.cluster, &current, &err) < 0) {
            return (struct outcome){ .result = RESULT_REFUSED,
                                     .hold = HOLD_UNREACHABLE,
                                     .detail = text_dup(arena, err.message) };
        }
    }
    return (struct outcome){ .result = RESULT_FAILED,
                             .detail =
                                 "the records keep changing: does something else write them?" };
}

struct outcome accounting_operate(struct accounting_site site, struct arena *arena,
                                  const struct operation *operation)
{
    const struct strings before = operation->observed->accounting->owned;
    struct strings during = strings_copy(arena, before);
    struct map released = { 0 };
    struct records records = { 0 };
    EACH (step, operation->steps) {
        const struct record_step *work = (*step)->records;
        strings_append(arena, &during, work->claimed);
        EACH (record, work->records) {
            PUSH(arena, &records, *record);
            if (operation->action == ACTION_CLOSE) {
                PUSH(arena, &during, (*record)->id);
                PUSH(arena, &during, strf(arena, HAS_CLOSED "%s", (*record)->id));
            }
        }
        for (size_t i = 0; operation->action == ACTION_APPLY && i < work->released.len; i++) {
            map_put(arena, &released, work->released.items[i], work);
        }
    }
    strings_sort_unique(&during);
    struct strings after = { 0 };
    EACH (entry, during) {
        if (!map_get(&released, *entry)) {
            PUSH(arena, &after, *entry);
        }
    }
    /* A record is on our list before it exists, so a run that is killed leaves none unowned. */
    struct outcome outcome = { .result = RESULT_DONE };
    if (!strings_equal(before, during)) {
        outcome = write_list(site, arena, during);
    }
    if (outcome.result == RESULT_DONE) {
        outcome = converge(site, arena, operation, records);
    }
    return outcome.result == RESULT_DONE && after.len < during.len ? write_list(site, arena, after)
                                                                   : outcome;
}
