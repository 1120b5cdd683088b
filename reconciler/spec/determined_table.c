/* `determined`. */

#include "spec/tables.h"
#include "spec/types.h"

static const struct field admin_fields[] = {
    { "user", &type_name, offsetof(struct determined_user, name), .fallback = "admin",
      .doc = "A Determined administrator." },
    { "password", &type_secret, offsetof(struct determined_user, password), .required = true,
      .doc = "That administrator's password." },
    { 0 },
};
static const struct type type_admin = { RECORD_TYPE(admin_fields) };

static const struct field user_fields[] = {
    { "password", &type_secret, offsetof(struct determined_user, password),
      .doc = "The user's password in Determined." },
    { 0 },
};
static const struct type type_user = { RECORD_TYPE(user_fields) };
static const struct type type_users = { MAP_TYPE(struct determined_user, &type_name, &type_user) };

static const struct type type_command_name = { CHOICE_TYPE("restartLauncher", "restartMaster") };
static const struct type type_commands = {
    MAP_TYPE(struct named_text, &type_command_name, &type_line),
    .offset = offsetof(struct named_text, text),
};

#define OF(member) offsetof(struct determined, member)
static const struct field determined_fields[] = {
    { "host", &type_host, OF(host), .doc = "The machine that runs the master and the launcher." },
    { "url", &type_url, OF(url), .doc = "The master's address, as seen from `host`." },
    { "admin", &type_admin, OF(admin), .doc = "The account that manages Determined's users." },
    { "master", &type_determined_master, OF(master), .doc = "Keys to merge into master.yaml." },
    { "users", &type_users, OF(users), .doc = "Determined's users, by name." },
    { "commands", &type_commands, OF(commands), .doc = "Shell lines that restart its services." },
    { 0 },
};

const struct type type_determined = { RECORD_TYPE(determined_fields) };
