/* What explain, stat, waits, annotate and contention say of a JVM. */
#include "common/browser.h"
#include "common/programs.h"

LIVE_SUITE(java);

static struct child *record_java(const char *const *flags, const char *source, const char *arguments) {
    need_program("javac");
    need_x86_64();
    g_unsetenv("JAVA_TOOL_OPTIONS");
    shell(text_of("javac -J-XX:TieredStopAtLevel=1 -d . \"$SOURCES/%s\"", source));
    return record_shell(flags, text_of("exec java %s", arguments));
}

Test(java, collections_have_their_count_length_and_cause) {
    struct child *jvm = record_java(NULL, "Stops.java", "-XX:+UseSerialGC -Xmn20m Stops collect");
    json_object *counters = ROWS("stat", "--run", "last"), *row = json_item(ROWS("explain", "--run", "last"), 0);
    expect_int(json_int(row_where(counters, "event", "gc-pauses"), "value"), printed_number(jvm, "collections "));
    /* The JVM's own figure lacks the time that its threads took to stop. */
    int64_t paused_ns = json_int(row_where(counters, "event", "gc-time"), "value");
    cr_expect(paused_ns >= (printed_number(jvm, "ms ") - 2) * 950000 && paused_ns < json_int(row, "wall_ns"), "%s",
              shown(counters));
    expect_near("explain's time", lost_to(row, "kind", "gc"), paused_ns, 0.01, 0);
    cr_expect_gt(lost_to(row, "name", "System.gc()"), 0, "%s", shown(row));
    cr_expect_gt(json_int(row_where(counters, "event", "classes-loaded"), "value"), 300);
    cr_expect(strstr(RINGSIDE("explain", "--run", "last")->out, "stopped for garbage collection (System.gc())"));
}

Test(java, another_safepoint_has_its_operation) {
    record_java(NULL, "Stops.java", "Stops dump");
    cr_expect_geq(json_int(row_where(ROWS("stat", "--run", "last"), "event", "other-safepoints"), "value"), 395);
    json_object *causes = json_member(json_item(ROWS("explain", "--run", "last"), 0), "causes");
    cr_expect_str_eq(json_text(row_where(causes, "name", "ThreadDump"), "kind"), "safepoint");
}

Test(java, waits_have_the_frame_that_blocked) {
    record_java(NULL, "Stops.java", "Stops block");
    json_object *rows = ROWS("waits", "--run", "last");
    json_object *monitor = row_where(rows, "function", "Stops.enterMonitor"),
                *lock = row_where(rows, "function", "Stops.takeLock");
    cr_expect_str_eq(json_text(monitor, "object"), "a monitor");
    cr_expect_str_eq(json_text(lock, "object"), "java.util.concurrent.locks.ReentrantLock.lock");
    expect_int(json_int(lock, "line"), marked_line("Stops.java", "lock"));
    bool has_sleep = false;
    FOR_EACH_ROW(row, rows) {
        has_sleep |= g_str_equal(json_text(row, "function"), "Stops.block") && json_int(row, "idle") &&
                     json_int(row, "max_ns") > 400000000;
    }
    cr_expect(has_sleep, "%s", shown(rows));
}

Test(java, annotate_has_the_lines_of_compiled_code) {
    record_java(ARGS("--jit"), "Hot.java", "Hot");
    double in_loop = 0;
    FOR_EACH_ROW(row, ROWS("annotate", "--run", "last", "Hot.crunch")) {
        bool is_shown = json_int(row, "region") && *json_text(row, "instruction") &&
                        g_str_equal(json_text(row, "file"), "Hot.java");
        in_loop += is_shown && json_int(row, "line") >= 4 && json_int(row, "line") <= 8 ? json_double(row, "share") : 0;
    }
    cr_expect_gt(in_loop, 0.8);
}

Test(java, contention_names_the_class_and_the_field) {
    need_two_cpus();
    record_java(NULL, "../workloads/Volatiles.java", "Volatiles 1.5");
    json_object *line = row_where(ROWS("contention", "--run", "last"), "kind", "false");
    json_object *left = row_where(json_member(line, "accesses"), "field", "Volatiles$Pair.left");
    cr_expect_str_eq(json_text(left, "type"), "Volatiles$Pair");
    cr_expect(strstr(json_text(line, "advice"), "Volatiles$Pair.right @jdk.internal.vm.annotation.Contended"), "%s",
              shown(line));
}

Test(java, the_report_has_its_methods_and_pauses) {
    record_java(NULL, "Stops.java", "-XX:+UseSerialGC -Xmn20m Stops again 6");
    succeed(RINGSIDE("export", "--run", "last", "--format", "html", "-o", page_path()));
    browse("jvm", NULL);
}
