/* What /proc says of tasks. Reading it takes long on a large host, and waits for each process's mmap lock. */
#pragma once

#include "track/address_space.h"

struct scanned_task {
    struct task_info info;
    struct address_space *space; /* for the first thread of each process; else NULL */
};

struct task_scan {
    uint32_t tid; /* the only thread to read; 0 for all */
    bool omits_spaces;
    int64_t start_ns;
    GArray *tasks; /* struct scanned_task */
};

struct task_scan *task_scan_new(uint32_t tid);

/* These take a struct task_scan, on any thread. */
void task_scan_read(void *pointer);
void task_scan_free(void *pointer);
