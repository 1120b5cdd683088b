#include "determined/host.h"

#include <string.h>

#include "base/embed.h"
#include "base/http.h"
#include "base/json.h"
#include "base/shell.h"
#include "base/url.h"
#include "determined/spec/wanted.h"
#include "spec/field.h"

EMBED(api_sh, "providers/determined/scripts/api.sh");

/* The provider's `ssh` block, wherever its settings keep that. */
static const struct ssh_access *access_of(const struct spec *spec)
{
    for (const struct field *field = spec->platform->settings; field && field->key; field++) {
        if (field->type == &type_ssh_access) {
            return (const void *)((const char *)spec->settings + field->offset);
        }
    }
    return NULL;
}

int determined_open(struct arena *arena, const struct context *context, const struct spec *spec,
                    struct addon_connection **out, struct error *err)
{
    struct addon_connection *connection = NEW(arena, struct addon_connection);
    *connection = (struct addon_connection){ context, spec, .host = determined_host(arena, spec) };
    const struct ssh_access *access = access_of(spec);
    if (!connection->host || !access) {
        return fail(err, ERR_INVALID,
                    "set determined.host to the machine that runs Determined's master");
    }
    if (login_node_open(arena, context, spec, access, connection->host, &connection->node, err) <
        0) {
        return -1;
    }
    connection->shell = login_node_connection(connection->node, DETERMINED_RECORDS);
    /* On a cluster that others run, the master's host is the only one that we change. */
    if (text_equal(spec->platform->name, "external")) {
        connection->shell->keeps_writer = "keep_writer";
    }
    *out = connection;
    return 0;
}

void determined_close(struct addon_connection *connection)
{
    login_node_close(connection->node);
}

/* Could another user of the host answer in the master's place, by taking its port? */
static bool port_needs_guard(const struct addon_connection *connection, struct arena *arena)
{
    const char *text = determined_of(connection->spec)->url;
    if (!text) {
        return true;
    }
    const struct url url = url_parse(arena, text);
    return text_equal(url.scheme, "http") &&
           (http_host_is_loopback(url.host) || text_equal(url.host, connection->host));
}

struct script determined_script(const struct addon_connection *connection, struct arena *arena,
                                const char *functions, const char *login)
{
    struct script script = script_new(arena, connection->host, 0);
    shell_assign(&script.body, "FILE", MASTER_YAML);
    shell_assign(&script.body, "LOGIN", login);
    shell_assign(&script.body, "VERIFY", determined_of(connection->spec)->url ? "1" : "0");
    shell_assign(&script.body, "GUARD_PORT", port_needs_guard(connection, arena) ? "1" : "0");
    buf_puts(&script.body, api_sh);
    buf_puts(&script.body, functions);
    return script;
}

const char *determined_url(struct arena *arena, const struct spec *spec, const struct tree *file)
{
    const char *url = determined_of(spec)->url;
    if (!url) {
        return strf(arena, "%s://localhost:%s", determined_serves_tls(file) ? "https" : "http",
                    determined_port(file));
    }
    url = text_slice(arena, url, strlen(url) - text_ends_with(url, "/"));
    /* When `url` moves with `master.port`, the old file still means the old port. */
    const char *port = tree_text(determined_of(spec)->master, "port");
    if (port && text_ends_with(url, strf(arena, ":%s", port))) {
        return strf(arena, "%.*s%s", (int)(strlen(url) - strlen(port)), url, determined_port(file));
    }
    return url;
}

void script_use_master(struct script *script, const struct spec *spec, const struct tree *file)
{
    shell_assign(&script->body, "URL", determined_url(script->body.arena, spec, file));
}

const char *manager_text(const struct tree *file, const char *key)
{
    return text_or(tree_text(tree_get(file, "resource_manager"), key), NULL);
}

const char *launcher_user(const struct tree *file)
{
    return text_or(manager_text(file, "user_name"), "root");
}

const char *request_failure(struct arena *arena, const struct section *section)
{
    const char *body = text_or(strchr(section->text, '{'), "");
    SCOPED(json_t) *json = json_loads(body, JSON_DISABLE_EOF_CHECK, NULL);
    const char *said = json_get_text(arena, json_object_get(json, "error"), "error");
    return text_tail(arena, text_or(said, text_or(section->errors, section->text)), 1);
}

int determined_secret(const struct addon_connection *connection, struct arena *arena,
                      const struct secret_ref *ref, const char *field, const char **out,
                      struct error *err)
{
    struct secret *secret = NULL;
    if (context_open_secret(connection->context, ref, field, &secret, err) < 0) {
        return -1;
    }
    *out = secret ? text_dup(arena, secret_reveal(secret)) : NULL;
    secret_free(secret);
    return *out && !*text_trim(arena, *out) ? fail(err, ERR_INVALID, "%s is blank", field) : 0;
}
