/* For tests of names and stacks: building the sources in tests/programs, recording them, and judging their samples. */
#pragma once

#include "fixture.h"

/* Runs a shell script in the scratch folder, where $SOURCES is tests/programs. It must succeed. */
struct child *shell(const char *script);

/* The same, as a recorded run. `flags` are for "ringside run", and may be NULL. */
struct child *record_shell(const char *const *flags, const char *script);

/* Builds a file of tests/programs into the scratch folder, optimised and without frame pointers unless `compiler`, a
 * command with flags, says otherwise. Skips the test if that compiler is absent. */
void compile(const char *compiler, const char *source, const char *output);

/* Builds a file of tests/programs as "program" and records it. Before any query it is renamed to "kept". */
struct child *record_program(const char *compiler, const char *source);

/* Records one program that may write a perf map, and then removes the map. */
struct child *record_jit(const char *const *flags, const char *command);

/* Programs that start from now on get the PMU of tests/workloads/fake_pmu.c, with that flaw. */
void use_fake_pmu(const char *flaw);

void need_x86_64(void);

/* Skips the test unless "unshare FLAGS" works. */
void need_namespaces(const char *flags);

/* The number of the line in a file of tests/programs that has the comment "line: LABEL". */
int64_t marked_line(const char *source, const char *label);

/* The row of `top --by line` for such a line, which must exist. */
json_object *row_of_line(json_object *rows, const char *source, const char *label);

/* Each instruction that `annotate` lists has the line that addr2line gives it in "kept". */
void expect_lines_of_addr2line(json_object *rows);

/* How many files the store's folder of runs has. */
unsigned files_of_runs(void);

/* The last run's samples. */
json_object *samples_of_run(void);

/* A sample's functions from the leaf outwards, as ";leaf;caller;". */
const char *stack_of(json_object *sample);

/* Of the samples whose stacks hold `part`, there are `least` or more, and each is whole and holds `whole`. */
void expect_stacks(json_object *samples, const char *part, const char *whole, size_t least);

/* Of over 300 samples, 99% reach main, the C library's start of a thread, or the frame `thread_start`. */
void expect_99_percent_whole(json_object *samples, const char *thread_start);

/* The last run's time is in hot.c's function `name` in `module`, with its callers. */
void expect_hot(const char *name, const char *module);

/* Whether `annotate` has an instruction that starts so, in a function of the last run. */
bool lists_instruction(const char *function, const char *instruction);

/* Whether a query's answer has a note that holds `words`. */
bool has_note(json_object *result, const char *words);

/* For the message of a failed assertion. */
const char *shown(json_object *value);
