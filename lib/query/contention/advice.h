/* One sentence on what to do about a contended line. */
#pragma once

#include "query/contention/sharing_classify.h"

char *advice_for(const struct candidate_line *candidate, struct sharing_result result);

/* The access with the most evidence. */
const struct access *advice_main_access(const struct candidate_line *candidate);
