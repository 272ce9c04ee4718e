#include "rollup/schema.h"

#define TYPE_COUNT(...) (sizeof((enum cell_type[]){__VA_ARGS__}) / sizeof(enum cell_type))

/* Does not compile unless each field of the row has a type. */
#define SCHEMA(row, keys, ...)                                                                                     \
    {                                                                                                              \
        sizeof(char[TYPE_COUNT(__VA_ARGS__) * sizeof(int64_t) == sizeof(struct row) ? (int)TYPE_COUNT(__VA_ARGS__) \
                                                                                    : -1]),                        \
            keys, {                                                                                                \
            __VA_ARGS__                                                                                            \
        }                                                                                                          \
    }

const struct table_schema table_schemas[TABLE_COUNT] = {
    [TABLE_TASKS] = SCHEMA(rollup_task, 10, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER,
                           CELL_NUMBER, CELL_NUMBER, CELL_STRING, CELL_STRING, CELL_STRING),
    [TABLE_LOCATIONS] = SCHEMA(rollup_location, 7, CELL_LOCATION, CELL_STRING, CELL_STRING, CELL_STRING, CELL_STRING,
                               CELL_NUMBER, CELL_NUMBER),
    [TABLE_NODES] = SCHEMA(rollup_node, 2, CELL_NODE, CELL_LOCATION),
    [TABLE_TOTALS] =
        SCHEMA(rollup_totals, 0, CELL_COUNT, CELL_AMOUNT, CELL_COUNT, CELL_AMOUNT, CELL_COUNT, CELL_COUNT, CELL_COUNT,
               CELL_COUNT, CELL_COUNT, CELL_COUNT, CELL_COUNT, CELL_COUNT, CELL_COUNT, CELL_MAX, CELL_MAX),
    [TABLE_GAPS] = SCHEMA(rollup_gap, 3, CELL_NUMBER, CELL_NUMBER, CELL_STRING, CELL_MIN, CELL_AMOUNT, CELL_COUNT),
    [TABLE_NOTES] = SCHEMA(rollup_note, 2, CELL_NUMBER, CELL_STRING),
    [TABLE_STACKS] = SCHEMA(rollup_stack, 2, CELL_TASK, CELL_NODE, CELL_COUNT, CELL_AMOUNT, CELL_AMOUNT, CELL_COUNT),
    [TABLE_SCHED] = SCHEMA(rollup_sched, 2, CELL_TASK, CELL_NUMBER, CELL_COUNT, CELL_COUNT, CELL_COUNT, CELL_AMOUNT,
                           CELL_AMOUNT, CELL_AMOUNT, CELL_MAX, CELL_MAX),
    [TABLE_LATENCIES] = SCHEMA(rollup_latency, 4, CELL_TASK, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER, CELL_AMOUNT),
    [TABLE_CPUS] =
        SCHEMA(rollup_cpu, 1, CELL_NUMBER, CELL_AMOUNT, CELL_AMOUNT, CELL_AMOUNT, CELL_MAX, CELL_COUNT, CELL_AMOUNT),
    [TABLE_INTERRUPTS] = SCHEMA(rollup_interrupt, 3, CELL_NUMBER, CELL_STRING, CELL_STRING, CELL_AMOUNT, CELL_MAX),
    [TABLE_COUNTERS] = SCHEMA(rollup_counter, 4, CELL_STRING, CELL_STRING, CELL_TASK, CELL_NUMBER, CELL_AMOUNT,
                              CELL_AMOUNT, CELL_AMOUNT, CELL_AMOUNT, CELL_AMOUNT, CELL_AMOUNT),
    [TABLE_WAITS] = SCHEMA(rollup_wait, 5, CELL_TASK, CELL_NODE, CELL_STRING, CELL_NUMBER, CELL_TASK, CELL_COUNT,
                           CELL_AMOUNT, CELL_AMOUNT, CELL_MAX, CELL_MAX, CELL_STRING),
    [TABLE_SLEEPERS] = SCHEMA(rollup_sleeper, 4, CELL_TASK, CELL_NUMBER, CELL_NODE, CELL_STRING),
    [TABLE_LINES] = SCHEMA(rollup_line, 3, CELL_TASK, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER, CELL_STRING, CELL_NUMBER,
                           CELL_STRING, CELL_MAX, CELL_MAX, CELL_COUNT, CELL_COUNT, CELL_COUNT, CELL_AMOUNT, CELL_COUNT,
                           CELL_COUNT, CELL_COUNT, CELL_COUNT, CELL_AMOUNT, CELL_AMOUNT, CELL_STRING),
    [TABLE_ACCESSES] = SCHEMA(rollup_access, 9, CELL_TASK, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER,
                              CELL_LOCATION, CELL_LOCATION, CELL_STRING, CELL_STRING, CELL_STRING, CELL_STRING,
                              CELL_COUNT, CELL_AMOUNT, CELL_COUNT, CELL_COUNT, CELL_STRING, CELL_MAX, CELL_MAX),
    [TABLE_ITERATIONS] =
        SCHEMA(rollup_iteration, 1, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER,
               CELL_NUMBER, CELL_NUMBER, CELL_STRING, CELL_NUMBER, CELL_NUMBER, CELL_STRING, CELL_TASK, CELL_NUMBER),
    [TABLE_THREAD_TIMES] = SCHEMA(rollup_thread_time, 2, CELL_NUMBER, CELL_TASK, CELL_COUNT, CELL_COUNT, CELL_COUNT,
                                  CELL_COUNT, CELL_COUNT, CELL_COUNT),
    [TABLE_CAUSES] = SCHEMA(rollup_cause, 10, CELL_NUMBER, CELL_NUMBER, CELL_NUMBER, CELL_TASK, CELL_TASK, CELL_STRING,
                            CELL_NUMBER, CELL_TASK, CELL_NUMBER, CELL_NUMBER),
    [TABLE_EARLY_WAITS] = SCHEMA(rollup_early_wait, 3, CELL_TASK, CELL_NUMBER, CELL_NUMBER, CELL_COUNT),
};
