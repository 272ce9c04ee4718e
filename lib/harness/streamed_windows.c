#include "harness/streamed_windows.h"

#include <math.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/lower_bound.h"
#include "base/order.h"

/* A row may be seen late by this share of its window, if that is more than ROW_LATE_NS. Shorter windows are not placed.
 */
#define LATE_SHARE 0.1

/* The share of a window that may be the untimed setup between repetitions. */
#define SETUP_SHARE 0.05

/* Google Benchmark multiplies the count by at most this from one trial to the next. */
#define TRIAL_GROWTH_MAX 14

/* The rows that were written together: one of Go's, or all repetitions of one of Google's benchmarks. */
struct batch {
    const struct timing *last;
    unsigned count;
    int64_t seen_ns, elapsed_ns; /* the latter since the batch before */
    double ops, ns;
};

/* INT64_MAX if the file was not seen to have that byte. */
static int64_t time_of_byte(const GArray *growth, uint64_t offset) {
    const struct file_growth *all = (const void *)growth->data;
    unsigned before = COUNT_LEADING(at, growth->len, all[at].size <= offset);
    return before < growth->len ? all[before].time_ns : INT64_MAX;
}

static int compare_positions(const void *left, const void *right) {
    const struct timing *a = left, *b = right;
    return ORDER_OF(a->position, b->position);
}

static GArray *find_batches(const struct timings *timings, const GArray *growth, int64_t begun_ns) {
    GArray *batches = g_array_new(FALSE, FALSE, sizeof(struct batch));
    struct batch *batch = NULL;
    for (unsigned i = 0; i < timings->rows->len; i++) {
        const struct timing *timing = &g_array_index(timings->rows, struct timing, i);
        if (!batch || !timing->row || timing->name != batch->last->name) {
            int64_t seen_ns = time_of_byte(growth, timing->offset);
            struct batch next = {.seen_ns = seen_ns, .elapsed_ns = seen_ns - (batch ? batch->seen_ns : begun_ns)};
            g_array_append_val(batches, next);
            batch = &g_array_index(batches, struct batch, batches->len - 1);
        }
        batch->last = timing;
        batch->count++;
        batch->ops += timing->ops;
        batch->ns = fmin(batch->ns + timing->ns, (double)(365 * NS_PER_DAY));
    }
    return batches;
}

/* With --benchmark_enable_random_interleaving, some benchmark has repetitions before the rows of another. */
static bool is_interleaved(const GArray *batches) {
    for (const struct batch *batch = (const void *)batches->data, *end = batch + batches->len; batch < end; batch++)
        if (batch->count > 1 && (double)batch->elapsed_ns < batch->ns - (double)ROW_LATE_NS)
            return true;
    return false;
}

/* At worst all untimed time is setup, which runs before each repetition and before each trial of a smaller count. */
static bool repetitions_are_adjacent(const struct batch *batch) {
    double count = batch->last->ops / (double)MAX(doc_int(batch->last->row, "threads"), 1);
    double trials = strstr(batch->last->name, "/iterations:") ? 0 : floor(log(fmax(count, 1)) / log(TRIAL_GROWTH_MAX));
    double setup_ns = ((double)batch->elapsed_ns - batch->ns) / (batch->count + trials);
    return setup_ns * (batch->count - 1) <= SETUP_SHARE * batch->ns;
}

static void add_window(struct timings *timings, const struct batch *batch, struct benchmark_window window) {
    if (!batch->last->ns)
        timings_remark(timings, window.name, "no phase, since the result does not give the real time");
    else if (window.to_ns - window.from_ns < ROW_LATE_NS)
        timings_remark(timings, window.name, "no phase, since under 20 ms were timed");
    else
        g_array_append_val(timings->windows, window);
}

int timings_place_streamed(struct timings *timings, const GArray *growth, int64_t start_ns, GError **error) {
    g_array_sort(timings->rows, compare_positions);
    int64_t begun_ns = time_of_byte(growth, timings->offset), next_ns = INT64_MAX;
    g_autoptr(GArray) batches = find_batches(timings, growth, begun_ns);
    bool takes_last_only = is_interleaved(batches), is_late = false;

    /* A row is never seen early, so a window that overlaps the next one is moved back. */
    for (unsigned i = batches->len; i-- > 0 && !is_late;) {
        const struct batch *batch = &g_array_index(batches, struct batch, i);
        bool takes_all = !takes_last_only && repetitions_are_adjacent(batch);
        double ns = takes_all ? batch->ns : batch->last->ns;
        int64_t to_ns = MIN(batch->seen_ns, next_ns), slack_ns = MAX(ROW_LATE_NS, llround(LATE_SHARE * ns));
        next_ns = to_ns - llround(ns);

        /* Go writes nothing until its first benchmark returns, which with b.Loop is after the measurement. */
        bool may_be_late = i == 0 && !batch->last->row && begun_ns - next_ns > slack_ns;
        int64_t earliest_ns = may_be_late ? start_ns : batch->seen_ns - batch->elapsed_ns;
        is_late = batch->seen_ns == INT64_MAX || batch->seen_ns - to_ns > slack_ns ||
                  (i == 0 && earliest_ns - next_ns > slack_ns);
        add_window(timings, batch,
                   (struct benchmark_window){batch->last->name, next_ns, to_ns,
                                             takes_all ? batch->ops : batch->last->ops,
                                             .earliest_ns = MIN(earliest_ns, next_ns), .timed_ns = llround(batch->ns),
                                             .may_be_late = may_be_late});
    }
    if (!is_late)
        return 0;
    g_array_set_size(timings->windows, 0);
    return error_set(error, ETIME,
                     "the results did not reach the file as they were measured; have the harness write it directly, or "
                     "through tee");
}
