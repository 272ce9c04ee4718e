/* The kernel's perf records, parsed. The same code reads a live ring and a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "base/bytes.h"

/* From Linux 6.19, a sample may leave its user frames to a later record. Its chain then ends with this marker and the
 * cookie of that record. */
#define PERF_DEFERRED_CHAIN_MARKER ((uint64_t)-640)
enum {
    PERF_DEFERRED_CHAIN_RECORD = 22
};

/* A record of a type that ringside uses. Pointers and spans point into the raw record. */
struct perf_record {
    uint32_t type; /* PERF_RECORD_*; both forms of mapping record become PERF_RECORD_MMAP2 */
    uint16_t misc;
    int64_t time_ns;
    uint32_t pid, tid, cpu;
    union {
        struct perf_sample {
            uint64_t ip, address, period, weight, data_source;
            struct span chain; /* 64-bit addresses and context markers */
            struct span raw;
            uint64_t register_abi;
            struct span registers;             /* 64-bit values, one for each bit of attr.sample_regs_user */
            struct span interrupted_registers; /* the same for attr.sample_regs_intr */
            struct span stack;                 /* from the user stack pointer up */
        } sample;
        struct perf_mapping {
            uint64_t start, size, file_offset;
            uint64_t device, inode, generation;
            struct span build_id;
            uint32_t protection, flags; /* PROT_* and MAP_* */
            const char *path;
        } mapping;
        struct {
            uint32_t parent_pid, parent_tid;
        } task; /* FORK and EXIT */
        struct {
            uint32_t pid, tid;
        } other; /* SWITCH_CPU_WIDE: the next task at a switch out, else the previous */
        struct {
            uint64_t cookie;
            struct span chain;
        } deferred;
        const char *comm;
        uint64_t lost;
        struct {
            uint64_t address;
            uint32_t size;
            bool removed;
            const char *name;
        } ksymbol;
    };
};

/* Parses one raw record, header included, of an event opened with `attr`. -EBADMSG if it is cut short.
 * A record of another type gives only the fields outside the union. */
int perf_record_parse(const struct perf_event_attr *attr, struct span raw, struct perf_record *record);
