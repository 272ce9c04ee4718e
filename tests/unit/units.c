/* Numbers, sizes, durations and times as people type and read them. */
#include "fixture.h"

/* 2026-03-01T14:05:00Z */
#define NOW_NS (1772373900 * NS_PER_S)

Test(units, numbers_are_whole_and_in_range) {
    uint64_t value = 0;
    cr_assert_eq(parse_number("10", 1, 10, &value, NULL), 0);
    const char *wrong[] = {"", "0", "11", "-1", "+1", "1x", "0x2", "1.0", "18446744073709551617"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        cr_assert_eq(parse_number(wrong[i], 1, 10, &value, NULL), -ERROR_USAGE, "'%s'", wrong[i]);
    cr_assert_eq(value, 10);
}

Test(units, sizes) {
    const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"4096", 4096}, {"512K", 512 * KIB}, {"1.5G", 1536 * MIB}, {"2 GiB", 2 * GIB}, {"3mb", 3 * MIB}};
    uint64_t bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_assert(parse_size(cases[i].text, &bytes, NULL) == 0 && bytes == cases[i].bytes, "'%s'", cases[i].text);
    const char *wrong[] = {"", "G", "-1G", "1X", "1G2", "1e3", "1.2.3M", ".", "nan", "0x10", "99999999T"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        cr_assert_eq(parse_size(wrong[i], &bytes, NULL), -ERROR_USAGE, "'%s'", wrong[i]);
}

Test(units, durations) {
    const struct {
        const char *text;
        int64_t ns;
    } cases[] = {{"7ns", 7},
                 {"250ms", 250 * NS_PER_MS},
                 {"40", 40 * NS_PER_S},
                 {"0.1s", NS_PER_S / 10},
                 {"5 min", 300 * NS_PER_S},
                 {"1h30m", 5400 * NS_PER_S}};
    int64_t ns = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_assert(parse_duration(cases[i].text, &ns, NULL) == 0 && ns == cases[i].ns, "'%s'", cases[i].text);
    const char *wrong[] = {"", "s", "-1s", "5 parsecs", "1 2", "inf", "99999999w", "6000w6000w"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        cr_assert_eq(parse_duration(wrong[i], &ns, NULL), -ERROR_USAGE, "'%s'", wrong[i]);
}

Test(units, times) {
    g_setenv("TZ", "UTC-2", TRUE); /* two hours east, where it is 16:05 */
    const struct {
        const char *text;
        int64_t from_now_ns;
    } cases[] = {
        {"now", 0},
        {"-40s", -40 * NS_PER_S},
        {"5m ago", -300 * NS_PER_S},
        {"16:00", -300 * NS_PER_S},
        {"9:05", -7 * NS_PER_S * 3600},
        {"16:06", (60 - 86400) * NS_PER_S},
        {"2026-03-01T14:05:00Z", 0},
        {"2026-03-01T15:05:00.000000007+01:00", 7},
        {"2026-03-01 16:06", 60 * NS_PER_S},
        {"2026-03-01", -965 * NS_PER_S * 60},
        {"@1772373900.123456789", 123456789},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t ns = 0;
        cr_assert_eq(parse_time(cases[i].text, NOW_NS, &ns, NULL), 0, "'%s'", cases[i].text);
        cr_assert_eq(ns - NOW_NS, cases[i].from_now_ns, "'%s'", cases[i].text);
    }
}

Test(units, a_wrong_time_gets_examples) {
    const char *wrong[] = {"", "-", "@", "@-1", "@99999999999", "soon", "25:00", "2026-02-30", "9999-01-01"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        GError *error = NULL;
        int64_t ns = 1;
        cr_assert_eq(parse_time(wrong[i], NOW_NS, &ns, &error), -ERROR_USAGE, "case %zu", i);
        assert_error(&error, "such as -40s");
        cr_assert_eq(ns, 1);
    }
}

Test(units, a_time_that_is_not_utf8_is_refused_quietly) {
    int64_t ns = 0;
    cr_assert_eq(parse_time("\xff:00", NOW_NS, &ns, NULL), -ERROR_USAGE);
    cr_assert_eq(parse_time("@\xff", NOW_NS, &ns, NULL), -ERROR_USAGE);
}

Test(units, formatting) {
    assert_text(format_duration(0), "0");
    assert_text(format_duration(999), "999 ns");
    assert_text(format_duration(12400000), "12.4 ms");
    assert_text(format_duration(-1500), "-1.50 us");
    assert_text(format_duration(600 * NS_PER_S), "10.0 min");
    assert_text(format_size(1023), "1023 B");
    assert_text(format_size(1536 * KIB), "1.5 MiB");
    assert_text(format_size(2048 * KIB * GIB), "2048.0 TiB");
    assert_text(clock_format_rfc3339(NOW_NS + 5), "2026-03-01T14:05:00.000000005Z");
}
