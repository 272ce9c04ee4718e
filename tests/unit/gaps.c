#include <criterion/criterion.h>

#include "base/clock.h"
#include "query/answer/answer.h"
#include "query/answer/gaps.h"

Test(gaps, task_events_that_two_rings_report_are_counted_once) {
    const char *tasks = lost_kind_name(LOST_TASK_EVENTS), *full = lost_kind_name(LOST_IN_KERNEL);
    const struct gap all[] = {
        {10, 20, tasks, 0, RING_SCHED, 7},    {10, 20, tasks, 0, RING_SAMPLES, 7},
        {10, 20, tasks, 1, RING_SAMPLES, 0},  {10, 20, full, 0, RING_SCHED, 100},
        {10, 20, full, 0, RING_SAMPLES, 100}, {NS_PER_S, 2 * NS_PER_S, tasks, 0, RING_SCHED, 1000}};
    g_autoptr(GArray) gaps = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *all), all, G_N_ELEMENTS(all));
    g_autoptr(answer) answer = answer_new();
    gaps_report(gaps, 0, answer->quality);
    cr_assert_eq(doc_int(answer->quality, "lost_events"), 1207);
}
