/* What scontrol and squeue print: a cut is an error, a job's name forges nothing, drift settles. */
#include <string.h>

#include "fuzz.h"
#include "slurm/conf_parse.h"
#include "slurm/drift.h"

#define SEPARATOR "7f3a"
#define FIELD_END "|" SEPARATOR ";"

enum listing {
    CONFIG,
    NODES,
    PARTITIONS,
    RESERVATIONS,
    JOBS,
    LISTINGS,
};

static bool parse(struct arena *arena, enum listing listing, const char *text, struct live *live)
{
    struct error err;
    int result =
        listing == CONFIG       ? live_parse_config(arena, text, &live->config, &err)
        : listing == NODES      ? live_parse_nodes(arena, text, &live->nodes, &err)
        : listing == PARTITIONS ? live_parse_partitions(arena, text, &live->partitions, &err)
        : listing == JOBS       ? live_parse_jobs(arena, text, SEPARATOR, &live->jobs, &err)
                                : live_parse_reservations(arena, text, &live->reservations, &err);
    if (result < 0) {
        expect_refusal(arena, &err, ERR_PROVIDER);
    }
    return result == 0;
}

static void check_job(struct arena *arena, const struct job *job)
{
    /* It becomes an argument of scancel. */
    EXPECT(strspn(job->id, "0123456789") && !job->id[strspn(job->id, "0123456789_+[],-:%.")], "%s",
           job->id);
    EXPECT(!job->pending || !job->nodes.len, "job %s", job->id);
    EXPECT(job->pending || !job->held, "job %s", job->id);
    EXPECT((job->node_count | job->gpus | job->gpus_per_node | job->cpus_per_node |
            job->memory_mib | job->elapsed_seconds | job->limit_seconds | job->end_time) >= 0,
           "job %s", job->id);
    expect_printable(arena, job->name);
    expect_printable(arena, job->user);
    expect_printable(arena, job->reason);
    expect_sorted(job->nodes);
    expect_sorted(job->required_nodes);
}

static void check_records(struct arena *arena, const struct live *live)
{
    EACH (node, live->nodes) {
        EXPECT(node->name && node->state, "a node without a name or a state");
    }
    EACH (partition, live->partitions) {
        EXPECT(partition->name && partition->state, "a partition without a name or a state");
        expect_sorted(partition->nodes);
    }
    EACH (reservation, live->reservations) {
        expect_sorted(reservation->nodes);
    }
    EACH (job, live->jobs) {
        check_job(arena, job);
    }
}

/* Once the file says what Slurm reports, nothing has drifted but what Slurm lacks. */
static void check_drift_settles(struct arena *arena, const struct live *live)
{
    static const char text[] = "GresTypes=gpu\nNodeName=w[1-2] Gres=gpu:2 Features=a\n"
                               "PartitionName=main Nodes=ALL Default=YES MaxTime=60\n";
    struct conf file;
    struct error err;
    struct strings first = { 0 };
    struct strings second = { 0 };
    EXPECT(conf_parse(arena, "slurm.conf", text, NULL, &file, &err) == 0, "%s", err.message);
    const struct conf overlay = drift_overlay(arena, &file, live, &first);
    drift_overlay(arena, &overlay, live, &second);
    EACH (drift, second) {
        EXPECT(text_ends_with(*drift, "missing from Slurm"), "%s", *drift);
    }
}

/* Any user may name a job. */
static void check_as_job_name(struct arena *arena, const char *name)
{
    struct buf row = { .arena = arena };
    struct live live = { 0 };
    for (const char *const *field =
             ARGV("7", "N/A", "a", "RUNNING", "None", "1", "1", "1", "main", "w1", "", "", "", "1",
                  "1", "", "", "", "", "0:01", "1:00", "9", "1", "0", "0:00", "1", "0", "", "", "",
                  "a", "", "", "login", "0", "", "/", "", name);
         *field; field++) {
        buf_puts(&row, *field);
        buf_puts(&row, FIELD_END);
    }
    buf_puts(&row, "\n");
    EXPECT(parse(arena, JOBS, row.data, &live) && live.jobs.len == 1, "%s", row.data);
    expect_same("the name", text_printable(arena, name, false), live.jobs.items[0].name);
}

bool fuzz_output(struct arena *arena, struct input input)
{
    if (input_is_costly(input)) {
        return false;
    }
    size_t len = strlen(input.text);
    while (len && input.text[len - 1] == '\n') {
        len--;
    }
    const char *cut = text_slice(arena, input.text, len);
    bool read = false;
    for (enum listing listing = CONFIG; listing < LISTINGS; listing++) {
        struct live live = { 0 };
        if (parse(arena, listing, input.text, &live)) {
            read = true;
            check_records(arena, &live);
            check_drift_settles(arena, &live);
            EXPECT(!len || !parse(arena, listing, cut, &live), "a last line that does not end");
        }
    }
    if (!read && !strstr(input.text, FIELD_END)) {
        check_as_job_name(arena, input.text);
    }
    return read;
}
