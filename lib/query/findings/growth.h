/* Ranks what made a stretch of time slow. docs/internals/findings.md gives the reasons for the rules. */
#pragma once

#include "query/findings/time_profile.h"

enum confidence {
    CONFIDENCE_POSSIBLE,
    CONFIDENCE_LIKELY,
    CONFIDENCE_MEASURED
};

struct finding {
    struct time_item item;
    unsigned iteration; /* or 0 */
    double lost_ns;     /* of wall time */
    double usual_ns;    /* of the item in the baseline; negative without one */
    enum confidence confidence;
    bool is_uniform;  /* of code: it ran longer in the same proportions */
    double excess_ns; /* the extra wall time that it is a part of; 0 without a baseline */
};

/* Appends the findings for `excess_ns` of wall time that `slow` took over `usual`. Returns whether its time on the CPU
 * changed. */
bool growth_rank(const struct time_profile *slow, const struct time_profile *usual, double excess_ns, GArray *findings);

/* Without a baseline: appends what is large, and is not the program's own work. */
void growth_list_large(const struct time_profile *profile, GArray *findings);

/* Appends the largest items, whatever they are. */
void growth_list_all(const struct time_profile *profile, unsigned most, GArray *findings);

/* For sorting: the largest first. Those that explain the same extra time stay together, and rank by that time. */
int finding_compare(const void *left, const void *right);

#define FOR_EACH_FINDING(each, array)                     \
    for (struct finding * (each) = (void *)(array)->data; \
         (each) < (struct finding *)(void *)(array)->data + (array)->len; (each)++)
