/* The wording that the text and the page of `trend` share. Results hold untrusted text as it is. */
#pragma once

#include "query/answer/answer.h"

/* Such as "12.4 ms" or "350 MB/s". */
char *phrase_amount(double value, const char *unit);

/* The name of a series or a row, with its unit if several scores may share the name. */
char *phrase_metric(json_object *entry);

/* Such as "nightly: 2 steps in 60 runs". */
char *phrase_headline(const struct answer *answer);

/* The lines that describe a row. The first stands alone, and the rest add to it. */
GPtrArray *phrase_step(json_object *row);

/* A line for each drift, and each change in the newest runs that has not lasted yet. */
GPtrArray *phrase_other_changes(const struct answer *answer);

/* The lines of the gate's result; none without a gate. */
GPtrArray *phrase_gate(const struct answer *answer);
