#include "spec/secret_files.h"

#include <string.h>

#include "base/seal.h"
#include "slurm/secrets.h"

static void check_plain(struct decoder *decoder, const struct spec *spec,
                        const struct named_text *file)
{
    size_t line = text_ends_with(file->name, ".conf") ? slurm_text_secret_line(file->text) : 0;
    bool is_key = text_ends_with(file->name, ".key") && !text_equal(file->name, "slurm.key");
    if (!line && !is_key) {
        return;
    }
    diag_error(decoder->diags, KEY_AT(spec->tree, "files", file->name), "plain-secret",
               "%s %s, which all who read the repository could see", file->name,
               line ? strf(decoder->arena, "has a password on its line %zu", line) : "is a key");
    if (slurm_file_need(file->name) == NEEDED_BY_USERS) {
        diag_hint(decoder->diags, "every user can read that file, so keep the password elsewhere; "
                                  "if it was ever pushed, replace it");
        return;
    }
    diag_hint(decoder->diags,
              "run `sconverge seal --cluster %s --field files.%s < %s`, and write %s: {sealed: "
              "TEXT}; if the secret was ever pushed, replace it",
              text_or(spec->name, "NAME"), file->name, file->name, file->name);
}

/* Why the file cannot be sealed, or NULL. */
static const char *why_not_sealed(const struct spec *spec, const char *name)
{
    if (text_equal_nocase(name, "slurm.conf") || text_after(name, "sconverge") ||
        text_equal(name, "slurm.key") || text_equal(name, "slurm.jwks")) {
        return "sconverge writes that file itself";
    }
    if (slurm_file_need(name) == NEEDED_BY_USERS) {
        return "users' commands or sconverge's checks must read it";
    }
    const char *parameters = text_or(settings_get(spec->slurm_conf, "SlurmctldParameters"), "");
    if (text_equal(name, "acct_gather.conf") && strcasestr(parameters, "enable_configless")) {
        return "with enable_configless, Slurm would send it to every host and user";
    }
    return NULL;
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const struct named_text *)a)->name, ((const struct named_text *)b)->name);
}

void spec_read_secret_files(struct decoder *decoder, struct spec *spec)
{
    const struct tree *files = tree_get(spec->tree, "files");
    if (!files || files->kind != TREE_MAP) {
        return;
    }
    EACH (file, spec->files) {
        check_plain(decoder, spec, file);
    }
    EACH (entry, *files) {
        const char *sealed = tree_text(entry->value, "sealed");
        const char *problem = sealed ? why_not_sealed(spec, entry->key) : NULL;
        if (problem) {
            diag_error(decoder->diags, entry->at, "bad-value", "%s cannot be sealed: %s",
                       entry->key, problem);
            diag_hint(decoder->diags, "keep the secret in a file of another name");
        } else if (sealed) {
            PUSH(decoder->arena, &spec->sealed_files,
                 { entry->key, sealed_unfold(decoder->arena, sealed) });
        }
    }
    SORT(&spec->sealed_files, compare_files);
}
