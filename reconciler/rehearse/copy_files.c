/* Which of a spec's `files` a copy keeps. */
#include "rehearse/copier.h"
#include "slurm/gres_conf.h"
#include "slurm/hostlist.h"
#include "slurm/secrets.h"
#include "slurm/topology.h"

/* Files that are left out, by their first letters. */
static const struct named_text omissions[] = {
    { "acct_gather.conf", NEEDS_ROOT },
    { "burst_buffer.", NEEDS_NETWORK },
    { "cgroup.conf", NEEDS_ROOT },
    { "helpers.conf", NEEDS_ROOT },
    { "job_container.conf", NEEDS_ROOT },
    { "jobcomp.lua", NEEDS_NETWORK },
    { "mpi.conf", NEEDS_ROOT },
    { "namespace.yaml", NEEDS_ROOT },
    { "oci.conf", NEEDS_ROOT },
    { "plugstack.conf", "SPANK plugins are on the real machines" },
    { SLURMDBD_CONF, "the copy has no way to the real database" },
    { TOPOLOGY_YAML, "needs every node" },
};

static const char *find_omission(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(omissions); i++) {
        if (text_after(name, omissions[i].name)) {
            return omissions[i].text;
        }
    }
    return NULL;
}

/*
 * Slurm checks Cores against this machine's processors, so the line is written without them. What
 * only a real node can judge is appended to `hardware`.
 */
static const char *without_cores(const char *line, struct buf *hardware)
{
    struct arena *arena = hardware->arena;
    struct settings pairs = { 0 };
    struct error unreadable; /* Slurm reports that itself */
    if (line_split(arena, line, &pairs, &unreadable) < 0) {
        return line;
    }
    struct buf text = { .arena = arena };
    EACH (pair, pairs) {
        bool is_cores =
            text_equal_nocase(pair->key, "Cores") || text_equal_nocase(pair->key, "CPUs");
        if (is_cores || strcasestr(pair->key, "File")) {
            buf_printf(hardware, "%s %s\n", text_or(line_get(pairs, "NodeName"), ""), pair->value);
        }
        if (!is_cores) {
            buf_printf(&text, "%s%s=%s", text.len ? " " : "", pair->key,
                       line_quote(arena, pair->value));
        }
    }
    return buf_text(&text);
}

/* Adds the devices of the copy's nodes. False if one of those nodes detects its own. */
static bool list_devices(const struct copier *copier, const struct gres_conf *gres,
                         struct strings *devices)
{
    struct arena *arena = copier->arena;
    EACH (node, copier->request->nodes) {
        const struct gres_view view = gres_conf_view(arena, gres, *node);
        if (gres_view_detects(view)) {
            return false;
        }
        EACH (line, view.lines) {
            EACH (file, (*line)->files) {
                struct error malformed; /* as above */
                if (hostlist_expand_paths(arena, *file, devices, &malformed) < 0) {
                    continue;
                }
            }
        }
    }
    return true;
}

/* NULL leaves it to `local`, which writes the file from each node's Gres. */
static const char *copy_gres_conf(const struct copier *copier, const char *real)
{
    struct arena *arena = copier->arena;
    const struct gres_conf gres = gres_conf_parse(arena, real);
    struct strings devices = { 0 };
    if (gres.includes.len || !list_devices(copier, &gres, &devices)) {
        copier_note(
            copier, TRIAL_NOT_TRIED, "files." GRES_CONF, real,
            "its AutoDetect or Include needs the real machines, so the copy has the devices "
            "that each node's Gres declares");
        return NULL;
    }
    struct buf text = { .arena = arena };
    struct buf hardware = { .arena = arena };
    for (const char *at = real; *at;) {
        struct line line = { 0 };
        size_t count = line_read(arena, &at, &line);
        buf_puts(&text, without_cores(line.text, &hardware));
        /* Keep the line numbers, which Slurm's errors give. */
        while (count--) {
            buf_puts(&text, "\n");
        }
    }
    if (hardware.len) {
        copier_note(copier, TRIAL_STOOD_IN, "the devices and Cores of " GRES_CONF,
                    buf_text(&hardware),
                    "Slurm reads the file, but each device is a link to /dev/null");
    }
    strings_sort_unique(&devices);
    copier->copy->devices = devices;
    return buf_text(&text);
}

json_t *copy_files(const struct copier *copier)
{
    struct arena *arena = copier->arena;
    json_t *files = json_object();
    EACH (file, copier->spec->files) {
        const char *why = find_omission(file->name);
        const char *text =
            text_equal(file->name, GRES_CONF) ? copy_gres_conf(copier, file->text) : file->text;
        if (why) {
            copier_note(copier, TRIAL_NOT_TRIED, strf(arena, "files.%s", file->name), file->text,
                        why);
        } else if (text) {
            json_object_set_new(files, file->name, json_from_text(text));
        }
    }
    EACH (file, copier->spec->sealed_files) {
        copier_note(copier, TRIAL_NOT_TRIED, strf(arena, "files.%s", file->name), file->text,
                    "a rehearsal opens no secret");
    }
    return files;
}
