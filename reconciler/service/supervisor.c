#include "service/supervisor.h"

#include <limits.h>
#include <poll.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/log.h"
#include "engine/control.h"
#include "service/follow.h"
#include "service/http/listener.h"
#include "service/notify/notify_schedule.h"
#include "service/passes.h"
#include "service/peers.h"
#include "service/systemd.h"

struct supervisor {
    settings_reader *read_settings;
    void *argument;
    struct service service;
    struct follower follower;
    struct peers peers;
    struct notify_schedule schedule;
    struct listener *listener;
    int signal_fd, wakeup_fd;
    int64_t watchdog_ms;
    bool stopping;
};

static int open_signals(struct supervisor *supervisor, struct error *err)
{
    static const int wanted[] = { SIGTERM, SIGINT, SIGHUP, SIGCHLD };
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        sigaddset(&signals, wanted[i]);
    }
    sigprocmask(SIG_BLOCK, &signals, NULL);
    /* Some parents leave SIGCHLD ignored, and waitpid would then get no worker's exit status. */
    signal(SIGCHLD, SIG_DFL);
    supervisor->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return supervisor->signal_fd < 0 ? fail_errno(err, "cannot wait for signals") : 0;
}

/* A state folder that cannot be used, or that a newer release wrote, stops us at the start. */
static int open_state(struct supervisor *supervisor, struct error *err)
{
    SCOPED_ARENA(arena);
    struct store *store = NULL;
    const char *state_dir = supervisor->service.settings->run.state_dir;
    const char *wakeup_folder = control_wakeup_folder(arena, state_dir);
    int status = store_open(state_dir, true, &store, err);
    store_close(store);
    store_disconnect();
    if (status < 0 || folder_make(wakeup_folder, 0700, err) < 0) {
        return -1;
    }
    supervisor->wakeup_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (supervisor->wakeup_fd < 0 ||
        inotify_add_watch(supervisor->wakeup_fd, wakeup_folder, IN_DELETE) < 0) {
        log_event(LOG_WARNING, NULL,
                  "inotify is unavailable, so approve and unpause take up to --interval to act");
    }
    return 0;
}

static void read_wakeups(struct supervisor *supervisor)
{
    _Alignas(struct inotify_event) char events[4096];
    ssize_t len = 0;
    while ((len = read(supervisor->wakeup_fd, events, sizeof(events))) > 0) {
        for (const char *next = events; next < events + len;) {
            const struct inotify_event *event = (const struct inotify_event *)next;
            fleet_hurry(&supervisor->service.fleet, event->len ? event->name : NULL,
                        clock_monotonic_ms());
            next += sizeof(*event) + event->len;
        }
    }
}

static bool select_same_clusters(const struct service_settings *a, const struct service_settings *b)
{
    return text_equal(a->origin, b->origin) &&
           strings_equal(a->selector.names, b->selector.names) &&
           strings_equal(a->selector.labels, b->selector.labels);
}

static int take_settings(struct supervisor *supervisor, const struct service_settings *next,
                         struct error *err)
{
    const struct service_settings *old = supervisor->service.settings;
    if (!text_equal(next->run.state_dir, old->run.state_dir)) {
        return fail(err, ERR_INVALID, "the state folder changes only with a restart");
    }
    if (listener_reload(supervisor->listener, next, err) < 0) {
        return -1;
    }
    /* Stop the running passes, because they still use the old --allow-* flags. */
    EACH (member, supervisor->service.fleet) {
        worker_stop(&member->pass);
        member->failures = 0;
    }
    /* A worker that is reused has only the old settings in its memory. */
    passes_end_spares(&supervisor->service, worker_stop);
    worker_cancel(&supervisor->peers.worker);
    /* Which clusters the new settings select is unknown until the next fetch, so converge none. */
    if (!select_same_clusters(old, next)) {
        fleet_update(&supervisor->service.fleet, NULL, false, clock_monotonic_ms());
        supervisor->service.ready = false;
    }
    follower_reset(&supervisor->follower);
    supervisor->service.settings = next;
    arena_free(old->arena);
    return 0;
}

static void reload(struct supervisor *supervisor)
{
    struct service_settings *next = NULL;
    struct error err;
    systemd_notify("RELOADING=1");
    if (supervisor->read_settings(supervisor->argument, &next, &err) == 0 &&
        take_settings(supervisor, next, &err) == 0) {
        log_set_format(next->log_format);
        log_event(LOG_PROGRESS, NULL, "reloaded the configuration; serving at %s",
                  listener_url(supervisor->listener));
    } else {
        log_event(LOG_ERROR, NULL, "the old configuration stays: %s", err.message);
        arena_free(next ? next->arena : NULL);
    }
    systemd_notify("READY=1");
}

/* The first signal asks the passes to stop. A second kills them, which the journal makes safe. */
static void stop(struct supervisor *supervisor)
{
    SCOPED_ARENA(arena);
    struct fleet *fleet = &supervisor->service.fleet;
    EACH (member, *fleet) {
        (supervisor->stopping ? worker_cancel : worker_stop)(&member->pass);
    }
    if (supervisor->stopping) {
        worker_cancel(&supervisor->peers.worker);
    }
    passes_end_spares(&supervisor->service, worker_stop);
    size_t running = fleet_running(fleet);
    log_event(
        LOG_PROGRESS, NULL, "stopping%s",
        running ? strf(arena, ", after the operations of %s", text_count(arena, running, "cluster"))
                : "");
    systemd_notify("STOPPING=1");
    follower_reset(&supervisor->follower);
    supervisor->stopping = true;
    supervisor->service.ready = false;
}

static void read_signals(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    while (read(supervisor->signal_fd, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT) {
            stop(supervisor);
        } else if (info.ssi_signo == SIGHUP && !supervisor->stopping) {
            reload(supervisor);
        }
    }
}

static void wait_until(const struct supervisor *supervisor, int64_t wake_ms)
{
    struct pollfd watched[] = {
        { .fd = supervisor->signal_fd, .events = POLLIN },
        { .fd = supervisor->wakeup_fd, .events = POLLIN },
        { .fd = listener_fd(supervisor->listener), .events = POLLIN },
    };
    int64_t left_ms = wake_ms - clock_monotonic_ms();
    left_ms = left_ms > INT_MAX ? INT_MAX : left_ms;
    poll(watched, COUNT_OF(watched), left_ms < 0 ? 0 : (int)left_ms);
}

static void loop(struct supervisor *supervisor)
{
    struct service *service = &supervisor->service;
    for (;;) {
        read_signals(supervisor);
        read_wakeups(supervisor);
        systemd_feed_watchdog(&supervisor->watchdog_ms);
        int64_t wake_ms = supervisor->watchdog_ms;
        listener_run(supervisor->listener, service, &wake_ms);
        bool news = !supervisor->stopping && follower_run(&supervisor->follower, service, &wake_ms);
        peers_run(&supervisor->peers, service, listener_url(supervisor->listener),
                  supervisor->follower.revision, &wake_ms);
        news |= passes_collect(service, &wake_ms);
        if (!supervisor->stopping) {
            passes_start(service, &wake_ms);
        }
        notify_schedule_run(&supervisor->schedule, service, news, supervisor->stopping, &wake_ms);
        if (supervisor->stopping && !fleet_running(&service->fleet) &&
            !supervisor->schedule.worker.pid && !supervisor->peers.worker.pid) {
            return;
        }
        wait_until(supervisor, wake_ms);
    }
}

int supervisor_run(settings_reader *read_settings, void *argument, struct error *err)
{
    struct supervisor supervisor = {
        .read_settings = read_settings,
        .argument = argument,
        .service.started = clock_now(),
        .signal_fd = -1,
        .wakeup_fd = -1,
    };
    struct service_settings *settings = NULL;
    if (read_settings(argument, &settings, err) < 0) {
        return -1;
    }
    supervisor.service.settings = settings;
    log_set_format(settings->log_format);
    bool open = open_signals(&supervisor, err) == 0 && open_state(&supervisor, err) == 0 &&
                listener_open(settings, &supervisor.listener, err) == 0;
    if (open) {
        log_event(LOG_PROGRESS, NULL, "sconverge %s is serving at %s", settings->version,
                  listener_url(supervisor.listener));
        systemd_notify("READY=1");
        loop(&supervisor);
    }
    listener_close(supervisor.listener);
    peers_free(&supervisor.peers);
    passes_end_spares(&supervisor.service, worker_cancel);
    fleet_free(&supervisor.service.fleet);
    arena_free(supervisor.service.settings->arena);
    fd_close(&supervisor.signal_fd);
    fd_close(&supervisor.wakeup_fd);
    return open ? 0 : -1;
}
