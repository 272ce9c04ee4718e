/* The time of interrupts, against the kernel's own account. */
#include "common/fixture.h"

LIVE_SUITE(interrupts);

Test(interrupts, a_storm_of_soft_ones_is_estimated_and_says_so) {
    int64_t truth_ns = printed_number(record_workload_once("loopback", "1.5"), "softirq_ms") * 1000000;
    json_object *core = row_where(ROWS("sched", "--run", "last", "--by", "cpu"), "cpu", cpu_name(0));
    json_object *receiving = row_where(json_member(core, "interrupts"), "name", "NET_RX");
    cr_expect(json_object_get_boolean(json_member(receiving, "estimated")));
    /* The kernel's figure is of ticks, and includes the tracepoints around each handler. */
    int64_t time_ns = json_int(receiving, "time_ns");
    cr_expect(time_ns > truth_ns / 3 && time_ns < truth_ns * 3, "%ld ns, where the kernel has %ld", time_ns, truth_ns);
}

Test(interrupts, soft_ones_that_a_task_raises_in_quick_succession_are_its_own_time) {
    int64_t soft_ns = printed_number(record_workload_once("loopback", "1.5"), "softirq_ms") * 1000000, blamed_ns = 0;
    FOR_EACH_ROW(cause, json_member(json_item(ROWS("explain", "--run", "last"), 0), "causes"))
    blamed_ns += g_str_equal(json_text(cause, "name"), "NET_RX") ? json_int(cause, "lost_ns") : 0;
    cr_expect_lt(blamed_ns, soft_ns / 5, "%ld ns of %ld are blamed on interrupts", blamed_ns, soft_ns);
}
