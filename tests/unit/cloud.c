#include "cloud.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "plan/nodes.h"
#include "report/plan.h"
#include "tir/platform.h"

#define NODE "hidden-0"

struct cloud *cloud;
struct run cloud_run;

static void add_image(struct arena *arena, const char *version, struct state *state)
{
    version = text_dup(arena, version);
    if (text_or(version, NULL)) {
        PUSH(arena, &state->items,
             { .subject = SUBJECT_IMAGE,
               .id = "image",
               .label = "image",
               .value = version,
               .shown = version });
    }
}

static void project(struct arena *arena, const struct spec *spec, struct state *out)
{
    state_from_spec(arena, spec, out);
    out->conf.globals = spec->slurm_conf;
    add_image(arena, spec->sets.items[0].image.version, out);
}

static struct method method(struct arena *arena, const struct state *from, const struct state *to,
                            const struct step *step)
{
    (void)arena, (void)from;
    const struct method ends_jobs = { .impact = IMPACT_JOBS, .drains = true };
    switch (step->op) {
    case OP_CREATE:
    case OP_SCALE:
        if (step->verb == VERB_REMOVE) {
            return ends_jobs;
        }
        return (struct method){
            .impact = to->pools.items[0].type.billing ? IMPACT_DESTRUCTIVE : IMPACT_NONE,
            .once = true,
            .omits = 1U << SUBJECT_SETTING,
        };
    case OP_DELETE:
    case OP_ADOPT:
        return (struct method){ .impact = IMPACT_DESTRUCTIVE };
    case OP_IMAGE_UPDATE:
        return ends_jobs;
    default:
        return (
            struct method){ .how = cloud->keys_how, .batch = "keys", .note = "use the console" };
    }
}

static int connect_to(struct arena *arena, const struct context *context, const struct spec *spec,
                      struct connection **out, struct error *err)
{
    (void)context, (void)err;
    const struct spec **held = NEW(arena, const struct spec *);
    *held = spec;
    *out = (struct connection *)held;
    return 0;
}

static void disconnect(struct connection *connection)
{
    (void)connection;
}

static void observe_slurm(struct arena *arena, struct state *observed)
{
    observed->seen->visibility = VISIBILITY_FULL;
    PUSH(arena, &observed->seen->live.nodes,
         { .name = NODE,
           .flags = cloud->drained ? NODE_DRAIN : 0,
           .reason = cloud->drained ? DRAIN_REASON_PREFIX : NULL });
    if (cloud->job) {
        PUSH(arena, &observed->seen->live.jobs,
             { .id = strf(arena, "%d", 7 + cloud->more_jobs), .nodes = nodes_one(arena, NODE) });
    }
    if (cloud->more_jobs && cloud->drained && ++cloud->observations_while_drained % 2 == 0) {
        cloud->job = --cloud->more_jobs > 0;
        cloud->drained = false;
    }
}

static int observe(struct connection *connection, struct arena *arena,
                   const struct state *remembered, struct state *observed, struct state *desired,
                   struct error *err)
{
    (void)err;
    project(arena, *(const struct spec **)connection, desired);
    *observed = (struct state){ .name = desired->name,
                                .presence = ABSENT,
                                .seen = observation_new(arena, VISIBILITY_NEVER) };
    if (!cloud->exists) {
        return 0;
    }
    /* Nothing on the cluster says whose it is. */
    observed->presence = remembered ? PRESENT : FOREIGN;
    observed->unknown = remembered ? remembered->unknown : 1U << SUBJECT_SETTING;
    observed->conf.globals = remembered ? remembered->conf.globals : observed->conf.globals;
    PUSH(arena, &observed->pools,
         { "workers", cloud->lagging ? cloud->lagging : cloud->workers, { .price = -1 } });
    add_image(arena, cloud->image, observed);
    if (cloud->login) {
        observe_slurm(arena, observed);
    } else {
        observed->seen->visibility_detail = "it has no login node";
    }
    return 0;
}

static int preview(struct connection *connection, struct arena *arena, const struct state *observed,
                   const struct state *desired, struct plan *plan, struct error *err)
{
    (void)connection, (void)arena, (void)observed, (void)desired, (void)err;
    EACH (step, plan->steps) {
        if (step->subject == SUBJECT_SETTING && cloud->keys_lose_data) {
            step->method.impact = IMPACT_DESTRUCTIVE;
        }
    }
    return 0;
}

static void die_at(enum mishap mishap)
{
    if (cloud->mishap == mishap) {
        raise(SIGKILL);
    }
}

static void change(const struct operation *operation)
{
    const struct step *step = operation->steps.items[0];
    const struct state *observed = operation->observed;
    const struct item *image = items_find(operation->target->items, SUBJECT_IMAGE, "image");
    if (step->method.drains) {
        assert_true(!cloud->login || (cloud->drained && !cloud->job));
    }
    cloud->exists = step->op != OP_DELETE;
    cloud->loads += step->subject == SUBJECT_SETTING;
    cloud->workers += operation->target->pools.items[0].count -
                      (observed->pools.len ? observed->pools.items[0].count : 0);
    cloud->workers = cloud->exists ? cloud->workers : 0;
    snprintf(cloud->image, sizeof(cloud->image), "%s", image ? image->value : "");
}

static struct outcome start(struct connection *connection, struct arena *arena,
                            const struct operation *operation)
{
    (void)connection;
    if (operation->action != ACTION_APPLY) {
        cloud->drained = operation->action != ACTION_RESUME;
        cloud->job &= operation->action != ACTION_CANCEL;
        return (struct outcome){ .result = RESULT_DONE };
    }
    die_at(MISHAP_KILLED_BEFORE);
    assert_in_range(++cloud->sent, 1, 20);
    switch (cloud->mishap) {
    case MISHAP_IGNORED:
        return (struct outcome){ .result = RESULT_DONE };
    case MISHAP_REFUSED:
        return (struct outcome){ .result = RESULT_REFUSED, .detail = "no inventory" };
    case MISHAP_REJECTED:
        return (struct outcome){ .result = RESULT_FAILED, .detail = "bad key", .rejected = true };
    case MISHAP_FAILED_ON_A_NODE:
        return (struct outcome){ .result = RESULT_FAILED,
                                 .detail = "it broke",
                                 .nodes = nodes_one(arena, NODE) };
    default:
        change(operation);
    }
    die_at(MISHAP_KILLED_AFTER);
    if (cloud->mishap == MISHAP_REPLY_LOST) {
        return (struct outcome){ .result = RESULT_UNKNOWN };
    }
    return cloud->polls ? (struct outcome){ .result = RESULT_RUNNING, .handle = operation->id }
                        : (struct outcome){ .result = RESULT_DONE };
}

static struct outcome ask_after(struct connection *connection, struct arena *arena,
                                const struct operation *operation)
{
    (void)connection, (void)arena;
    if (!operation->handle) {
        return (struct outcome){ .result = RESULT_UNKNOWN };
    }
    assert_string_equal(operation->handle, operation->id);
    cloud->polls -= cloud->polls > 0;
    die_at(MISHAP_KILLED_POLLING);
    if (cloud->mishap == MISHAP_FAILED_LATER && !cloud->polls) {
        return (struct outcome){ .result = RESULT_FAILED, .detail = "it broke" };
    }
    return (struct outcome){ .result = cloud->polls ? RESULT_RUNNING : RESULT_DONE };
}

static const struct provider provider = {
    .platform = &platform_tir,
    .remembers = true,
    .project = project,
    .method = method,
    .open = connect_to,
    .close = disconnect,
    .observe = observe,
    .preview = preview,
    .start = start,
    .poll = ask_after,
};

int cloud_enter(void **state)
{
    static const struct provider *const providers[] = { &provider, NULL };
    cloud_run = (struct run){ .providers = providers,
                              .state_dir = "state",
                              .grants.min_approval = IMPACT_NEVER };
    cloud = mmap(NULL, sizeof(*cloud), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return cloud == MAP_FAILED ? -1 : sandbox_enter(state);
}

int cloud_leave(void **state)
{
    munmap(cloud, sizeof(*cloud));
    return sandbox_leave(state);
}

static const struct spec *spec_of(const char *lines)
{
    return fixture_spec(strf(sandbox.arena, CLUSTER TIR_BASE "%s\n", lines));
}

struct plan *cloud_plan(const char *lines)
{
    return engine_plan(sandbox.arena, &cloud_run, spec_of(lines));
}

struct plan *cloud_apply(const char *lines)
{
    const struct spec *spec = spec_of(lines);
    return *engine_converge(sandbox.arena, &cloud_run, (struct spec_refs){ &spec, 1, 1 });
}

struct plan *cloud_destroy(const char *lines)
{
    return engine_destroy(sandbox.arena, &cloud_run, spec_of(lines));
}

void cloud_apply_and_die(const char *lines, enum mishap mishap)
{
    const struct spec *spec = spec_of(lines);
    cloud->mishap = mishap;
    pid_t child = fork();
    if (!child) {
        engine_converge(sandbox.arena, &cloud_run, (struct spec_refs){ &spec, 1, 1 });
        _exit(0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    cloud->mishap = MISHAP_NONE;
}

struct events cloud_events(void)
{
    SCOPED_STORE *store = NULL;
    struct events events = { 0 };
    assert_succeeds(store_open(cloud_run.state_dir, true, &store, &sandbox.err));
    const struct history_source source = history_in_store(store);
    assert_succeeds(source.read_page(source.context, sandbox.arena,
                                     &(struct history_query){ .limit = HISTORY_PAGE }, &events,
                                     &sandbox.err));
    return events;
}

const char *cloud_history(const char *op)
{
    const struct events events = cloud_events();
    struct strings results = { 0 };
    EACH (event, events) {
        if (strings_contain(event->ops, op)) {
            PUSH(sandbox.arena, &results, event->result);
        }
    }
    return strings_join(sandbox.arena, results, " ");
}

static const char *outcome_text(const struct plan *plan)
{
    struct page page = { .text.arena = sandbox.arena, .program = "sconverge" };
    report_outcome(&page, plan);
    return buf_text(&page.text);
}

void assert_converged(const struct plan *plan)
{
    assert_contains(outcome_text(plan), "): converged");
}

void assert_held(const struct plan *plan, enum hold_reason reason, const char *part)
{
    assert_contains(outcome_text(plan), "): not converged, ");
    assert_contains(text_or(plan->steps.items[0].hold.detail, ""), part);
    assert_string_equal(hold_reason_name(plan->steps.items[0].hold.reason),
                        hold_reason_name(reason));
}

void assert_failed(const struct plan *plan, const char *part)
{
    assert_contains(strings_join(sandbox.arena, plan->errors, "\n"), part);
}
