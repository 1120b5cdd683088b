/* Running a prolog, epilog or task prolog from a copy of the files, which no user's job reads. */
#pragma once

#include "selfhosted/apply/load_plan.h"

enum copied_files {
    OLD_FILES,
    NEW_FILES,
};

/* A function of script_checks.sh is called with the user and each path of the key. No job runs. */
struct script_trial {
    const char *key, *function;
    const char *user;
    bool after_prolog; /* the prolog is run first, as root, for the same job id */
};

/* Whose job a script is run for: "" for our own user, or NULL if the spec names none. */
const char *script_copy_chosen_user(const struct connection *connection);
/* The same, with STAND_IN_USER in place of NULL. */
const char *script_copy_user(const struct connection *connection);
/* The options of the built-in check, which the held job that a script may ask about needs too. */
struct strings script_copy_job_options(const struct load *load);
/* The replies are in the hosts' order. */
const struct reply *script_copy_run(const struct load *load, struct strings hosts,
                                    enum copied_files which, const struct script_trial *trial);
/*
 * Runs the new task prolog as a check's command, on a node that still has the old files. REFUSED
 * if the node has no room for that job.
 */
struct outcome script_copy_run_task_prolog_in_job(struct load *load, const char *node);
