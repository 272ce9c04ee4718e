/* A cache line that has been judged to be contended. */
#pragma once

#include "query/contention/sharing_classify.h"

struct contended_line {
    struct candidate_line *evidence;
    struct sharing_result sharing;
    double share; /* of the CPU time, or else of the sampled loads and stores; NaN if there are neither */
};
