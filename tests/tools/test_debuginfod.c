/* Queries fetch the debug files that the store lacks from a real debuginfod. */
#include "common/simulated.h"

SUITE(debuginfod);

Test(debuginfod, a_stripped_binary_gets_its_names_and_lines) {
    need_program("debuginfod");
    need_program("ip");
    need_namespaces("--net");
    shell("mkdir served");
    compile("gcc -g", "hot.c", "served/hot");
    struct one_run recording = begin_one_run("stripped");
    run_stripped(recording.script, path_join(scratch, "served/hot"), "hot_spot", 20);
    end_one_run(recording);
    cr_expect(g_str_has_prefix(json_text(json_item(ROWS("top", "--run", "last"), 0), "function"), "bare+0x"));
    const char *answer =
        shell(
            text_of(
                "unshare --net \"$SOURCES/with_debuginfod.sh\" served %s top --store store --run last --by line --json",
                path_ringside()))
            ->out;
    json_object *first = json_item(json_member(parsed(answer), "rows"), 0);
    cr_expect(g_str_equal(json_text(first, "function"), "hot_spot") && json_int(first, "line") > 0, "%s", answer);
}
