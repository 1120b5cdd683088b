/*
 * Running commands on other machines with OpenSSH's client. The operator's configuration and agent
 * apply, but host keys are always checked and nothing prompts. Connections stay open for a few
 * minutes, also after we exit, so that the next command needs no handshake.
 */
#pragma once

#include "base/process.h"
#include "base/secret.h"

/* A member that is NULL, or a port below 1, is left to ssh's configuration. */
struct ssh_options {
    const char *config; /* in place of ~/.ssh/config */
    const char *user, *jump_host;
    int64_t port;
    const char *known_hosts; /* lines, trusted beside the operator's */
    const struct secret *identity;
    const char *scope; /* only commands with the same scope share a connection */
};

struct ssh;

MUST_CHECK int ssh_open(struct arena *arena, const struct ssh_options *options, struct ssh **out,
                        struct error *err);
void ssh_close(struct ssh *ssh);

enum ssh_mode {
    SSH_SHARED,
    SSH_SHARED_IF_OPEN, /* else as SSH_FRESH */
    SSH_FRESH,          /* a login of its own, which ends with the command */
    SSH_KEPT_ALIVE,     /* the same, with our ServerAliveInterval whatever the user's is */
};

/*
 * The seconds of silence after which ssh drops a session with this host, if it is started in *mode.
 * That is SSH_SHARED, unless the user's configuration says never to drop one.
 */
int64_t ssh_silence_limit(const struct ssh *ssh, struct arena *arena, const char *host,
                          enum ssh_mode *mode);

/* `line` is for the login shell there: build it with shell_login_line. */
struct command ssh_command(const struct ssh *ssh, struct arena *arena, const char *host,
                           enum ssh_mode mode, const char *line);
/* The same for process_replace, with a terminal if we have one. It stays valid after ssh_close. */
struct strings ssh_hand_over(struct ssh *ssh, struct arena *arena, const char *host,
                             const char *line);

/* Closes the open connections to these hosts, each once its last command has ended. */
void ssh_disconnect(const struct ssh *ssh, struct arena *arena, struct strings hosts);

/* Did ssh fail to connect, lose the connection or time out? */
bool ssh_lost(const struct command_result *result);
/* ssh's complaint in a line, with the fix where we know one. */
const char *ssh_explain(struct arena *arena, const struct command_result *result);
