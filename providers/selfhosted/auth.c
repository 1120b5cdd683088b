#include "selfhosted/auth.h"

#include "remote/remote.h"
#include "selfhosted/connection.h"

const char *auth_kind(const struct conf *conf)
{
    const char *type = text_or(settings_get(conf->globals, "AuthType"), "munge");
    if (text_ends_with(type, "munge")) {
        return "munge";
    }
    return text_ends_with(type, "slurm") ? "slurm" : "";
}

const char *auth_key_problem(const struct connection *connection, struct arena *arena,
                             const struct state *observed, struct key_census census)
{
    const char *kind = auth_kind(&connection->spec->conf);
    bool munge = text_equal(kind, "munge");
    bool unchanged = !munge && census.any_worker && !census.holder;
    if (!census.newer || unchanged || observed->presence == FORMING ||
        !text_equal(kind, auth_kind(&observed->conf))) {
        return NULL;
    }
    const char *daemon = munge ? "munged" : "slurmctld";
    return strf(arena,
                "%s on %s has changed since %s read it, so it is given to no host. Put the old key "
                "back%s. Or, to rotate it: `sconverge drain --nodes ALL --reason key`, wait until "
                "no job runs, restart %s on %s, and run `sconverge apply`, which gives it to all "
                "hosts, and `sconverge resume --nodes ALL --reason key`",
                munge ? "/etc/munge/munge.key" : "the key of auth/slurm",
                connection_controller(connection), daemon,
                census.holder ? strf(arena, " (%s has it)", census.holder) : "", daemon,
                connection_controller(connection));
}

bool auth_forbids_load(const struct connection *connection)
{
    return connection->snapshot->key_problem &&
           text_equal(auth_kind(&connection->spec->conf), "slurm");
}

void auth_refuse_unused_key(const struct connection *connection, struct arena *arena,
                            struct plan *plan)
{
    if (!connection->snapshot->key_problem) {
        return;
    }
    plan_add_error(arena, plan, connection->snapshot->key_problem);
    EACH (step, plan->steps) {
        bool shares = step->subject == SUBJECT_STALE ||
                      (step->subject == SUBJECT_SIZE && step->verb == VERB_ADD);
        if (shares || (auth_forbids_load(connection) && step_changes_files(step))) {
            plan_fail_step(arena, plan, step, connection->snapshot->key_problem);
        }
    }
}

struct outcome auth_share_key(struct connection *connection, struct arena *arena,
                              struct strings hosts)
{
    if (!*auth_kind(&connection->spec->conf) || !hosts.len) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    if (connection->snapshot->key_problem) {
        return (struct outcome){ .result = RESULT_FAILED,
                                 .detail = connection->snapshot->key_problem };
    }
    const struct reply reply = remote_run(
        connection, arena,
        script_calling(arena, connection_controller(connection), 0, ARGV("auth_keys_show")));
    if (reply.kind != REPLY_OK) {
        return reply_outcome(arena, &reply);
    }
    const char *key = text_or(reply_text(&reply, "key"), "");
    const char *jwks = text_or(reply_text(&reply, "jwks"), "");
    struct scripts scripts = { 0 };
    EACH (host, hosts) {
        PUSH(arena, &scripts, script_calling(arena, *host, 0, ARGV("auth_keys_set", key, jwks)));
    }
    return remote_change(connection, arena, scripts);
}

struct outcome auth_prepare_change(struct connection *connection, struct arena *arena,
                                   const struct conf *before, const struct conf *after,
                                   struct strings hosts)
{
    /* Make no key if we cannot log in to the workers: they would not get it, and be cut off. */
    if (text_equal(auth_kind(before), auth_kind(after)) || !connection->transport->share_key ||
        !connection->layout.reaches_workers) {
        return (struct outcome){ .result = RESULT_DONE };
    }
    struct outcome made =
        on_controller(connection, arena, script_calling(arena, NULL, 0, ARGV("auth_key_make")));
    return made.result == RESULT_DONE ? auth_share_key(connection, arena, hosts) : made;
}

void auth_reload_logins(struct connection *connection, struct arena *arena, const struct conf *conf,
                        struct strings hosts)
{
    struct scripts scripts = { 0 };
    EACH (host, hosts) {
        if (text_equal(auth_kind(conf), "slurm") &&
            connection_roles(connection, *host) == ROLE_LOGIN) {
            PUSH(arena, &scripts, script_calling(arena, *host, 0, ARGV("sackd_reload")));
        }
    }
    /* A sackd that does not start is no reason to go back to the old files: the next snapshot finds
     * it stopped. */
    remote_change(connection, arena, scripts);
}
