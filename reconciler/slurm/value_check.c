#include "slurm/value.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "slurm/grammar.h"
#include "slurm/hostlist.h"
#include "slurm/line.h"
#include "slurm/timelimit.h"

enum {
    FIRST_WITH_SUFFIXES = 2311,
    MAX_WORDS_IN_HINT = 12,
    MAX_SHARING = 32767,
};

struct value_check {
    struct arena *arena;
    const struct slurm_key *key;
    const struct grammar *grammar;
    int version;
    const char *value;
};

static const struct value_problem fine;

static struct value_problem refuse(const struct value_check *check, const char *why,
                                   const char *hint)
{
    const char *value = text_printable(check->arena, check->value, false);
    const char *more = strlen(value) > 80 ? "..." : "";
    return (struct value_problem){
        .message = strf(check->arena, "%s cannot be \"%s%s\": %s", check->key->name,
                        text_head(check->arena, value, 80), more, why),
        .hint = hint,
    };
}

static struct value_problem check_text(struct arena *arena, const char *what, const char *text,
                                       bool quotes_allowed)
{
    struct value_problem problem = fine;
    if (strpbrk(text, "\r\n")) {
        problem =
            (struct value_problem){ .message = "has a line break", .hint = "write it on one line" };
    } else if (!text_is_printable(text)) {
        problem = (struct value_problem){
            .message = "has a tab, a control character or a byte that is not UTF-8",
            .hint = "remove it"
        };
    } else if (!quotes_allowed && strchr(text, '"')) {
        problem =
            (struct value_problem){ .message = "has a double quote, which slurm.conf cannot hold",
                                    .hint = "leave it out: a value with spaces is quoted for you" };
    } else if (text_ends_with(text, "\\")) {
        problem =
            (struct value_problem){ .message = "ends in a backslash",
                                    .hint = "remove it, and write the whole value on one line" };
    }
    problem.message = problem.message ? strf(arena, "%s %s", what, problem.message) : NULL;
    return problem;
}

struct value_problem slurm_text_check(struct arena *arena, const char *what, const char *text)
{
    return check_text(arena, what, text, false);
}

static const char *number_hint(const struct value_check *check)
{
    const char *name = check->key->name;
    if (*check->value == '0' && strspn(check->value, "0123456789") == strlen(check->value)) {
        return "Slurm reads a leading zero as octal; remove it";
    }
    if (strstr(name, "Mem") || text_equal(name, "TmpDisk")) {
        return "give megabytes without a unit, such as 4096 for 4G";
    }
    return "give a whole number without a unit, or UNLIMITED";
}

static struct value_problem check_range(const struct value_check *check, uint64_t number,
                                        uint64_t max)
{
    max = check->grammar->max ? check->grammar->max : max;
    if (number >= check->grammar->min && number <= max) {
        return fine;
    }
    return refuse(
        check, "it is out of range",
        strf(check->arena, "give a number from %" PRIu64 " to %" PRIu64, check->grammar->min, max));
}

static struct value_problem check_number(const struct value_check *check)
{
    uint64_t number = 0;
    uint64_t max = grammar_type_max(check->key);
    /* Only the wider integer types accept the suffix k. */
    if (!slurm_number_parse(check->value, &number) ||
        (max == UINT16_MAX && strpbrk(check->value, "kK"))) {
        return refuse(check, "Slurm expects a number", number_hint(check));
    }
    return check_range(check, isalpha((unsigned char)*check->value) ? max : number, max);
}

static struct value_problem check_time(const struct value_check *check)
{
    int64_t seconds = 0;
    if (!timelimit_parse(check->value, &seconds)) {
        return refuse(check, "Slurm expects a time",
                      "write minutes (90), hours:minutes:seconds (1:30:00), "
                      "days-hours:minutes:seconds (2-00:00:00) or UNLIMITED");
    }
    if (check->grammar->min && (!seconds || seconds == TIMELIMIT_UNLIMITED)) {
        return refuse(check, "it is out of range", "give a finite time of a minute or more");
    }
    return fine;
}

static const char *words_hint(const struct value_check *check, const char *word)
{
    struct strings words = grammar_words(check->arena, check->grammar, check->version);
    const char *closest = strings_closest(words, word);
    if (closest) {
        return strf(check->arena, "did you mean \"%s\"?", closest);
    }
    if (words.len > MAX_WORDS_IN_HINT) {
        return strf(check->arena, "see %s in the slurm.conf manual", check->key->name);
    }
    return strf(check->arena, "Slurm takes %s%s",
                check->grammar->kind == GRAMMAR_DECIMAL ? "a whole number or " : "",
                strings_join(check->arena, words, ", "));
}

/*
 * May a newer Slurm have more words for this key? Not for State: we must know whether a word closes
 * the node or partition.
 */
static bool takes_new_words(const struct value_check *check)
{
    return check->grammar->kind == GRAMMAR_FLAGS ||
           (check->grammar->kind == GRAMMAR_WORD && !text_equal(check->key->name, "State"));
}

/* Keeps the first problem, but one that is certain comes before one that may_be_newer. */
static void keep_worst(struct value_problem *worst, struct value_problem problem)
{
    if (problem.message && (!worst->message || (worst->may_be_newer && !problem.may_be_newer))) {
        *worst = problem;
    }
}

static struct value_problem check_word(const struct value_check *check, const char *text)
{
    struct arena *arena = check->arena;
    struct grammar_word word = grammar_find_word(arena, check->grammar, text);
    if (!word.meaning ||
        (check->grammar->kind == GRAMMAR_LIMITS && !text_equal(word.meaning, text))) {
        struct value_problem problem =
            refuse(check, strf(arena, "Slurm does not know \"%s\"", text_head(arena, text, 80)),
                   words_hint(check, text));
        problem.may_be_newer = takes_new_words(check) && !strchr(text, ' ');
        return problem;
    }
    if (word.last && word.last < SLURM_OLDEST) {
        return refuse(check, strf(arena, "no supported Slurm has %s", word.meaning), "remove it");
    }
    bool too_new = check->version && check->version < word.first;
    if (too_new || (word.last && check->version > word.last)) {
        return refuse(
            check,
            strf(arena, "%s needs Slurm %s or %s", word.meaning,
                 slurm_version_format(arena, too_new ? word.first : word.last),
                 too_new ? "later" : "earlier"),
            strf(arena, "remove it for Slurm %s", slurm_version_format(arena, check->version)));
    }
    return fine;
}

static bool has_flag(const struct value_check *check, const char *flag)
{
    return slurm_option_get(check->arena, check->value, flag) != NULL;
}

/* What is wrong with these flags together, or NULL. */
static const char *flag_conflict(const struct value_check *check, size_t count)
{
    if (has_flag(check, "NoHold") && (has_flag(check, "Contain") || has_flag(check, "X11"))) {
        return "NoHold excludes Contain and X11";
    }
    if (has_flag(check, "GANG") && has_flag(check, "WITHIN")) {
        return "GANG excludes WITHIN";
    }
    if (check->key->scope == KEY_GLOBAL && count == 1 && has_flag(check, "SUSPEND")) {
        return "SUSPEND needs GANG beside it";
    }
    if (has_flag(check, "CR_ONE_TASK_PER_CORE") &&
        (has_flag(check, "CR_CPU") || has_flag(check, "CR_CPU_Memory"))) {
        return "CR_ONE_TASK_PER_CORE excludes CR_CPU and CR_CPU_Memory";
    }
    if (check->grammar->kind == GRAMMAR_LIMITS && count > 1 &&
        (has_flag(check, "ALL") || has_flag(check, "NONE"))) {
        return "ALL and NONE must stand alone";
    }
    return NULL;
}

static struct value_problem check_flags(const struct value_check *check)
{
    bool limits = check->grammar->kind == GRAMMAR_LIMITS;
    struct strings flags = strings_split(check->arena, check->value, limits ? ", " : ",");
    const char *exclusive = NULL;
    struct value_problem problem = fine;
    EACH (flag, flags) {
        const char *prefixed = limits ? text_after(*flag, "RLIMIT_") : NULL;
        keep_worst(&problem, check_word(check, prefixed ? prefixed : *flag));
        if (problem.message && !problem.may_be_newer) {
            return problem;
        }
        if (grammar_find_word(check->arena, check->grammar, *flag).exclusive) {
            if (exclusive) {
                return refuse(check, strf(check->arena, "%s excludes %s", exclusive, *flag),
                              "keep one of them");
            }
            exclusive = *flag;
        }
    }
    const char *conflict = flag_conflict(check, flags.len);
    return conflict ? refuse(check, conflict, NULL) : problem;
}

static struct value_problem check_counted_word(const struct value_check *check)
{
    int64_t number = 0;
    if (check->grammar->kind == GRAMMAR_SHARING && grammar_sharing_count(check->value, &number)) {
        return check_range(check, (uint64_t)number, MAX_SHARING);
    }
    if (check->grammar->kind == GRAMMAR_DECIMAL && text_to_int(check->value, &number) &&
        number >= 0) {
        return check_range(check, (uint64_t)number, INT32_MAX);
    }
    return check_word(check, check->value);
}

static struct value_problem check_hosts(const struct value_check *check, const char *text)
{
    struct error err;
    if (!text_equal(text, "ALL") && hostlist_check(check->arena, text, &err) < 0) {
        return (struct value_problem){ .message = strf(check->arena, "%s: %s", check->key->name,
                                                       err.message) };
    }
    /*
     * We expand and rewrite a node's lists and a partition's Nodes, so Slurm never sees their
     * suffixes.
     */
    bool written_as_is = check->key->scope != KEY_NODE && (check->key->scope != KEY_PARTITION ||
                                                           !text_equal(check->key->name, "Nodes"));
    if (written_as_is && check->version && check->version < FIRST_WITH_SUFFIXES &&
        hostlist_has_suffix(text)) {
        return refuse(check, "text after a bracket needs Slurm 23.11 or later",
                      "write out the names, separated by commas");
    }
    return fine;
}

static bool port_parse(const char *text, int64_t *port)
{
    return text_to_int(text, port) && *port >= 1 && *port <= UINT16_MAX;
}

static struct value_problem check_port_list(const struct value_check *check)
{
    SCOPED_ARENA(scratch);
    struct strings ports = { 0 };
    struct error ignored;
    bool valid = hostlist_expand_ports(scratch, check->value, &ports, &ignored) == 0;
    EACH (text, ports) {
        int64_t port = 0;
        valid = valid && port_parse(*text, &port);
    }
    return valid ? fine
                 : refuse(check, "Slurm expects ports from 1 to 65535",
                          "give one port, or one for each node, as in [6818-6821]");
}

enum {
    FIRST_UNPRIVILEGED_PORT = 1024
};

static struct value_problem check_port_range(const struct value_check *check)
{
    const char *dash = strchrnul(check->value, '-');
    int64_t low = 0;
    int64_t high = 0;
    bool single_allowed = !text_equal(check->key->name, "SrunPortRange");
    if (port_parse(text_slice(check->arena, check->value, (size_t)(dash - check->value)), &low) &&
        (*dash ? port_parse(dash + 1, &high) && high > low : single_allowed)) {
        return single_allowed || low >= FIRST_UNPRIVILEGED_PORT
                   ? fine
                   : refuse(check, "only root's srun could listen on a port below 1024",
                            "give a range such as 60001-63000");
    }
    return refuse(check, "Slurm expects ports from 1 to 65535",
                  single_allowed ? "give one port, or a rising range such as 6817-6820"
                                 : "give a rising range such as 60001-63000");
}

static struct value_problem refuse_line_key(const struct value_check *check, enum key_scope scope,
                                            const char *name)
{
    struct value_problem problem =
        refuse(check, strf(check->arena, "it has no key %s", name),
               strf(check->arena, "Slurm takes %s",
                    strings_join(check->arena, slurm_key_names(scope), " and ")));
    problem.may_be_newer = true;
    return problem;
}

static struct value_problem check_line(const struct value_check *check)
{
    struct settings pairs;
    struct error err;
    if (line_split_value(check->arena, check->key->name, check->value, &pairs, &err) < 0) {
        return refuse(check, err.message, NULL);
    }
    enum key_scope scope = KEY_GLOBAL;
    if (!slurm_key_line_scope(check->key, &scope)) {
        return fine;
    }
    struct value_problem problem =
        scope == KEY_POWERACTION ? fine : check_hosts(check, pairs.items[0].value);
    for (const struct setting *pair = pairs.items + 1; pair < pairs.items + pairs.len; pair++) {
        const struct slurm_key *key = slurm_key_find(scope, pair->key);
        keep_worst(&problem, key ? slurm_value_check(check->arena, key, check->version, pair->value)
                                 : refuse_line_key(check, scope, pair->key));
    }
    if (scope == KEY_POWERACTION && (!problem.message || problem.may_be_newer) &&
        !(line_get(pairs, "Location") && text_or(line_get(pairs, "Program"), NULL))) {
        return refuse(check, "it needs a Location and a Program",
                      "write NAME Location=slurmctld Program=/PATH, or Location=slurmd");
    }
    return problem;
}

static struct value_problem check_by_type(const struct value_check *check)
{
    bool truth = false;
    if (check->key->type == KEY_TYPE_BOOLEAN && !slurm_bool_parse(check->value, &truth)) {
        return refuse(check, "Slurm expects YES or NO", NULL);
    }
    if (check->key->type == KEY_TYPE_LINE) {
        return check_line(check);
    }
    return grammar_type_max(check->key) ? check_number(check) : fine;
}

struct value_problem slurm_value_check(struct arena *arena, const struct slurm_key *key,
                                       int version, const char *value)
{
    const struct value_check check = { arena, key, key->grammar, version, value };
    struct value_problem problem = check_text(arena, key->name, value, key->type == KEY_TYPE_LINE);
    if (problem.message) {
        return problem;
    }
    switch (check.grammar->kind) {
    case GRAMMAR_BY_TYPE:
        return check_by_type(&check);
    case GRAMMAR_MINUTES:
    case GRAMMAR_SECONDS:
        return check_time(&check);
    case GRAMMAR_DECIMAL:
    case GRAMMAR_WORD:
    case GRAMMAR_SHARING:
        return check_counted_word(&check);
    case GRAMMAR_FLAGS:
    case GRAMMAR_LIMITS:
        return check_flags(&check);
    case GRAMMAR_OPTIONS:
        return strstr(key->name, "Weight") && strstr(value, ", ")
                   ? refuse(&check, "Slurm takes the space as part of a name",
                            "remove the space after the comma")
                   : fine;
    case GRAMMAR_HOST_SET:
    case GRAMMAR_HOST_LIST:
        return check_hosts(&check, value);
    case GRAMMAR_PORT_LIST:
        return check_port_list(&check);
    case GRAMMAR_PORT_RANGE:
        return check_port_range(&check);
    default:
        return fine;
    }
}

struct value_problem slurm_value_surprise(struct arena *arena, const struct slurm_key *key,
                                          const char *value)
{
    uint64_t number = 0;
    int64_t decimal = 0;
    if (*value == '0' && grammar_type_max(key) && text_to_int(value, &decimal) &&
        slurm_number_parse(value, &number) && number != (uint64_t)decimal) {
        return (struct value_problem){
            .message = strf(arena, "Slurm reads %s=%s as octal, which is %" PRIu64, key->name,
                            value, number),
            .hint = strf(arena, "write %" PRId64 " or %" PRIu64 ", whichever is meant", decimal,
                         number),
        };
    }
    const char *colon = strchr(value, ':');
    if (key->grammar->kind == GRAMMAR_MINUTES && colon && !strchr(value, '-') &&
        !strchr(colon + 1, ':') && strtol(colon + 1, NULL, 10) != 0) {
        return (struct value_problem){
            .message = strf(arena, "Slurm reads %s=%s as minutes and seconds", key->name, value),
            .hint = strf(arena, "for hours and minutes, write %s:00", value),
        };
    }
    return fine;
}
