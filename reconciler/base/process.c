#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fs.h"

enum {
    OUTPUT_CAP_BYTES = 256 * 1024 * 1024,
    TERM_GRACE_MS = 1000,
    EXIT_POLL_MS = 10
};
enum {
    CHILD_IN,
    CHILD_OUT,
    CHILD_ERR,
    CHILD_EXIT,
    CHILD_FDS
};

struct child {
    pid_t pid;          /* 0: this slot is free */
    int fds[CHILD_FDS]; /* CHILD_EXIT is a pidfd, or -1 where the kernel has none */
    const char *input;
    size_t input_len;
    struct arena *input_arena; /* NULL unless the command has `make_input` */
    struct buf out, err;
    int64_t deadline_ms;
    const struct command *command;
    struct command_result *result;
};

static void add_variable(struct arena *arena, struct strings *env, const char *entry)
{
    size_t name_len = strcspn(entry, "=") + 1;
    EACH (earlier, *env) {
        if (strncmp(*earlier, entry, name_len) == 0) {
            return;
        }
    }
    PUSH(arena, env, entry);
}

static char **make_environment(struct arena *arena, const struct command *command)
{
    struct strings env = { 0 };
    for (const char *const *entry = command->env; entry && *entry; entry++) {
        add_variable(arena, &env, *entry);
    }
    add_variable(arena, &env, "LC_ALL=C");
    add_variable(arena, &env, strf(arena, "PATH=%s", text_or(getenv("PATH"), "/usr/bin:/bin")));
    for (char **entry = environ; command->inherit_env && *entry; entry++) {
        add_variable(arena, &env, *entry);
    }
    PUSH(arena, &env, NULL);
    return (char **)env.items;
}

int command_spawn(struct arena *arena, const struct command *command, const int *stdio, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        posix_spawn_file_actions_adddup2(&actions, stdio[fd], fd);
    }
    for (int i = 0; i < command->extra_fd_count; i++) {
        posix_spawn_file_actions_adddup2(&actions, command->extra_fds[i], STDERR_FILENO + 1 + i);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1 + command->extra_fd_count);

    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    /* A new session has no terminal, so ssh or git cannot stop to prompt on ours. */
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

    int cause = posix_spawnp(pid, command->argv[0], &actions, &attributes, (char **)command->argv,
                             make_environment(arena, command));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return cause;
}

static void close_fds(int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fd_close(&fds[i]);
    }
}

/* Sets the child's pid and pipes. Returns 0 or an errno. */
static int child_spawn(struct arena *arena, struct child *child)
{
    /* Input is a socket, so that writing to a child that has gone raises no SIGPIPE. */
    int in[2] = { -1, -1 };
    int out[2] = { -1, -1 };
    int err[2] = { -1, -1 };
    bool piped = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, in) == 0 &&
                 pipe2(out, O_CLOEXEC) == 0 && pipe2(err, O_CLOEXEC) == 0;
    int theirs[] = { in[0], out[1], err[1] };
    int cause = piped ? command_spawn(arena, child->command, theirs, &child->pid) : errno;
    close_fds(theirs, COUNT_OF(theirs));
    child->fds[CHILD_IN] = in[1];
    child->fds[CHILD_OUT] = out[0];
    child->fds[CHILD_ERR] = err[0];
    return cause;
}

void kept_child_end(struct kept_child *kept)
{
    if (kept->pid) {
        kill(kept->pid, SIGKILL);
        waitpid(kept->pid, NULL, 0);
        close_fds(kept->stdio, COUNT_OF(kept->stdio));
        kept->pid = 0;
    }
}

/* Takes over the pid and pipes of the command's kept child. False if none is running. */
static bool child_resume(struct child *child)
{
    struct kept_child *kept = child->command->kept;
    if (!kept || !kept->pid) {
        return false;
    }
    if (waitpid(kept->pid, NULL, WNOHANG) == 0) {
        child->pid = kept->pid;
        memcpy(child->fds, kept->stdio, sizeof(kept->stdio));
    } else {
        close_fds(kept->stdio, COUNT_OF(kept->stdio));
    }
    kept->pid = 0;
    return child->pid != 0;
}

/* The opposite of child_resume. */
static void child_keep(struct child *child)
{
    struct kept_child *kept = child->command->kept;
    kept_child_end(kept);
    kept->pid = child->pid;
    for (size_t fd = 0; fd < COUNT_OF(kept->stdio); fd++) {
        kept->stdio[fd] = child->fds[fd];
        child->fds[fd] = -1;
    }
}

static void child_start(struct arena *arena, struct child *child, const struct command *command,
                        struct command_result *result)
{
    *child = (struct child){
        .fds = { -1, -1, -1, -1 },
        .out = { .arena = arena },
        .err = { .arena = arena },
        .deadline_ms = clock_monotonic_ms() + command->timeout_ms,
        .command = command,
        .result = result,
    };
    int cause = child_resume(child) ? 0 : child_spawn(arena, child);
    if (cause) {
        close_fds(child->fds, CHILD_FDS);
        child->pid = 0;
        const char *why = strf(arena, "cannot run %s: %s", command->argv[0], strerror(cause));
        *result = (struct command_result){ .status = 127, .out = "", .err = why };
        return;
    }
    fcntl(child->fds[CHILD_OUT], F_SETFL, O_NONBLOCK);
    fcntl(child->fds[CHILD_ERR], F_SETFL, O_NONBLOCK);
    child->fds[CHILD_EXIT] = (int)syscall(SYS_pidfd_open, child->pid, 0);
    child->input = text_or(command->input, "");
    if (command->make_input) {
        child->input_arena = arena_new();
        child->input = command->make_input(child->input_arena, command->input_argument);
    }
    child->input_len = strlen(child->input);
}

static void child_feed(struct child *child)
{
    int *fd = &child->fds[CHILD_IN];
    if (*fd < 0) {
        return;
    }
    ssize_t sent = send(*fd, child->input, child->input_len, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent > 0) {
        child->input += sent;
        child->input_len -= (size_t)sent;
    }
    if ((!child->input_len && !child->command->keep_after) ||
        (sent < 0 && errno != EAGAIN && errno != EINTR)) {
        fd_close(fd);
    }
}

static void collect(int *fd, struct buf *into)
{
    while (*fd >= 0 && into->len <= OUTPUT_CAP_BYTES) {
        char chunk[64 * 1024];
        ssize_t got = read(*fd, chunk, sizeof(chunk));
        if (got > 0) {
            buf_append(into, chunk, (size_t)got);
        } else if (got < 0 && errno == EAGAIN) {
            return;
        } else if (!got || errno != EINTR) {
            fd_close(fd);
        }
    }
}

/* Completes the result, and frees the slot. */
static void child_finish(struct child *child)
{
    child->result->out = buf_text(&child->out);
    child->result->err = buf_text(&child->err);
    arena_free(child->input_arena);
    close_fds(child->fds, CHILD_FDS);
    child->pid = 0;
}

/*
 * Feeds the child's input, reads its output and enforces its deadline. It is finished when it
 * exits, even if a daemon that it started still holds its pipes.
 */
static void child_tend(struct child *child)
{
    int status = 0;
    bool exited = waitpid(child->pid, &status, WNOHANG) == child->pid;
    child_feed(child);
    collect(&child->fds[CHILD_OUT], &child->out);
    collect(&child->fds[CHILD_ERR], &child->err);
    struct command_result *result = child->result;
    const char *keep_after = child->command->keep_after;
    bool flooded = child->out.len > OUTPUT_CAP_BYTES || child->err.len > OUTPUT_CAP_BYTES;
    if (exited) {
        if (result->timed_out) {
            kill(-child->pid, SIGKILL);
        }
        result->timed_out |= flooded;
        result->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
        if (result->timed_out && !result->status) {
            result->status = 128 + SIGTERM;
        }
        child_finish(child);
    } else if (keep_after && !result->timed_out &&
               memmem(buf_text(&child->out), child->out.len, keep_after, strlen(keep_after))) {
        child_keep(child);
        child_finish(child);
    } else if (flooded || clock_monotonic_ms() >= child->deadline_ms) {
        kill(-child->pid, result->timed_out ? SIGKILL : SIGTERM);
        result->timed_out = true;
        child->deadline_ms = clock_monotonic_ms() + TERM_GRACE_MS;
    }
}

/* Sleeps until a child has output, takes input, exits or times out, and then handles that. */
static void tend_children(struct child *children, size_t width, struct pollfd *polled)
{
    int64_t now_ms = clock_monotonic_ms();
    int64_t wait_ms = 60 * 1000L;
    for (size_t i = 0; i < width; i++) {
        const struct child *child = &children[i];
        for (size_t fd = 0; fd < CHILD_FDS; fd++) {
            polled[i * CHILD_FDS + fd] = (struct pollfd){
                .fd = child->pid && (fd != CHILD_IN || child->input_len) ? child->fds[fd] : -1,
                .events = fd == CHILD_IN ? POLLOUT : POLLIN,
            };
        }
        int64_t due_ms = child->fds[CHILD_EXIT] < 0 ? EXIT_POLL_MS : child->deadline_ms - now_ms;
        if (child->pid && due_ms < wait_ms) {
            wait_ms = due_ms < 0 ? 0 : due_ms;
        }
    }
    poll(polled, width * CHILD_FDS, (int)wait_ms);
    now_ms = clock_monotonic_ms();
    for (size_t i = 0; i < width; i++) {
        bool due = children[i].fds[CHILD_EXIT] < 0 || now_ms >= children[i].deadline_ms;
        for (size_t fd = 0; fd < CHILD_FDS; fd++) {
            due |= polled[i * CHILD_FDS + fd].revents != 0;
        }
        if (children[i].pid && due) {
            child_tend(&children[i]);
        }
    }
}

struct command_result *command_run_all(struct arena *arena, const struct command *commands,
                                       size_t count, size_t width)
{
    width = width < count ? width : count;
    struct command_result *results = NEW_ARRAY(arena, struct command_result, count);
    struct child *children = NEW_ARRAY(arena, struct child, width);
    struct pollfd *polled = NEW_ARRAY(arena, struct pollfd, width * CHILD_FDS);
    for (size_t next = 0;;) {
        bool running = false;
        for (size_t i = 0; i < width; i++) {
            for (; !children[i].pid && next < count; next++) {
                child_start(arena, &children[i], &commands[next], &results[next]);
                child_feed(&children[i]);
            }
            running |= children[i].pid != 0;
        }
        if (!running) {
            return results;
        }
        tend_children(children, width, polled);
    }
}

struct command_result command_run(struct arena *arena, const struct command *command)
{
    return *command_run_all(arena, command, 1, 1);
}

const char *command_failure(struct arena *arena, const struct command_result *result)
{
    const char *words = text_tail(arena, result->err, 6);
    if (result->timed_out) {
        return *words ? strf(arena, "timed out after saying: %s", words) : "timed out";
    }
    return *words ? words : strf(arena, "exit status %d", result->status);
}

int process_replace(const char *const *argv, struct error *err)
{
    signal(SIGPIPE, SIG_DFL);
    execvp(argv[0], (char **)argv);
    return fail_errno(err, "cannot run %s", argv[0]);
}

const char *process_user(struct arena *arena)
{
    const struct passwd *entry = getpwuid(geteuid());
    return entry ? text_dup(arena, entry->pw_name) : strf(arena, "%u", geteuid());
}

const char *process_actor(struct arena *arena)
{
    char host[256] = "";
    gethostname(host, sizeof(host) - 1);
    return strf(arena, "%s@%s", process_user(arena), host);
}
