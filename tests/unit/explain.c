/* `explain` on made-up records: of SMT, of more time than a test can record, and of cores that are slow to wake. */
#include "fixture.h"
#include "format/dictionary_entry.h"
#include "query/findings/explain_answer.h"

TestSuite(explain, .init = scratch_enter, .fini = scratch_leave);

/* One task has a core, which is a sibling of the other's, for all of the time. */
static void occupy(struct recorder *recorder, uint32_t cpu, uint32_t pid, int64_t duration_ns) {
    struct task_info task = {.tid = pid, .pid = pid, .comm = (char *)"spinner"};
    entry_hash(ENTRY_TASK, &task.entry);
    struct ring_writer *ring = store_writer_ring(recorder->writer, cpu, RING_SCHED);
    ring_writer_set_siblings(ring, "0-1");
    ring_writer_begin(ring, START_NS);
    ring_writer_add(ring, &(struct record){RECORD_RUNNING, START_NS, .task = &task});
    ring_writer_end(ring, START_NS + duration_ns);
}

Test(explain, a_sibling_is_busy_for_hours) {
    const int64_t duration_ns = NS_PER_S * 3600 * 3;
    struct recorder recorder = recorder_open(64 * MIB);
    occupy(&recorder, 0, 100, duration_ns);
    occupy(&recorder, 1, 200, duration_ns);
    recorder_close(&recorder);

    struct request request = request_of("store");
    g_autoptr(idset) pids = idset_new();
    idset_add(request.selection.pids = pids, 100);
    g_autoptr(answer) answer = answer_new();
    cr_assert_eq(query_explain(&request, answer, NULL), 0);
    json_object *row = doc_at(answer->rows, 0);
    cr_expect_eq(doc_int(row, "running_ns"), duration_ns, "%s", json_object_to_json_string(row));
    cr_expect_eq(doc_int(row, "sibling_busy_ns"), duration_ns, "%s", json_object_to_json_string(row));
}

/* A task runs for 100 ms in all, and in the middle of that waits for an idle core. */
static char *verdict_after_wait(int64_t waiting_ns) {
    const int64_t half_ns = 50 * NS_PER_MS;
    struct recorder recorder = recorder_open(64 * MIB);
    struct task_info task = {.tid = 100, .pid = 100, .comm = (char *)"sleeper"};
    entry_hash(ENTRY_TASK, &task.entry);
    struct ring_writer *ring = store_writer_ring(recorder.writer, 0, RING_SCHED);
    ring_writer_begin(ring, START_NS);
    ring_writer_add(ring, &(struct record){RECORD_RUNNING, START_NS, .task = &task});
    ring_writer_add(ring, &(struct record){RECORD_SWITCH, START_NS + half_ns, .task = &task,
                                           .context_switch = {.state = STATE_SLEEPING, .voluntary = true}});
    ring_writer_add(ring, &(struct record){RECORD_SWITCH, START_NS + half_ns + waiting_ns,
                                           .context_switch = {.next = &task, .offcpu = {.waiting_ns = waiting_ns}}});
    ring_writer_end(ring, START_NS + 2 * half_ns + waiting_ns);
    recorder_close(&recorder);

    struct request request = request_of("store");
    g_autoptr(idset) pids = idset_new();
    idset_add(request.selection.pids = pids, 100);
    request.explain.max_noise = (struct optional_share){true, 0.001};
    g_autoptr(answer) answer = answer_new();
    cr_assert_eq(query_explain(&request, answer, NULL), 0);
    cr_expect_eq(doc_int(doc_at(answer->rows, 0), "waiting_ns"), waiting_ns);
    return g_strdup(doc_string(answer->doc, "verdict"));
}

Test(explain, an_idle_core_may_take_a_moment_to_wake) {
    assert_text(verdict_after_wait(500 * NS_PER_US), "quiet");
}

Test(explain, a_long_wait_for_an_idle_core_is_noise) {
    assert_text(verdict_after_wait(30 * NS_PER_MS), "disturbed");
}
