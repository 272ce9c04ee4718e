/* Small operations that a recorder may slow, and a way to time them to about 1% on a noisy machine.
 *
 * They all run in this process and on one CPU, since another process has another memory layout, and waking an idle CPU
 * adds noise. A virtual machine's speed also changes from moment to moment. So each batch of operations is followed by
 * one of a reference: system calls that no recorder sees. Interrupts slow both alike, and are measured apart. */
#pragma once

#include <stdint.h>

enum operation {
    OPERATION_CODE,
    OPERATION_THREAD,
    OPERATION_REQUEST,
    OPERATION_DLOPEN,
    OPERATION_FAULTS,
    OPERATION_EXEC,
    OPERATION_PIPE,
    OPERATION_COUNT
};

/* Starts the peers of the round trips, and ends them. A failure of anything here ends the process. */
void operations_begin(void);
void operations_end(void);

/* The mean time of an operation, in units of the reference. */
double operation_time(enum operation operation, int64_t length_ns);

/* The factor by which interrupts slow a loop. */
double operation_stall_factor(int64_t length_ns);
