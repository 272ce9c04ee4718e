/* The tables of a rollup. Every field is an int64_t, and a row's keys come first. schema.c gives each field's type.
 * The order of tables and of fields is part of the format in docs/internals/format.md: add only at the end. */
#pragma once

#include <stdint.h>

/* Names, which the rollups of a file share. Other rows refer to them, and to strings, by position from 1; 0 is none. */

enum {
    ROLLUP_TASK_HIDDEN = 1,
    ROLLUP_TASK_INEXACT_START = 2,
    ROLLUP_TASK_OUTSIDER = 4 /* not in the run */
};

/* A thread; with `tid` 0, a process; with `pid` 0 too, all other processes of a name. */
struct rollup_task {
    int64_t pid, tid, ppid, process_start_ns, start_ns, image_ns, flags, comm, process_comm, cgroups;
};

enum {
    ROLLUP_LOCATION_NAMED = 1,
    ROLLUP_LOCATION_LIBRARY = 2
};

struct rollup_location {
    int64_t outer; /* the call site that it is inlined into */
    int64_t function, full_name, module, file, line, flags;
};

/* A stack: its innermost frame, and its callers. */
struct rollup_node {
    int64_t parent, location;
};

/* Data. Where a row has a task and a CPU, it is of that task on all CPUs, or with task 0 of that CPU. */

struct rollup_totals {
    int64_t unseen_switches, unseen_ns;
    int64_t examined, examined_ns, unrecovered, unexamined, memory_samples, loads, stores, local_hitm, remote_hitm,
        watchpoint_hits;
    int64_t inconclusive;      /* examined samples of times that had too few to rule contention out */
    int64_t stack_weight_ns;   /* stacks lighter than this are a random sample; 0 if all were kept */
    int64_t sleepers_since_ns; /* the Unix time from which sleepers were carried from one minute to the next */
};

enum {
    ROLLUP_ALL_CPUS = -1
};

struct rollup_gap {
    int64_t ring, cpu, reason;
    int64_t start_ns; /* of the first such gap, in Unix time */
    int64_t ns, lost;
};

enum rollup_topic {
    TOPIC_HOST,
    TOPIC_SAMPLE_EVENT,
    TOPIC_NAMES,
    TOPIC_SAMPLES,
    TOPIC_SCHED,
    TOPIC_EXPLAIN
};

struct rollup_note {
    int64_t topic, text;
};

struct rollup_stack {
    int64_t task, node;
    int64_t samples, weight_ns, cycles, truncated;
};

struct rollup_sched {
    int64_t task, cpu;
    int64_t voluntary, involuntary, migrations, running_ns, waiting_ns, blocked_ns, delay_max_ns, slice_max_ns;
};

/* Values that are spread evenly over a span of buckets, as base/histogram.h numbers it. */
struct rollup_latency {
    int64_t task, cpu, is_slice, span;
    int64_t count;
};

struct rollup_cpu {
    int64_t cpu;
    int64_t busy_ns, idle_ns, throttled_ns, lacks_interrupts;
    int64_t frequency_ms, frequency_khz_ms; /* the time with a known clock rate, and that rate's integral */
};

struct rollup_interrupt {
    int64_t cpu, kind, name;
    int64_t ns, is_estimated;
};

struct rollup_counter {
    int64_t event, unsupported, task, cpu;
    int64_t value, enabled_ns, running_ns, scaled_ns, ns, apportioned_ns;
};

enum {
    ROLLUP_WAIT_UNIT = 16
}; /* estimated counts of waits are fractions */

struct rollup_wait {
    int64_t task, node, object, waker_kind, waker;
    int64_t count, ns, sampled_ns, is_estimated, max_ns, device;
};

/* A thread that is blocked as the rollup ends. The next minute has no record of it unless it wakes. */
struct rollup_sleeper {
    int64_t task, tid, node, object;
};

/* Threads that were blocked from a Unix time until the rollup began, which no earlier rollup could know. */
struct rollup_early_wait {
    int64_t task, cpu, since_ns;
    int64_t threads;
};

/* A contended cache line. `key` is its address, or for spread sharing a hash of the function. */
struct rollup_line {
    int64_t task, key, is_spread;
    int64_t address, mapping, mapping_offset, pids, method, lines;
    int64_t false_votes, true_votes; /* samples of the times in which it was judged so */
    int64_t stall_samples, stall_ns, loads, stores, hitm, pairs, atomic_ns, pending_ns;
    int64_t layout; /* for each member, a line of its offset, size and name */
};

enum {
    ROLLUP_ACCESS_WRITE = 1,
    ROLLUP_ACCESS_ATOMIC = 2,
    ROLLUP_ACCESS_INFERRED = 4,
    ROLLUP_ACCESS_READS = 8
};

struct rollup_access {
    int64_t task, key, offset, size, flags, location, library_location, variable, field;
    int64_t tids, cpus, samples, stall_ns, watchpoint_hits, hitm;
    int64_t type, object_offset, object_size;
};

/* What `explain` found of a run. */

enum {
    ROLLUP_ITERATION_COMPLETE = 1,
    ROLLUP_ITERATION_LEFTOVERS = 2
};

struct rollup_iteration {
    int64_t number, wall_ns, noise_ns, inside_ns, sibling_busy_ns, page_faults, major_faults, flags, reason;
    int64_t threads, subject_pid, subject_comm, neighbour, neighbour_ns;
};

/* With task 0, the total of all the iteration's threads. */
struct rollup_thread_time {
    int64_t iteration, task, running_ns, waiting_ns, blocked_ns, interrupted_ns, stolen_ns, migrations;
};

/* A cause of lost time, or with a `paused` task the cause of one of the longest pauses. */
struct rollup_cause {
    int64_t iteration, kind, cpu, holder, parent, name, lost_ns, paused, pause_start_ns, pause_ns;
};

enum table_kind {
    TABLE_TASKS,
    TABLE_LOCATIONS,
    TABLE_NODES,
    TABLE_NAME_COUNT,
    TABLE_TOTALS = TABLE_NAME_COUNT,
    TABLE_GAPS,
    TABLE_NOTES,
    TABLE_STACKS,
    TABLE_SCHED,
    TABLE_LATENCIES,
    TABLE_CPUS,
    TABLE_INTERRUPTS,
    TABLE_COUNTERS,
    TABLE_WAITS,
    TABLE_SLEEPERS,
    TABLE_LINES,
    TABLE_ACCESSES,
    TABLE_ITERATIONS,
    TABLE_THREAD_TIMES,
    TABLE_CAUSES,
    TABLE_EARLY_WAITS,
    TABLE_COUNT
};

/* The table of the row that a pointer points to. */
// clang-format off
#define TABLE_OF(...) _Generic(*(__VA_ARGS__),                                                                  \
    struct rollup_task: TABLE_TASKS, struct rollup_location: TABLE_LOCATIONS, struct rollup_node: TABLE_NODES, \
    struct rollup_totals: TABLE_TOTALS, struct rollup_gap: TABLE_GAPS, struct rollup_note: TABLE_NOTES,     \
    struct rollup_stack: TABLE_STACKS, struct rollup_sched: TABLE_SCHED, struct rollup_cpu: TABLE_CPUS,     \
    struct rollup_latency: TABLE_LATENCIES, struct rollup_interrupt: TABLE_INTERRUPTS,                      \
    struct rollup_counter: TABLE_COUNTERS, struct rollup_wait: TABLE_WAITS, struct rollup_line: TABLE_LINES, \
    struct rollup_sleeper: TABLE_SLEEPERS, struct rollup_access: TABLE_ACCESSES,                            \
    struct rollup_iteration: TABLE_ITERATIONS, struct rollup_thread_time: TABLE_THREAD_TIMES,               \
    struct rollup_cause: TABLE_CAUSES, struct rollup_early_wait: TABLE_EARLY_WAITS)
// clang-format on

enum cell_type {
    CELL_TASK = TABLE_TASKS, /* these three refer to a row of that table */
    CELL_LOCATION = TABLE_LOCATIONS,
    CELL_NODE = TABLE_NODES,
    CELL_STRING, /* past the keys, a merge keeps the first */
    CELL_NUMBER, /* the same */
    CELL_COUNT,  /* added up */
    CELL_AMOUNT, /* added up; may be rounded if it is large */
    CELL_MAX,
    CELL_MIN,
};

enum {
    TABLE_COLUMNS_MAX = 20
};

struct table_schema {
    unsigned columns, keys;
    enum cell_type types[TABLE_COLUMNS_MAX];
};

extern const struct table_schema table_schemas[TABLE_COUNT];
