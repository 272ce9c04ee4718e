/* Idle cores. No host need have one: this daemon is built with eager_idle_pause.c, and so pauses the samplers of any
 * core several times a second. Everything after that decision is the real code. */
#include "base/clock.h"
#include "common/programs.h"

LIVE_SUITE(idle_pause);

static void start_eager_daemon(void) {
    struct child *daemon = own(child_start(ARGS(path_built("tests/live/ringsided-eager-idle-pause"), "--store", store,
                                                "--config", "/dev/null", "--freq", "1000"),
                                           NULL));
    cr_assert(child_await_message(daemon, "recording to"), "%s", daemon->err);
}

static json_object *pauses_in(json_object *result) {
    json_object *pauses = parsed("[]");
    FOR_EACH_ROW(gap, gaps_of(result)) {
        if (g_str_equal(json_text(gap, "reason"), "core dozing"))
            json_object_array_add(pauses, json_object_get(gap));
    }
    return pauses;
}

/* A CPU that was never resumed would have no samples after its first pause. */
Test(idle_pause, work_on_a_paused_core_wakes_it_and_is_sampled_or_counted_as_lost) {
    start_eager_daemon();
    const char *since = epoch_time(clock_read_ns(CLOCK_REALTIME));
    json_object *result = NULL;
    int64_t cpu_ns = 0;
    for (gint64 since_us = g_get_monotonic_time(); !json_length(pauses_in(result));) {
        cr_assert(keep_waiting(since_us), "the CPU was never paused");
        cpu_ns += cpu_ns_of(succeed(own(child_run(ARGS("taskset", "-c", cpu_name(0), path_workload("split"), "1")))));
        result = QUERY("top", "--cpu", cpu_name(0), "--comm", "split", "--since", since);
    }
    int64_t sampled_ns = json_sum(json_member(result, "rows"), "self_ns");
    int64_t lost_ns = json_sum(pauses_in(result), "lost_events") * NS_PER_MS;
    cr_expect_gt(sampled_ns, cpu_ns / 2, "the core did not wake: %s", shown(result));
    cr_expect_geq(sampled_ns + lost_ns, cpu_ns * 9 / 10, "%s", shown(result));
}

Test(idle_pause, no_core_pauses_during_a_run) {
    start_eager_daemon();
    struct child *run =
        record_shell(NULL, text_of("'%s' 0.5; '%s' status --store store", path_workload("split"), path_ringside()));
    cr_expect_not_null(strstr(run->out, "work: none"), "%s", run->out);
    cr_expect_eq(json_length(pauses_in(QUERY("top", "--run", "last"))), 0);
}

/* With few hardware counters, cycles come from the samples. A pause must not read as time to scale them up by. */
Test(idle_pause, cycles_are_not_scaled_up_for_a_idle_pause) {
    use_fake_pmu("counters:5");
    start_eager_daemon();
    const char *since = epoch_time(clock_read_ns(CLOCK_REALTIME));
    json_object *cycles = NULL;
    for (gint64 since_us = g_get_monotonic_time(); !cycles;) {
        cr_assert(keep_waiting(since_us), "the CPU was never paused");
        succeed(own(child_run(ARGS("taskset", "-c", cpu_name(0), path_workload("split"), "0.5"))));
        if (json_length(pauses_in(QUERY("top", "--cpu", cpu_name(0), "--since", since))))
            cycles = row_where(ROWS("stat", "--cpu", cpu_name(0), "--since", since), "event", "cycles");
    }
    cr_expect_gt(json_double(cycles, "running_share"), 0.999, "%s", shown(cycles));
}
