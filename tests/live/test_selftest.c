/* The self-test tells a right answer from a wrong one. */
#include "common/programs.h"

LIVE_SUITE(selftest);

/* The stand-in counts a nanosecond as an instruction. */
Test(selftest, a_wrong_count_fails_it_and_nothing_is_left_or_told_of_the_host) {
    use_fake_pmu("none");
    g_setenv("TMPDIR", scratch, TRUE);
    struct child *test = own(child_run(ARGS(path_ringside(), "selftest", "--check", "switches,counters", "--json")));
    json_object *rows = json_member(parsed(test->out), "rows");
    cr_expect(test->status == 1 && json_length(rows) == 2, "%s", test->out);
    cr_expect_str_eq(json_text(row_where(rows, "check", "switches"), "ok"), "true", "%s", test->out);
    cr_expect_str_eq(json_text(row_where(rows, "check", "counters"), "ok"), "false", "%s", test->out);
    cr_expect(!strstr(test->out, text_of("\"%s\"", g_get_host_name())) && !strstr(test->out, "comm\""), "%s",
              test->out);
    shell("! ls -d ringside-selftest.*");
}
