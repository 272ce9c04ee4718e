/* Points in time and ranges as people type them. */
#include "base/typed_time.h"

#include "fixture.h"

/* 2026-03-01T14:05:00Z */
#define NOW_NS (1772373900 * NS_PER_S)

Test(typed_time, forms) {
    g_setenv("TZ", "EET-2", TRUE); /* two hours east, where it is 16:05 on a Sunday */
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
        {"20260301T140500Z", 0},
        {"today", -965 * NS_PER_S * 60},
        {"Yesterday 16:06", (60 - 86400) * NS_PER_S},
        {"yesterday 16:04", (-60 - 86400) * NS_PER_S},
        {"sunday 16:04", -60 * NS_PER_S},
        {"Sun 16:06", (60 - 7 * 86400) * NS_PER_S},
        {"fri 4:05pm", -2 * NS_PER_S * 86400},
        {"12:05 AM", -16 * NS_PER_S * 3600},
        {"14:04 UTC", -60 * NS_PER_S},
        {"03:04 +13", -60 * NS_PER_S},
        {"2026-03-01 14:05:00,5 UTC", NS_PER_S / 2},
        {"Mar 01 16:04:59", -NS_PER_S},
        {"Dec 31 16:05", -60 * NS_PER_S * 86400},
        {"Sun Mar  1 14:05:00 UTC 2026", 0},
        {"Sun Mar  1 04:05:00 PM EET 2026", 0},
        {"Sun 01 Mar 2026 02:05:00 PM UTC", 0},
        {"Sun, 01 Mar 2026 09:05:00 -0500", 0},
        {"Sun 2026-03-01 16:05:00 EET", 0},
        {"@1772373900.123456789", 123456789},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t ns = 0;
        cr_assert_eq(parse_time(cases[i].text, NOW_NS, &ns, NULL), 0, "'%s'", cases[i].text);
        cr_assert_eq(ns - NOW_NS, cases[i].from_now_ns, "'%s'", cases[i].text);
    }
}

Test(typed_time, a_wrong_time_gets_examples) {
    const char *wrong[] = {"",
                           "-",
                           "@",
                           "@-1",
                           "@99999999999",
                           "soon",
                           "25:00",
                           "2026-02-30",
                           "9999-01-01",
                           "12",
                           "UTC",
                           "March",
                           "14:05 14:06",
                           "13:05 pm",
                           "Mon 2026-03-01",
                           "yesterday 2026-03-01",
                           "Feb 30",
                           "14:05Z +01",
                           "14:055"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        GError *error = NULL;
        int64_t ns = 1;
        cr_assert_eq(parse_time(wrong[i], NOW_NS, &ns, &error), -ERROR_USAGE, "case %zu", i);
        assert_error(&error, "such as -40s");
        cr_assert_eq(ns, 1);
    }
}

Test(typed_time, a_time_that_is_not_utf8_is_refused_quietly) {
    int64_t ns = 0;
    cr_assert_eq(parse_time("\xff:00", NOW_NS, &ns, NULL), -ERROR_USAGE);
    cr_assert_eq(parse_time("@\xff", NOW_NS, &ns, NULL), -ERROR_USAGE);
}

Test(typed_time, an_abbreviation_must_be_of_the_local_zone) {
    g_setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", TRUE);
    int64_t ns = 0;
    cr_assert_eq(parse_time("Sun Oct 26 02:30:00 CEST 2025", NOW_NS, &ns, NULL), 0);
    assert_text(clock_format_rfc3339(ns), "2025-10-26T00:30:00.000000000Z");
    cr_assert_eq(parse_time("Sun Oct 26 02:30:00 CET 2025", NOW_NS, &ns, NULL), 0);
    assert_text(clock_format_rfc3339(ns), "2025-10-26T01:30:00.000000000Z");
    GError *error = NULL;
    cr_assert_eq(parse_time("Sun Oct 26 02:30:00 CST 2025", NOW_NS, &ns, &error), -ERROR_USAGE);
    assert_error(&error, "neither UTC nor the local one");
}

Test(typed_time, a_bare_time_goes_with_the_other_end) {
    g_setenv("TZ", "EET-2", TRUE);
    static const char *const cases[][4] = {
        {"2025-12-25 22:02:37", "22:02:38", "2025-12-25 22:02:37", "2025-12-25 22:02:38"},
        {"22:02:37", "2025-12-25 22:02:38", "2025-12-25 22:02:37", "2025-12-25 22:02:38"},
        {"2025-12-25T22:02:37Z", "22:03", "2025-12-25 22:02:37Z", "2025-12-25 22:03Z"},
        {"2025-12-25 23:50", "00:10", "2025-12-25 23:50", "2025-12-26 00:10"},
        {"23:50", "2025-12-26 00:10", "2025-12-25 23:50", "2025-12-26 00:10"},
        {"2025-12-25 22:00", "21:00", "2025-12-25 22:00", "2025-12-25 21:00"},
        {"yesterday 03:10", "03:20", "2026-02-28 03:10", "2026-02-28 03:20"},
        {"10:00 +04", "10:05", "2026-03-01 08:00", "2026-03-01 08:05"},
        {"16:04", "16:06", "2026-03-01 16:04", "2026-03-01 16:06"},
        {"sunday 16:04", "sunday 16:10", "2026-03-01 16:04", "2026-03-01 16:10"},
        {"Mar 1 16:04", "Mar 1 16:10", "2026-03-01 16:04", "2026-03-01 16:10"},
        {"-1m", "16:06", "2026-03-01 16:04", "2026-03-01 16:06"},
        {"17:00", "16:00", "2026-02-28 17:00", "2026-03-01 16:00"},
        {"-3d", "16:00", "2026-02-26 16:05", "2026-03-01 16:00"},
        {"17:00", "now", "2026-02-28 17:00", "2026-03-01 16:05"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t ns[4] = {0};
        for (int j = 0; j < 4; j++)
            cr_assert_eq(parse_time(cases[i][j], NOW_NS, &ns[j], NULL), 0, "%s", cases[i][j]);
        align_time_range(cases[i][0], cases[i][1], NOW_NS, &ns[0], &ns[1]);
        cr_expect(ns[0] == ns[2] && ns[1] == ns[3], "%s to %s", cases[i][0], cases[i][1]);
    }
}
