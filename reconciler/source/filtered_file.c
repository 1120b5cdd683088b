#include "source/filtered_file.h"

#include <string.h>

#define BYTES(literal) literal, sizeof(literal) - 1

static const struct {
    const char *start;
    size_t len;
    const char *what;
} markers[] = {
    { BYTES("version https://git-lfs.github.com/spec/"), "a Git LFS pointer" },
    { BYTES("version https://hawser.github.com/spec/"), "a Git LFS pointer" }, /* its old name */
    { BYTES("/annex/objects/"), "a git-annex pointer" },
    { BYTES("#$# git-fat "), "a git-fat pointer" },
    { BYTES("\0GITCRYPT\0"), "git-crypt's ciphertext" },
};

int filtered_file_refuse(const char *name, const char *bytes, size_t len, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(markers); i++) {
        if (len >= markers[i].len && memcmp(bytes, markers[i].start, markers[i].len) == 0) {
            return fail(err, ERR_INVALID,
                        "%s is %s, not the file's content. Commit the content itself: exempt the "
                        "file from its filter in .gitattributes, and run `git add --renormalize` "
                        "on it. If it holds a secret, use `sconverge seal` instead",
                        name, markers[i].what);
        }
    }
    return 0;
}
