/* Testing a new prolog or epilog where no check can run as a job. */
#pragma once

#include "selfhosted/apply/load_plan.h"

/* Tells a script for a worker whether root may run a prolog beside the jobs there. */
void script_checks_note_sharing(const struct load *load, struct script *script);
/* Where these nodes' scripts are run. The controller stands in for those that we cannot log in to.
 */
struct strings script_checks_hosts(const struct load *load, struct strings nodes);
/* Runs a changed prolog by itself on these nodes, and a changed epilog on the empty ones. */
struct outcome script_checks_run(struct load *load, struct strings nodes);
/*
 * An epilog that fails drains every node as its jobs end, so none goes into service untested. On a
 * first node that has no room it is run without privileges, and the load waits unless it passes.
 * So is a prolog on a node that a job has to itself. The first call judges by the snapshot, so that
 * a change which must wait disturbs no node. The second judges by what the checks could run.
 */
struct outcome script_checks_before_trial(struct load *load);
struct outcome script_checks_epilog_after_trial(struct load *load);
/*
 * Once the files are in service: records whether their epilog has run as root on every kind of
 * node, and for every kind of job that runs (see older_jobs.h). If one that has not drains nodes,
 * the change that replaces it resumes them: see after_new_epilog in nodes.sh.
 */
void script_checks_record_epilog(struct load *load);
/*
 * After `failed_script` has failed and been undone: runs the old scripts there. If those fail too,
 * this test blocks no change any more, and the result is true.
 */
bool script_checks_excuse(const struct load *load);
