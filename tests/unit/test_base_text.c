#include "sandbox.h"

#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/map.h"
#include "base/zone.h"

static void durations_need_units_in_falling_order(void **state)
{
    static const struct {
        const char *text;
        int64_t seconds;
        const char *shortest;
    } good[] = { { "0", 0, "0s" },
                 { "90s", 90, "1m30s" },
                 { "1h 30M", 5400, "1h30m" },
                 { "1w", 604800, "7d" } };
    static const char *const bad[] = {
        "", "10", "-1s", "1.5h", "1m1h", "5ms", "h", "99999999999d"
    };
    (void)state;
    int64_t seconds = -1;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(duration_parse(good[i].text, &seconds));
        assert_int_equal(seconds, good[i].seconds);
        assert_string_equal(duration_format(sandbox.arena, seconds), good[i].shortest);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(duration_parse(bad[i], &seconds));
    }
    assert_string_equal(time_format_utc(sandbox.arena, 86401), "1970-01-02T00:00:01Z");
}

static void only_a_time_of_day_takes_an_offset(void **state)
{
    static const struct {
        const char *text;
        const char *parsed; /* by time_parse, with a date alone as its last second */
        const char *in_zone;
    } cases[] = {
        { "2027-01-11", "2027-01-11T23:59:59Z", "2027-01-11T00:00" },
        { "2027-1-11T9:30", "2027-01-11T09:30:00Z", "2027-01-11T09:30" },
        { "2027-01-11 09:30:15", "2027-01-11T09:30:15Z", "2027-01-11T09:30:15" },
        { "2027-01-11T09:30+02:00", "2027-01-11T07:30:00Z", "refused" },
        { "1999-12-31", "1999-12-31T23:59:59Z", "refused" },
        { "1969-12-31", "refused", "refused" },
        { "2027-02-30", "refused", "refused" },
        { "2027-01-11Z", "refused", "refused" },
        { "2027-01-11T09", "refused", "refused" },
    };
    (void)state;
    struct arena *arena = sandbox.arena;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t time = 0;
        bool is_read = time_parse(cases[i].text, true, true, &time);
        assert_string_equal(is_read ? time_format_utc(arena, time) : "refused", cases[i].parsed);
        is_read = zone_parse(NULL, cases[i].text, &time);
        assert_string_equal(is_read ? zone_format(arena, NULL, time) : "refused", cases[i].in_zone);
    }
}

static void integers_are_whole_and_in_range(void **state)
{
    static const char *const bad[] = { "", "-", " 1", "+1", "1x", "0x10", "9223372036854775808" };
    (void)state;
    int64_t value = 0;
    assert_true(text_to_int("-010", &value));
    assert_int_equal(value, -10);
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_false(text_to_int(bad[i], &value));
    }
}

static void printable_text_has_no_controls_or_bad_bytes(void **state)
{
    static const char *const cases[][2] = {
        { "caf\xc3\xa9", "caf\xc3\xa9" },
        { "\033[2J", "?[2J" },
        { "a\tb\n", "a b " },
        { "\xc2\x9b", "??" },
        { "\xed\xa0\x80", "???" },
        { "\xc0\xaf", "??" },
        { "\xe2\x82", "??" },
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_string_equal(text_printable(sandbox.arena, cases[i][0], false), cases[i][1]);
    }
    assert_string_equal(text_tail(sandbox.arena, "a\nb\r\nc\n", 2), "b\nc");
}

static void only_a_near_word_is_suggested(void **state)
{
    (void)state;
    const struct strings words = strings_split(sandbox.arena, "plan apply approve", " ");
    assert_string_equal(strings_closest(words, "paln"), "plan");
    assert_string_equal(strings_closest(words, "APLY"), "apply");
    assert_null(strings_closest(words, "delete"));
}

static void a_map_keeps_every_key_as_it_grows(void **state)
{
    (void)state;
    struct map map = { 0 };
    assert_null(map_get(&map, "0"));
    for (int i = 0; i < 2000; i++) {
        map_put(sandbox.arena, &map, strf(sandbox.arena, "%d", i % 1000),
                strf(sandbox.arena, "%d", i));
    }
    assert_int_equal(map.len, 1000);
    for (int i = 0; i < 1000; i++) {
        assert_string_equal(map_get(&map, strf(sandbox.arena, "%d", i)),
                            strf(sandbox.arena, "%d", i + 1000));
    }
}

static void digests_agree_with_coreutils(void **state)
{
    (void)state;
    assert_string_equal(digest_hex(sandbox.arena, "abc"),
                        sandbox_sh("printf abc | sha256sum | cut -d' ' -f1"));
    const char *encoded = sandbox_sh("printf abcd | base64");
    assert_string_equal(base64_encode(sandbox.arena, "abcd", 4), encoded);
    assert_string_equal(base64_decode(sandbox.arena, encoded, NULL), "abcd");
    assert_null(ssh_key_fingerprint(sandbox.arena, "not base64!"));
    for (const char *const *bad = ARGV("not base64!", "YQ", "YQ=", "YQ===", "YR==", "YWJ=", "Y",
                                       "Y===", "YWJj=", "YQ==YQ==", "YW\rJj");
         *bad; bad++) {
        assert_null(base64_decode(sandbox.arena, *bad, NULL));
    }
    unsigned char bytes[256];
    for (size_t len = 1; len <= sizeof(bytes); len++) {
        size_t decoded = 0;
        bytes[len - 1] = (unsigned char)(len * 167);
        encoded = base64_encode(sandbox.arena, bytes, len);
        assert_memory_equal(base64_decode(sandbox.arena, encoded, &decoded), bytes, len);
        assert_int_equal(decoded, len);
    }
}

static void a_long_error_is_cut_and_keeps_its_kind(void **state)
{
    (void)state;
    error_set(&sandbox.err, ERR_LOCKED, false, "%3000s", "x");
    assert_fails(error_prefix(&sandbox.err, "context"), ERR_LOCKED, "context: ");
    assert_int_equal(strlen(sandbox.err.message), sizeof(sandbox.err.message) - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SANDBOXED(durations_need_units_in_falling_order),
        SANDBOXED(only_a_time_of_day_takes_an_offset),
        SANDBOXED(integers_are_whole_and_in_range),
        SANDBOXED(printable_text_has_no_controls_or_bad_bytes),
        SANDBOXED(only_a_near_word_is_suggested),
        SANDBOXED(a_map_keeps_every_key_as_it_grows),
        SANDBOXED(digests_agree_with_coreutils),
        SANDBOXED(a_long_error_is_cut_and_keeps_its_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
