/* Places the windows of JMH, which writes its results at the end, by the samples that were taken in its measuring
 * loops. docs/internals/harnesses.md gives the method. */
#pragma once

#include "harness/timing.h"

/* A sample whose stack has a measuring loop. */
struct loop_sample {
    int64_t time_ns;
    uint32_t process; /* any number that tells processes apart */
    const char *loop; /* the loop's function */
    bool is_untimed;  /* it is in a fixture that runs around each invocation */
};

/* Whether a function is one of the measuring loops that JMH generates. */
bool jmh_is_loop(const char *function);

/* Whether a Java method that such a loop calls is neither the benchmark nor JMH's own. */
bool jmh_is_fixture(const char *loop, const char *callee);

/* Sorts `samples`. Fails if there are none. */
int timings_place_jmh(struct timings *timings, GArray *samples, GError **error);
