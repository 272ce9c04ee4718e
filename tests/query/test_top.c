/* top's rows, where several stacks have a claim to one. */
#include "common/simulated.h"

SUITE(top);

static const char *function_of_shared_line(int first_ms, int second_ms) {
    struct one_run recording = begin_one_run("two");
    run_hot(recording.script, "zeta", "zeta@line: hot", first_ms);
    run_hot(recording.script, "alpha", "alpha@line: hot", second_ms);
    end_one_run(recording);
    json_object *row = row_of_line(ROWS("top", "--run", "last", "--by", "line"), "hot.c", "hot");
    expect_int(json_int(row, "samples"), first_ms + second_ms);
    cr_expect_str_eq(json_text(row, "module"), json_text(row, "function"));
    return json_text(row, "function");
}

Test(top, a_line_in_two_functions_names_the_one_with_more_samples_and_else_the_first_by_name) {
    compile("gcc -g -DHOT=zeta", "hot.c", "zeta");
    compile("gcc -g -DHOT=alpha", "hot.c", "alpha");
    cr_expect_str_eq(function_of_shared_line(10, 90), "alpha");
    cr_expect_str_eq(function_of_shared_line(90, 10), "zeta");
    cr_expect_str_eq(function_of_shared_line(50, 50), "alpha");
}
