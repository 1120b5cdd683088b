#include "base/ssh.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/fs.h"

enum {
    FILE_CONFIG,
    FILE_USER_CONFIG,
    FILE_KNOWN_HOSTS,
    FILE_IDENTITY,
    FILE_COUNT
};
enum {
    STATUS_OF_SSH = 255,
    /* Our defaults for ServerAliveInterval and ServerAliveCountMax. */
    ALIVE_INTERVAL_SECONDS = 2,
    ALIVE_COUNT = 3,
    MOST_CONFIG_BYTES = 16 * 1024 * 1024,
    LOCAL_TIMEOUT_MS = 30 * 1000,
};

struct ssh {
    int files[FILE_COUNT]; /* in memory: no key reaches a disk, and nothing is left to clean up */
    struct strings arguments;
    bool handed_over;
};

/* ssh closes the descriptors that it inherits, so *path names ours, as /proc/PID/fd/N. */
static int memory_file(struct arena *arena, struct ssh *ssh, size_t which, const char *text,
                       const char **path, struct error *err)
{
    int fd = ssh->files[which] = memfd_create("ssh", MFD_CLOEXEC);
    if (fd < 0 || fchmod(fd, 0600) < 0 || write(fd, text, strlen(text)) != (ssize_t)strlen(text) ||
        (!text_ends_with(text, "\n") && write(fd, "\n", 1) != 1)) {
        return fail_errno(err, "cannot make a file in memory for ssh");
    }
    *path = strf(arena, "/proc/%d/fd/%d", (int)getpid(), fd);
    return 0;
}

/*
 * The start of ControlPath. It has a digest of all that affects how we connect, so that a command
 * never reuses a connection that was made with another key or configuration.
 */
static int sockets_folder(struct arena *arena, const struct ssh_options *options,
                          const char *config, const char **folder, struct error *err)
{
    struct stat network = { 0 };
    struct stat edited = { 0 };
    (void)stat("/proc/self/ns/net", &network);
    const struct passwd *user = config ? NULL : getpwuid(getuid());
    (void)stat(user ? strf(arena, "%s/.ssh/config", user->pw_dir) : text_or(config, ""), &edited);
    const char *identity = options->identity ? secret_reveal(options->identity) : "";
    const char *route = strf(arena, "%s\n%s\n%ju.%ld\n%s\n%s\n%s\n%s\n%ju", options->scope,
                             text_or(config, ""), (uintmax_t)edited.st_mtim.tv_sec,
                             edited.st_mtim.tv_nsec, text_or(options->jump_host, ""),
                             text_or(options->known_hosts, ""), digest_hex(arena, identity),
                             text_or(getenv("SSH_AUTH_SOCK"), ""), (uintmax_t)network.st_ino);
    const char *ours = NULL;
    if (folder_for_sockets(arena, &ours, err) < 0) {
        return -1;
    }
    /* A socket's path is limited to 107 bytes, and ssh's own suffix uses 57 of them. */
    const char *sockets = strf(arena, "%s/ssh", ours);
    *folder = strf(arena, "%s/%s", sockets, digest_short(arena, route, 10));
    return folder_make(sockets, 0700, err);
}

/*
 * Include refuses a file that another user owns or may write, and reads its path as a pattern.
 * `ssh -F` does neither, so such a file is included through a copy.
 * Others keep their path, so that ssh's errors name it.
 */
static int includable_path(struct arena *arena, struct ssh *ssh, const char *config,
                           const char **path, struct error *err)
{
    struct stat info;
    char *text = NULL;
    *path = config;
    if (stat(config, &info) == 0 && (info.st_uid == 0 || info.st_uid == getuid()) &&
        !(info.st_mode & (S_IWGRP | S_IWOTH)) && !strpbrk(config, "\"\\*?[%$")) {
        return 0;
    }
    return file_read(arena, config, MOST_CONFIG_BYTES, &text, NULL, err) < 0
               ? -1
               : memory_file(arena, ssh, FILE_USER_CONFIG, text, path, err);
}

/* Our settings go in a file, because ssh passes -F on to a jump host's ssh, but not -o. */
static int write_config(struct arena *arena, struct ssh *ssh, const struct ssh_options *options,
                        const char **path, struct error *err)
{
    const char *theirs = options->config ? path_absolute(arena, options->config) : NULL;
    const char *prefix = NULL;
    const char *file = NULL;
    if (theirs && access(theirs, R_OK) < 0) {
        return fail_errno(err, "cannot read the ssh configuration %s", options->config);
    }
    if (sockets_folder(arena, options, theirs, &prefix, err) < 0) {
        return -1;
    }
    struct buf config = { .arena = arena };
    buf_printf(&config,
               "BatchMode yes\nStrictHostKeyChecking yes\nNoHostAuthenticationForLocalhost no\n"
               "UpdateHostKeys no\nLogLevel ERROR\nRemoteCommand none\nForwardAgent no\n"
               "ForwardX11 no\nClearAllForwardings yes\n"
               "ControlMaster auto\nControlPersist 5m\nControlPath %s%%C\n",
               prefix);
    if (options->known_hosts) {
        if (memory_file(arena, ssh, FILE_KNOWN_HOSTS, options->known_hosts, &file, err) < 0) {
            return -1;
        }
        buf_printf(&config, "GlobalKnownHostsFile %s /etc/ssh/ssh_known_hosts\n", file);
    }
    if (options->identity) {
        const char *key = secret_reveal(options->identity);
        if (memory_file(arena, ssh, FILE_IDENTITY, key, &file, err) < 0) {
            return -1;
        }
        buf_printf(&config, "IdentityFile %s\nIdentitiesOnly yes\n", file);
    }
    /* ssh keeps a setting's first value: the user's file overrides only what comes after it. */
    if (theirs) {
        if (includable_path(arena, ssh, theirs, &file, err) < 0) {
            return -1;
        }
        buf_printf(&config, "Include \"%s\"\n", file);
    } else {
        buf_puts(&config, "Include ~/.ssh/config /etc/ssh/ssh_config\n");
    }
    buf_printf(&config, "ConnectTimeout 10\nServerAliveInterval %d\nServerAliveCountMax %d\n",
               ALIVE_INTERVAL_SECONDS, ALIVE_COUNT);
    return memory_file(arena, ssh, FILE_CONFIG, buf_text(&config), path, err);
}

int ssh_open(struct arena *arena, const struct ssh_options *options, struct ssh **out,
             struct error *err)
{
    struct ssh *ssh = NEW(arena, struct ssh);
    *ssh = (struct ssh){ .files = { -1, -1, -1, -1 } };
    const char *config = NULL;
    if (write_config(arena, ssh, options, &config, err) < 0) {
        ssh_close(ssh);
        return -1;
    }
    const char *const flags[][2] = {
        { "-F", config },
        { "-l", options->user },
        { "-J", options->jump_host },
        { "-p", options->port > 0 ? strf(arena, "%" PRId64, options->port) : NULL },
    };
    PUSH(arena, &ssh->arguments, "ssh");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i][1]) {
            PUSH(arena, &ssh->arguments, flags[i][0]);
            PUSH(arena, &ssh->arguments, flags[i][1]);
        }
    }
    *out = ssh;
    return 0;
}

void ssh_close(struct ssh *ssh)
{
    for (size_t i = 0; ssh && !ssh->handed_over && i < FILE_COUNT; i++) {
        fd_close(&ssh->files[i]);
    }
}

static void add_arguments(const struct ssh *ssh, struct arena *arena, struct strings *argv,
                          const char *flags, const char *host, const char *line)
{
    strings_append(arena, argv, ssh->arguments);
    strings_append(arena, argv, strings_split(arena, flags, " "));
    PUSH(arena, argv, "--");
    PUSH(arena, argv, host);
    PUSH(arena, argv, line);
}

static struct command command_with(const struct ssh *ssh, struct arena *arena, const char *flags,
                                   const char *host, const char *line)
{
    struct strings argv = { 0 };
    add_arguments(ssh, arena, &argv, flags, host, line);
    PUSH(arena, &argv, NULL);
    return (struct command){ .argv = argv.items, .inherit_env = true };
}

struct command ssh_command(const struct ssh *ssh, struct arena *arena, const char *host,
                           enum ssh_mode mode, const char *line)
{
    const char *flags = mode == SSH_SHARED ? "-T" : "-T -S none";
    if (mode == SSH_SHARED_IF_OPEN) {
        flags = "-T -oControlMaster=no";
    } else if (mode == SSH_KEPT_ALIVE) {
        flags = strf(arena, "%s -oServerAliveInterval=%d -oServerAliveCountMax=%d", flags,
                     ALIVE_INTERVAL_SECONDS, ALIVE_COUNT);
    }
    return command_with(ssh, arena, flags, host, line);
}

/* Runs an ssh that connects nowhere, and returns its output. */
static const char *run_locally(const struct ssh *ssh, struct arena *arena, const char *flags,
                               const char *host)
{
    struct command command = command_with(ssh, arena, flags, host, "true");
    command.timeout_ms = LOCAL_TIMEOUT_MS;
    return command_run(arena, &command).out;
}

/* This fails for a host with no open connection, which is just as well. */
void ssh_disconnect(const struct ssh *ssh, struct arena *arena, struct strings hosts)
{
    EACH (host, hosts) {
        (void)run_locally(ssh, arena, "-O stop", *host);
    }
}

/* A number in the output of `ssh -G`, or 0. */
static int64_t setting_of(const char *output, const char *label)
{
    const char *value = text_after(strstr(output, label), label);
    return value ? strtol(value, NULL, 10) : 0;
}

int64_t ssh_silence_limit(const struct ssh *ssh, struct arena *arena, const char *host,
                          enum ssh_mode *mode)
{
    const char *output = run_locally(ssh, arena, "-T -G", host);
    int64_t seconds = setting_of(output, "\nserveraliveinterval ") *
                      (setting_of(output, "\nserveralivecountmax ") + 1);
    *mode = seconds > 0 ? SSH_SHARED : SSH_KEPT_ALIVE;
    return seconds > 0 ? seconds : (int64_t)ALIVE_INTERVAL_SECONDS * (ALIVE_COUNT + 1);
}

struct strings ssh_hand_over(struct ssh *ssh, struct arena *arena, const char *host,
                             const char *line)
{
    ssh->handed_over = true;
    for (size_t i = 0; i < FILE_COUNT; i++) {
        if (ssh->files[i] >= 0) {
            fcntl(ssh->files[i], F_SETFD, 0);
        }
    }
    /* ssh reads its files from /proc/OUR_PID/fd, so a shell takes our place and keeps them open. */
    struct strings argv = strings_split(arena, "sh\n-c\n\"$@\"; exit\nsconverge", "\n");
    bool terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    add_arguments(ssh, arena, &argv, terminal ? "-t" : "-T", host, line);
    return argv;
}

bool ssh_lost(const struct command_result *result)
{
    return result->status == STATUS_OF_SSH || result->timed_out;
}

const char *ssh_explain(struct arena *arena, const struct command_result *result)
{
    static const char *const known[][2] = {
        { "HOST IDENTIFICATION HAS CHANGED",
          "its host key has changed: if you expected that, replace it in known_hosts" },
        { "Host key verification failed",
          "its host key is not known: check it, then add it to known_hosts or to "
          "provider.ssh.knownHosts" },
        { "sudo: a password is required",
          "sudo wants a password: give the user NOPASSWD, or log in as root" },
        { "cannot run ssh", "the ssh program is missing: install openssh-client" },
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (strstr(result->err, known[i][0])) {
            return known[i][1];
        }
    }
    if (result->status == STATUS_OF_SSH && !*result->err) {
        return "the connection was lost";
    }
    const char *failure = command_failure(arena, result);
    if (result->status == STATUS_OF_SSH && strstr(failure, "Permission denied (")) {
        return strf(arena, "%s Check provider.ssh.user, and that ssh has a key for it", failure);
    }
    return failure;
}
