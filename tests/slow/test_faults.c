/* The daemon is killed under load: at random, and in the middle of each step that changes the store. */
#include <glob.h>
#include <sched.h>

#include "base/clock.h"
#include "common/stress.h"

LIVE_SUITE(faults);

enum {
    SEED = 11,
    BUDGET = 4 << 20
};

#define EXAMINED_NS (100 * NS_PER_MS)
#define BUDGET_FLAGS ARGS("--max-size", "4M")

static bool has_file(const char *pattern) {
    glob_t found;
    bool has_one = glob(path_join(store, pattern), 0, NULL, &found) == 0;
    globfree(&found);
    return has_one;
}

/* Returns the time of death. With a NULL `call`, that is now. */
static int64_t kill_at(struct child *daemon, const char *call) {
    if (!call) {
        int64_t now_ns = clock_read_ns(CLOCK_REALTIME);
        child_stop(daemon, SIGKILL);
        return now_ns;
    }
    order_disk(text_of("kill %s", call));
    for (gint64 since_us = g_get_monotonic_time(); child_is_running(daemon);)
        cr_assert(keep_waiting(since_us), "the daemon never came to '%s'", call);
    const char *mark = "disk: kill at ", *last_words = strstr(daemon->err, mark);
    cr_assert(last_words && daemon->status == 128 + SIGKILL, "status %d: %s", daemon->status, daemon->err);
    if (g_str_has_suffix(call, ".new"))
        cr_assert(has_file("objects/*.new"), "no object was half written");
    return g_ascii_strtoll(last_words + strlen(mark), NULL, 10);
}

static int64_t window_ns(json_object *result, const char *key) {
    const char *text = json_text(json_member(result, "window"), key);
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
    return time ? g_date_time_to_unix(time) * NS_PER_S + g_date_time_get_microsecond(time) * NS_PER_US : 0;
}

/* Where a query's data first stops for want of records. A torn write leaves a gap at the end. */
static int64_t reach_ns(json_object *result) {
    int64_t end_ns = window_ns(result, "end");
    FOR_EACH_ROW(gap, gaps_of(result)) {
        if (g_strv_contains(ARGS("not recorded", "damaged"), json_text(gap, "reason")))
            end_ns = MIN(end_ns, window_ns(result, "start") + json_int(gap, "time_ns"));
    }
    return end_ns;
}

/* The storm may have wrapped its ring since, so the data need not begin by `from_ns`. It keeps the first core busy. */
static void assert_recorded(int64_t from_ns, int64_t to_ns, const char *when) {
    for (int slot = 0; from_ns < to_ns && slot < 2; slot++) {
        for (const char *const *command = ARGS("sched", "top"); *command; command++) {
            json_object *last = QUERY(*command, "--by", "cpu", "--cpu", cpu_name(slot), "--since", epoch_time(from_ns));
            int64_t events = json_sum(json_member(last, "rows"), g_str_equal(*command, "top") ? "samples" : "switches");
            cr_assert(reach_ns(last) >= to_ns - NS_PER_MS && (events > 0 || slot > 0 || to_ns - from_ns < EXAMINED_NS),
                      "%s: '%s' should reach to %s: %s", when, *command, epoch_time(to_ns), shown(last));
        }
    }
}

Test(faults, kills_at_any_moment_lose_at_most_a_second, .timeout = 1800) {
    need_two_cpus();
    /* Cores take their turns in order, so at the second one a generation is half begun, or half deleted. */
    const char *const calls[] = {
        NULL, "write /objects/*.new", text_of("create /%s/*.seg", shard_name(1)), "rename /objects/*.new",
        NULL, "write /cpu*.seg",      text_of("delete /%s/*.seg", shard_name(1)), NULL};
    stop_daemon(start_daemon_on_bad_disk(BUDGET_FLAGS));
    start_storm();
    start_churn("1000000", "0.05");
    GRand *random = g_rand_new_with_seed(SEED);
    size_t kills = g_ascii_strtoull(g_getenv("RINGSIDE_KILLS") ?: "0", NULL, 10) ?: G_N_ELEMENTS(calls);
    for (size_t i = 0; i < kills; i++) {
        size_t turn = i % G_N_ELEMENTS(calls);
        const char *when = text_of("kill %zu, at %s", i, calls[turn] ?: "random");
        struct child *daemon = start_daemon_on_bad_disk(BUDGET_FLAGS);
        /* The promise is for a daemon that gets its turn on a core, which a crowded host may deny it. */
        sched_setscheduler(daemon->pid, SCHED_RR, &(struct sched_param){.sched_priority = 1});
        int64_t ready_ns = clock_read_ns(CLOCK_REALTIME);
        g_usleep(g_rand_int_range(random, turn == G_N_ELEMENTS(calls) - 1 ? 0 : 1100000, 1800000));
        int64_t kept_ns = kill_at(daemon, calls[turn]) - NS_PER_S;
        cr_assert_leq(folder_bytes(store), BUDGET, "%s", when);
        assert_undamaged(when);
        assert_recorded(MAX(kept_ns - EXAMINED_NS, ready_ns), kept_ns, when);
    }
    g_rand_free(random);
}
