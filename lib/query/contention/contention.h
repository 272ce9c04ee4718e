/* Contended cache lines, and the verdict on the whole selection. */
#pragma once

#include "query/contention/contended_line.h"

enum contention_verdict {
    CONTENTION_FOUND,
    CONTENTION_NONE_FOUND,
    CONTENTION_TOO_FEW_SAMPLES,
    CONTENTION_NOT_MEASURED,
    CONTENTION_UNEXPLAINED
};

struct contention_result {
    GArray *lines; /* the worst first */
    double share;  /* of all of them */
    struct loss_range loss;
    enum contention_verdict verdict;
    const char *why_too_few; /* why the samples may have missed a line; or NULL */

    /* The lines point into these. */
    struct evidence *evidence;
    struct query_plan *plan;
    struct symbolizer *symbolizer;
};

/* The answer gets the window and the quality. */
int contention_analyze(const struct request *request, struct answer *answer, struct contention_result **ret_result,
                       GError **error);

void contention_result_free(struct contention_result *result);
DEFINE_AUTOPTR(contention_result, contention_result_free);

const char *contention_verdict_name(enum contention_verdict verdict);

/* Whether the samples suffice for a verdict either way. */
static inline bool contention_is_conclusive(const struct contention_result *result) {
    return result->verdict == CONTENTION_FOUND || result->verdict == CONTENTION_NONE_FOUND;
}

/* Whether the loss is significantly over `limit`. If it is not clearly within it either, *ret_doubt says why. */
bool contention_exceeds(const struct contention_result *result, double limit, char **ret_doubt);
