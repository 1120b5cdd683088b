#include "plan/context.h"

#include <stdlib.h>
#include <string.h>

#include "base/keyring.h"

int context_open_secret(const struct context *context, const struct secret_ref *ref,
                        const char *field, struct secret **out, struct error *err)
{
    *out = NULL;
    if (ref->sealed) {
        const struct keyring keyring = { context->seal_keys, context->state_dir };
        const struct seal_use use = { context->cluster, field };
        struct error cause;
        return keyring_open(keyring, ref->sealed, use, out, &cause) < 0
                   ? fail(err, cause.kind, "%s %s", field, cause.message)
                   : 0;
    }
    if (!ref->env) {
        return 0;
    }
    if (!context->any_env && !strings_contain(context->allowed_env, ref->env)) {
        return fail(err, ERR_INVALID,
                    "%s reads $%s: pass --allow-env %s if all who can merge to the repository may "
                    "use it",
                    field, ref->env, ref->env);
    }
    const char *value = getenv(ref->env);
    if (!value || !*value) {
        return fail(err, ERR_INVALID, "%s reads $%s, which is not set", field, ref->env);
    }
    *out = secret_new(value, strlen(value));
    return 0;
}

int context_check_endpoint(const struct context *context, const char *url, struct error *err)
{
    bool allowed = context->any_endpoint;
    EACH (endpoint, context->allowed_endpoints) {
        const char *rest = text_after(*endpoint, url);
        allowed |= rest && (!*rest || text_equal(rest, "/"));
    }
    return allowed ? 0
                   : fail(err, ERR_INVALID,
                          "provider.endpoint would get our credentials: pass --allow-endpoint %s "
                          "if you trust it",
                          url);
}

int context_save_files(const struct context *context, struct error *err)
{
    return context->save_files ? context->save_files(context->save_files_argument, err) : 0;
}

int context_open_ssh(struct arena *arena, const struct context *context,
                     const struct ssh_access *access, struct ssh **out, struct error *err)
{
    struct secret *identity = NULL;
    if (context_open_secret(context, &access->identity, "provider.ssh.identity", &identity, err) <
        0) {
        return -1;
    }
    const struct ssh_options options = {
        .config = context->ssh_config,
        .user = access->user,
        .jump_host = access->jump_host,
        .port = access->port,
        .known_hosts = access->known_hosts,
        .identity = identity,
        .scope = context->state_dir,
    };
    int status = ssh_open(arena, &options, out, err);
    secret_free(identity);
    return status;
}
