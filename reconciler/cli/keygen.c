#include "base/keyring.h"
#include "base/log.h"
#include "cli/command.h"

static int run_keygen(struct call *call, struct error *err)
{
    const char *path = call->options.operands.len ? call->options.operands.items[0] : NULL;
    struct seal_key key = seal_key_new(call->arena);
    int saved = keyring_save(call->arena, &key, call->run.state_dir, &path, err);
    seal_key_free(&key);
    if (saved < 0) {
        return -1;
    }
    log_event(LOG_PROGRESS, NULL, "private key %s is in %s: back it up, and never commit it",
              key.id, path);
    puts(seal_key_public_text(call->arena, &key));
    return STATUS_OK;
}

const struct subcommand keygen_command = {
    .name = "keygen",
    .usage = "[FILE]",
    .summary = "Make a key pair for sealed secrets",
    .details = "The private key goes to FILE, or else to seal-keys/ in the state folder, where\n"
               "every command finds it. The public key is printed: commit it as seal.pub.",
    .example = "sconverge keygen > seal.pub",
    .syntax = { 0, NULL, 1, false },
    .run = run_keygen,
};
