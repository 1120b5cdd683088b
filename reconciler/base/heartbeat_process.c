#include "base/heartbeat_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"

enum {
    PULSE_MS = 1000,
    FAREWELL_MS = 2000,
    EXIT_POLL_MS = 2,
    MOST_OUTPUT_BYTES = 64 * 1024
};

/*
 * Sends the heartbeat from a child process, because the parent may be busy for minutes. The child
 * must hold none of the parent's file locks.
 */
static _Noreturn void send_pulses(int fd, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(fd, STDOUT_FILENO);
    close(STDIN_FILENO);
    closefrom(STDERR_FILENO);
    while (getppid() == parent && write(STDOUT_FILENO, "\n", 1) == 1) {
        clock_sleep_ms(PULSE_MS);
    }
    _exit(0);
}

/* Waits up to `ms` for the process to exit. Returns its exit status, or -1. */
static int await_exit(pid_t *pid, int64_t ms)
{
    int64_t deadline_ms = clock_monotonic_ms() + ms;
    int status = 0;
    while (*pid && waitpid(*pid, &status, WNOHANG) == 0) {
        if (clock_monotonic_ms() >= deadline_ms) {
            return -1;
        }
        clock_sleep_ms(EXIT_POLL_MS);
    }
    *pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* Appends the command's next output. False on a timeout or at the end of its output. */
static bool read_more(int fd, struct buf *said, int ms)
{
    char chunk[4096];
    struct pollfd polled = { .fd = fd, .events = POLLIN };
    ssize_t got = poll(&polled, 1, ms) > 0 ? read(fd, chunk, sizeof(chunk)) : 0;
    if (got > 0) {
        buf_append(said, chunk, (size_t)got);
    }
    return got > 0 && said->len < MOST_OUTPUT_BYTES;
}

/* Starts both processes. Returns 0, or an errno with nothing left running or open. */
static int launch(struct arena *arena, const struct command *command, struct heartbeat_process *out)
{
    int in[2] = { -1, -1 };
    int said[2] = { -1, -1 };
    const pid_t parent = getpid();
    pid_t pid = 0;
    int cause = pipe2(in, O_CLOEXEC) == 0 && pipe2(said, O_CLOEXEC) == 0
                    ? command_spawn(arena, command, (int[]){ in[0], said[1], said[1] }, &pid)
                    : errno;
    *out = (struct heartbeat_process){ 0 };
    if (cause) {
        fd_close(&said[0]);
    } else {
        const pid_t pulse = fork();
        if (pulse == 0) {
            send_pulses(in[1], parent);
        }
        cause = pulse < 0 ? errno : 0;
        *out = (struct heartbeat_process){ .command = pid,
                                           .pulse = cause ? 0 : pulse,
                                           .output = said[0] };
    }
    fd_close(&in[0]);
    fd_close(&in[1]);
    fd_close(&said[1]);
    if (cause) {
        heartbeat_process_end(out);
    }
    return cause;
}

bool heartbeat_process_start(struct arena *arena, const struct command *command, const char *ready,
                             struct heartbeat_process *out, struct command_result *result)
{
    *result = (struct command_result){ .status = 127, .out = "", .err = "" };
    const int cause = launch(arena, command, out);
    if (cause) {
        result->err = strf(arena, "cannot run %s: %s", command->argv[0], strerror(cause));
        return false;
    }
    struct buf text = { .arena = arena };
    int64_t deadline_ms = clock_monotonic_ms() + command->timeout_ms;
    const char *line = strf(arena, "%s\n", ready);
    result->status = -1;
    while (result->status < 0 && !result->timed_out) {
        bool more = read_more(out->output, &text, 50);
        if (strstr(buf_text(&text), line)) {
            result->out = buf_text(&text);
            return true;
        }
        result->status = more ? -1 : await_exit(&out->command, EXIT_POLL_MS);
        result->timed_out = clock_monotonic_ms() > deadline_ms;
    }
    while (read_more(out->output, &text, 0)) {
    }
    result->err = buf_text(&text);
    heartbeat_process_end(out);
    return false;
}

bool heartbeat_process_runs(struct heartbeat_process *heartbeat)
{
    return heartbeat->command && await_exit(&heartbeat->command, 0) < 0;
}

void heartbeat_process_end(struct heartbeat_process *heartbeat)
{
    if (!heartbeat->pulse && !heartbeat->command) {
        return;
    }
    if (heartbeat->pulse) {
        kill(heartbeat->pulse, SIGKILL);
        waitpid(heartbeat->pulse, NULL, 0);
    }
    if (await_exit(&heartbeat->command, FAREWELL_MS) < 0) {
        kill(heartbeat->command, SIGKILL);
        waitpid(heartbeat->command, NULL, 0);
    }
    fd_close(&heartbeat->output);
    *heartbeat = (struct heartbeat_process){ 0 };
}
