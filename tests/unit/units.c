/* Numbers, sizes and durations as people type and read them. */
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
    } cases[] = {{"4096", 4096},     {"512K", 512 * KIB}, {"1.5G", 1536 * MIB},
                 {"2 GiB", 2 * GIB}, {"3mb", 3 * MIB},    {"4Gi", 4 * GIB}};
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
