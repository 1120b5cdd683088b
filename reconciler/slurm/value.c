#include "slurm/value.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "slurm/grammar.h"
#include "slurm/hostlist.h"
#include "slurm/line.h"
#include "slurm/timelimit.h"

static bool is_one_of(const char *text, const char *const *words)
{
    while (*words && !text_equal_nocase(text, *words)) {
        words++;
    }
    return *words != NULL;
}

bool slurm_number_parse(const char *text, uint64_t *number)
{
    if (is_one_of(text, ARGV("UNLIMITED", "INFINITE"))) {
        *number = SLURM_NUMBER_UNLIMITED;
        return true;
    }
    if (!text || !isdigit((unsigned char)text[*text == '+'])) {
        return false;
    }
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(text, &end, 0);
    if (errno || (*end && !text_equal_nocase(end, "k"))) {
        return false;
    }
    return !__builtin_mul_overflow(value, *end ? 1024U : 1U, number);
}

bool slurm_bool_parse(const char *text, bool *value)
{
    *value = is_one_of(text, ARGV("YES", "UP", "TRUE", "1"));
    return *value || is_one_of(text, ARGV("NO", "DOWN", "FALSE", "0"));
}

bool slurm_is_yes(const char *text)
{
    bool yes = false;
    return slurm_bool_parse(text, &yes) && yes;
}

const char *slurm_value_of_bool(const struct slurm_key *key, bool value)
{
    if (key->type == KEY_TYPE_BOOLEAN ||
        is_one_of(key->name, ARGV("EnforcePartLimits", "OverSubscribe", "Shared"))) {
        return value ? "YES" : "NO";
    }
    if (!value && text_equal(key->name, "Exclusive")) {
        return "NO";
    }
    if (is_one_of(key->name,
                  ARGV("GroupUpdateForce", "JobFileAppend", "JobRequeue", "KillOnBadExit",
                       "PropagatePrioProcess", "ReturnToService", "SlurmSchedLogLevel"))) {
        return value ? "1" : "0";
    }
    return !value && text_equal(key->name, "PreemptMode") ? "OFF" : NULL;
}

const char *slurm_value_from_alias(struct arena *arena, const char *key, const char *value)
{
    static const struct {
        const char *key, *old_kind, *kind;
    } renamed[] = {
        { "AcctGatherInterconnectType", "acct_gather_infiniband/", "acct_gather_interconnect/" },
        { "CredType", "crypto/", "cred/" },
    };
    for (size_t i = 0; i < COUNT_OF(renamed); i++) {
        const char *plugin = text_after(value, renamed[i].old_kind);
        if (plugin && text_equal(key, renamed[i].key)) {
            return strf(arena, "%s%s", renamed[i].kind, plugin);
        }
    }
    return value;
}

bool slurm_key_lists_words(const struct slurm_key *key)
{
    return key->grammar->kind == GRAMMAR_FLAGS || key->grammar->kind == GRAMMAR_LIMITS;
}

/* The next functions return the value unchanged if they cannot parse it. */
static const char *typed_meaning(struct arena *arena, const struct slurm_key *key,
                                 const char *value)
{
    bool truth = false;
    uint64_t number = 0;
    if (key->type == KEY_TYPE_BOOLEAN && slurm_bool_parse(value, &truth)) {
        return truth ? "YES" : "NO";
    }
    if (!grammar_type_max(key) || !slurm_number_parse(value, &number)) {
        return value;
    }
    bool unlimited = number == SLURM_NUMBER_UNLIMITED || number == grammar_type_max(key);
    return unlimited ? "UNLIMITED" : strf(arena, "%" PRIu64, number);
}

static const char *time_meaning(struct arena *arena, const char *value, bool whole_minutes)
{
    int64_t seconds = 0;
    if (!timelimit_parse(value, &seconds)) {
        return value;
    }
    return timelimit_format(arena, whole_minutes ? timelimit_round_up(seconds) : seconds);
}

static const char *word_meaning(struct arena *arena, const struct grammar *grammar,
                                const char *value)
{
    int64_t number = 0;
    const char *plain = text_to_int(value, &number) ? strf(arena, "%" PRId64, number) : value;
    const char *meaning = grammar_find_word(arena, grammar, plain).meaning;
    if (!meaning && (grammar->kind == GRAMMAR_FLAGS || grammar->kind == GRAMMAR_WORD)) {
        return text_lower(arena, plain);
    }
    return text_or(meaning, plain);
}

static const char *sharing_meaning(struct arena *arena, const struct grammar *grammar,
                                   const char *value)
{
    int64_t count = 4;
    if (!is_one_of(value, ARGV("YES", "FORCE")) && !grammar_sharing_count(value, &count)) {
        return word_meaning(arena, grammar, value);
    }
    bool forced = tolower((unsigned char)*value) == 'f';
    return count < (forced ? 1 : 2) ? "NO"
                                    : strf(arena, "%s:%" PRId64, forced ? "FORCE" : "YES", count);
}

static const char *item_meaning(struct arena *arena, const struct grammar *grammar,
                                const char *item)
{
    if (text_equal_nocase(item, "ALL") && grammar->unset && *grammar->unset) {
        return "ALL";
    }
    if (grammar->kind == GRAMMAR_OPTIONS) {
        size_t len = strcspn(item, "=");
        return strf(arena, "%s%s", text_lower(arena, text_slice(arena, item, len)), item + len);
    }
    return grammar->words ? word_meaning(arena, grammar, item) : item;
}

static const char *list_meaning(struct arena *arena, const struct grammar *grammar,
                                const char *value)
{
    struct strings items = strings_split(arena, value, ",");
    items = items.len ? items : strings_split(arena, grammar->unset, ",");
    EACH (item, items) {
        *item = item_meaning(arena, grammar, *item);
    }
    /* A repeated name may count twice, as in Gres=gpu:1,gpu:1. */
    size_t len = items.len;
    struct strings sorted = strings_copy(arena, items);
    strings_sort_unique(&sorted);
    return strings_join(arena, sorted.len < len && strchr(value, ':') ? items : sorted, ",");
}

static const char *hosts_meaning(struct arena *arena, const struct grammar *grammar,
                                 const char *value)
{
    struct strings names = { 0 };
    struct error ignored;
    if ((grammar->kind == GRAMMAR_PORT_LIST
             ? hostlist_expand_ports(arena, value, &names, &ignored)
             : hostlist_expand(arena, value, &names, &ignored)) < 0) {
        return value;
    }
    if (grammar->kind == GRAMMAR_HOST_SET) {
        hostlist_sort(&names);
    }
    return text_equal_nocase(value, "ALL") ? "ALL" : hostlist_fold(arena, names);
}

static const char *folder_meaning(struct arena *arena, const char *value)
{
    size_t len = strlen(value);
    while (len > 1 && value[len - 1] == '/') {
        len--;
    }
    return text_slice(arena, value, len);
}

static const char *line_meaning(struct arena *arena, const struct slurm_key *key, const char *value)
{
    enum key_scope scope = KEY_GLOBAL;
    struct settings pairs;
    struct error ignored;
    if (!slurm_key_line_scope(key, &scope) ||
        line_split_value(arena, key->name, value, &pairs, &ignored) < 0) {
        return value;
    }
    const char *head = pairs.items[0].value;
    struct buf out = { .arena = arena };
    buf_puts(&out, scope == KEY_DOWNNODES ? slurm_value_meaning(arena, KEY_NODESET, "Nodes", head)
                                          : head);
    EACH (name, slurm_key_names(scope)) {
        const char *meaning = slurm_value_meaning(arena, scope, *name, line_get(pairs, *name));
        buf_printf(&out, " %s=%s", *name, line_quote(arena, text_or(meaning, "")));
    }
    for (const struct setting *pair = pairs.items + 1; pair < pairs.items + pairs.len; pair++) {
        if (!slurm_key_find(scope, pair->key)) {
            buf_printf(&out, " %s=%s", pair->key, line_quote(arena, pair->value));
        }
    }
    return out.data;
}

static const char *lines_meaning(struct arena *arena, const struct slurm_key *key,
                                 const char *value)
{
    struct strings lines = strings_split(arena, value, "\n");
    EACH (line, lines) {
        *line = line_meaning(arena, key, *line);
    }
    strings_sort_unique(&lines);
    return strings_join(arena, lines, "\n");
}

const char *slurm_value_meaning(struct arena *arena, enum key_scope scope, const char *key,
                                const char *value)
{
    const struct slurm_key *known = slurm_key_find(scope, key);
    const struct grammar *grammar = known ? known->grammar : NULL;
    value = value || !known ? value : grammar->unset;
    if (!known || !value) {
        return value;
    }
    switch (grammar->kind) {
    case GRAMMAR_BY_TYPE:
        return known->type == KEY_TYPE_LINE ? lines_meaning(arena, known, value)
                                            : typed_meaning(arena, known, value);
    case GRAMMAR_CASELESS:
        return text_lower(arena, value);
    case GRAMMAR_FOLDER:
        return folder_meaning(arena, value);
    case GRAMMAR_MINUTES:
    case GRAMMAR_SECONDS:
        return time_meaning(arena, value, grammar->kind == GRAMMAR_MINUTES);
    case GRAMMAR_DECIMAL:
    case GRAMMAR_WORD:
    case GRAMMAR_PORT_RANGE:
        return word_meaning(arena, grammar, value);
    case GRAMMAR_SHARING:
        return sharing_meaning(arena, grammar, value);
    case GRAMMAR_FLAGS:
    case GRAMMAR_LIMITS:
    case GRAMMAR_OPTIONS:
    case GRAMMAR_NAMES:
        return list_meaning(arena, grammar, value);
    case GRAMMAR_HOST_SET:
    case GRAMMAR_HOST_LIST:
    case GRAMMAR_PORT_LIST:
        return hosts_meaning(arena, grammar, value);
    }
    return value;
}

const char *slurm_value_beside(struct arena *arena, enum key_scope scope, const char *key,
                               const char *value, const char *other)
{
    const struct slurm_key *known = slurm_key_find(scope, key);
    bool is_time = known && (known->grammar->kind == GRAMMAR_MINUTES ||
                             known->grammar->kind == GRAMMAR_SECONDS);
    bool is_bare = value && !value[strspn(value, "0123456789")];
    return is_time && is_bare && other && strpbrk(other, ":-")
               ? slurm_value_meaning(arena, scope, key, value)
               : value;
}

bool slurm_value_equal(enum key_scope scope, const char *key, const char *a, const char *b)
{
    if (text_equal(a, b)) {
        return true;
    }
    SCOPED_ARENA(scratch);
    return text_equal(slurm_value_meaning(scratch, scope, key, a),
                      slurm_value_meaning(scratch, scope, key, b));
}

const char *slurm_option_get(struct arena *arena, const char *options, const char *name)
{
    struct strings items = strings_split(arena, options, ",");
    EACH (item, items) {
        size_t len = strcspn(*item, "=");
        if (text_equal_nocase(text_slice(arena, *item, len), name)) {
            return *item + len + ((*item)[len] == '=');
        }
    }
    return NULL;
}

bool slurm_key_runs_code(const char *key)
{
    return !slurm_key_find(KEY_GLOBAL, key) ||
           is_one_of(key,
                     ARGV("CertgenParameters", "CertmgrParameters", "CliFilterParameters", "Epilog",
                          "EpilogSlurmctld", "HealthCheckProgram", "InteractiveStepOptions",
                          "JobCompPassScript", "MailProg", "PluginDir", "PlugStackConfig",
                          "PowerAction", "Prolog", "PrologSlurmctld", "RebootProgram",
                          "ResumeFailProgram", "ResumeProgram", "ResvEpilog", "ResvProlog",
                          "SlurmctldPlugstack", "SlurmctldPrimaryOffProg", "SlurmctldPrimaryOnProg",
                          "SrunEpilog", "SrunProlog", "SuspendProgram", "TaskEpilog", "TaskProlog",
                          "UnkillableStepProgram"));
}
