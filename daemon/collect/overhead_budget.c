#include "daemon/collect/overhead_budget.h"

#include <glib.h>

#include "base/clock.h"

/* A shorter burst is recorded in full: it is what users will ask about, and costs little in all. */
#define SUSTAINED_NS (2500 * NS_PER_MS)

/* Switches may not predict the cost, as when soft interrupts cause it. So each quick relapse doubles the next stay. */
#define RELAPSE_NS (10 * NS_PER_S)
#define HOLD_MAX_NS (160 * NS_PER_S)

#define RETURN_SHARE 0.7
#define WORTHWHILE_SHARE 0.25

static bool calls_for_change(const struct overhead_budget *budget, struct overhead_interval interval) {
    if (!budget->is_exceeded)
        return interval.cost_ns > interval.allowed_ns &&
               (double)interval.sched_ns > WORTHWHILE_SHARE * (double)interval.allowed_ns;
    double events_ns = (double)interval.switches * budget->switch_ns;
    return (double)interval.cost_ns + events_ns < RETURN_SHARE * (double)interval.allowed_ns ||
           events_ns < RETURN_SHARE * WORTHWHILE_SHARE * (double)interval.allowed_ns;
}

bool overhead_budget_update(struct overhead_budget *budget, struct overhead_interval interval) {
    budget->state_ns += interval.length_ns;
    budget->pending_ns = calls_for_change(budget, interval) ? budget->pending_ns + interval.length_ns : 0;
    if (budget->pending_ns < SUSTAINED_NS || (budget->is_exceeded && budget->state_ns < budget->hold_ns))
        return budget->is_exceeded;
    if (!budget->is_exceeded) {
        budget->hold_ns =
            budget->hold_ns && budget->state_ns < RELAPSE_NS ? MIN(2 * budget->hold_ns, HOLD_MAX_NS) : SUSTAINED_NS;
        budget->switch_ns = (double)interval.sched_ns / (double)MAX(interval.switches, 1);
    }
    budget->state_ns = budget->pending_ns = 0;
    return budget->is_exceeded = !budget->is_exceeded;
}
