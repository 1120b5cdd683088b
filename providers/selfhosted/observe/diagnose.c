#include "selfhosted/observe/diagnose.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/shell.h"
#include "selfhosted/apply/job_checks.h"
#include "selfhosted/auth.h"
#include "selfhosted/items.h"
#include "slurm/keys.h"

/* munge refuses a credential at 300 s, and Slurm's own timers suffer well before. */
enum {
    SKEW_WORTH_TELLING_SECONDS = 30,
    SKEW_FATAL_SECONDS = 300,
    TIMEOUT_SECONDS = 60
};

/*
 * slurmctld works with the two releases before its own, and from 24.11 with three. Releases came
 * every 9 months until 23.11 and every 6 since, so both rules come to this many months.
 */
enum {
    RELEASE_MAX_MONTHS_BEHIND = 21
};

struct host_diagnosis {
    struct connection *connection;
    struct arena *arena;
    const struct state *observed;
    struct findings *findings;
    const char *credential; /* from the controller's munged; may be NULL */
    int64_t asked, answered;
};

static struct script diagnosis_script(const struct host_diagnosis *diagnosis,
                                      const struct host *host)
{
    struct arena *arena = diagnosis->arena;
    const struct connection *connection = diagnosis->connection;
    struct strings programs =
        strings_split(arena, "scontrol squeue flock setsid awk timeout sha256sum", " ");
    if (host->roles & ROLE_CONTROLLER) {
        PUSH(arena, &programs, "slurmctld");
    }
    if (host->roles & ROLE_WORKER) {
        PUSH(arena, &programs, "slurmd");
    }
    strings_append(arena, &programs, strings_split(arena, connection->transport->programs, " "));
    struct script script = script_new(arena, host->name, TOPIC_DIAGNOSE);
    script.timeout_seconds = TIMEOUT_SECONDS;
    script_call_with(&script, ARGV("section", "programs", "missing_programs"), programs);
    shell_call(&script.body, ARGV("section", "time", "date", "+%s"));
    if (diagnosis->observed->presence == PRESENT || diagnosis->observed->presence == FOREIGN) {
        shell_call(&script.body, ARGV("section", "release", "slurm_release"));
        shell_call(&script.body, ARGV("section", "conf", "parse_own_conf"));
    }
    if (diagnosis->credential) {
        shell_call(&script.body,
                   ARGV("section", "munge", "read_credential", diagnosis->credential));
    }
    if (!connection->layout.reaches_workers &&
        diagnosis->observed->seen->visibility != VISIBILITY_LOST &&
        !(host->roles & ROLE_CONTROLLER)) {
        shell_call(&script.body, ARGV("section", "hash", "runs_same_files"));
    }
    EACH (item, host->items) {
        if (item->subject == SUBJECT_VOLUME && volume_is_mounted(item)) {
            shell_call(&script.body, ARGV("section", item->id, "volume_health", item->id));
        }
    }
    return script;
}

static void diagnose_clock(const struct host_diagnosis *diagnosis, const struct reply *reply)
{
    int64_t time = 0;
    if (!text_to_int(reply_trimmed(diagnosis->arena, reply, "time"), &time)) {
        return;
    }
    int64_t ahead = time - diagnosis->answered;
    int64_t behind = diagnosis->asked - time;
    int64_t skew = ahead > behind ? ahead : behind;
    if (skew >= SKEW_WORTH_TELLING_SECONDS) {
        findings_add(
            diagnosis->arena, diagnosis->findings, skew >= SKEW_FATAL_SECONDS, "clock", reply->host,
            strf(diagnosis->arena, "its clock is about %s %s this machine's",
                 duration_format(diagnosis->arena, (skew + 5) / 10 * 10),
                 ahead > behind ? "ahead of" : "behind"),
            "synchronize the clocks with NTP: munge refuses hosts that are 5 minutes apart");
    }
}

static void diagnose_munge(const struct host_diagnosis *diagnosis, const struct reply *reply,
                           const struct host *host)
{
    const struct section *munge = reply_section(reply, "munge");
    /* munged rejects a credential that it has seen, as when two of our hosts are one machine. */
    if (!munge || !munge->status || host->stopped || strstr(munge->errors, "Replayed")) {
        return;
    }
    bool timing = strstr(munge->errors, "Expired") || strstr(munge->errors, "Rewound");
    findings_add(
        diagnosis->arena, diagnosis->findings, true, "munge", reply->host,
        strf(diagnosis->arena, "munge refuses the controller's credential: %s", munge->errors),
        timing ? "its clock and the controller's are too far apart: synchronize them with NTP"
               : "give it the controller's munge key and restart munged; `sconverge apply` "
                 "does so on hosts that it manages");
}

static int release_in_months(int version)
{
    return version / 100 * 12 + version % 100;
}

static void diagnose_release(const struct host_diagnosis *diagnosis, const struct reply *reply)
{
    struct arena *arena = diagnosis->arena;
    int controller = diagnosis->observed->slurm_version;
    int own = 0;
    if (!controller || !slurm_version_parse(reply_trimmed(arena, reply, "release"), &own)) {
        return;
    }
    int behind = release_in_months(controller) - release_in_months(own);
    if (behind < 0 || behind > RELEASE_MAX_MONTHS_BEHIND) {
        findings_add(arena, diagnosis->findings, true, "slurm-release", reply->host,
                     strf(arena, "has Slurm %s, which is %s the controller's %s",
                          slurm_version_format(arena, own),
                          behind < 0 ? "newer than" : "too old for",
                          slurm_version_format(arena, controller)),
                     behind < 0 ? "upgrade slurmctld first, and restart it: no host may be newer"
                                : "upgrade Slurm there: slurmctld works with the two releases "
                                  "before its own, and from 24.11 with three");
    }
}

static void diagnose_conf(const struct host_diagnosis *diagnosis, const struct reply *reply)
{
    struct arena *arena = diagnosis->arena;
    const struct section *conf = reply_section(reply, "conf");
    if (conf && conf->status) {
        const struct strings errors = strings_split(arena, conf->errors, "\n");
        findings_add(
            arena, diagnosis->findings, true, "unreadable-configuration", reply->host,
            strf(arena, "its Slurm cannot read slurm.conf: %s",
                 errors.len ? errors.items[0] : "scontrol gave no answer"),
            "correct that line, or upgrade Slurm there if the key is from a newer release");
    }
}

static void diagnose_volumes(const struct host_diagnosis *diagnosis, const struct reply *reply,
                             const struct host *host)
{
    static const struct {
        const char *word, *problem, *next;
    } troubles[] = {
        { "silent\n", "does not answer", "check its server, and the network to it" },
        { "read-only\n", "is read-only, and should be writable",
          "dmesg there says if the kernel did that after an error; else check the server's "
          "export" },
        { "full\n", "is full", "free some space: jobs that write there fail" },
    };
    EACH (item, host->items) {
        for (size_t i = 0; item->subject == SUBJECT_VOLUME && i < COUNT_OF(troubles); i++) {
            bool harmless = i > 0 && item->read_only;
            if (!harmless && text_equal(reply_text(reply, item->id), troubles[i].word)) {
                findings_add(diagnosis->arena, diagnosis->findings, true, "mount-unwritable",
                             host->name,
                             strf(diagnosis->arena, "volume %s (%s) %s", item->label, item->shown,
                                  troubles[i].problem),
                             troubles[i].next);
            }
        }
    }
}

static void read_diagnosis(const struct host_diagnosis *diagnosis, const struct reply *reply,
                           const struct host *host)
{
    struct arena *arena = diagnosis->arena;
    if (reply->kind != REPLY_OK) {
        findings_add(arena, diagnosis->findings, true, "unreachable", host->name,
                     strf(arena, "cannot be reached: %s", reply->problem),
                     "check its power, network and sshd");
        return;
    }
    struct strings missing = strings_split(arena, reply_text(reply, "programs"), "\n");
    if (missing.len) {
        findings_add(arena, diagnosis->findings, true, "missing-tool", host->name,
                     strf(arena, "not installed: %s", strings_join(arena, missing, ", ")),
                     "install the packages that have them; sconverge installs none");
    }
    const char *hashes = reply_trimmed(arena, reply, "hash");
    if (text_after(hashes, "Different") &&
        !text_equal(hashes, settings_get(diagnosis->observed->seen->live.config, "HASH_VAL"))) {
        findings_add(arena, diagnosis->findings, true, "stale-configuration", host->name,
                     "has another slurm.conf than the controller",
                     "with \"manage: controller\" we install no files there: copy it yourself");
    }
    diagnose_release(diagnosis, reply);
    diagnose_conf(diagnosis, reply);
    diagnose_clock(diagnosis, reply);
    diagnose_munge(diagnosis, reply, host);
    diagnose_volumes(diagnosis, reply, host);
}

void selfhosted_diagnose(struct connection *connection, struct arena *arena,
                         const struct state *observed, const struct state *desired,
                         struct findings *findings)
{
    struct host_diagnosis diagnosis = { connection, arena, observed, findings, NULL, 0, 0 };
    bool exists = observed->presence == PRESENT || observed->presence == FOREIGN;
    if (exists && connection->transport->share_key &&
        text_equal(auth_kind(&observed->conf), "munge")) {
        const struct reply reply =
            remote_run(connection, arena,
                       script_calling(arena, connection_controller(connection), 0,
                                      ARGV("section", "credential", "munge", "-n")));
        diagnosis.credential = text_or(reply_trimmed(arena, &reply, "credential"), NULL);
    }
    struct hosts hosts = { 0 };
    struct scripts scripts = { 0 };
    const struct state *known = exists ? observed : desired;
    EACH (each, known->hosts) {
        struct host host = *each;
        host.items = exists ? host.items : (struct items){ 0 };
        bool provisioned = exists ? state_node(observed, host.name) != NULL
                                  : !named_text_find(connection->spec->hooks, "provision");
        bool asked =
            host.roles != ROLE_WORKER || (connection->layout.reaches_workers && provisioned);
        if (asked && !host.unreachable && !host.asleep) {
            PUSH(arena, &hosts, host);
            PUSH(arena, &scripts, diagnosis_script(&diagnosis, &host));
        }
    }
    diagnosis.asked = clock_now();
    const struct reply *replies = remote_run_all(connection, arena, scripts);
    diagnosis.answered = clock_now();
    for (size_t i = 0; i < hosts.len; i++) {
        read_diagnosis(&diagnosis, &replies[i], &hosts.items[i]);
    }
    if (observed->presence == PRESENT && observed->seen->visibility != VISIBILITY_LOST) {
        job_checks_diagnose(connection, arena, observed, findings);
    }
}
