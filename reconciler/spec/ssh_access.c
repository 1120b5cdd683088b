#include "spec/ssh_access.h"

#include <string.h>

#include "spec/types.h"

static bool known_hosts_read(struct decoder *decoder, const struct type *type,
                             const struct tree *tree, void *out)
{
    (void)type;
    if (tree->text && !strpbrk(tree->text, " \t")) {
        diag_error(decoder->diags, tree->at, "bad-value",
                   "knownHosts must be the lines of a known_hosts file, not its name");
        diag_hint(decoder->diags, "write {file: PATH}, for a file in the repository");
        return false;
    }
    return type_read(decoder, &type_text, tree, out);
}

static const struct type type_known_hosts = {
    .expected = "text or {file: PATH}",
    .read = known_hosts_read,
    .show = string_show,
    .schema = TEXT_SCHEMA,
};
static const struct type type_port = { INTEGER_TYPE(1, 65535) };
static const struct type type_jump_host = {
    WORD_TYPE("A-Za-z0-9_", "A-Za-z0-9_.@:,-", 1024, "[USER@]HOST[:PORT], or several with commas"),
};

#define OF(member) offsetof(struct ssh_access, member)
static const struct field ssh_fields[] = {
    { "host", &type_host, OF(host), .feature = FEATURE_SSH_HOST, .doc = "A login node." },
    { "user", &type_name, OF(user), .doc = "The user to log in as." },
    { "port", &type_port, OF(port), .doc = "The port that sshd listens on." },
    { "sudo", &type_bool, OF(sudo), .doc = "Run commands through sudo." },
    { "jumpHost", &type_jump_host, OF(jump_host), .doc = "A bastion to connect through." },
    { "knownHosts", &type_known_hosts, OF(known_hosts),
      .doc = "The hosts' public keys, as in a known_hosts file." },
    { "identity", &type_secret, OF(identity), .doc = "The private key to log in with." },
    { 0 },
};

const struct type type_ssh_access = { RECORD_TYPE(ssh_fields) };
