/* What a cursor says of a ring that a daemon changes under it. */
#include "query/plan/cursor.h"

#include <unistd.h>

#include "fixture.h"
#include "query/plan/plan_open.h"

#define SEGMENT_NS (50 * NS_PER_MS)
enum {
    SEGMENTS = 4
};

TestSuite(cursor, .init = scratch_enter, .fini = scratch_leave);

/* The last segment stays open. All of them span less than a running daemon may hold back. */
static struct recorder write_segments(void) {
    struct recorder recorder = recorder_open(GIB);
    struct ring_writer *ring = recorder_begin(&recorder, 0, RING_SCHED, START_NS);
    for (int i = 0; i < SEGMENTS; i++) {
        int64_t start_ns = START_NS + i * SEGMENT_NS;
        if (i > 0)
            store_writer_set_wall_offset(recorder.writer, start_ns, WALL_OFFSET_NS);
        ring_writer_add(ring, &(struct record){RECORD_SWITCH, start_ns + 1});
        store_writer_flush(recorder.writer, start_ns + SEGMENT_NS, true);
    }
    return recorder;
}

static void delete_segments(void) {
    g_autoptr(GDir) folder = g_dir_open("store/cpu0000", 0, NULL);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *path = g_build_filename("store/cpu0000", name, NULL);
        cr_assert_eq(unlink(path), 0);
    }
}

Test(cursor, a_short_ring_that_wraps_under_it_leaves_a_gap) {
    struct recorder recorder = write_segments();
    struct request request = request_of("store");
    g_autoptr(answer) answer = answer_new();
    g_autoptr(query_plan) plan = NULL;
    cr_assert_eq(plan_open(&request, RING_BIT(RING_SCHED), answer, &plan, NULL), 0);
    cr_assert_eq(plan->shards->segments[RING_SCHED]->len, SEGMENTS);
    plan->live_ns = WALL_OFFSET_NS + START_NS + SEGMENTS * SEGMENT_NS;

    g_autoptr(cursor) cursor = cursor_new(plan, plan->shards, RING_SCHED);
    cr_assert_eq(cursor_next(cursor), CURSOR_RECORD);
    delete_segments();
    for (enum cursor_step step; (step = cursor_next(cursor)) != CURSOR_END;)
        cr_assert_neq(step, CURSOR_RECORD);
    cr_expect_eq(gaps_length_ns(plan->gaps, 0, (const char *[]){"aged out", NULL}), (SEGMENTS - 1) * SEGMENT_NS);
    recorder_close(&recorder);
}
