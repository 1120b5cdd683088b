#include "selfhosted/rules.h"

#include "base/fs.h"

const char *const selfhosted_hooks[] = { "provision", "release", "image", "healthCheck", NULL };

void check_volume_types(const struct spec *spec, struct diags *diags, const char *examples)
{
    const struct tree *volumes = tree_get(spec->tree, "volumes");
    EACH (volume, spec->volumes) {
        const struct tree *written = tree_get(volumes, volume->name);
        if (!tree_get(written, "type") && !tree_misspells(written, "type", diags)) {
            diag_error(diags, KEY_AT(volumes, volume->name), "missing-key", "%s needs \"type\"",
                       volume->name);
            diag_hint(diags, "type: %s", examples);
        }
    }
}

void check_mount(const struct spec *spec, const struct volume *volume, bool shares_machine,
                 struct diags *diags)
{
    static const char *const folders[] = { "/proc",  "/sys",    "/dev",    "/etc", "/usr",
                                           "/bin",   "/sbin",   "/run",    "/lib", "/lib32",
                                           "/lib64", "/libx32", "/libexec" };
    const char *mount = volume->mount;
    bool hides = text_equal(mount, "/var") || text_equal(mount, "/var/spool") ||
                 text_equal(mount, "/root") || (shares_machine && text_equal(mount, "/tmp"));
    for (size_t i = 0; mount && i < COUNT_OF(folders); i++) {
        hides |= shares_machine ? path_is_within(mount, folders[i]) : text_equal(mount, folders[i]);
    }
    if (hides) {
        diag_error(diags, AT(spec->tree, "volumes", volume->name, "mount"), "reserved-mount",
                   "a volume at %s would hide files that the nodes need", mount);
        diag_hint(diags, "mount it elsewhere, such as /scratch or /mnt/%s", volume->name);
    }
}
