/* Simulated runs named "nightly", for the tests of their history. */
#pragma once

#include "simulated.h"

/* One run of one iteration. Its process computes for 30 ms in decode, 20 ms in validate and 50 ms in transform, and
 * for up to 0.4 ms more, which depends on the run's id. It has the tag commit=cID. */
struct night {
    int extra_ms;             /* in validate */
    int sleep_ms;             /* after decode */
    int neighbour_ms;         /* for which another process has the core first */
    const char *transform_as; /* another function that does the work of transform; or NULL */
};

/* Returns the run's document, which lasts as the script does. */
json_object *simulate_night(struct script *script, struct night night);

/* So many such runs. */
void simulate_nights(struct script *script, int count, struct night night);

/* Adds a score to a run's first iteration. It is better higher if its unit ends in "/s". */
void add_night_score(json_object *run, const char *name, const char *unit, double value);
