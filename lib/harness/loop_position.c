#include "harness/loop_position.h"

#include "base/clock.h"
#include "base/lower_bound.h"
#include "base/order.h"

/* How exactly a loop's ends are expected, or SLACK_SHARE of its length if that is more. */
#define SLACK_NS (4 * NS_PER_MS)
#define SLACK_SHARE 0.03

/* A step with less than this share of some samples is foreign to them. */
#define FOREIGN_SHARE 0.005

/* The share of a benchmark's samples that a function has if it only wraps the steps. */
#define WRAPPER_SHARE 0.97

/* Go and Google Benchmark find their count in less than twice the time that they then measure. */
#define TRIALS_FACTOR_MAX 3

enum {
    LOOP_SAMPLES_MIN = 20,
    CHANGE_SAMPLES = 6, /* so many in a row, all in other steps, mark a change of work */
    CHANGES_MAX = 16
};

/* A step is a function that the benchmark calls, or its own code. */
struct step_sample {
    int64_t time_ns;
    uintptr_t step;
};

struct step_samples {
    const struct step_sample *first;
    unsigned count;
};

/* The samples from the row before a benchmark's to its own. */
struct search {
    struct step_samples all;
    int64_t length_ns, slack_ns;
};

static int compare_times(const void *left, const void *right) {
    const struct benchmark_sample *a = left, *b = right;
    return ORDER_OF(a->time_ns, b->time_ns);
}

/* The first depth at which the stacks differ. */
static unsigned find_step_depth(const struct benchmark_sample *samples, unsigned count) {
    unsigned depth = 0;
    for (unsigned same = count; count && same >= WRAPPER_SHARE * count && ++depth < BENCHMARK_DEPTH - 1;) {
        same = 0;
        for (unsigned i = 0; i < count; i++)
            same += samples[i].functions[depth] == samples[count / 2].functions[depth];
    }
    return depth;
}

static GArray *list_steps(const GArray *samples, int64_t from_ns, int64_t to_ns) {
    const struct benchmark_sample *all = (const void *)samples->data;
    unsigned first = COUNT_LEADING(at, samples->len, all[at].time_ns < from_ns);
    unsigned end = MAX(COUNT_LEADING(at, samples->len, all[at].time_ns <= to_ns), first);
    unsigned depth = end > first ? find_step_depth(all + first, end - first) : 0;
    GArray *steps = g_array_sized_new(FALSE, FALSE, sizeof(struct step_sample), end - first + 1);
    for (unsigned i = first; i < end; i++) {
        struct step_sample sample = {all[i].time_ns};
        for (unsigned level = 0; level <= depth; level++)
            sample.step = 1000003 * sample.step + (uintptr_t)all[i].functions[level];
        g_array_append_val(steps, sample);
    }
    return steps;
}

static struct step_samples between(const struct search *search, int64_t from_ns, int64_t to_ns) {
    const struct step_sample *all = search->all.first;
    unsigned first = COUNT_LEADING(at, search->all.count, all[at].time_ns < from_ns);
    unsigned end = COUNT_LEADING(at, search->all.count, all[at].time_ns <= to_ns);
    return (struct step_samples){all + first, MAX(end, first) - first};
}

/* The share of `part` whose steps are foreign to `other`. An empty part is all foreign. */
static double foreign_share(struct step_samples part, struct step_samples other) {
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < other.count; i++) {
        void *step = (void *)other.first[i].step;
        g_hash_table_insert(counts, step, GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, step)) + 1));
    }
    unsigned foreign = 0;
    for (unsigned i = 0; i < part.count; i++)
        foreign +=
            GPOINTER_TO_UINT(g_hash_table_lookup(counts, (void *)part.first[i].step)) <= FOREIGN_SHARE * other.count;
    return part.count ? (double)foreign / part.count : 1;
}

static bool is_other_work(struct step_samples part, struct step_samples other) {
    return foreign_share(part, other) >= 0.8;
}

static struct step_samples loop_ending_at(const struct search *search, int64_t end_ns) {
    return between(search, end_ns - search->length_ns + search->slack_ns, end_ns - search->slack_ns);
}

/* Whether the first and the last tenth of a loop each do what its other half does. */
static bool is_steady(struct step_samples loop) {
    unsigned tenth = MAX(loop.count / 10, CHANGE_SAMPLES), half = loop.count / 2;
    if (loop.count < LOOP_SAMPLES_MIN)
        return false;
    const struct step_samples head = {loop.first, tenth}, tail = {loop.first + loop.count - tenth, tenth};
    return foreign_share(head, (struct step_samples){loop.first + half, loop.count - half}) < 0.4 &&
           foreign_share(tail, (struct step_samples){loop.first, half}) < 0.4;
}

/* Whether a loop that ends at a time would begin where the work changes. */
static bool begins_at_change(const struct search *search, int64_t end_ns) {
    struct step_samples before = between(search, INT64_MIN, end_ns - search->length_ns - search->slack_ns);
    unsigned count = MIN(before.count, CHANGE_SAMPLES);
    return is_other_work((struct step_samples){before.first + before.count - count, count},
                         loop_ending_at(search, end_ns));
}

/* Whether the work after `end_ns` follows a loop that ends there. In Go it could also be the end of what was timed,
 * but then the trial before has it too. */
static bool ends_loop(const struct search *search, const struct benchmark_window *window, int64_t end_ns) {
    struct step_samples loop = loop_ending_at(search, end_ns);
    int64_t after_ns = window->to_ns - end_ns;
    return after_ns > search->slack_ns && end_ns - search->length_ns + search->slack_ns >= window->earliest_ns &&
           is_steady(loop) && is_other_work(between(search, end_ns + 1, window->to_ns), loop) &&
           (begins_at_change(search, end_ns) ||
            (after_ns >= search->length_ns / 10 && after_ns < search->length_ns - 2 * search->slack_ns));
}

/* The latest change of work that can be the end of the loop; or 0. */
static int64_t find_earlier_end(const struct search *search, const struct benchmark_window *window) {
    g_autoptr(GHashTable) later = g_hash_table_new(NULL, NULL);
    const struct step_sample *all = search->all.first;
    for (unsigned end = search->all.count, changes = 0; end > LOOP_SAMPLES_MIN && changes < CHANGES_MAX; end--) {
        unsigned others = 0;
        while (others < CHANGE_SAMPLES && !g_hash_table_contains(later, (void *)all[end - 1 - others].step))
            others++;
        changes += others == CHANGE_SAMPLES;
        if (others == CHANGE_SAMPLES && ends_loop(search, window, all[end - 1].time_ns))
            return all[end - 1].time_ns;
        g_hash_table_add(later, (void *)all[end - 1].step);
    }
    return 0;
}

/* Work as long as the loop could be the loop and its trials, after a setup that happens to have the loop's length. */
static bool is_clearly_teardown(const struct search *search, const struct benchmark_window *window, int64_t end_ns) {
    int64_t after_ns = window->to_ns - end_ns, start_ns = end_ns - search->length_ns - search->slack_ns;
    return after_ns < search->length_ns - search->slack_ns || after_ns > TRIALS_FACTOR_MAX * search->length_ns ||
           !is_other_work(between(search, end_ns + 1, window->to_ns), between(search, window->earliest_ns, start_ns));
}

/* Returns whether the window stays. */
static bool find_loop(struct timings *timings, struct benchmark_window *window, const GArray *samples) {
    g_autoptr(GArray) steps = list_steps(samples, window->earliest_ns, window->to_ns);
    int64_t length_ns = window->to_ns - window->from_ns;
    struct search search = {
        {(const void *)steps->data, steps->len}, length_ns, MAX(SLACK_NS, (int64_t)(SLACK_SHARE * (double)length_ns))};
    if (window->may_be_late && !(between(&search, window->from_ns, window->from_ns + length_ns / 5).count &&
                                 between(&search, window->to_ns - length_ns / 5, window->to_ns).count)) {
        timings_remark(timings, window->name, "no phase, since the result did not reach the file as it was measured");
        return false;
    }
    struct step_samples loop = loop_ending_at(&search, window->to_ns);
    if (is_steady(loop) && begins_at_change(&search, window->to_ns) &&
        !is_other_work(between(&search, window->to_ns - search.slack_ns, window->to_ns), loop))
        return true;
    int64_t end_ns = find_earlier_end(&search, window);
    /* Later work of the loop's length is the loop, whose row was seen late. */
    if (end_ns <= window->from_ns + search.slack_ns && end_ns >= window->from_ns - search.slack_ns - ROW_LATE_NS)
        return true;
    if (end_ns && !is_clearly_teardown(&search, window, end_ns)) {
        timings_remark(timings, window->name, "no phase, since its loop cannot be told from the untimed work");
        return false;
    }
    if (end_ns) {
        window->from_ns = MAX(end_ns - length_ns, window->earliest_ns);
        window->to_ns = end_ns;
    } else if (!window->may_be_late &&
               window->to_ns - window->earliest_ns > (TRIALS_FACTOR_MAX + 1) * window->timed_ns + 100 * NS_PER_MS) {
        timings_remark(timings, window->name,
                       "most of the time was not timed; the phase is right only if that came before the loop");
    }
    return true;
}

void timings_find_loops(struct timings *timings, GArray *samples) {
    g_array_sort(samples, compare_times);
    for (unsigned i = timings->windows->len; i-- > 0;)
        if (!find_loop(timings, &g_array_index(timings->windows, struct benchmark_window, i), samples))
            g_array_remove_index_fast(timings->windows, i);
}
