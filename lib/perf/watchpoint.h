/* Write watchpoints on one thread, and the form of their hits, which `run --watch` sends to the daemon. */
#pragma once

#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdint.h>

enum {
    WATCHPOINT_SIZE = 8,
    WATCHPOINTS_PER_THREAD = 4,
    WATCHPOINT_STACK_BYTES = 384
};

/* `registers` is the mask of the user registers that a hit holds. */
static inline struct perf_event_attr watchpoint_attr(uint64_t address, uint64_t registers) {
    return (struct perf_event_attr){
        .type = PERF_TYPE_BREAKPOINT,
        .bp_type = HW_BREAKPOINT_W,
        .bp_addr = address,
        .bp_len = WATCHPOINT_SIZE,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = registers,
        .sample_stack_user = WATCHPOINT_STACK_BYTES,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
}
