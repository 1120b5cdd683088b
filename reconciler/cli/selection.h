/* The clusters that a command is about: its paths, narrowed by --cluster and --selector. */
#pragma once

#include "cli/command.h"
#include "engine/records.h"
#include "report/plan.h"
#include "source/source.h"
#include "spec/diag.h"

#define PATH_HELP "PATH is a spec or a folder: by default specs/ if there is one, else this folder."

struct selection {
    struct spec_refs specs; /* of the valid clusters; empty under check_only */
    size_t valid;
    struct plans invalid; /* a plan with nothing but errors for each of the others */
    struct diags diags;   /* without those that concern only clusters that were left out */
};

/* From the PATH arguments, on disk or at --rev. */
MUST_CHECK int selection_load(struct call *call, bool check_only, struct selection *out,
                              struct error *err);
/* From these arguments in an open source; with none, from specs/ if it exists, else all. */
MUST_CHECK int selection_read(struct call *call, struct source *source, struct strings arguments,
                              bool check_only, struct selection *out, struct error *err);
/* Prints the diagnostics to stderr. */
void selection_show_diags(const struct call *call, const struct selection *selection);

/* One cluster. Without a PATH, the spec of its last pass serves, so no file has to be at hand. */
MUST_CHECK int selection_one(struct call *call, const struct spec **out, struct error *err);
/* From the state folder. */
MUST_CHECK int selection_statuses(const struct call *call, struct cluster_statuses *out,
                                  struct error *err);
