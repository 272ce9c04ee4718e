/* Sampling and counting where they go wrong: flawed PMUs, the kernel's limits, periodic work and a stopped daemon. */
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "base/clock.h"
#include "common/programs.h"
#include "perf/event.h"
#include "perf/hybrid_pmu.h"

LIVE_SUITE(sampling);

/* For this test's processes only. */
static void cover(const char *path, const char *name) {
    need_namespaces("-m");
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
              mount(path_join(scratch, name), path, NULL, MS_BIND, NULL) == 0);
}

static void expect_between(const char *what, int64_t value, int64_t least, int64_t most) {
    cr_expect(least <= value && value <= most, "%s: %jd is not from %jd to %jd", what, (intmax_t)value, (intmax_t)least,
              (intmax_t)most);
}

/* The last run was of split, for half a second of CPU time. Returns its profile. */
static json_object *expect_split_sampled_by(const char *event) {
    json_object *result = QUERY("top", "--run", "last"), *rows = json_member(result, "rows");
    cr_expect_str_eq(json_text(json_member(result, "quality"), "sample_event"), event);
    row_where(rows, "function", "burn_seventy");
    /* A daemon that is kept waiting loses samples, and not only the run's. */
    int64_t sampled_ns = json_sum(rows, "self_ns"), period_ns = sampled_ns / json_sum(rows, "samples");
    int64_t lost_ns = json_int(json_member(result, "quality"), "lost_events") * period_ns;
    expect_between("sampled time", sampled_ns, 325 * NS_PER_MS - lost_ns, 675 * NS_PER_MS);
    return result;
}

static void expect_fall_back(const char *flaw) {
    use_fake_pmu(flaw);
    start_daemon(NULL);
    record("split", "0.5");
    expect_split_sampled_by("cpu-clock");
    json_object *checks = ROWS("status");
    cr_expect(g_str_has_prefix(json_text(row_where(checks, "check", "samples"), "detail"), "cpu-clock"));
    cr_expect_str_eq(json_text(row_where(checks, "check", "hardware counters"), "ok"), "false");
}

Test(sampling, absent_cycles_fall_back_to_the_clock) {
    expect_fall_back("ENOENT");
}

Test(sampling, refused_cycles_fall_back_to_the_clock) {
    expect_fall_back("EOPNOTSUPP");
}

Test(sampling, cycles_that_never_fire_fall_back_to_the_clock) {
    expect_fall_back("silent");
}

static json_object *cycles_of(json_object *rows) {
    return row_where(rows, "event", "cycles");
}

/* Without BPF, so that the readings pass through the stand-in. */
Test(sampling, counters_yield_to_a_benchmarks_own_and_are_scaled) {
    use_fake_pmu("taken");
    struct child *daemon = own(child_start(
        ARGS(path_workload("forbid"), "bpf", path_ringsided(), "--store", store, "--config", "/dev/null"), NULL));
    cr_assert(child_await_message(daemon, "recording to"), "%s", daemon->err);
    record("split", "0.5");
    child_stop(daemon, SIGKILL);
    cr_expect(strstr(daemon->err, "yielding counter") && !strstr(daemon->err, "firm counter"), "%s", daemon->err);
    expect_split_sampled_by("cycles");
    json_object *result = QUERY("stat", "--run", "last", "--all-tasks", "--cpu", cpu_name(0));
    json_object *row = cycles_of(json_member(result, "rows"));
    cr_expect_str_eq(json_text(row, "estimated"), "true");
    cr_expect_float_eq(json_double(row, "running_share"), 0.5, 0.01);
    expect_near("cycles", json_int(row, "value"), json_int(json_member(result, "window"), "duration_ns"), 0.3, 0);
}

/* As the stand-in has last told it in a file. */
static int64_t counters_used(const char *name) {
    const char *prefix = text_of("CPU %s uses ", cpu_name(0)),
               *line = g_strrstr(read_file(path_join(scratch, name)), prefix);
    return line ? g_ascii_strtoll(line + strlen(prefix), NULL, 10) : 0;
}

static void start_daemon_with_counters(int count) {
    use_fake_pmu(text_of("counters:%d", count));
    own(child_start(ARGS("sh", "-c", "exec \"$0\" --store \"$1\" --config /dev/null 2>\"$2\"", path_ringsided(), store,
                         path_join(scratch, "log")),
                    NULL));
    shell("until grep -qs 'recording to' log; do sleep 0.01; done");
}

static int64_t counters_used_in_run(const char *events) {
    record_shell(ARGS("--event", events), text_of("cp log during; exec %s 0.5", path_workload("split")));
    return counters_used("during");
}

/* As on Zen, where the NMI watchdog has the sixth. */
Test(sampling, half_of_the_counters_stay_free_and_all_for_a_run_that_needs_more) {
    start_daemon_with_counters(5);
    cr_expect_eq(counters_used_in_run("cycles,instructions,branches,page-faults"), 2);
    json_object *rows = json_member(expect_split_sampled_by("cycles"), "rows");
    json_object *counts = ROWS("stat", "--run", "last", "--all-tasks");
    cr_expect(strstr(json_text(row_where(counts, "event", "cache-misses"), "note"), "keep hardware counters free"));
    cr_expect_gt(json_int(cycles_of(counts), "value"), json_sum(rows, "cycles") / 2);

    cr_expect_eq(counters_used_in_run("cycles,instructions,branches,cache-misses"), 0);
    expect_split_sampled_by("cpu-clock");
    cr_expect_eq(counters_used_in_run("cycles"), 2);
}

Test(sampling, the_last_free_counter_is_left_alone) {
    start_daemon_with_counters(1);
    cr_expect_eq(counters_used_in_run("cycles"), 0);
    expect_split_sampled_by("cpu-clock");
}

Test(sampling, time_is_right_when_the_clock_has_slowed_and_cycles_are_kept) {
    use_fake_pmu("slow");
    record("split", "0.5");
    json_object *rows = json_member(expect_split_sampled_by("cycles"), "rows");
    expect_near("cycles", json_sum(rows, "cycles"), json_sum(rows, "self_ns") / 2, 0.3, 0);
    cr_expect(strstr(succeed(RINGSIDE("top", "--run", "last"))->out, "CYCLES"));
}

Test(sampling, daemon_can_leave_the_whole_pmu_to_benchmarks) {
    use_fake_pmu("none");
    struct child *daemon = start_daemon(ARGS("--pmu", "off"));
    record("split", "0.5");
    child_stop(daemon, SIGKILL);
    cr_expect_null(strstr(daemon->err, "fake PMU"), "%s", daemon->err);
    expect_split_sampled_by("cpu-clock");
    json_object *row = cycles_of(ROWS("stat"));
    cr_expect(!json_member(row, "value") && strstr(json_text(row, "note"), "pmu is off"), "%s", shown(row));
}

Test(sampling, performance_and_efficiency_cores_are_both_sampled_and_counted) {
    need_two_cpus();
    need_program("taskset");
    shell(text_of("mkdir -p pmus/cpu_core pmus/cpu_atom; cd pmus; echo 4 >cpu_core/type; echo 10 >cpu_atom/type\n"
                  "echo %s >cpu_atom/cpus; seq 0 4095 | grep -vx %s | paste -sd, >cpu_core/cpus",
                  cpu_name(1), cpu_name(1)));
    cover("/sys/bus/event_source/devices", "pmus");
    use_fake_pmu(text_of("hybrid:%s:%s", cpu_name(0), cpu_name(1)));
    start_daemon(NULL);
    for (int slot = 0; slot < 2; slot++) {
        succeed(
            RINGSIDE("run", "--event", "cycles", "--", "taskset", "-c", cpu_name(slot), path_workload("split"), "0.5"));
        expect_split_sampled_by("cycles");
        json_object *own = cycles_of(ROWS("stat", "--run", "last"));
        expect_near("the run's cycles", json_int(own, "value"), 500 * NS_PER_MS >> slot, 0.35, 0);
        if (sysconf(_SC_NPROCESSORS_ONLN) == 2) /* or taskset may have begun elsewhere */
            cr_expect_gt(json_double(own, "running_share"), 0.99, "%s", shown(own));
        cr_expect_gt(json_int(cycles_of(ROWS("stat", "--cpu", cpu_name(slot))), "value"), 0);
    }
}

Test(sampling, an_event_of_a_whole_socket_is_for_the_cpus_that_its_pmu_lists) {
    shell("mkdir -p pmus/cpu pmus/uncore_imc; cd pmus; echo 14 >cpu/type; echo 15 >uncore_imc/type; echo 0,32 "
          ">uncore_imc/cpumask");
    cover(PMU_DEVICES, "pmus");
    g_autoptr(idset) cpus = perf_event_cpus(&(struct perf_event_attr){.type = 15});
    cr_expect(cpus && cpus->count == 2 && idset_contains(cpus, 32));
    cr_expect_null(perf_event_cpus(&(struct perf_event_attr){.type = 14}));
}

Test(sampling, rate_above_the_kernels_limit_is_lowered_and_every_run_says_so) {
    write_file("limit", "600\n");
    cover("/proc/sys/kernel/perf_event_max_sample_rate", "limit");
    use_fake_pmu("ENOENT");
    start_daemon(ARGS("--freq", "999"));
    for (int i = 0; i < 2; i++) {
        record("split", "0.5");
        json_object *result = expect_split_sampled_by("cpu-clock");
        cr_expect(has_note(result, "lowered from 999") && has_note(result, "perf_event_max_sample_rate"), "run %d: %s",
                  i, shown(json_member(result, "quality")));
        json_object *rows = json_member(result, "rows");
        cr_expect_geq(json_sum(rows, "self_ns") / MAX(json_sum(rows, "samples"), 1), NS_PER_S / 600);
    }
}

/* The kernel's own allowance is for each user, so this is one that nothing else runs as. */
Test(sampling, daemon_with_little_locked_memory_shrinks_its_rings_and_says_so) {
    need_program("setpriv");
    shell(text_of("cp '%s' .; chmod 777 .", path_ringsided()));
    const char *script =
        "ulimit -l 64; cd \"$0\"; exec setpriv --reuid=65533 --regid=65533 --clear-groups --pdeathsig=keep "
        "--inh-caps=$1 --ambient-caps=$1 ./ringsided --store store --config /dev/null";
    struct child *daemon =
        own(child_start(ARGS("sh", "-c", script, scratch, "+sys_admin,+sys_ptrace,+dac_read_search"), NULL));
    cr_assert(child_await_message(daemon, "recording to"), "%s", daemon->err);
    record("split", "0.5");
    json_object *result = QUERY("top", "--run", "last");
    cr_expect(has_note(result, "ring memory: lowered") && has_note(result, "Hz; raise 'ulimit -l'"), "%s",
              shown(json_member(result, "quality")));
    cr_expect_gt(json_sum(json_member(result, "rows"), "samples"), 0);
}

static int64_t lost_in(json_object *result) {
    int64_t lost = 0;
    FOR_EACH_ROW(gap, gaps_of(result)) {
        lost += g_str_equal(json_text(gap, "reason"), "kernel ring full") ? json_int(gap, "lost_events") : 0;
    }
    return lost;
}

static int64_t switches_of_host(void) {
    return g_ascii_strtoll(strstr(read_file("/proc/stat"), "\nctxt ") + strlen("\nctxt "), NULL, 10);
}

/* A loss does not say whose it was, so what other tasks did is the leeway. */
Test(sampling, recorded_plus_lost_is_what_happened_while_the_daemon_was_stopped) {
    use_fake_pmu("ENOENT"); /* for one sampler, at a known rate */
    int64_t others = -switches_of_host(), start_ns = clock_now_ns(), switches = 0, wakeups = 0, cpu_ns = 0;
    struct child *daemon =
        start_daemon(ARGS("--freq", "1000", "--cpu", cpu_name(0), "--ring-memory", "4M", "--stack-size", "1K"));
    child_signal(daemon, SIGSTOP);
    for (int64_t end_ns = clock_now_ns() + 2 * NS_PER_S;
         clock_now_ns() < end_ns || switches < 100000 || cpu_ns < 3 * NS_PER_S / 2;) {
        const struct child *storm = run_workload("storm", "0.5");
        switches += printed_number(storm, "switches");
        wakeups += storm->usage.ru_nvcsw;
        cpu_ns += cpu_ns_of(storm);
    }
    /* No later record is to bring the kernel's count with it. */
    child_signal(daemon, SIGTERM);
    child_signal(daemon, SIGCONT);
    succeed(daemon);
    int64_t wall_ns = clock_now_ns() - start_ns;
    others += switches_of_host() - switches;

    json_object *profile = QUERY("top", "--by", "cpu"), *schedule = QUERY("sched", "--by", "cpu");
    cr_expect(lost_in(profile) > 0 && lost_in(schedule) > 0);
    expect_between("samples", json_sum(json_member(profile, "rows"), "samples") + lost_in(profile),
                   cpu_ns / NS_PER_MS * 8 / 10, wall_ns / NS_PER_MS * 103 / 100);
    int64_t recorded =
        json_sum(json_member(schedule, "rows"), "switches") + (int64_t)json_length(ROWS("events", "--type", "wakeup"));
    expect_between("switches and wake-ups", recorded + lost_in(schedule), (switches + wakeups) * 99 / 100,
                   (switches + wakeups) * 101 / 100 + 4 * others + wall_ns / (100 * NS_PER_US));
}
