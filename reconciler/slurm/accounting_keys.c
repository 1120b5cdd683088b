#include "slurm/accounting_keys.h"

#include <inttypes.h>
#include <stdlib.h>

#include "slurm/timelimit.h"

#define ROW(id, type, key, name, tables) [ACCT_##id] = { key, name, ACCT_TYPE_##type, tables },
#define OF_LIMITS(id, type, key, name, doc) ROW(id, type, key, name, TABLE_QOS | TABLE_ASSOCIATIONS)
#define OF_ASSOCIATIONS(id, type, key, name, doc) ROW(id, type, key, name, TABLE_ASSOCIATIONS)
#define OF_QOS(id, type, key, name, doc) ROW(id, type, key, name, TABLE_QOS)
#define OF_DESCRIBED(id, type, key, name, doc) ROW(id, type, key, name, TABLE_QOS | TABLE_ACCOUNTS)
#define OF_ACCOUNTS(id, type, key, name, doc)                                                      \
    ROW(id, type, key, name, ACCT_##id == ACCT_PARENT ? TABLE_ASSOCIATIONS : TABLE_ACCOUNTS)
#define OF_USERS(id, type, key, name, doc) ROW(id, type, key, name, TABLE_USERS)

/* clang-format off */
const struct record_key_row record_keys[ACCT_KEY_COUNT] = {
    KEYS_OF_QOS_AND_ASSOCIATIONS(OF_LIMITS)
    KEYS_OF_ASSOCIATIONS(OF_ASSOCIATIONS)
    KEYS_OF_QOS(OF_QOS)
    KEYS_OF_QOS_AND_ACCOUNTS(OF_DESCRIBED)
    KEYS_OF_ACCOUNTS(OF_ACCOUNTS)
    KEYS_OF_USERS(OF_USERS)
};

const char *const qos_flags[] = {
    "DenyOnLimit", "EnforceUsageThreshold", "NoDecay", "NoReserve", "OverPartQOS",
    "PartitionMaxNodes", "PartitionMinNodes", "PartitionTimeLimit", "Relative",
    "RequiresReservation", "UsageFactorSafe", NULL,
};
/* clang-format on */

#define DIGITS "0123456789"
#define SIZE_UNITS "mgtp"
/* slurmdbd keeps counts in signed 32-bit columns, and uses the highest for Fairshare=parent. */
#define MOST_COUNT (INT32_MAX - 1)
#define MOST_TRES 1e15

static const char *count_parse(struct arena *arena, const char *text)
{
    int64_t count = 0;
    bool valid = text_to_int(text, &count) && count >= 0 && count <= MOST_COUNT;
    return valid ? strf(arena, "%" PRId64, count) : NULL;
}

/* Reads digits with an optional fraction. Returns what follows them, or NULL. */
static const char *decimal_parse(const char *text, double *number)
{
    size_t len = strspn(text, DIGITS);
    if (len && text[len] == '.') {
        len += 1 + strspn(text + len + 1, DIGITS);
    }
    char *end = NULL;
    *number = strtod(text, &end);
    return len && end == text + len ? end : NULL;
}

/* sacctmgr prints six decimals. */
static const char *real_parse(struct arena *arena, const char *text)
{
    double number = 0;
    const char *rest = decimal_parse(text, &number);
    if (!rest || *rest || number > MOST_COUNT) {
        return NULL;
    }
    char *digits = strf(arena, "%.6f", number);
    size_t len = strlen(digits);
    while (digits[len - 1] == '0') {
        len--;
    }
    return text_slice(arena, digits, digits[len - 1] == '.' ? len - 1 : len);
}

static const char *length_parse(struct arena *arena, enum record_value_type type, const char *text)
{
    int64_t seconds = 0;
    if (type == ACCT_TYPE_SECONDS && !strpbrk(text, ":-")) {
        return count_parse(arena, text);
    }
    if (!timelimit_parse(text, &seconds) || seconds == TIMELIMIT_UNLIMITED) {
        return NULL;
    }
    seconds = type == ACCT_TYPE_MINUTES ? timelimit_round_up(seconds) : seconds;
    if (seconds > MOST_COUNT) {
        return NULL;
    }
    return type == ACCT_TYPE_SECONDS ? strf(arena, "%" PRId64, seconds)
                                     : timelimit_format(arena, seconds);
}

static bool is_size(const char *name)
{
    return text_equal(name, "mem") || text_equal(name, "gres/gpumem") || text_after(name, "bb/");
}

static bool is_name(const char *text)
{
    return *text && text_is_printable(text) && !strpbrk(text, "\"'`,=|");
}

/* `item` is "NAME=AMOUNT", in lower case. */
static bool tres_parse(struct arena *arena, const char *item, struct tres *out)
{
    size_t len = strcspn(item, "=");
    out->name = text_trim(arena, text_slice(arena, item, len));
    double amount = 0;
    const char *unit = item[len] ? decimal_parse(text_trim(arena, item + len + 1), &amount) : NULL;
    if (!unit || !is_name(out->name) || strchr(out->name, ' ')) {
        return false;
    }
    const char *scale = *unit && is_size(out->name) ? strchr(SIZE_UNITS, *unit) : NULL;
    if (scale) {
        amount *= (double)(1 << 10 * (int)(strlen(SIZE_UNITS) - strlen(scale)));
        unit++;
    }
    if (*unit || amount > MOST_TRES) {
        return false;
    }
    out->count = (int64_t)amount;
    return scale || (double)out->count >= amount;
}

static const char *tres_format(struct arena *arena, struct tres tres)
{
    if (!is_size(tres.name) || !tres.count) {
        return strf(arena, "%s=%" PRId64, tres.name, tres.count);
    }
    const char *unit = "MGTP";
    for (; unit[1] && tres.count % 1024 == 0; unit++) {
        tres.count /= 1024;
    }
    return strf(arena, "%s=%" PRId64 "%c", tres.name, tres.count, *unit);
}

static const char *tres_list_parse(struct arena *arena, const char *text)
{
    struct strings items = strings_split(arena, text_lower(arena, text), ",");
    struct strings names = { 0 };
    struct strings normal = { 0 };
    EACH (item, items) {
        struct tres tres;
        if (!tres_parse(arena, *item, &tres)) {
            return NULL;
        }
        PUSH(arena, &names, tres.name);
        PUSH(arena, &normal, tres_format(arena, tres));
    }
    strings_sort_unique(&names);
    strings_sort_unique(&normal);
    return names.len == items.len ? strings_join(arena, normal, ",") : NULL;
}

struct tres_list tres_split(struct arena *arena, const char *value)
{
    struct tres_list list = { 0 };
    struct strings items = strings_split(arena, value ? text_lower(arena, value) : "", ",");
    EACH (item, items) {
        struct tres tres;
        if (tres_parse(arena, *item, &tres)) {
            PUSH(arena, &list, tres);
        }
    }
    return list;
}

int64_t tres_count(struct tres_list list, const char *name)
{
    EACH (tres, list) {
        if (text_equal(tres->name, name)) {
            return tres->count;
        }
    }
    return -1;
}

bool tres_is_tracked(struct arena *arena, const char *tracked, const char *name)
{
    const char *all =
        strf(arena, "billing,cpu,energy,fs/disk,mem,node,pages,vmem,%s", text_or(tracked, ""));
    struct strings names = strings_split(arena, text_lower(arena, all), ", ");
    bool comes_with_gpus = text_equal(name, "gres/gpumem") || text_equal(name, "gres/gpuutil");
    return strings_contain(names, name) || (comes_with_gpus && strings_contain(names, "gres/gpu"));
}

static const char *choose(const char *const *words, const char *text)
{
    while (*words && !text_equal_nocase(*words, text)) {
        words++;
    }
    return *words;
}

static const char *list_item_parse(struct arena *arena, enum record_value_type type,
                                   const char *item)
{
    switch (type) {
    case ACCT_TYPE_FLAGS:
        return choose(qos_flags, item);
    case ACCT_TYPE_PREEMPT_MODE:
        return choose(ARGV("cancel", "cluster", "gang", "requeue", "suspend", "within"), item);
    case ACCT_TYPE_USERS:
        return is_name(item) ? item : NULL;
    default:
        return is_name(item) ? text_lower(arena, item) : NULL;
    }
}

static const char *list_parse(struct arena *arena, enum record_value_type type, const char *text)
{
    struct strings items = strings_split(arena, text, ",");
    size_t amending = 0;
    EACH (item, items) {
        *item = list_item_parse(arena, type, text_trim(arena, *item));
        if (!*item) {
            return NULL;
        }
        amending += **item == '+' || **item == '-';
    }
    if (amending && (type != ACCT_TYPE_QOS_LIST || amending < items.len)) {
        return NULL;
    }
    strings_sort_unique(&items);
    return strings_join(arena, items, ",");
}

/* As sacctmgr stores it. */
static const char *free_text_parse(struct arena *arena, const char *text)
{
    char *stored = text_lower(arena, text);
    for (char *at = strpbrk(stored, "\"'"); at; at = strpbrk(at, "\"'")) {
        *at = '`';
    }
    return text_is_printable(stored) ? stored : NULL;
}

const char *record_value_parse(struct arena *arena, enum record_value_type type, const char *text)
{
    text = text_trim(arena, text);
    switch (type) {
    case ACCT_TYPE_COUNT:
        return count_parse(arena, text);
    case ACCT_TYPE_SHARES:
        return text_equal_nocase(text, "parent") ? "parent" : count_parse(arena, text);
    case ACCT_TYPE_REAL:
        return real_parse(arena, text);
    case ACCT_TYPE_MINUTES:
    case ACCT_TYPE_TIME:
    case ACCT_TYPE_SECONDS:
        return length_parse(arena, type, text);
    case ACCT_TYPE_TRES:
        return tres_list_parse(arena, text);
    case ACCT_TYPE_NAME:
        return is_name(text) ? text_lower(arena, text) : NULL;
    case ACCT_TYPE_ADMIN_LEVEL:
        return text_equal_nocase(text, "administrator")
                   ? "admin"
                   : choose(ARGV("none", "operator", "admin"), text);
    case ACCT_TYPE_TEXT:
        return free_text_parse(arena, text);
    default:
        return list_parse(arena, type, text);
    }
}
