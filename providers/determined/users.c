/* Manages the Determined users that the spec has or once had. No other user is changed. */
#include <inttypes.h>
#include <string.h>

#include "base/digest.h"
#include "base/embed.h"
#include "base/json.h"
#include "base/shell.h"
#include "determined/steps.h"
#include "determined/user_names.h"
#include "determined/view.h"
#include "spec/field.h"

EMBED(users_sh, "providers/determined/scripts/users.sh");

#define USER_FINDING "determined-user"

enum {
    STATUS_BAD_LOGIN = 41,
    SALT_DIGITS = 32
};

/* The call of a function of users.sh that makes one step. */
struct user_write {
    const char *goal, *name;
    struct strings call;
};

/* A user that we manage, from a line of the host's record. */
struct managed_user {
    const char *password_digest; /* NULL if we have set no password from the spec */
};

struct user_listing {
    struct view *view;
    struct map managed;  /* name to struct managed_user */
    struct strings ours; /* the same names */
    struct map accounts; /* the master's users: name to JSON */
};

/* "SALT:DIGEST". The master shows no password, so this tells us when the spec's has changed. */
static const char *password_digest(struct arena *arena, const char *salt, const char *password)
{
    return strf(arena, "%.*s:%s", SALT_DIGITS, salt,
                digest_hex(arena, strf(arena, "%.*s%s", SALT_DIGITS, salt, password)));
}

/* `call` is a function and its arguments, of which the first is the user's name. */
static void add_write(struct view *view, const struct step *step, const char *const *call)
{
    PUSH(view->arena, &view->writes, { step->goal, call[1], words_list(view->arena, call) });
}

static const char *account_id(struct arena *arena, const json_t *account)
{
    return strf(arena, "%" PRId64, json_get_int(account, "id"));
}

/* The user's agentUserGroup, by the host's own accounts. NULL if there is no such account. */
static json_t *unix_link(const struct view *view, const char *name)
{
    const char *text = reply_text(&view->master, strf(view->arena, "account %s", name));
    const struct strings words = strings_split(view->arena, text, " ");
    int64_t uid = 0;
    int64_t gid = 0;
    if (words.len < 3 || !text_to_int(words.items[0], &uid) || !text_to_int(words.items[1], &gid)) {
        return NULL;
    }
    const struct strings group = { words.items + 2, words.len - 2, 0 };
    return json_pack("{sI sI ss so}", "agentUid", (json_int_t)uid, "agentGid", (json_int_t)gid,
                     "agentUser", name, "agentGroup",
                     json_from_text(strings_join(view->arena, group, " ")));
}

static const char *describe_link(struct arena *arena, const json_t *link)
{
    const char *user = text_or(json_get_text(arena, link, "agentUser"), NULL);
    if (!user) {
        return "none";
    }
    const char *text = strf(arena, "%s:%s (%" PRId64 ":%" PRId64 ")", user,
                            text_or(json_get_text(arena, link, "agentGroup"), ""),
                            json_get_int(link, "agentUid"), json_get_int(link, "agentGid"));
    return text_printable(arena, text, false);
}

/* One request creates the user and links it, because an unlinked user's jobs run as root. */
static void plan_creation(struct user_listing *listing, const char *name, const char *password,
                          json_t *link)
{
    struct arena *arena = listing->view->arena;
    struct step *step = steps_add_user(arena, listing->view->plan, VERB_ADD, name,
                                       strf(arena, "linked to %s", describe_link(arena, link)));
    const char *digest = NULL;
    if (password) {
        digest = password_digest(arena, random_hex(arena, SALT_DIGITS), password);
    } else {
        /* The prefix meets Determined's rule for passwords. */
        password = strf(arena, "Aa1%s", random_hex(arena, 48));
        step->method.note = "with a random password; `det user change-password` sets one";
    }
    SCOPED(json_t) *body = json_pack("{s{ss sb sO} so}", "user", "username", name, "active", true,
                                     "agentUserGroup", link, "password", json_from_text(password));
    add_write(listing->view, step, ARGV("create_user", name, json_to_text(arena, body), digest));
}

static void plan_change(struct user_listing *listing, const char *name, const char *password,
                        json_t *link)
{
    struct arena *arena = listing->view->arena;
    const json_t *account = map_get(&listing->accounts, name);
    const struct managed_user *managed = map_get(&listing->managed, name);
    const char *digest = managed ? managed->password_digest : NULL;
    const char *old = describe_link(arena, json_object_get(account, "agentUserGroup"));
    const char *new = describe_link(arena, link);
    /* A change without `active` would revoke the user's access tokens. */
    SCOPED(json_t) *body = json_pack("{sb}", "active", true);
    struct strings parts = { 0 };
    if (!managed) {
        PUSH(arena, &parts, "take over");
    }
    if (!json_get_bool(account, "active")) {
        PUSH(arena, &parts, "activate");
    }
    if (!text_equal(old, new)) {
        PUSH(arena, &parts, strf(arena, "link %s -> %s", old, new));
        json_object_set(body, "agentUserGroup", link);
    }
    if (password && !(digest && text_equal(digest, password_digest(arena, digest, password)))) {
        PUSH(arena, &parts, "new password");
        json_object_set_new(body, "password", json_from_text(password));
        digest = password_digest(arena, random_hex(arena, SALT_DIGITS), password);
    }
    if (parts.len) {
        const struct step *step = steps_add_user(arena, listing->view->plan, VERB_CHANGE, name,
                                                 strings_join(arena, parts, ", "));
        add_write(listing->view, step,
                  ARGV("change_user", name, account_id(arena, account), json_to_text(arena, body),
                       digest));
    }
}

static void plan_user(struct user_listing *listing, const struct determined_user *user)
{
    struct view *view = listing->view;
    struct arena *arena = view->arena;
    const char *name = user->name;
    const json_t *account = map_get(&listing->accounts, name);
    SCOPED(json_t) *link = unix_link(view, name);
    const char *password = NULL;
    const char *problem = NULL;
    const char *next = "the user is left alone until this is fixed";
    struct error err;
    if (determined_secret(view->connection, arena, &user->password,
                          strf(arena, "determined.users.%s.password", name), &password, &err) < 0) {
        problem = text_dup(arena, err.message);
    } else if (!link || !json_get_int(link, "agentUid")) {
        problem = strf(arena, "%s %s, and its jobs would run as root", name,
                       link ? "has uid 0" : "has no Unix account with a named group there");
        next = "give it an ordinary account of that name on every node";
    } else if (password && json_get_bool(account, "remote")) {
        problem = strf(arena, "%s signs in through single sign-on, and can have no password", name);
        next = "remove it from the spec";
    }
    if (problem) {
        struct step *step = steps_add_unseen_user(arena, view->plan, name);
        if (link || !view->early) {
            view_refuse(view, step, USER_FINDING, problem, next);
        }
    } else if (account) {
        plan_change(listing, name, password, link);
    } else {
        plan_creation(listing, name, password, link);
    }
}

/* Determined cannot delete a user. Deactivating the one that we log in as would lock us out. */
static void plan_removal(struct user_listing *listing, const char *name)
{
    struct view *view = listing->view;
    const json_t *account = map_get(&listing->accounts, name);
    bool deactivates = json_get_bool(account, "active") &&
                       !text_equal(name, determined_of(view->spec)->admin.name);
    const struct step *step = steps_add_user(view->arena, view->plan, VERB_REMOVE, name,
                                             deactivates ? "deactivate" : "stop managing");
    add_write(view, step,
              deactivates ? ARGV("deactivate_user", name, account_id(view->arena, account))
                          : ARGV("forget_user", name));
}

static void find_unlinked(struct view *view, const json_t *accounts)
{
    struct arena *arena = view->arena;
    struct strings names = { 0 };
    size_t i = 0;
    const json_t *account = NULL;
    json_array_foreach (accounts, i, account) {
        if (json_get_bool(account, "active") &&
            !json_get_int(json_object_get(account, "agentUserGroup"), "agentUid")) {
            const char *name = text_or(json_get_text(arena, account, "username"), "");
            PUSH(arena, &names, text_printable(arena, name, false));
        }
    }
    if (names.len) {
        view_find(view, false, "determined-unlinked",
                  strf(arena, "these Determined users would run jobs as root: %s",
                       strings_join(arena, names, ", ")),
                  "add them to determined.users, link them with `det user link-with-agent-user`, "
                  "or deactivate them");
    }
}

/* Plans for a master whose list of users could not be read. */
static void plan_unseen(struct user_listing *listing)
{
    struct view *view = listing->view;
    struct arena *arena = view->arena;
    const struct determined *wanted = determined_of(view->spec);
    const struct section *login = reply_section(&view->master, "login");
    const struct section *failed = login ? login : reply_section(&view->master, "accounts");
    if (view->restarts) {
        EACH (user, wanted->users) {
            if (!map_get(&listing->managed, user->name)) {
                steps_add_unseen_user(arena, view->plan, user->name);
            }
        }
        return;
    }
    if (!failed && !wanted->users.len && !listing->ours.len) {
        return;
    }
    struct step *step = steps_add_stand_in(arena, view->plan, "users", "cannot be seen");
    if (!failed) {
        view_refuse(view, step, "determined-login", "managing users needs an administrator",
                    "set determined.admin.password");
    } else if (failed->status == STATUS_BAD_LOGIN) {
        view_refuse(
            view, step, "determined-login",
            strf(arena, "the master refuses determined.admin.password for %s", wanted->admin.name),
            "it must be the password that this user has now. That is blank if the master first "
            "started without " INITIAL_PASSWORD_KEY
            ": then set it with `det user change-password`");
    } else {
        view_refuse(view, step, "determined-login",
                    strf(arena, "%s cannot list the users: %s", wanted->admin.name,
                         failed->status ? request_failure(arena, failed)
                                        : "the answer is not a list of users"),
                    "check determined.admin and determined.url");
    }
}

void view_plan_users(struct view *view)
{
    struct arena *arena = view->arena;
    struct user_listing listing = { .view = view };
    const struct strings lines = strings_split(arena, reply_text(&view->host, "users"), "\n");
    EACH (line, lines) {
        const struct strings words = strings_split(arena, *line, " ");
        if (words.len == 2) {
            struct managed_user *managed = NEW(arena, struct managed_user);
            managed->password_digest = text_equal(words.items[1], "-") ? NULL : words.items[1];
            PUSH(arena, &listing.ours, words.items[0]);
            map_put(arena, &listing.managed, words.items[0], managed);
        }
    }
    struct error err;
    if (user_names_load(view->connection, arena, &listing.ours, &err) < 0) {
        view_refuse(view, steps_add_stand_in(arena, view->plan, "users", "cannot be seen"),
                    USER_FINDING, text_dup(arena, err.message), "check the state folder");
        return;
    }
    SCOPED(json_t) *answer =
        json_loads(text_or(reply_text(&view->master, "accounts"), ""), 0, NULL);
    const json_t *accounts = json_object_get(answer, "users");
    if (!json_is_array(accounts)) {
        plan_unseen(&listing);
        return;
    }
    size_t i = 0;
    const json_t *account = NULL;
    json_array_foreach (accounts, i, account) {
        map_put(arena, &listing.accounts, text_or(json_get_text(arena, account, "username"), ""),
                account);
    }
    EACH (user, determined_of(view->spec)->users) {
        plan_user(&listing, user);
    }
    EACH (name, listing.ours) {
        if (!steps_name_user(view->spec, *name)) {
            plan_removal(&listing, *name);
        }
    }
    find_unlinked(view, accounts);
}

struct outcome users_start(const struct view *view, struct arena *arena,
                           const struct operation *operation)
{
    struct script script = determined_script(view->connection, arena, users_sh, view->login);
    struct strings names = { 0 };
    script_use_master(&script, view->spec, view->file);
    shell_call(&script.body, ARGV("begin_users"));
    EACH (write, view->writes) {
        EACH (step, operation->steps) {
            if (text_equal((*step)->goal, write->goal)) {
                PUSH(arena, &names, write->name);
                script_call_with(&script, ARGV("section", write->name), write->call);
            }
        }
    }
    shell_call(&script.body, ARGV("log_out"));
    struct strings ours = strings_copy(arena, names);
    struct error err;
    if (user_names_load(view->connection, arena, &ours, &err) < 0 ||
        user_names_save(view->connection, ours, &err) < 0) {
        return outcome_failed(arena, err.message);
    }
    const struct reply reply = remote_run(view->connection->shell, arena, script);
    if (reply.kind != REPLY_OK) {
        return reply_outcome(arena, &reply);
    }
    struct strings failures = { 0 };
    EACH (name, names) {
        const struct section *section = reply_section(&reply, *name);
        if (section->status) {
            PUSH(arena, &failures, strf(arena, "%s: %s", *name, request_failure(arena, section)));
        }
    }
    struct strings staying = { 0 };
    EACH (name, ours) {
        const struct section *section =
            strings_contain(names, *name) ? reply_section(&reply, *name) : NULL;
        if (!section || section->status || steps_name_user(view->spec, *name)) {
            PUSH(arena, &staying, *name);
        }
    }
    if (staying.len < ours.len && user_names_save(view->connection, staying, &err) < 0) {
        PUSH(arena, &failures, text_dup(arena, err.message));
    }
    return (struct outcome){ .result = failures.len ? RESULT_FAILED : RESULT_DONE,
                             .detail = text_or(strings_join(arena, failures, "; "), NULL) };
}
