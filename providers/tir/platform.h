/* What specs may say for the `tir` provider. Pure. */
#pragma once

#include "spec/platform.h"
#include "spec/ssh_access.h"

/* A security group or reserved IP: by name or address, or by id. */
struct tir_ref {
    const char *name;
    int64_t id; /* negative: unset */
};

struct tir_refs {
    VEC(struct tir_ref);
};

/* spec->settings of platform_tir. */
struct tir_settings {
    int64_t project, account; /* negative: unset */
    const char *region, *endpoint;
    struct secret_ref api_key, token; /* by default, E2E_API_KEY and E2E_AUTH_TOKEN */
    struct tir_refs security_groups, reserved_ips;
    struct ssh_access ssh;
};

extern const struct platform platform_tir;
