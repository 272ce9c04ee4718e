/* ./dev's own logic: the verdict on the tests, and what it says of a host that it cannot set up. */
#include "common/ssh_fixture.h"

SUITE(dev);

#define PASSED "== Suite\n[PASS] a::one: (0.10s)\n[SKIP] a::other: Test is disabled\n"

static void expect_verdict(const char *log, bool is_ci, int status, const char *last_line) {
    struct child *verdict =
        own(child_run(ARGS("awk", "-v", is_ci ? "allowed=" PROGRAM_SOURCES "/../allowed-skips" : "allowed=", "-f",
                           path_join(PROGRAM_SOURCES, "../summarize"), write_file("log", log))));
    cr_expect_eq(verdict->status, status, "%s%s", verdict->out, verdict->err);
    cr_expect(g_str_has_suffix(text_of("\n%s", verdict->out), text_of("\n%s\n", last_line)), "%s", verdict->out);
}

Test(dev, the_last_line_counts_the_tests_and_gives_the_reasons_for_skipping) {
    expect_verdict(PASSED, false, 0, "1 passed, 0 failed, 0 skipped");
    expect_verdict(PASSED "[SKIP] a::b: needs root\n[SKIP] a::c: needs x86-64\n[SKIP] a::d: needs root\n", false, 0,
                   "1 passed, 0 failed, 3 skipped (needs root: 2; needs x86-64: 1)");
    expect_verdict(PASSED "[FAIL] a::b: CRASH!\n", false, 1, "1 passed, 1 failed, 0 skipped");
    expect_verdict(PASSED "[----] Warning! The test `a::one` crashed during its setup or teardown.\n", false, 1,
                   "1 passed, 1 failed, 0 skipped");
    expect_verdict("", false, 1, "0 passed, 0 failed, 0 skipped");
}

Test(dev, the_totals_repeat_why_a_test_failed) {
    expect_verdict(PASSED "[----] a.c:7: Assertion Failed\n[----]\n[----] no row\n[FAIL] a::b: (0.10s)\n", false, 1,
                   "FAILED: Suite: a::b\n    a.c:7: Assertion Failed\n    no row\n1 passed, 1 failed, 0 skipped");
}

Test(dev, in_ci_only_missing_hardware_and_public_files_excuse_a_skip) {
    expect_verdict(PASSED "[SKIP] a::b: needs two CPUs\n", true, 0,
                   "1 passed, 0 failed, 1 skipped (needs two CPUs: 1)");
    expect_verdict(PASSED "[SKIP] a::b: needs root\n", true, 1, "1 passed, 1 failed, 0 skipped");
}

/* PATH has the host's programs, but for apt's and those named. */
Test(dev, without_apt_it_names_what_is_missing_and_nothing_else) {
    shell("cp -r \"$SOURCES/../../dev\" \"$SOURCES/../../scripts\" \"$SOURCES/../../bpf\" .; mkdir bin\n"
          "IFS=:; for folder in $PATH; do ln -s \"$folder\"/* bin 2>/dev/null || :; done; rm -f bin/apt* bin/meson");
    write_script("bin/pkg-config",
                 text_of("[ \"$2\" != libbpf ] && exec '%s' \"$@\"", g_strchomp(shell("command -v pkg-config")->out)));
    const char *said = shell("! PATH=$PWD/bin ./dev build && test ! -e build")->err;
    cr_expect(g_regex_match_simple("\\A.*no apt-get.*\n +library libbpf .* libbpf-dev\n +program meson .* meson\n\\z",
                                   said, 0, 0),
              "%s", said);
}
