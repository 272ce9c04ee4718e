/* A disk that misbehaves for long. */
#include "base/fd.h"
#include "common/stress.h"
#include <sys/stat.h>

LIVE_SUITE(disk);

enum {
    BUDGET = 2 << 20
};

Test(disk, what_could_not_be_deleted_stays_in_the_budget_and_goes_later) {
    struct child *daemon = start_daemon_on_bad_disk(ARGS("--max-size", "2M", "--cpu", cpu_name(0)));
    order_disk("fail delete */sched-*.seg");
    start_storm();
    cr_assert(child_await_message(daemon, "disk: fail"));
    int64_t stuck = oldest_generation("sched");
    watch_budget(daemon, BUDGET, 1500);
    order_disk(NULL);
    for (gint64 since_us = g_get_monotonic_time(); oldest_generation("sched") == stuck;) {
        assert_budget(daemon, BUDGET);
        cr_assert(keep_waiting(since_us), "the oldest segment was forgotten");
    }
}

/* The daemon copies small new binaries to memory, and holds each until it is archived. */
static int64_t copies_mib(const struct child *daemon) {
    const char *folder = text_of("/proc/%d/fd", daemon->pid);
    g_autoptr(GPtrArray) names = fd_list_folder(-1, folder);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    int64_t bytes = 0;
    for (unsigned i = 0; i < names->len; i++) {
        const char *path = path_join(folder, names->pdata[i]);
        g_autofree char *target = g_file_read_link(path, NULL);
        struct stat status;
        if (target && g_str_has_prefix(target, "/memfd:") && stat(path, &status) == 0 &&
            g_hash_table_add(seen, GSIZE_TO_POINTER(status.st_ino)))
            bytes += status.st_size;
    }
    return bytes >> 20;
}

Test(disk, binaries_that_wait_for_a_slow_one_take_bounded_memory) {
    struct child *daemon = start_daemon_on_bad_disk(ARGS("--freq", "999"));
    record("split", "0.2");
    shell(text_of("objcopy -R .note.gnu.build-id '%s' plain; truncate -s 2000000 plain", path_workload("mangled")));
    order_disk("stall write /objects/*.new");
    struct child *churn = start_churn("1000000", "0.02");
    /* Each time that the daemon lets go of idle binaries, it has room for 16 MiB of new copies. */
    for (int second = 0; second < 11; second++, g_usleep(G_USEC_PER_SEC))
        cr_assert_leq(copies_mib(daemon), 32);
    child_stop(churn, SIGKILL);
    cr_assert(child_await_message(daemon, "disk: stall"));
    order_disk(NULL);
    cr_expect_lt(peak_memory_mib(daemon), MEMORY_MAX_MIB);
    expect_recording_to_resume(daemon);
}
