/* Which events' samples make the profile of an import that has several. */
#pragma once

#include "query/plan/query_plan.h"

/* Sets the plan's `events` from --event, or else to the clock or the cycles. Fails if it names none of the run's. */
int sample_events_choose(struct query_plan *plan, GError **error);

/* Adds notes on estimated sample times, and on the other events that were recorded. */
void sample_events_note(const struct query_plan *plan);

static inline bool sample_events_admit(const struct query_plan *plan, const struct event_info *event) {
    return !plan->events || (event && g_strv_contains((const char *const *)plan->events, event->name));
}
