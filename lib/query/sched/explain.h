/* Accounts for the wall time of each iteration, and gives it a noise verdict. */
#pragma once

#include "query/sched/explanation.h"

/* The answer gets the window and the quality. */
int explain_analyze(const struct request *request, struct answer *answer, struct explanation **ret_explanation,
                    GError **error);

/* The explanations of a few earlier runs of the same benchmark, newest first. */
GPtrArray *explain_earlier_runs(const struct request *request, const struct query_plan *plan);

void explanation_free(struct explanation *explanation);
DEFINE_AUTOPTR(explanation, explanation_free);
