/* The self-test's true answers, some of which are statistical. */
#include "common/programs.h"

LIVE_SUITE(selftest);

Test(selftest, this_host_gives_every_answer_also_when_stripped) {
    need_two_cpus();
    need_x86_64();
    shell(text_of("mkdir bin; strip -o bin/ringside %s; cp %s bin", path_ringside(), path_ringsided()));
    const char *printed = shell("bin/ringside selftest --json")->out;
    cr_expect_eq(count_where(json_member(parsed(printed), "rows"), "ok", "true"), 6, "%s", printed);
}
