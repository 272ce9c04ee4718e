#include "track/task_scan.h"

#include "base/clock.h"
#include "format/dictionary_entry.h"
#include "track/procfs.h"

static void scanned_task_clear(void *pointer) {
    struct scanned_task *task = pointer;
    entry_clear(ENTRY_TASK, &task->info.entry);
    address_space_free(task->space);
}

struct task_scan *task_scan_new(uint32_t tid) {
    struct task_scan scan = {tid, false, clock_now_ns(), g_array_new(FALSE, FALSE, sizeof(struct scanned_task))};
    g_array_set_clear_func(scan.tasks, scanned_task_clear);
    return g_memdup2(&scan, sizeof scan);
}

void task_scan_read(void *pointer) {
    struct task_scan *scan = pointer;
    g_autoptr(GArray) tids =
        scan->tid ? g_array_append_val(g_array_new(FALSE, FALSE, sizeof scan->tid), scan->tid) : procfs_list_threads();
    for (uint32_t i = 0, last_pid = 0; i < tids->len; i++) {
        struct scanned_task task = {0};
        if (procfs_read_task(g_array_index(tids, uint32_t, i), &task.info) < 0)
            continue;
        task.space = task.info.pid != last_pid && !scan->omits_spaces ? address_space_read(task.info.tid) : NULL;
        last_pid = task.info.pid;
        g_array_append_val(scan->tasks, task);
    }
}

void task_scan_free(void *pointer) {
    struct task_scan *scan = pointer;
    g_array_unref(scan->tasks);
    g_free(scan);
}
