#include "cli/selection.h"

#include "base/log.h"
#include "base/map.h"
#include "report/diagnostics.h"
#include "spec/selector.h"
#include "store/store.h"

bool selection_includes(const struct call *call, const char *name, struct named_texts labels)
{
    const struct selector selector = { call->options.clusters, call->options.selectors };
    return selector_matches(&selector, name, labels);
}

int selection_check_found(const struct call *call, struct strings names, size_t selected,
                          struct error *err)
{
    struct arena *arena = call->arena;
    const char *known = "there is none";
    if (names.len) {
        known = strf(arena, "the clusters are %s", strings_join(arena, names, ", "));
    }
    EACH (name, call->options.clusters) {
        if (!strings_contain(names, *name)) {
            return fail(err, ERR_NOT_FOUND, "no cluster is named \"%s\"; %s", *name, known);
        }
    }
    if (call->options.selectors.len && !selected) {
        return fail(err, ERR_NOT_FOUND, "no cluster matches --selector %s; %s",
                    strings_join(arena, call->options.selectors, ","), known);
    }
    return 0;
}

static void add_errors(struct arena *arena, struct plan *plan, struct diag_range diags)
{
    EACH (diag, diags) {
        if (diag->severity == SEVERITY_ERROR) {
            PUSH(arena, &plan->errors,
                 strf(arena, "%s: %s", report_place(arena, diag), diag->message));
        }
    }
}

/*
 * A plan that holds only an invalid cluster's errors: those of its own file, else those of the
 * files that it extends, else all errors, since the cause may be in a {file: PATH}.
 */
struct plan *selection_invalid_plan(struct arena *arena, const struct loaded_cluster *cluster,
                                    const struct diags *diags)
{
    struct plan *plan = NEW(arena, struct plan);
    plan->name = cluster->name;
    add_errors(arena, plan, diags_of_file(diags, cluster->file));
    if (!plan->errors.len) {
        struct strings bases = strings_copy(arena, cluster->bases);
        strings_sort_unique(&bases);
        EACH (base, bases) {
            add_errors(arena, plan, diags_of_file(diags, *base));
        }
    }
    if (!plan->errors.len) {
        add_errors(arena, plan, (struct diag_range){ diags->items, diags->len });
    }
    return plan;
}

/*
 * A file with no cluster of its own may be a template, or an unreadable spec that the selector
 * would have matched, so its errors count unless every cluster asked for by name is valid.
 */
struct diags selection_diags(const struct call *call, const struct loaded *loaded)
{
    struct arena *arena = call->arena;
    struct map chosen = { 0 };
    struct map left_out = { 0 };
    bool all_valid = true;
    EACH (cluster, loaded->clusters) {
        if (selection_includes(call, cluster->name, cluster->labels)) {
            map_put(arena, &chosen, cluster->file, cluster);
            all_valid &= cluster->valid;
        } else if (cluster->name) {
            map_put(arena, &left_out, cluster->file, cluster);
        }
    }
    bool settled = call->options.clusters.len && chosen.len && all_valid;
    struct diags kept = { .arena = arena };
    EACH (diag, loaded->diags) {
        bool is_error = diag->severity == SEVERITY_ERROR;
        bool foreign = map_get(&left_out, diag->file) && !map_get(&chosen, diag->file);
        /* An invalid cluster may extend one that was left out. */
        if (is_error ? !all_valid || !(foreign || settled) : !foreign) {
            PUSH(arena, &kept, *diag);
            kept.errors += is_error;
            kept.warnings += !is_error;
        }
    }
    if (kept.errors < loaded->diags.errors) {
        log_event(LOG_WARNING, NULL, "specs that were not selected have %s",
                  text_count(arena, loaded->diags.errors - kept.errors, "error"));
    }
    return kept;
}

int selection_read_all(const struct call *call, struct source *source, struct strings arguments,
                       bool check_only, struct loaded *out, struct error *err)
{
    struct arena *arena = call->arena;
    struct load_request request = { .source = source,
                                    .platforms = provider_platforms(arena, call->run.providers),
                                    .check_only = check_only };
    if (specs_locate(arena, source, arguments, &request.paths, err) < 0) {
        return -1;
    }
    *out = specs_load(arena, &request);
    return 0;
}

int selection_make(struct call *call, const struct loaded *loaded, const struct revision *revision,
                   struct selection *out, struct error *err)
{
    struct arena *arena = call->arena;
    call->run.commit.revision = revision ? revision->id : NULL;
    call->run.commit.repository = loaded->repository;
    call->run.commit.paths = loaded->paths;
    call->run.commit.clusters = loaded->clusters;

    struct strings names = { 0 };
    *out = (struct selection){ .diags = selection_diags(call, loaded) };
    EACH (cluster, loaded->clusters) {
        if (cluster->name) {
            PUSH(arena, &names, cluster->name);
        }
        if (!selection_includes(call, cluster->name, cluster->labels)) {
            continue;
        }
        if (!cluster->valid) {
            PUSH(arena, &out->invalid, selection_invalid_plan(arena, cluster, &out->diags));
            continue;
        }
        PUSH(arena, &out->names, cluster->name);
        if (cluster->spec) {
            PUSH(arena, &out->specs, cluster->spec);
        }
    }
    if (selection_check_found(call, names, out->names.len + out->invalid.len, err) < 0) {
        /* The cluster may be in a file that could not be read. */
        selection_show_diags(call, out);
        return -1;
    }
    return 0;
}

int selection_open(const struct call *call, const char *revision, struct source **out,
                   struct error *err)
{
    const struct options *options = &call->options;
    const char *here = ".";
    const struct strings around =
        options->operands.len ? options->operands : (struct strings){ &here, 1, 1 };
    return revision ? source_open_revision(call->arena, around.items[0], revision, out, err)
                    : source_open_folder(call->arena, around, out, err);
}

int selection_load(struct call *call, bool check_only, struct selection *out, struct error *err)
{
    SCOPED_SOURCE *source = NULL;
    struct loaded loaded;
    if (selection_open(call, call->options.rev, &source, err) < 0 ||
        selection_read_all(call, source, call->options.operands, check_only, &loaded, err) < 0) {
        return -1;
    }
    return selection_make(call, &loaded, source_revision(source), out, err);
}

void selection_show_diags(const struct call *call, const struct selection *selection)
{
    struct page page = call_page(call, stderr);
    report_diagnostics(&page, &selection->diags);
    call_show(&page, stderr);
}

int selection_statuses(const struct call *call, struct cluster_statuses *out, struct error *err)
{
    struct cluster_statuses all = { 0 };
    if (status_list(call->arena, call->run.state_dir, NULL, &all, err) < 0) {
        return -1;
    }
    EACH (status, all) {
        if (selection_includes(call, status->plan->name, status->labels)) {
            PUSH(call->arena, out, *status);
        }
    }
    if (selection_check_found(call, status_names(call->arena, all), out->len, err) < 0) {
        return error_prefix(err, "in the %s %s", store_is_shared() ? "database" : "state folder",
                            store_place(call->run.state_dir));
    }
    return 0;
}

static int fail_ambiguous(struct arena *arena, struct strings names, struct error *err)
{
    return fail(err, ERR_USAGE, "name one cluster with --cluster: %s",
                strings_join(arena, names, ", "));
}

static int one_from_files(struct call *call, const struct spec **out, struct error *err)
{
    struct selection selection;
    if (selection_load(call, false, &selection, err) < 0) {
        return -1;
    }
    if (selection.invalid.len || !selection.specs.len) {
        selection_show_diags(call, &selection);
        return fail(err, ERR_INVALID,
                    "there is no valid spec. --cluster NAME without a "
                    "path uses the spec of that cluster's last pass");
    }
    struct strings names = { 0 };
    EACH (spec, selection.specs) {
        PUSH(call->arena, &names, (*spec)->name);
    }
    *out = selection.specs.items[0];
    return names.len > 1 ? fail_ambiguous(call->arena, names, err) : 0;
}

int selection_one(struct call *call, const struct spec **out, struct error *err)
{
    const struct options *options = &call->options;
    if (options->clusters.len > 1) {
        return fail_ambiguous(call->arena, options->clusters, err);
    }
    if (!options->clusters.len || options->operands.len || options->selectors.len) {
        return one_from_files(call, out, err);
    }
    if (engine_recall(call->arena, &call->run, options->clusters.items[0], out, err) == 0) {
        return 0;
    }
    if (err->kind != ERR_NOT_FOUND) {
        return -1;
    }
    if (one_from_files(call, out, err) == 0) {
        return 0;
    }
    struct cluster_statuses none = { 0 };
    struct error unrecorded;
    if (err->kind == ERR_NOT_FOUND && selection_statuses(call, &none, &unrecorded) < 0) {
        return fail(err, ERR_NOT_FOUND, "in the specs: %s\n%s", err->message, unrecorded.message);
    }
    return -1;
}
