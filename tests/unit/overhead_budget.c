/* When scheduler events give way to totals, and when they come back. */
#include <criterion/criterion.h>

#include "base/clock.h"
#include "daemon/collect/overhead_budget.h"

#define ALLOWED_NS (20 * NS_PER_MS)

enum {
    SWITCH_NS = 400,
    STORM = 200000, /* switches a second: four times the budget */
    CALM = 1000
};

/* Returns for how many of the seconds the budget counted as exceeded. */
static unsigned pass(struct overhead_budget *budget, unsigned seconds, uint64_t switches, int64_t other_ns) {
    unsigned exceeded = 0;
    for (unsigned i = 0; i < seconds; i++) {
        int64_t sched_ns = budget->is_exceeded ? 0 : (int64_t)switches * SWITCH_NS;
        exceeded += overhead_budget_update(
            budget, (struct overhead_interval){NS_PER_S, ALLOWED_NS, sched_ns + other_ns, sched_ns, switches});
    }
    return exceeded;
}

Test(overhead_budget, short_bursts_are_recorded_in_full) {
    struct overhead_budget budget = {0};
    for (int i = 0; i < 20; i++)
        cr_assert_eq(pass(&budget, 2, STORM, 0) + pass(&budget, 1, CALM, 0), 0);
}

Test(overhead_budget, a_lasting_storm_has_totals_from_its_third_second_until_it_ends) {
    struct overhead_budget budget = {0};
    cr_expect_eq(pass(&budget, 600, STORM, 0), 598);
    cr_expect_eq(pass(&budget, 60, CALM, 0), 2);
}

Test(overhead_budget, events_stay_where_dropping_them_would_not_help) {
    struct overhead_budget budget = {0};
    cr_expect_eq(pass(&budget, 60, CALM, 3 * ALLOWED_NS), 0);
}

/* Soft interrupts cost as switches do, but nothing counts them while only totals are recorded. */
Test(overhead_budget, a_cost_that_switches_do_not_predict_is_tried_ever_less_often) {
    struct overhead_budget budget = {0};
    unsigned recorded = 0;
    for (int i = 0; i < 3600; i++)
        recorded += !pass(&budget, 1, budget.is_exceeded ? CALM : STORM, 0);
    cr_expect_lt(recorded, 3600 / 30);
    cr_expect_gt(recorded, 30);
}
