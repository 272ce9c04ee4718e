/* The answers of other queries in a report, each cut down to what the page shows. They run in parallel. */
#pragma once

#include "query/plan/query_plan.h"

struct report_parts;

/* Starts those that apply to the plan's selection. The request must outlive them. */
struct report_parts *report_parts_start(const struct request *request, const struct query_plan *plan,
                                        struct time_buckets buckets);

/* Waits for them, adds them to the recording and their notes to the answer, and frees them. */
void report_parts_finish(struct report_parts *parts, struct answer *answer, json_object *recording);
