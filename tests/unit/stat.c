/* What `stat` derives from hardware counters, on a made-up store, since few test hosts have a PMU. */
#include "query/counters/stat.h"
#include "fixture.h"
#include "format/dictionary_entry.h"

TestSuite(stat, .init = scratch_enter, .fini = scratch_leave);

static void add_reading(struct ring_writer *ring, const char *name, uint64_t value, int64_t running_ns) {
    struct event_info event = {.name = (char *)name};
    entry_hash(ENTRY_EVENT, &event.entry);
    ring_writer_add(ring, &(struct record){RECORD_COUNTER, START_NS + NS_PER_S, NS_PER_S,
                                           .counter = {&event, value, NS_PER_S, running_ns}});
}

Test(stat, instructions_per_cycle_allow_for_multiplexing) {
    struct recorder recorder = recorder_open(64 * MIB);
    struct ring_writer *ring = recorder_begin(&recorder, 0, RING_SUMMARY, START_NS);
    add_reading(ring, "cycles", 1000000, NS_PER_S);
    add_reading(ring, "instructions", 1250000, NS_PER_S / 2);
    ring_writer_end(ring, START_NS + NS_PER_S);
    recorder_close(&recorder);

    struct request request = request_of("store");
    g_autoptr(answer) answer = answer_new();
    cr_assert_eq(query_stat(&request, answer, NULL), 0);
    json_object *row = doc_at(answer->rows, 1);
    cr_assert_str_eq(doc_string(row, "event"), "instructions");
    cr_expect_float_eq(doc_double(row, "ipc"), 2.5, 1e-9);
    cr_expect(doc_bool(row, "estimated"));
}

static json_object *stat_of_two_cpus(uint64_t busy_value, int64_t busy_running_ns, int64_t idle_running_ns) {
    struct recorder recorder = recorder_open(64 * MIB);
    struct ring_writer *rings[] = {recorder_begin(&recorder, 0, RING_SUMMARY, START_NS),
                                   recorder_begin(&recorder, 1, RING_SUMMARY, START_NS)};
    add_reading(rings[0], "instructions", busy_value, busy_running_ns);
    add_reading(rings[1], "instructions", 0, idle_running_ns);
    for (size_t i = 0; i < G_N_ELEMENTS(rings); i++)
        ring_writer_end(rings[i], START_NS + NS_PER_S);
    recorder_close(&recorder);
    struct request request = request_of("store");
    g_autoptr(answer) answer = answer_new();
    cr_assert_eq(query_stat(&request, answer, NULL), 0);
    return json_object_get(doc_at(answer->rows, 0));
}

Test(stat, an_idle_cpu_does_not_dilute_the_multiplexing_of_a_busy_one) {
    g_autoptr(json_object) row = stat_of_two_cpus(1000, NS_PER_S / 4, NS_PER_S);
    cr_expect_eq(doc_int(row, "value"), 4000);
    cr_expect(doc_bool(row, "estimated"));
}

Test(stat, a_counter_that_hardly_ran_has_no_value) {
    g_autoptr(json_object) row = stat_of_two_cpus(1000, NS_PER_MS, NS_PER_MS);
    cr_expect_str_eq(doc_string(row, "event"), "instructions");
    cr_expect_null(doc_get(row, "value"));
}
