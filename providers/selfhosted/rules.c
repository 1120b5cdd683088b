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

static const char *spool_folder(const struct spec *spec)
{
    return text_or(settings_get(spec->conf.globals, "SlurmdSpoolDir"), "/var/spool/slurmd");
}

static bool keeps_batch_scripts_from_running(const struct spec *spec, const struct volume *volume)
{
    SCOPED_ARENA(arena);
    const struct strings options = strings_split(arena, volume->options, ",");
    return path_is_within(spool_folder(spec), volume->mount) &&
           (volume->read_only || strings_contain(options, "ro") ||
            strings_contain(options, "noexec"));
}

void check_mount(const struct spec *spec, const struct volume *volume, bool shares_machine,
                 struct diags *diags)
{
    static const char *const folders[] = { "/proc",  "/sys",    "/dev",    "/etc", "/usr",
                                           "/bin",   "/sbin",   "/run",    "/lib", "/lib32",
                                           "/lib64", "/libx32", "/libexec" };
    const char *mount = volume->mount;
    bool hides = text_equal(mount, "/var") || text_equal(mount, "/var/spool") ||
                 text_equal(mount, "/root") || text_equal(mount, "/etc/slurm") ||
                 text_equal(mount, "/var/spool/sconverge") ||
                 (shares_machine && text_equal(mount, "/tmp"));
    for (size_t i = 0; mount && i < COUNT_OF(folders); i++) {
        hides |= shares_machine ? path_is_within(mount, folders[i]) : text_equal(mount, folders[i]);
    }
    if (hides) {
        diag_error(diags, AT(spec->tree, "volumes", volume->name, "mount"), "reserved-mount",
                   "a volume at %s would hide files that the nodes need", mount);
        diag_hint(diags, "mount it elsewhere, such as /scratch or /mnt/%s", volume->name);
    } else if (mount && keeps_batch_scripts_from_running(spec, volume)) {
        diag_error(diags, AT(spec->tree, "volumes", volume->name, "mount"), "reserved-mount",
                   "every batch job would fail, as slurmd writes and runs their scripts in %s",
                   spool_folder(spec));
        diag_hint(diags, "take noexec and readOnly off this volume, or mount it elsewhere");
    }
}

/*
 * Finds an option that a check must not have: one that moves the job to another node, or makes srun
 * return before the job ends.
 */
static const char *find_own_option(struct arena *arena, const char *options)
{
    struct strings words = strings_split(arena, options, " \t");
    EACH (word, words) {
        if (text_starts_with_any(*word, ARGV("-w", "--nodelist", "--jobid", "--test-only", "-Z",
                                             "--no-allocate", "--pty", "--wrap", "--array"))) {
            return *word;
        }
    }
    return words.len && words.items[0][0] != '-' ? words.items[0] : NULL;
}

void check_job_checks(struct arena *arena, const struct spec *spec, struct diags *diags)
{
    enum {
        LONGEST_SECONDS = 15 * 60
    };
    EACH (check, spec->checks) {
        const struct tree *written = tree_get(tree_get(spec->tree, "checks"), check->name);
        const char *own = find_own_option(arena, check->options);
        if (!tree_get(written, "run") && !text_equal(check->name, BUILT_IN_CHECK) &&
            !tree_misspells(written, "run", diags)) {
            diag_error(diags, KEY_AT(spec->tree, "checks", check->name), "missing-key",
                       "check \"%s\" needs \"run\"", check->name);
            diag_hint(diags,
                      "a shell line that exits 0 on a healthy node, as in run: nvidia-smi -L");
        }
        if (own || (check->options && strpbrk(check->options, "\"'"))) {
            diag_error(diags, AT(written, "options"), "bad-value",
                       "the options of a check cannot hold %s", text_or(own, "quotes"));
            diag_hint(diags, "give options that srun and sbatch both take, such as --gpus=1 "
                             "--partition=train; sconverge chooses the node");
        }
        if (tree_get(written, "timeout") &&
            (check->timeout_seconds == 0 || check->timeout_seconds > LONGEST_SECONDS)) {
            diag_error(diags, AT(written, "timeout"), "bad-value",
                       "the timeout of a check must be from 1s to 15m");
            diag_hint(diags,
                      "no job starts while checks run; put a long test in hooks.healthCheck");
        }
    }
}

void check_image_probes(const struct spec *spec, struct diags *diags)
{
    EACH (set, spec->sets) {
        const struct tree *holder = node_set_holder(spec, set, "image");
        const struct tree *image = tree_get(holder, "image");
        if (set->image.probe && !tree_get(image, "version") &&
            !tree_misspells(image, "version", diags)) {
            diag_error(diags, KEY_AT(holder, "image", "probe"), "missing-key",
                       "an image with a probe needs \"version\"");
            diag_hint(diags, "give what the probe prints on a node that is up to date");
            return;
        }
    }
}
