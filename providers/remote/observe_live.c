#include "remote/observe_live.h"

#include "slurm/bookings.h"
#include "slurm/value.h"

/* The section's text, or -1 with why its command failed. */
static int answer(const struct reply *reply, const char *name, const char **text, struct error *err)
{
    const struct section *section = reply_section(reply, name);
    if (!section || section->status) {
        return fail(err, ERR_PROVIDER, "asking Slurm for its %s failed: %s", name,
                    text_or(section ? section->errors : NULL, "no answer in time"));
    }
    *text = section->text;
    return 0;
}

static int read_layout(struct arena *arena, const struct reply *reply, struct live *live,
                       struct error *err)
{
    const char *text = NULL;
    if (answer(reply, "nodes", &text, err) < 0 ||
        live_parse_nodes(arena, text, &live->nodes, err) < 0 ||
        answer(reply, "partitions", &text, err) < 0) {
        return -1;
    }
    return live_parse_partitions(arena, text, &live->partitions, err);
}

static int read_queue(struct arena *arena, const struct reply *reply, const char *separator,
                      struct live *live, struct error *err)
{
    const char *text = NULL;
    if (answer(reply, "reservations", &text, err) < 0 ||
        live_parse_reservations(arena, text, &live->reservations, err) < 0 ||
        answer(reply, "jobs", &text, err) < 0) {
        return -1;
    }
    if (!text_to_int(reply_trimmed(arena, reply, "time"), &live->time)) {
        live->time = 0;
    }
    return live_parse_jobs(arena, text, separator, &live->jobs, err);
}

/* With PrivateData, Slurm leaves entries out for an ordinary user, and still exits with 0. */
static bool is_hidden(struct arena *arena, const struct reply *reply, struct settings config,
                      const char *what)
{
    const char *user = reply_trimmed(arena, reply, "user");
    bool privileged = text_equal(user, "root") ||
                      text_after(settings_get(config, "SlurmUser"), strf(arena, "%s(", user));
    return !privileged && slurm_option_get(arena, settings_get(config, "PrivateData"), what);
}

static int read_live(struct arena *arena, const struct reply *reply, const char *job_separator,
                     struct state *observed, struct error *err)
{
    struct live *live = &observed->seen->live;
    const char *text = NULL;
    if (answer(reply, "config", &text, err) < 0 ||
        live_parse_config(arena, text, &live->config, err) < 0) {
        return -1;
    }
    if (is_hidden(arena, reply, live->config, "nodes") ||
        is_hidden(arena, reply, live->config, "partitions")) {
        observed->seen->visibility = VISIBILITY_NO_JOBS;
        return fail(err, ERR_PROVIDER, "PrivateData hides nodes and partitions from this login");
    }
    if (read_layout(arena, reply, live, err) < 0) {
        *live = (struct live){ 0 };
        return -1;
    }
    observed->seen->visibility = VISIBILITY_NO_JOBS;
    if (is_hidden(arena, reply, live->config, "jobs") ||
        is_hidden(arena, reply, live->config, "reservations")) {
        return fail(err, ERR_PROVIDER, "PrivateData hides jobs or reservations from this login");
    }
    if (read_queue(arena, reply, job_separator, live, err) < 0) {
        live->jobs = (struct jobs){ 0 };
        return -1;
    }
    live_separate_bookings(arena, live);
    observed->seen->visibility = VISIBILITY_FULL;
    return 0;
}

const char *observe_stop_cause(struct arena *arena, const struct reply *reply)
{
    const struct section *cause = reply_section(reply, "stop-cause");
    return cause ? text_or(text_trim(arena, cause->text), NULL) : NULL;
}

void observe_live(struct arena *arena, const struct reply *reply, const char *job_separator,
                  struct state *observed)
{
    struct error err;
    const struct section *munge = reply_section(reply, "munge");
    observed->seen->visibility = VISIBILITY_LOST;
    if (munge && munge->status) {
        observed->seen->visibility_detail = "munged is not running";
    } else if (!munge) {
        observed->seen->visibility_detail = "slurmctld is not running";
    } else if (read_live(arena, reply, job_separator, observed, &err) < 0) {
        observed->seen->visibility_detail = text_dup(arena, err.message);
    }
    /* If a backup answers, the cluster is up: a stopped primary counts only as a stopped daemon. */
    observed->seen->controller_down =
        observed->seen->visibility == VISIBILITY_LOST && !reply_text(reply, "running");
    if (observed->seen->controller_down && observed->presence != FORMING) {
        observed->seen->stop_cause = observe_stop_cause(arena, reply);
    }
    if (observed->seen->visibility == VISIBILITY_NO_JOBS) {
        PUSH(arena, &observed->seen->notes,
             strf(arena, "jobs are unknown: %s", observed->seen->visibility_detail));
    }
    const char *version = text_or(settings_get(observed->seen->live.config, "SLURM_VERSION"),
                                  reply_trimmed(arena, reply, "version"));
    if (!slurm_version_parse(version, &observed->slurm_version)) {
        observed->slurm_version = 0;
    }
}
