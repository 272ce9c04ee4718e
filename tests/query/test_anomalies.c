/* `anomalies`, and `compare` of two periods. */
#include "common/saved.h"
#include "common/service.h"
#include "simulator/simulator.h"

SUITE(anomalies);

static void compact_and_delete_rings(void) {
    succeed(RINGSIDE("compact"));
    delete_rings();
}

/* Returns the time at which the service computes in only that function, for three seconds. */
static int64_t simulate_hour(const char *function) {
    struct service service = begin_service();
    serve_seconds(&service, 2000);
    int64_t planted_ns = service.now_ns;
    if (function)
        serve_only(&service, 3, function);
    serve_seconds(&service, 1600);
    end_service(service);
    return planted_ns;
}

static json_object *expect_one(const char *what, const char *comm, const char *function, int64_t time_ns) {
    json_object *rows = ROWS("anomalies"), *row = json_item(rows, 0);
    cr_assert_eq(json_length(rows), 1, "%s", shown(rows));
    cr_expect(g_str_equal(json_text(row, "what"), what) && g_str_equal(json_text(row, "comm"), comm) &&
                  g_str_equal(json_text(row, "function"), function),
              "%s", shown(row));
    g_autofree char *time = clock_format_rfc3339(time_ns + NS_PER_S + SIMULATION_WALL_OFFSET_NS);
    cr_expect(strcmp(json_text(row, "start"), time) <= 0 && strcmp(time, json_text(row, "end")) < 0, "%s", shown(row));
    return row;
}

static const char *output_of_command(json_object *row) {
    return shell(text_of("%s %s", path_ringside(), json_text(row, "command") + strlen("ringside ")))->out;
}

Test(anomalies, a_steady_hour_has_none) {
    simulate_hour(NULL);
    cr_expect_not_null(strstr(succeed(RINGSIDE("anomalies"))->out, "Nothing left its norm"));
    compact_and_delete_rings();
    cr_expect_not_null(strstr(succeed(RINGSIDE("anomalies"))->out, "Nothing left its norm"));
}

Test(anomalies, three_seconds_in_a_new_function) {
    int64_t time_ns = simulate_hour("encode");
    for (int pass = 0; pass < 2; pass++) {
        json_object *row = expect_one("new function", "quarters", "encode", time_ns);
        expect_near("excess", json_int(row, "excess_ns"), 3 * NS_PER_S, 0.02, 0);
        cr_expect_not_null(strstr(output_of_command(row), "encode"));
        compact_and_delete_rings();
    }
}

Test(anomalies, three_seconds_more_in_a_usual_function) {
    int64_t time_ns = simulate_hour("transform");
    expect_one("grown function", "quarters", "transform", time_ns);
    compact_and_delete_rings();
    expect_one("grown function", "quarters", "transform", time_ns);
}

Test(anomalies, a_caller_that_is_usually_brief_is_not_new) {
    struct service service = begin_service();
    int64_t planted_ns = service.now_ns + 200 * NS_PER_S;
    for (int i = 0; i < 300; i++) {
        script_compute(service.thread, i == 200 ? MS(3000) : MS(10),
                       i == 200 ? STACK("main", "decode", "encode") : STACK("main", "decode"));
        script_sleep(service.thread, MS(990));
    }
    end_service(service);
    expect_one("new function", "quarters", "encode", planted_ns);
}

Test(anomalies, a_neighbour_and_the_delay_that_it_causes) {
    struct service service = begin_service();
    serve_seconds(&service, 1500);
    script_compute(service.thread, MS(10), STACK("main"));
    script_pause(service.script, 1);
    run_neighbour(service.script, 5000);
    serve_seconds(&service, 300);
    end_service(service);
    for (int pass = 0; pass < 2; pass++) {
        json_object *rows = ROWS("anomalies");
        cr_expect_str_eq(json_text(row_where(rows, "what", "new neighbour"), "comm"), "mangled");
        json_object *delay = row_where(rows, "what", "run-queue delay");
        expect_near("delay", json_int(delay, "excess_ns"), 5 * NS_PER_S, 0.02, 0);
        cr_expect_not_null(strstr(output_of_command(delay), "quarters"));
        compact_and_delete_rings();
    }
}

static void expect_excess(const char *what, int64_t excess_ns, const char *shown_by_command) {
    for (int pass = 0; pass < 2; pass++) {
        json_object *row = row_where(ROWS("anomalies"), "what", what);
        expect_near(what, json_int(row, "excess_ns"), excess_ns, 0.05, 0);
        cr_expect_not_null(strstr(output_of_command(row), shown_by_command), "%s", output_of_command(row));
        compact_and_delete_rings();
    }
}

Test(anomalies, steal) {
    struct service service = begin_service();
    serve_seconds(&service, 1500);
    for (int i = 0; i < 5; i++) {
        serve_only(&service, 1, "decode");
        script_steal(service.thread, MS(600));
    }
    serve_seconds(&service, 300);
    end_service(service);
    expect_excess("steal", 3 * NS_PER_S, "STEAL");
}

Test(anomalies, contention) {
    struct service service = begin_service();
    serve_seconds(&service, 1510);
    script_compute(service.thread, MS(10), STACK("main"));
    script_pause(service.script, 1);
    run_atomics(service.script, 3000, sizeof(long));
    serve_seconds(&service, 300);
    end_service(service);
    expect_excess("contention", 6 * NS_PER_S, "counter");
}

Test(anomalies, too_little_history_is_no_verdict) {
    simulate_split("short", 3);
    cr_expect_not_null(strstr(succeed(RINGSIDE("anomalies"))->out, "too little history"));
}

Test(anomalies, two_periods_are_compared_by_process_and_function) {
    int64_t minute_ns = simulate_hour("encode") - 20 * NS_PER_S;
    const char *since = script_time(minute_ns), *until = script_time(minute_ns + NS_PER_MINUTE),
               *base = script_time(minute_ns - 20 * NS_PER_MINUTE);
    for (int pass = 0; pass < 2; pass++) {
        json_object *rows = ROWS("compare", "--since", since, "--until", until, "--base-since", base);
        cr_expect_str_eq(json_text(json_item(rows, 0), "function"), "encode");
        expect_near("excess", json_int(json_item(rows, 0), "excess_ns"), 3 * NS_PER_S, 0.01, 0);
        expect_int(json_sum(rows, "significant"), 1);

        /* A longer base is scaled. */
        rows = ROWS("compare", "--since", since, "--until", until, "--base-since", base, "--base-until", since);
        expect_near("base", json_int(row_where(rows, "kind", "process"), "base_ns"), 36 * NS_PER_S, 0.01, 0);
        expect_int((int64_t)json_length(ROWS("compare", "--since", since, "--base-since", base, "--comm", "none")), 0);
        compact_and_delete_rings();
    }
    expect_refusal(RINGSIDE("compare", "--since", since, "--until", until, "--base-since", "2001-01-01T00:00"), 1,
                   "nothing was recorded");
    expect_refusal(RINGSIDE("compare", "--base-since", base), 2, "goes with --since");
    expect_refusal(RINGSIDE("compare", "--since", since), 2, "--base-since");
}
