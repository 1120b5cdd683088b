/* The `ssh` block of a provider's settings: how we log in to the cluster. */
#pragma once

#include "spec/spec.h"

/* No text in it starts with "-", or holds a space or anything that a shell would act on. */
struct ssh_access {
    const char *host, *user, *jump_host;
    int64_t port; /* negative: unset */
    bool sudo;
    const char *known_hosts; /* the exception: the lines of a known_hosts file */
    struct secret_ref identity;
};

extern const struct type type_ssh_access;
