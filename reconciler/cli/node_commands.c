#include "cli/node_commands.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "cli/client.h"
#include "cli/results.h"
#include "engine/control.h"
#include "engine/request_control.h"
#include "report/json.h"
#include "report/requests.h"

enum {
    /* However short --timeout is, the service gets this long to begin. */
    FIRST_PASS_MS = 60 * 1000,
    SHORTEST_POLL_MS = 200,
    LONGEST_POLL_MS = 5000,
};

/* What to say if a signal ends the wait. */
static const char *farewell;
static size_t farewell_len;

static void leave(int number)
{
    ssize_t written = write(STDERR_FILENO, farewell, farewell_len);
    (void)written;
    raise(number); /* the handler has been reset, so this ends us as the signal would have */
}

/* NULL restores the default. A signal that is ignored, as under nohup, stays so. */
static void set_farewell(const char *text)
{
    static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };
    const struct sigaction action = { .sa_handler = text ? leave : SIG_DFL,
                                      .sa_flags = (int)SA_RESETHAND };
    if (text) {
        farewell = text;
        farewell_len = strlen(text);
    }
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN) {
            sigaction(numbers[i], &action, NULL);
        }
    }
}

static const char *waits_for(struct arena *arena, const struct node_request *request)
{
    struct strings lines = { 0 };
    for (size_t i = 0; request->plan && i < request->plan->steps.len; i++) {
        const struct step *step = &request->plan->steps.items[i];
        if (step->hold.reason != HOLD_NONE) {
            PUSH(arena, &lines,
                 strf(arena, "%s %s: %s", op_name(step->op), step->target, step->hold.detail));
        }
    }
    return strings_join(arena, lines, "; ");
}

/* A service that does not answer may only be restarting, and has lost nothing. */
static int await_service(const struct call *call, struct node_request *request, struct error *err)
{
    int64_t started_ms = clock_monotonic_ms();
    int64_t timeout_ms = call->options.timeout_seconds * 1000;
    const char *told = "";
    for (;;) {
        SCOPED_ARENA(arena);
        struct call poll = *call;
        struct node_request latest = { 0 };
        poll.arena = arena;
        bool answered = client_find_request(&poll, request->id, &latest, err) == 0;
        int64_t waited_ms = clock_monotonic_ms() - started_ms;
        bool late = waited_ms >= timeout_ms && (latest.plan || waited_ms >= FIRST_PASS_MS);
        if (late || (answered && latest.state != REQUEST_OPEN)) {
            return client_find_request(call, request->id, request, err);
        }
        const char *news =
            answered ? waits_for(arena, &latest) : strf(arena, "trying again: %s", err->message);
        if (*news && !text_equal(news, told)) {
            told = text_dup(call->arena, news);
            log_event(LOG_PROGRESS, request->cluster, "%s", news);
        }
        int64_t pause_ms = SHORTEST_POLL_MS + waited_ms / 20;
        clock_sleep_ms(pause_ms < LONGEST_POLL_MS ? pause_ms : LONGEST_POLL_MS);
    }
}

int node_commands_await(struct call *call, const struct spec *spec, struct node_request *request,
                        struct error *err)
{
    struct arena *arena = call->arena;
    bool withdrawing = request->withdrawn_by != NULL;
    const char *stays = report_request_stays(arena, call->program, request);
    const struct plan *last = NULL;
    int status = 0;
    set_farewell(strf(arena, "\n%s\n", stays));
    if (call->options.server) {
        status = await_service(call, request, err);
        last = request->plan;
    } else {
        last = engine_carry_on(arena, &call->run, spec, request);
        control_wakeup(call->run.state_dir, request->cluster);
        status = request_find(arena, call->run.state_dir, request->id, request, err);
    }
    set_farewell(NULL);
    if (status < 0) {
        return fail(err, err->kind, "%s\n%s", text_dup(arena, err->message), stays);
    }
    struct plan *left = report_request_outcome(arena, request, last, withdrawing);
    struct page page = call_page(call, stdout);
    if (call_wants_json(call)) {
        buf_puts(&page.text, report_request_json(arena, request, left));
    } else {
        report_request_end(&page, request, left);
    }
    call_show(&page, stdout);
    enum verdict verdict = plan_verdict(left);
    if (verdict == VERDICT_FAILED) {
        return STATUS_FAILED;
    }
    return verdict == VERDICT_PENDING ? STATUS_NOT_CONVERGED : STATUS_OK;
}

static int submit(struct call *call, const struct spec **spec, struct node_request *request,
                  struct error *err)
{
    if (call->options.server) {
        return client_one_cluster(call, &request->cluster, err) < 0
                   ? -1
                   : client_submit(call, request, err);
    }
    if (selection_one(call, spec, err) < 0) {
        return -1;
    }
    request->cluster = (*spec)->name;
    request->actor = process_actor(call->arena);
    return request_submit(call->arena, call->run.state_dir, *spec, request, err);
}

int node_commands_run(struct call *call, enum request_kind kind, struct error *err)
{
    struct arena *arena = call->arena;
    const struct options *options = &call->options;
    const struct spec *spec = NULL;
    struct node_request request = { .kind = kind,
                                    .nodes = options->nodes,
                                    .reason = options->reason,
                                    .cancel_jobs = options->cancel_jobs };
    if (request_prepare(arena, &request, err) < 0 || client_prepare(call, err) < 0 ||
        submit(call, &spec, &request, err) < 0) {
        return -1;
    }
    log_event(LOG_PROGRESS, request.cluster, "request %" PRId64 "%s: %s", request.id,
              request.repeated ? strf(arena, " of %s is open already, and goes on", request.actor)
                               : "",
              request_title(arena, &request));
    return node_commands_await(call, spec, &request, err);
}
