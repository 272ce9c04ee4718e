/* What `stat` derives from hardware counters, on a made-up store, since few test hosts have a PMU. */
#include "fixture.h"
#include "query/analyses.h"
#include "store/entry.h"

TestSuite(stat, .init = scratch_enter, .fini = scratch_leave);

static void add_reading(struct ring_writer *ring, const char *name, uint64_t value, int64_t running_ns) {
    struct event_info event = {.name = (char *)name};
    entry_seal(ENTRY_EVENT, &event.entry);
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

    g_autoptr(json_object) request = json_object_new_object();
    g_autoptr(answer) answer = answer_new();
    doc_set_string(request, "store", "store");
    cr_assert_eq(query_stat(request, answer, NULL), 0);
    json_object *row = doc_at(answer->rows, 1);
    cr_assert_str_eq(doc_string(row, "event"), "instructions");
    cr_expect_float_eq(doc_double(row, "ipc"), 2.5, 1e-9);
    cr_expect(doc_bool(row, "estimated"));
}
