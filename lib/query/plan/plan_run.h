/* The --run part of a plan: finds the run, selects its time ranges, and adds notes on how it was recorded. */
#pragma once

#include "query/plan/query_plan.h"

/* Finds a run by id, by name (the newest) or as "last" (the caller's newest). `answer`, if not NULL, gets a note
 * for each damaged run that may have had the name. */
int run_find(const struct store *store, const char *wanted, struct answer *answer, struct run **ret_run,
             GError **error);

/* Sets the plan's ranges. Fails if the selection names a part that the run does not have. */
int plan_run_choose_ranges(struct query_plan *plan, const struct request *request, GError **error);

/* Replaces the ranges of a harness's benchmarks by those of the whole run. */
void plan_run_choose_whole(struct query_plan *plan);

/* Unselects the shards of CPUs that were offline during the run, unless they were asked for. They are not gaps. */
void plan_run_unselect_offline(struct query_plan *plan);

/* Notes the run's CPUs that have no shard, and gives those that were recorded a gap in each of the plan's rings. */
void plan_run_find_missing_cpus(struct query_plan *plan);

/* Names the plan's run in the answer, and copies the run's notes there. */
void plan_run_note(struct query_plan *plan);

/* Widens `selected` to the iterations that it lies in, with their delay. */
struct range plan_run_whole(const struct query_plan *plan, struct range selected);

/* The index of the last selected iteration that began by `time_ns`, on the run's clock; else 0. */
unsigned plan_run_iteration_at(const struct query_plan *plan, int64_t time_ns);

/* An event's count in an iteration; NULL if `run` did not count it, or if the count includes a delay. */
json_object *plan_run_counted(json_object *iteration, const char *event);

/* If the run is unfinished, the reason why every gate fails it; else NULL. */
const char *plan_run_why_unfinished(const struct query_plan *plan);
