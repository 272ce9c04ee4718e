/* Go programs, which are named and unwound by the runtime's own table. */
#include "common/programs.h"

LIVE_SUITE(go);

static void expect_orders(const char *flags) {
    need_program("go");
    need_x86_64();
    shell(text_of("GOCACHE=$PWD/cache CC=cc CGO_ENABLED=1 go build %s -o orders \"$SOURCES/orders.go\"", flags));
    record_shell(NULL, "GODEBUG=asyncpreemptoff=1 exec ./orders");
    shell("rm orders");
    json_object *samples = samples_of_run();
    expect_stacks(samples, ";main.leaf;main.m", ";main.leaf;main.middle;main.main;runtime.main;runtime.goexit;", 20);
    expect_stacks(samples, ";main.step;", ";main.step;main.walk;main.main;", 20);
    expect_stacks(samples, ";main.bottom;", ";main.deep;main.main;", 20);
    size_t in_c = 0;
    FOR_EACH_ROW(sample, samples) {
        const char *stack = stack_of(sample);
        in_c += strstr(stack, ";runtime.asmcgocall") && strstr(stack, ";main.callC;main.main;");
        cr_assert(!strstr(stack, ";main._Cfunc_enter_c") || strstr(stack, ";runtime.cgocall;") ||
                      json_int(sample, "truncated") || !strstr(stack, ";runtime.asmcgocall"),
                  "%s", stack);
    }
    cr_expect_gt(in_c, 20, "%s", shown(ROWS("top", "--run", "last")));
    cr_expect_gt(json_int(row_of_line(ROWS("top", "--run", "last", "--by", "line", "--own-code"), "orders.go", "add"),
                          "samples"),
                 20);
}

Test(go, a_stripped_program_has_names_lines_and_whole_stacks) {
    expect_orders("-ldflags='-s -w'");
}

/* The folder is one that Go's own log package could be in, and Go's own is not a usual one of libraries. */
Test(go, waits_lead_to_the_users_line_and_idle_threads_come_last) {
    need_program("go");
    shell("mkdir -p go/src/log; cp \"$SOURCES/sharers.go\" go/src/log; "
          "GOROOT_FINAL=/opt/sdk GOCACHE=$PWD/cache go build go/src/log/sharers.go");
    record_shell(NULL, "exec ./sharers");
    json_object *result = QUERY("waits", "--run", "last"), *rows = json_member(result, "rows");
    cr_expect_eq(json_int(row_where(rows, "function", "main.reader"), "line"), marked_line("sharers.go", "read"));
    FOR_EACH_ROW(row, rows) {
        cr_expect(json_int(row, "idle") || !strstr(shown(json_member(row, "stack")), "runtime.findRunnable"), "%s",
                  shown(row));
    }
    cr_expect(has_note(result, "block profile"));
}

Test(go, a_stripped_32_bit_program_has_names_and_callers) {
    need_program("go");
    need_x86_64();
    write_file("narrow.go", "package main\nimport \"time\"\nvar sum int\n//go:noinline\n"
                            "func leaf() { for i := 0; i < 1e6; i++ { sum += i } }\n//go:noinline\n"
                            "func middle() { for t := time.Now(); sum == 0 || time.Since(t) < 3e8; { leaf() } }\n"
                            "func main() { middle() }\n");
    shell("GOCACHE=$PWD/cache GOARCH=386 go build -ldflags='-s -w' narrow.go");
    if (RINGSIDE("run", "--", "env", "GODEBUG=asyncpreemptoff=1", path_join(scratch, "narrow"))->status >= 126)
        cr_skip_test("needs a kernel that runs 32-bit programs");
    expect_stacks(samples_of_run(), ";main.leaf;main.m", ";main.leaf;main.middle;main.main;runtime.main;", 1);
}
