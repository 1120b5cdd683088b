/*
 * Commit signatures, checked by ssh-keygen and gpg against the operator's keys alone: no git
 * configuration and no user's keyring has a say. A key must be valid now, because a commit's date
 * is the signer's to choose.
 */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct signers {
    const char *ssh, *openpgp; /* files; either may be NULL */
};

struct signed_commit {
    const char *signature; /* NULL if it has none */
    const char *payload;
};

/* Can the files be read, do they hold keys, and can their programs be run? Writes nothing. */
MUST_CHECK int signers_check(struct signers signers, struct error *err);
/*
 * `folder` is the absolute path of a cache that the caller has to itself. A signature that is not
 * trusted sets *refused, and its message continues "it ...". Any other failure is that of the check
 * itself.
 */
MUST_CHECK int signature_verify(struct signers signers, struct signed_commit commit,
                                const char *folder, bool *refused, struct error *err);
