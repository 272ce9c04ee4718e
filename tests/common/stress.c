#include "stress.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "store/store.h"

/* Without a build id, each copy with another tail is a binary of its own. */
struct child *start_churn(const char *count, const char *seconds) {
    shell(text_of("[ -e plain ] || objcopy -R .note.gnu.build-id '%s' plain", path_workload("mangled")));
    const char *script = "cd \"$0\"; for i in $(seq $1); do { cat plain; echo $i; } >b$i; chmod +x b$i; "
                         "./b$i $2 >/dev/null; rm b$i; done";
    return own(child_start(ARGS("sh", "-c", script, scratch, count, seconds), NULL));
}

struct child *start_storm(void) {
    return own(child_start(ARGS(path_workload("storm"), "1800"), NULL));
}

struct child *start_daemon_on_bad_disk(const char *const *flags) {
    const char *library = path_join(scratch, "bad_disk.so");
    if (access(library, F_OK) < 0)
        compile("gcc -shared -fPIC", "bad_disk.c", library);
    order_disk(NULL);
    g_setenv("BAD_DISK_STORE", store, TRUE);
    g_setenv("BAD_DISK_ORDER", path_join(scratch, "order"), TRUE);
    g_setenv("LD_PRELOAD", library, TRUE);
    struct child *daemon = start_daemon(flags);
    g_unsetenv("LD_PRELOAD");
    return daemon;
}

void order_disk(const char *order) {
    unlink(path_join(scratch, "order"));
    cr_assert(!order || symlink(order, path_join(scratch, "order")) == 0);
}

void assert_budget(struct child *daemon, uint64_t budget) {
    /* Halted, so that no file is counted along with the one that replaces it. */
    child_signal(daemon, SIGSTOP);
    waitid(P_PID, (id_t)daemon->pid, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT);
    uint64_t bytes = folder_bytes(store);
    child_signal(daemon, SIGCONT);
    cr_assert(child_is_running(daemon), "the daemon ended: %s", daemon->err);
    cr_assert_leq(bytes, budget, "the store holds %" PRIu64 " bytes", bytes);
}

void watch_budget(struct child *daemon, uint64_t budget, int milliseconds) {
    for (gint64 end_us = g_get_monotonic_time() + milliseconds * G_TIME_SPAN_MILLISECOND;
         g_get_monotonic_time() < end_us; g_usleep(20000))
        assert_budget(daemon, budget);
}

static int64_t generation_at_end(const char *ring, bool wants_newest) {
    g_autoptr(GPtrArray) names = fd_list_folder(-1, path_join(store, shard_name(0)));
    int64_t found = 0;
    for (unsigned i = 0; names && i < names->len; i++) {
        int64_t number = store_number_in_name(names->pdata[i], text_of("%s-", ring), ".seg");
        found = number > 0 && (!found || wants_newest) ? number : found;
    }
    return found;
}

int64_t oldest_generation(const char *ring) {
    return generation_at_end(ring, false);
}

int64_t newest_generation(const char *ring) {
    return generation_at_end(ring, true);
}

int64_t peak_memory_mib(const struct child *process) {
    const char *line = strstr(read_file(text_of("/proc/%d/status", process->pid)), "VmHWM:");
    cr_assert_not_null(line);
    return g_ascii_strtoll(line + strlen("VmHWM:"), NULL, 10) >> 10;
}

bool is_in_gap(json_object *event, json_object *gaps, const char *ring) {
    int64_t time_ns = json_int(event, "time_ns");
    FOR_EACH_ROW(gap, gaps) {
        if (g_str_equal(json_text(gap, "ring"), ring) && time_ns >= json_int(gap, "time_ns") &&
            time_ns <= json_int(gap, "time_ns") + json_int(gap, "duration_ns"))
            return true;
    }
    return false;
}

const char *shard_name(int slot) {
    return text_of("cpu%04d", (int)g_ascii_strtoll(cpu_name(slot), NULL, 10));
}

void assert_undamaged(const char *when) {
    struct child *check = RINGSIDE("check");
    cr_assert_eq(check->status, 0, "%s: %.3000s%s", when, check->out, check->err);
}

void expect_recording_to_resume(struct child *daemon) {
    record("mangled", "0.3");
    stop_daemon(daemon);
    cr_expect_not_null(strstr(json_text(json_item(ROWS("top", "--run", "split"), 0), "function"), "burn_"));
    cr_expect_not_null(strstr(json_text(json_item(ROWS("top", "--run", "mangled"), 0), "function"), "refine"));
    assert_undamaged("afterwards");
}
