/*
 * Keys that no supported Slurm accepts, and that had an effect. Each becomes the key that has that
 * effect today, or is left for the user to decide. clean.c drops the other removed keys.
 */
#include "import/importer.h"
#include "slurm/secrets.h"
#include "slurm/value.h"

struct translator {
    struct importer *importer;
    struct arena *arena;
    struct settings globals;
};

/* Removes the key, and returns its last value or NULL. */
static const char *take(struct translator *translator, const char *key)
{
    const char *value = line_get(translator->globals, key);
    struct settings rest = { 0 };
    EACH (setting, translator->globals) {
        if (!text_equal_nocase(setting->key, key)) {
            PUSH(translator->arena, &rest, *setting);
        }
    }
    translator->globals = rest;
    return value;
}

static void replace(struct translator *translator, const char *old, const char *key,
                    const char *value)
{
    struct arena *arena = translator->arena;
    if (slurm_setting_holds_secret(key, value)) {
        import_ask(translator->importer,
                   "%s is now %s. It holds a secret, so it is left out: add it to slurmConf if "
                   "the repository may have it",
                   old, key);
        return;
    }
    translator->globals = settings_with(arena, translator->globals, key, value);
    map_put(arena, &translator->importer->new_keys, text_lower(arena, old), key);
    import_warn(translator->importer, "replaced %s with %s=%s: no supported Slurm accepts it", old,
                key, value);
}

static void add_option(struct translator *translator, const char *old, const char *key,
                       const char *option)
{
    const char *options = text_or(settings_get(translator->globals, key), "");
    if (!strcasestr(options, option)) {
        options = strf(translator->arena, "%s%s%s", options, *options ? "," : "", option);
    }
    replace(translator, old, key, options);
}

/* As in the Slurm that had both keys, the newer key wins if the file sets it. */
static bool fill_in(struct translator *translator, const char *old, const char *key,
                    const char *value)
{
    const bool unset = !settings_get(translator->globals, key);
    if (unset) {
        replace(translator, old, key, value);
    }
    return unset;
}

static bool has_plugin(const struct translator *translator, const char *key)
{
    const char *plugin = settings_get(translator->globals, key);
    return plugin && !text_ends_with(plugin, "none");
}

static void drop_unused(struct translator *translator, const char *old)
{
    import_warn(
        translator->importer,
        "dropped %s: no supported Slurm accepts it, and the spec needs nothing in its place", old);
}

static void translate_storage_type(struct translator *translator)
{
    static const char old[] = "DefaultStorageType";
    const char *type = take(translator, old);
    if (!type) {
        return;
    }
    bool used = false;
    if (text_equal_nocase(type, "slurmdbd")) {
        used = fill_in(translator, old, "AccountingStorageType", "accounting_storage/slurmdbd");
    } else if (!text_equal_nocase(type, "none")) {
        used = fill_in(translator, old, "JobCompType", strf(translator->arena, "jobcomp/%s", type));
        if (!settings_get(translator->globals, "AccountingStorageType")) {
            import_ask(translator->importer,
                       "%s=%s also stored accounting, which now needs slurmdbd: set "
                       "AccountingStorageType to accounting_storage/slurmdbd, or go without",
                       old, type);
            used = true;
        }
    }
    if (!used) {
        drop_unused(translator, old);
    }
}

/* DefaultStorageX was the default of both AccountingStorageX and JobCompX. */
static void translate_storage(struct translator *translator)
{
    struct arena *arena = translator->arena;
    translate_storage_type(translator);
    for (const char *const *part = ARGV("Host", "Port", "User", "Pass", "Loc"); *part; part++) {
        const char *old = strf(arena, "DefaultStorage%s", *part);
        const char *value = take(translator, old);
        bool used = false;
        if (value && has_plugin(translator, "JobCompType")) {
            used = fill_in(translator, old, strf(arena, "JobComp%s", *part), value);
        }
        /* AccountingStorageLoc has been removed too. */
        if (value && has_plugin(translator, "AccountingStorageType") && !text_equal(*part, "Loc")) {
            used |= fill_in(translator, old, strf(arena, "AccountingStorage%s", *part), value);
        }
        if (value && !used) {
            drop_unused(translator, old);
        }
    }
}

/* Removes the key if it is set to yes. clean.c drops one that is set to no. */
static bool take_if_on(struct translator *translator, const char *key)
{
    return slurm_is_yes(line_get(translator->globals, key)) && take(translator, key);
}

static void translate_memory_keys(struct translator *translator)
{
    if (take_if_on(translator, "MemLimitEnforce")) {
        if (strstr(text_or(settings_get(translator->globals, "TaskPlugin"), ""), "cgroup")) {
            import_ask(translator->importer,
                       "MemLimitEnforce is gone. To enforce memory limits, use either "
                       "ConstrainRAMSpace in cgroup.conf or JobAcctGatherParams=OverMemoryKill");
        } else {
            add_option(translator, "MemLimitEnforce", "JobAcctGatherParams", "OverMemoryKill");
        }
    }
    for (const char *const *limit = ARGV("DefMem", "MaxMem"); *limit; limit++) {
        const char *old = strf(translator->arena, "%sPerTask", *limit);
        const char *value = take(translator, old);
        if (value &&
            !fill_in(translator, old, strf(translator->arena, "%sPerCPU", *limit), value)) {
            drop_unused(translator, old);
        }
    }
}

struct settings import_translate_old_keys(struct importer *importer, struct settings globals)
{
    struct translator translator = { importer, importer->arena, globals };
    translate_storage(&translator);
    translate_memory_keys(&translator);
    if (take_if_on(&translator, "AccountingStoreJobComment")) {
        add_option(&translator, "AccountingStoreJobComment", "AccountingStoreFlags", "job_comment");
    }
    /* Every supported Slurm starts with FastSchedule=1, so that stays. */
    const char *fast_schedule = settings_get(globals, "FastSchedule");
    if (text_equal(fast_schedule, "2")) {
        take(&translator, "FastSchedule");
        add_option(&translator, "FastSchedule", "SlurmdParameters", "config_overrides");
    } else if (text_equal(fast_schedule, "0")) {
        take(&translator, "FastSchedule");
        import_ask(importer, "FastSchedule=0 is gone, so Slurm no longer takes CPUs and memory "
                             "from the hardware: check each node set against `slurmd -C`");
    }
    if (take(&translator, "SallocDefaultCommand")) {
        import_ask(importer, "SallocDefaultCommand is gone. For salloc to open a shell on a node, "
                             "add use_interactive_step to LaunchParameters");
    }
    if (take(&translator, "JobAcctType")) {
        import_ask(importer,
                   "JobAcctType is gone: set JobAcctGatherType and AccountingStorageType instead");
    }
    return translator.globals;
}
