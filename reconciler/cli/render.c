#include "cli/selection.h"
#include "report/json.h"
#include "slurm/conf_render.h"

static void print_confs(const struct call *call, struct spec_refs specs)
{
    EACH (spec, specs) {
        const struct provider *provider = provider_of(call->run.providers, *spec);
        const struct state *state = provider_project(call->arena, provider, *spec);
        if (specs.len > 1) {
            printf("%s# Cluster %s\n", spec == specs.items ? "" : "\n", (*spec)->name);
        }
        fputs(conf_render(call->arena, &state->conf), stdout);
    }
}

static int run_render(struct call *call, struct error *err)
{
    struct selection selection;
    if (selection_load(call, false, &selection, err) < 0) {
        return -1;
    }
    selection_show_diags(call, &selection);
    if (call_wants_json(call)) {
        fputs(report_specs_json(call->arena, selection.specs, &selection.diags), stdout);
    } else {
        print_confs(call, selection.specs);
    }
    return selection.diags.errors ? STATUS_FAILED : STATUS_OK;
}

const struct subcommand render_command = {
    .name = "render",
    .usage = "[PATH...] [--format slurm|json]",
    .summary = "Print the slurm.conf that a spec means, offline",
    .details = "As JSON, it prints the merged spec with its values normalized.\n" PATH_HELP,
    .example = "sconverge render --cluster research",
    .syntax = { FLAGS_SELECT, "slurm|json", SIZE_MAX, false },
    .run = run_render,
};
