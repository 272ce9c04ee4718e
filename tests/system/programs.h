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

/* Records one program that may write a perf map, and then removes the map. */
struct child *record_jit(const char *const *flags, const char *command);

void need_x86_64(void);

/* Skips the test unless "unshare FLAGS" works. */
void need_namespaces(const char *flags);

/* The number of the line in a file of tests/programs that has the comment "line: LABEL". */
int64_t marked_line(const char *source, const char *label);

/* The last run's samples. */
json_object *samples_of_run(void);

/* A sample's functions from the leaf outwards, as ";leaf;caller;". */
const char *stack_of(json_object *sample);

/* Of the samples whose stacks hold `part`, there are `least` or more, and each is whole and holds `whole`. */
void expect_stacks(json_object *samples, const char *part, const char *whole, size_t least);

/* The last run's time is in hot.c's function `name` in `module`, with its callers. */
void expect_hot(const char *name, const char *module);

/* Whether a query's answer has a note that holds `words`. */
bool has_note(json_object *result, const char *words);

/* For the message of a failed assertion. */
const char *shown(json_object *value);
