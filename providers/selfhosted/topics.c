#include "selfhosted/topics.h"

#include "base/embed.h"
#include "remote/remote.h"

EMBED(observe_sh, "providers/selfhosted/scripts/observe.sh");
EMBED(files_sh, "providers/selfhosted/scripts/files.sh");
EMBED(load_sh, "providers/selfhosted/scripts/load.sh");
EMBED(steps_sh, "providers/selfhosted/scripts/steps.sh");
EMBED(check_sh, "providers/selfhosted/scripts/check.sh");
EMBED(diagnose_sh, "providers/selfhosted/scripts/diagnose.sh");
EMBED(import_sh, "providers/selfhosted/scripts/import.sh");
EMBED(trial_sh, "providers/selfhosted/scripts/trial.sh");
EMBED(slurmd_sh, "providers/selfhosted/scripts/slurmd.sh");
EMBED(script_checks_sh, "providers/selfhosted/scripts/script_checks.sh");
EMBED(jobs_sh, "providers/selfhosted/scripts/jobs.sh");
EMBED(restarts_sh, "providers/selfhosted/scripts/restarts.sh");
EMBED(controller_sh, "providers/selfhosted/scripts/controller.sh");
EMBED(cluster_sh, "providers/selfhosted/scripts/cluster.sh");
EMBED(secrets_sh, "providers/selfhosted/scripts/secrets.sh");
EMBED(needed_sh, "providers/selfhosted/scripts/needed.sh");
EMBED(sessions_sh, "providers/selfhosted/scripts/sessions.sh");
EMBED(worker_sh, "providers/selfhosted/scripts/worker.sh");

void selfhosted_add_topics(unsigned topics, struct buf *script)
{
    const struct {
        unsigned topics;
        const char *text;
    } files[] = {
        { TOPIC_OBSERVE, observe_sh },
        { TOPIC_FILES | TOPIC_SLURMD | TOPIC_JOBS, files_sh },
        { TOPIC_LOAD, load_sh },
        { TOPIC_LOAD, steps_sh },
        { TOPIC_CHECK, check_sh },
        { TOPIC_CLUSTER, cluster_sh },
        { TOPIC_DIAGNOSE, diagnose_sh },
        { TOPIC_IMPORT, import_sh },
        { TOPIC_TRIAL, trial_sh },
        { TOPIC_SLURMD, slurmd_sh },
        { TOPIC_SLURMD, script_checks_sh },
        { TOPIC_JOBS, jobs_sh },
        { TOPIC_JOBS, restarts_sh },
        { TOPIC_OBSERVE | TOPIC_LOAD, controller_sh },
    };
    buf_puts(script, secrets_sh);
    buf_puts(script, needed_sh);
    buf_puts(script, sessions_sh);
    buf_puts(script, worker_sh);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        buf_puts(script, topics & files[i].topics ? files[i].text : "");
    }
}
