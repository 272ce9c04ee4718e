/* Decides from a candidate's samples whether it is contended, and whether that is false or true sharing.
 * docs/internals/contention.md gives the rules. */
#pragma once

#include "query/contention/sharing_kind.h"

struct sharing_result {
    enum sharing sharing;
    enum method method; /* that decided */
    int64_t pairs;
    int64_t lines; /* an estimate, where it is spread; else 1 */
};

struct sharing_result sharing_classify(const struct candidate_line *candidate);

/* Whether samples of one page, in time order, are of threads that alternate. */
bool sharing_is_by_turns(const GArray *samples);
