#include "cli/selection.h"
#include "report/json.h"
#include "slurm/conf_render.h"
#include "spec/platform.h"

static void print_confs(const struct call *call, struct spec_refs specs)
{
    EACH (spec, specs) {
        const struct provider *provider = provider_of(call->run.providers, *spec);
        const struct state *state = provider_project(call->arena, provider, *spec);
        if (specs.len > 1) {
            printf("%s# Cluster %s\n", spec == specs.items ? "" : "\n", (*spec)->name);
        }
        bool ours = (*spec)->platform->features & FEATURE_SLURM;
        fputs(ours ? conf_render(call->arena, &state->conf)
                   : "# Others run this cluster, so sconverge writes no slurm.conf for it.\n",
              stdout);
    }
}

/* Clusters whose providers have none are passed over, as a folder may hold any. */
static int print_blueprints(const struct call *call, const struct selection *selection,
                            struct error *err)
{
    size_t printed = 0;
    EACH (spec, selection->specs) {
        const struct provider *provider = provider_of(call->run.providers, *spec);
        const char *text = NULL;
        if (!provider->blueprint) {
            continue;
        }
        if (provider->blueprint(call->arena, *spec, &text, err) < 0) {
            return -1;
        }
        printf("%s# Cluster %s\n%s", printed++ ? "---\n" : "", (*spec)->name, text);
    }
    if (!printed && !selection->diags.errors) {
        return fail(err, ERR_INVALID,
                    "none of these clusters is deployed from a blueprint: use --format slurm");
    }
    return 0;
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
    } else if (!text_equal(call->options.format, "blueprint")) {
        print_confs(call, selection.specs);
    } else if (print_blueprints(call, &selection, err) < 0) {
        return -1;
    }
    return selection.diags.errors ? STATUS_FAILED : STATUS_OK;
}

const struct subcommand render_command = {
    .name = "render",
    .usage = "[PATH...] [--format slurm|json|blueprint]",
    .summary = "Print the slurm.conf that a spec means, offline",
    .details =
        "As JSON, it prints the merged spec with its values normalized.\n"
        "A blueprint is what Cluster Toolkit is given for a Google Cloud cluster.\n" PATH_HELP,
    .example = "sconverge render --cluster research",
    .syntax = { FLAGS_SELECT, "slurm|json|blueprint", SIZE_MAX, false },
    .run = run_render,
};
