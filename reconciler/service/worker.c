#include "service/worker.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"
#include "store/store.h"

enum {
    CHANNEL_FD = STDERR_FILENO + 2,
    LONGEST_IDLE_MS = 2000,
    LONGEST_GRACE_MS = 45 * 1000, /* longer than a provider's request may take (30 s) */
};

volatile sig_atomic_t worker_must_stop;

static void note_stop(int signal_number)
{
    (void)signal_number;
    worker_must_stop = 1;
}

struct task {
    work *function;
    void *argument;
    size_t argument_size; /* 0 unless the worker is reusable */
    int answer_fd, channel_fd;
    const char *folder; /* of the answer; may be NULL */
};

/* Tells the parent of the answer, by the signal that our end would raise, and waits for more work.
 */
static bool await_reuse(pid_t parent, const struct task *task)
{
    return task->argument_size && !worker_must_stop && send(CHANNEL_FD, "", 1, MSG_NOSIGNAL) == 1 &&
           kill(parent, SIGCHLD) == 0 &&
           recv(CHANNEL_FD, task->argument, task->argument_size, 0) == (ssize_t)task->argument_size;
}

static _Noreturn void run_child(pid_t parent, const struct task *task)
{
    const struct sigaction stop = { .sa_handler = note_stop, .sa_flags = SA_RESTART };
    sigset_t none;
    sigemptyset(&none);
    sigaction(SIGTERM, &stop, NULL);
    /* A terminal signals the whole process group, and only the supervisor should react. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int channel_fd = task->argument_size ? fcntl(task->channel_fd, F_DUPFD, CHANNEL_FD + 1) : -1;
    if (getppid() != parent || dup2(task->answer_fd, WORKER_ANSWER_FD) < 0 ||
        (task->argument_size && dup3(channel_fd, CHANNEL_FD, O_CLOEXEC) < 0)) {
        _exit(EXIT_FAILURE);
    }
    fcntl(WORKER_ANSWER_FD, F_SETFD, FD_CLOEXEC);
    closefrom((task->argument_size ? CHANNEL_FD : WORKER_ANSWER_FD) + 1);
    bool answered = false;
    do {
        SCOPED_ARENA(arena);
        answered = dprintf(WORKER_ANSWER_FD, "%s", task->function(arena, task->argument)) >= 0;
    } while (answered && await_reuse(parent, task));
    store_disconnect();
    _exit(answered ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void start_clock(struct worker *worker, int64_t timeout_ms)
{
    worker->started_ms = clock_monotonic_ms();
    worker->deadline_ms = worker->started_ms + timeout_ms;
    worker->grace_ms = timeout_ms < LONGEST_GRACE_MS ? timeout_ms : LONGEST_GRACE_MS;
}

/* A file in memory lets a worker still report a full disk. */
static int open_answer(const char *folder)
{
    SCOPED_ARENA(arena);
    if (!folder) {
        return memfd_create("answer", MFD_CLOEXEC);
    }
    char *path = strf(arena, "%s/answer-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0) {
        unlink(path);
    }
    return fd;
}

static int start(struct worker *worker, struct task task, int64_t timeout_ms, struct error *err)
{
    task.answer_fd = open_answer(task.folder);
    pid_t parent = getpid();
    fflush(NULL);
    pid_t pid = task.answer_fd < 0 ? -1 : fork();
    if (pid == 0) {
        run_child(parent, &task);
    }
    if (pid < 0) {
        int status = fail_errno(err, "cannot start a process");
        fd_close(&task.answer_fd);
        return status;
    }
    *worker = (struct worker){ .pid = pid, .answer_fd = task.answer_fd };
    start_clock(worker, timeout_ms);
    return 0;
}

int worker_start(struct worker *worker, work *function, void *argument, int64_t timeout_ms,
                 struct error *err)
{
    return worker_start_in(worker, NULL, function, argument, timeout_ms, err);
}

int worker_start_in(struct worker *worker, const char *folder, work *function, void *argument,
                    int64_t timeout_ms, struct error *err)
{
    return start(worker,
                 (struct task){ .function = function, .argument = argument, .folder = folder },
                 timeout_ms, err);
}

int worker_start_reusable(struct worker *worker, work *function, void *argument,
                          size_t argument_size, int64_t timeout_ms, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        return fail_errno(err, "cannot start a process");
    }
    SCOPED_FD theirs = ends[1];
    if (start(worker, (struct task){ function, argument, argument_size, .channel_fd = theirs },
              timeout_ms, err) < 0) {
        fd_close(&ends[0]);
        return -1;
    }
    worker->uses = 1;
    worker->channel_fd = ends[0];
    worker->argument_size = argument_size;
    return 0;
}

bool worker_is_reusable(const struct worker *worker)
{
    return worker->idle && !worker->stopping;
}

/* If the worker has died meanwhile, worker_poll reports that. */
void worker_reuse(struct worker *worker, const void *argument, int64_t timeout_ms)
{
    worker->idle = false;
    worker->uses++;
    start_clock(worker, timeout_ms);
    if (ftruncate(worker->answer_fd, 0) < 0 || lseek(worker->answer_fd, 0, SEEK_SET) < 0 ||
        send(worker->channel_fd, argument, worker->argument_size, MSG_NOSIGNAL | MSG_DONTWAIT) <
            0) {
        kill(worker->pid, SIGKILL);
    }
}

void worker_stop(struct worker *worker)
{
    if (worker->pid && !worker->stopping) {
        kill(worker->pid, SIGTERM);
        if (worker->uses) {
            shutdown(worker->channel_fd, SHUT_WR);
        }
        worker->stopping = true;
        worker->deadline_ms = clock_monotonic_ms() + worker->grace_ms;
    }
}

static void forget(struct worker *worker)
{
    if (worker->uses) {
        fd_close(&worker->channel_fd);
    }
    *worker = (struct worker){ 0 };
}

void worker_cancel(struct worker *worker)
{
    if (worker->pid) {
        kill(worker->pid, SIGKILL);
        waitpid(worker->pid, NULL, 0);
        fd_close(&worker->answer_fd);
    }
    forget(worker);
}

void wake_by(int64_t *wake_ms, int64_t time_ms)
{
    *wake_ms = time_ms < *wake_ms ? time_ms : *wake_ms;
}

int64_t worker_wake_ms(const struct worker *worker)
{
    return worker->pid && !worker->killed ? worker->deadline_ms : INT64_MAX;
}

static void enforce_deadline(struct worker *worker, int64_t *wake_ms)
{
    if (!worker->killed && clock_monotonic_ms() >= worker->deadline_ms) {
        worker->killed = worker->stopping && kill(worker->pid, SIGKILL) == 0;
        worker_stop(worker);
    }
    wake_by(wake_ms, worker_wake_ms(worker));
}

static const char *describe_failure(struct arena *arena, const struct worker *worker, int status,
                                    int64_t took_ms)
{
    if (WIFEXITED(status)) {
        return WEXITSTATUS(status) ? strf(arena, "crashed (status %d)", WEXITSTATUS(status)) : NULL;
    }
    return worker->killed ? strf(arena, "did not end within %s, and was killed",
                                 duration_format(arena, took_ms / 1000))
                          : strf(arena, "crashed (%s)", strsignal(WTERMSIG(status)));
}

bool worker_poll(struct worker *worker, struct arena *arena, int64_t *wake_ms,
                 struct worker_end *end)
{
    int status = 0;
    if (!worker->pid) {
        return false;
    }
    char byte = 0;
    bool answered = worker->uses && recv(worker->channel_fd, &byte, 1, MSG_DONTWAIT) == 1;
    if (!answered && waitpid(worker->pid, &status, WNOHANG) == 0) {
        enforce_deadline(worker, wake_ms);
        return false;
    }
    int64_t took_ms = clock_monotonic_ms() - worker->started_ms;
    off_t len = lseek(worker->answer_fd, 0, SEEK_END);
    lseek(worker->answer_fd, 0, SEEK_SET);
    *end = (struct worker_end){ describe_failure(arena, worker, status, took_ms), worker->answer_fd,
                                len < 0 ? 0 : (size_t)len, took_ms };
    if (answered) {
        end->answer_fd = fcntl(worker->answer_fd, F_DUPFD_CLOEXEC, 0);
        worker->idle = true;
        worker->deadline_ms = clock_monotonic_ms() + LONGEST_IDLE_MS;
        /* If it is stopping, it may have ended too, with no further signal to say so. */
        wake_by(wake_ms, worker->stopping ? 0 : worker->deadline_ms);
        return true;
    }
    if (end->failure) {
        fd_close(&end->answer_fd);
    }
    forget(worker);
    return true;
}

const char *worker_answer(struct arena *arena, struct worker_end *end)
{
    if (end->failure) {
        return NULL;
    }
    char *text = NEW_ARRAY(arena, char, end->answer_len + 1);
    bool whole = read(end->answer_fd, text, end->answer_len) == (ssize_t)end->answer_len;
    fd_close(&end->answer_fd);
    return whole ? text : "";
}
