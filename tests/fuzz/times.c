/* Times, durations, sizes and numbers: what we write of a value reads back as that value. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "fuzz.h"
#include "slurm/timelimit.h"
#include "slurm/value.h"
#include "spec/types.h"

static bool check_timelimit(struct arena *arena, const char *text)
{
    int64_t seconds = 0;
    int64_t again = 0;
    if (!timelimit_parse(text, &seconds)) {
        return false;
    }
    const char *written = timelimit_format(arena, seconds);
    EXPECT(seconds >= 0 && timelimit_parse(written, &again) && again == seconds, "%s", written);
    int64_t kept = timelimit_round_up(seconds);
    EXPECT(kept >= seconds && kept - seconds < 60, "%" PRId64, kept);
    const char *reported = timelimit_format(arena, kept);
    EXPECT(slurm_value_equal(KEY_PARTITION, "MaxTime", text, reported), "%s", reported);
    return true;
}

static bool check_duration(struct arena *arena, const char *text)
{
    int64_t seconds = 0;
    int64_t again = 0;
    if (!duration_parse(text, &seconds)) {
        return false;
    }
    const char *written = duration_format(arena, seconds);
    EXPECT(seconds >= 0 && duration_parse(written, &again) && again == seconds, "%s", written);
    return true;
}

static bool check_number(struct arena *arena, const char *text)
{
    uint64_t number = 0;
    if (!slurm_number_parse(text, &number)) {
        return false;
    }
    const char *written = strf(arena, "%" PRIu64, number);
    EXPECT(slurm_value_equal(KEY_NODE, "RealMemory", text, written), "%s", written);
    return true;
}

static bool check_version(struct arena *arena, const char *text)
{
    int version = 0;
    int again = 0;
    if (!slurm_version_parse(text, &version)) {
        return false;
    }
    const char *written = slurm_version_format(arena, version);
    EXPECT(slurm_version_parse(written, &again) && again == version, "%s", written);
    return true;
}

/* As the state folder keeps it. The type's values are eight bytes long. */
static bool check_type(struct arena *arena, const struct type *type, const char *text)
{
    uint64_t value = 0;
    uint64_t again = 0;
    if (!type->parse(arena, type, text, &value)) {
        return false;
    }
    SCOPED(json_t) *list = json_pack("[o]", type->show(type, NULL, &value));
    const char *written = strings_split(arena, json_to_text(arena, list), "[\"] \n").items[0];
    EXPECT(type->parse(arena, type, written, &again) && again == value, "%s", written);
    return true;
}

bool fuzz_times(struct arena *arena, struct input input)
{
    bool read = check_timelimit(arena, input.text);
    read |= check_duration(arena, input.text);
    read |= check_number(arena, input.text);
    read |= check_version(arena, input.text);
    read |= check_type(arena, &type_memory, input.text);
    read |= check_type(arena, &type_amount, input.text);
    EXPECT(gres_gpu_count(input.text) >= 0, "%s", input.text);
    return read;
}
