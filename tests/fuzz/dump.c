/* A dump of sacctmgr: the template that `import` makes of it loads, and has the same records. */
#include "import/dump.h"

#include "fuzz.h"
#include "import/accounting.h"
#include "spec/from_text.h"
#include "ssh/platform.h"

#define CLUSTER                                                                                    \
    "apiVersion: sconverge/v1\nkind: Cluster\nname: a\nprovider: {type: ssh, controller: c}\n"     \
    "hosts: n\npartitions: {p: {nodes: ALL}}\n"                                                    \
    "slurmConf: {AccountingStorageType: accounting_storage/slurmdbd}\n"

/* A dump can have these, and `validate` then tells the user of them. */
static bool is_fault_of_the_records(const struct diag *diag)
{
    return diag->severity == SEVERITY_WARNING ||
           text_starts_with_any(diag->code, ARGV("untracked-tres", "default-not-allowed",
                                                 "duplicate-name", "preempt-cycle"));
}

bool fuzz_dump(struct arena *arena, struct input input)
{
    struct accounting read;
    struct import_notes notes = { 0 };
    struct error err;
    if (!dump_is_dump(input.text)) {
        return false;
    }
    if (dump_parse(arena, input.text, &read, &notes, &err) < 0) {
        expect_refusal(arena, &err, ERR_INVALID);
        return false;
    }
    const char *yaml = strf(arena, CLUSTER "%s", import_write_accounting(arena, &read, &notes));
    EACH (note, notes) {
        expect_printable(arena, note->text);
    }
    struct diags diags = { .arena = arena };
    const struct platform *const platforms[] = { &platform_ssh, NULL };
    const struct spec *spec = spec_from_text(arena, "a.yaml", yaml, platforms, &diags);
    EACH (diag, diags) {
        EXPECT(is_fault_of_the_records(diag), "%s\n%s", diag->message, yaml);
    }
    for (size_t i = 0; spec && spec->accounting && i < spec->accounting->records.len; i++) {
        const struct record *wanted = spec->accounting->records.items[i];
        const struct record *found = accounting_get(&read, wanted->id);
        EXPECT(found, "%s\n%s", wanted->id, yaml);
        for (enum record_key key = 0; key < ACCT_KEY_COUNT; key++) {
            EXPECT(!record_differs(found, wanted, key), "%s of %s\n%s", record_keys[key].key,
                   wanted->id, yaml);
        }
    }
    return true;
}
