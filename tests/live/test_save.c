/* A real recording, with its kernel frames and libraries, answers the same from a saved file. */
#include "common/saved.h"

LIVE_SUITE(save);

Test(save, another_user_gets_the_same_answers_without_the_store_or_the_binary) {
    need_program("setpriv");
    shell(text_of("cp '%s' '%s' .; chmod 755 .", path_workload("locks"), path_ringside()));
    record_shell(NULL, "./locks 0.3");
    SAVE("--run", "last");
    expect_last_run_same_when_saved(ARGS("runs", "top", "stat", "sched", "explain", "waits", "events"));
    json_object *rows = ROWS("top", "--run", "last");
    const char *out = shell("rm -r store locks; chmod 644 saved.ringside\n"
                            "setpriv --reuid=65534 --regid=65534 --clear-groups ./ringside top --json --store "
                            "saved.ringside --run last")
                          ->out;
    cr_expect(json_object_equal(json_member(parsed(out), "rows"), rows), "%s", out);
}
