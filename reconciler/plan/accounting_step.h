/*
 * What a step of SUBJECT_QOS or SUBJECT_ACCOUNT does, and what the files that plan such steps
 * share.
 *
 * Others write to the same database, so we change only the records that we own: those that the spec
 * names or once named. The provider stores that list. It has these entries:
 *
 *   ID             the record with this id is ours
 *   members NAME   the spec lists all users of this account
 *   closed ID      we have closed this record in order to remove it
 */
#pragma once

#include "plan/diff_builder.h"
#include "slurm/accounting.h"

#define OWNS_MEMBERS "members "
#define HAS_CLOSED "closed "

struct limit_context;

struct record_step {
    /* As they are to be; or, for VERB_REMOVE, as they are. */
    struct records records;
    /* Entries that join our list before the step is made, and that leave it afterwards. */
    struct strings claimed, released;
    const struct accounting *after;      /* all records, once this step alone is made */
    const struct limit_context *context; /* for job_tests */
};

/* diff_accounting.c. It comes after diff_conf, whose steps it orders too. */
void diff_accounting(struct diff_builder *builder);
/* accounting_order.c: adds the edges between `steps` and the builder's other steps. */
void accounting_order(struct diff_builder *builder, struct step_refs steps);
/* Adds the edges for a step that goes from naming the QOS or accounts `before` to those `after`. */
void accounting_order_naming(const struct diff_builder *builder, struct step *step,
                             enum record_kind kind, struct strings before, struct strings after);
/* accounting_jobs.c: gives the steps their job_tests. */
void accounting_add_job_tests(struct diff_builder *builder, struct step_refs steps);
