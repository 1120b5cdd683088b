#include "store/lease.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/log.h"
#include "store/shared.h"

enum {
    RENEW_EVERY_MS = 2000,
    RETRY_EVERY_MS = 250,
    RENEWAL_PATIENCE_MS = 3000,
    KILL_AFTER_MS =
        LEASE_MS - 1000, /* counted from before the request, so from before the server's */
    TOKEN_DIGITS = 32,
};

/* One thread renews all of a process's leases, on a connection that it makes only if they last. */
static struct {
    size_t held;
    char token[TOKEN_DIGITS + 1];
    timer_t timer;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool stopping; /* under the mutex */
} keeper = { .mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER };

static struct timespec time_in(clockid_t clock, int64_t ms)
{
    struct timespec time;
    clock_gettime(clock, &time);
    int64_t ns = time.tv_nsec + ms * 1000000;
    return (struct timespec){ time.tv_sec + ns / 1000000000, ns % 1000000000 };
}

/* CLOCK_BOOTTIME goes on while the machine is suspended. */
static struct itimerspec kill_time(void)
{
    return (struct itimerspec){ .it_value = time_in(CLOCK_BOOTTIME, KILL_AFTER_MS) };
}

static int renew(struct database *connection, struct error *err)
{
    SCOPED_ARENA(arena);
    const struct itimerspec deadline = kill_time();
    int64_t renewed = 0;
    if (connection->query(connection,
                          "UPDATE leases SET expires = " SERVER_NOW_MS " + ?"
                          " WHERE token = ? AND expires > " SERVER_NOW_MS " RETURNING 1",
                          ARGV(store_from_int(arena, LEASE_MS), keeper.token), database_read_number,
                          &renewed, err) < 0) {
        return -1;
    }
    pthread_mutex_lock(&keeper.mutex);
    bool needed = !keeper.stopping;
    if (renewed && needed) {
        timer_settime(keeper.timer, TIMER_ABSTIME, &deadline, NULL);
    }
    pthread_mutex_unlock(&keeper.mutex);
    return renewed || !needed ? 0 : fail(err, ERR_LOCKED, "the database says that it has ended");
}

/* False if the keeper is to stop. */
static bool keeper_sleep(int64_t ms)
{
    const struct timespec until = time_in(CLOCK_MONOTONIC, ms);
    pthread_mutex_lock(&keeper.mutex);
    while (!keeper.stopping && pthread_cond_clockwait(&keeper.changed, &keeper.mutex,
                                                      CLOCK_MONOTONIC, &until) != ETIMEDOUT) {
    }
    bool going_on = !keeper.stopping;
    pthread_mutex_unlock(&keeper.mutex);
    return going_on;
}

static void *keep_leases(void *argument)
{
    struct database *connection = store_new_connection(RENEWAL_PATIENCE_MS);
    for (bool failing = false; keeper_sleep(failing ? RETRY_EVERY_MS : RENEW_EVERY_MS);) {
        struct error err;
        bool failed = renew(connection, &err) < 0;
        if (failed && !failing) {
            log_event(LOG_WARNING, NULL,
                      "cannot renew our lease: %s. Unless that works within seconds, this process "
                      "is killed, and the next writer goes on from the journal",
                      err.message);
        }
        failing = failed;
    }
    connection->close(connection);
    return argument;
}

static int keeper_start(const struct itimerspec *deadline, struct error *err)
{
    struct sigevent kill = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
    if (timer_create(CLOCK_BOOTTIME, &kill, &keeper.timer) < 0) {
        return fail_errno(err, "cannot make a timer for the lease");
    }
    timer_settime(keeper.timer, TIMER_ABSTIME, deadline, NULL);
    keeper.stopping = false;
    /* The thread inherits this mask, so that signals go on reaching the main thread. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&keeper.thread, NULL, keep_leases, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause) {
        timer_delete(keeper.timer);
        return fail(err, ERR_SYSTEM, "cannot start a thread for the lease: %s", strerror(cause));
    }
    return 0;
}

static void keeper_stop(void)
{
    pthread_mutex_lock(&keeper.mutex);
    keeper.stopping = true;
    timer_delete(keeper.timer);
    pthread_cond_signal(&keeper.changed);
    pthread_mutex_unlock(&keeper.mutex);
    pthread_join(keeper.thread, NULL);
}

static int fail_held(struct store *store, struct arena *arena, const char *name, struct error *err)
{
    struct rows rows = { 0 };
    if (store_query(store, arena, "SELECT holder FROM leases WHERE name = ?", ARGV(name), &rows,
                    err) < 0) {
        return -1;
    }
    return fail(err, ERR_LOCKED, "%s", rows.len ? rows.items[0].items[0] : "another process");
}

/* The same only for that file under this kernel, even if a machine was cloned. May be NULL. */
static const char *file_identity(struct arena *arena, int fd)
{
    struct stat file;
    const char *boot = clock_read(arena).boot;
    return fstat(fd, &file) < 0 || text_equal(boot, "unknown")
               ? NULL
               : strf(arena, "%s %ju %ju", boot, (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
}

int lease_take(struct store *store, const char *name, const char *holder, int lock_fd,
               struct error *err)
{
    if (!store_is_shared()) {
        return 0;
    }
    SCOPED_ARENA(arena);
    if (!keeper.held) {
        snprintf(keeper.token, sizeof(keeper.token), "%s", random_hex(arena, TOKEN_DIGITS));
    }
    const struct itimerspec deadline = kill_time();
    struct rows taken = { 0 };
    if (store_query(store, arena,
                    "INSERT INTO leases (name, token, holder, file_lock, expires)"
                    " VALUES (?1, ?2, ?3, ?4, " SERVER_NOW_MS " + ?5) ON CONFLICT (name) DO UPDATE"
                    " SET token = ?2, holder = ?3, file_lock = ?4, expires = excluded.expires"
                    " WHERE leases.file_lock = ?4 OR leases.expires <= " SERVER_NOW_MS
                    " RETURNING 1",
                    ARGV(name, keeper.token, holder, file_identity(arena, lock_fd),
                         store_from_int(arena, LEASE_MS)),
                    &taken, err) < 0) {
        return -1;
    }
    if (!taken.len) {
        return fail_held(store, arena, name, err);
    }
    if (!keeper.held && keeper_start(&deadline, err) < 0) {
        return -1;
    }
    keeper.held++;
    store_fence(store, name, keeper.token);
    return 0;
}

/* A lease that cannot be given back runs out by itself. */
void lease_release(struct store *store, const char *name)
{
    if (!store_is_shared()) {
        return;
    }
    store_fence(store, NULL, NULL);
    if (!--keeper.held) {
        keeper_stop();
    }
    /* Nor is it worth waiting for the disk. */
    struct error ignored;
    (void)!store_run(store,
                     "UPDATE leases SET expires = 0 WHERE name = ? AND token = ?"
                     " RETURNING set_config('synchronous_commit', 'off', true)",
                     ARGV(name, keeper.token), &ignored);
}
