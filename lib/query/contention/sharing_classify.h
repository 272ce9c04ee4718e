/* Decides from a candidate's samples whether it is contended, and whether that is false or true sharing.
 * docs/internals/contention.md gives the rules. */
#pragma once

#include "query/contention/evidence.h"

enum sharing {
    SHARING_NONE,
    SHARING_UNSURE, /* several threads use it and one writes, but too few samples show them doing so at once */
    SHARING_FALSE,
    SHARING_TRUE,
    SHARING_UNKNOWN_KIND, /* the hardware saw the line move, but not who wrote it */
};

struct sharing_result {
    enum sharing sharing;
    enum method method; /* that decided */
    int64_t pairs;
    int64_t lines; /* an estimate, where it is spread; else 1 */
};

struct sharing_result sharing_classify(const struct candidate_line *candidate);

/* "false" or "true"; NULL for the others. */
const char *sharing_kind_name(enum sharing sharing);
