#include <errno.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/fs.h"
#include "base/shell.h"
#include "cli/command.h"

EMBED(local_yaml, "specs/local.yaml");
EMBED(ssh_yaml, "specs/ssh.yaml");
EMBED(tir_yaml, "specs/tir.yaml");
EMBED(gcp_yaml, "specs/gcp.yaml");

static const struct starter {
    const char *provider, *text;
    bool runs_as_it_is;
} starters[] = {
    { "local", local_yaml, true },
    { "ssh", ssh_yaml, false },
    { "tir", tir_yaml, false },
    { "gcp", gcp_yaml, false },
};

static int write_new(const char *path, const char *text, struct error *err)
{
    FILE *file = fopen(path, "wxe");
    if (!file && errno == EEXIST) {
        return fail(err, ERR_INVALID, "%s exists already and was kept; name another folder", path);
    }
    if (!file) {
        return fail_errno(err, "cannot write %s", path);
    }
    bool written = fputs(text, file) >= 0;
    if (fclose(file) != 0 || !written) {
        int result = fail_errno(err, "cannot write %s", path);
        unlink(path);
        return result;
    }
    return 0;
}

static void print_next(const struct call *call, const struct starter *starter, const char *folder)
{
    struct arena *arena = call->arena;
    struct table steps = { 0 };
    if (folder) {
        table_add(arena, &steps, ARGV(strf(arena, "cd %s", shell_quote(arena, folder))));
    }
    if (starter->runs_as_it_is) {
        table_add(arena, &steps,
                  ARGV(strf(arena, "%s apply", call->program), "# start it on this machine"));
        table_add(arena, &steps,
                  ARGV(strf(arena, "%s exec -- srun hostname", call->program), "# run a job"));
    } else {
        table_add(arena, &steps, ARGV("$EDITOR specs/cluster.yaml", "# describe your cluster"));
        table_add(arena, &steps, ARGV("sconverge validate", "# check the spec"));
        table_add(arena, &steps, ARGV("sconverge render", "# see the slurm.conf that it means"));
    }
    struct page page = call_page(call, stdout);
    page_table(&page, 2, steps);
    call_show(&page, stdout);
}

static int write_starter(const struct call *call, const struct starter *starter, struct error *err)
{
    const char *folder = call->options.operands.len ? call->options.operands.items[0] : NULL;
    const char *specs = "specs";
    if (folder) {
        specs = strf(call->arena, "%s%sspecs", folder, text_ends_with(folder, "/") ? "" : "/");
    }
    const char *path = strf(call->arena, "%s/cluster.yaml", specs);
    if (folder_make(specs, 0777, err) < 0 || write_new(path, starter->text, err) < 0) {
        return -1;
    }
    printf("Wrote %s. Next:\n", text_printable(call->arena, path, false));
    print_next(call, starter, text_equal(folder, ".") ? NULL : folder);
    return STATUS_OK;
}

static int run_init(struct call *call, struct error *err)
{
    struct strings names = { 0 };
    for (size_t i = 0; i < COUNT_OF(starters); i++) {
        if (text_equal_nocase(starters[i].provider, call->options.provider)) {
            return write_starter(call, &starters[i], err);
        }
        PUSH(call->arena, &names, starters[i].provider);
    }
    return fail_unknown(err, ERR_USAGE, "provider", call->options.provider, names);
}

const struct subcommand init_command = {
    .name = "init",
    .usage = "[--provider TYPE] [DIR]",
    .summary = "Write a starter spec",
    .details = "It writes DIR/specs/cluster.yaml, and never overwrites a file.\n"
               "TYPE is local, ssh, tir or gcp.",
    .example = "sconverge init clusters",
    .syntax = { FLAG_PROVIDER, NULL, 1, false },
    .run = run_init,
};
