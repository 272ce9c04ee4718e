#include "harness/jmh_windows.h"

#include <math.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/order.h"
#include "harness/score_builder.h"

#define CLASS_SUFFIX "_jmhTest."
#define LOOP_SUFFIX "_jmhStub"

/* How far an iteration's samples may be from spanning its nominal time. */
#define LENGTH_SLACK 0.1

/* With more of its samples in fixtures, a loop's time does not give its operations. */
#define UNTIMED_SHARE_MAX 0.05

/* In the mode "sample", shorter times are mostly those of reading the clock. */
#define SAMPLED_OP_MIN_NS 1000

enum {
    WINDOW_SAMPLES_MIN = 10,
    PAUSE_IN_MEAN_GAPS = 10
};

/* The samples of the benchmark that a process ran last. Any before it were a bulk warm-up. */
struct fork {
    char *key;
    const char *loop;
    GArray *times;
    unsigned untimed;
};

bool jmh_is_loop(const char *function) {
    return g_str_has_suffix(function, LOOP_SUFFIX) && strstr(function, CLASS_SUFFIX);
}

/* Whether a loop, which is named METHOD_MODE_jmhStub, is that of the last part of a dotted name. */
static bool is_loop_of(const char *loop, const char *name) {
    const char *method = strrchr(name, '.') ? strrchr(name, '.') + 1 : name, *own = strrchr(loop, '.') + 1;
    return g_str_has_prefix(own, method) && own[strlen(method)] == '_' &&
           g_strcmp0(strchr(own + strlen(method) + 1, '_'), LOOP_SUFFIX) == 0;
}

bool jmh_is_fixture(const char *loop, const char *callee) {
    return !is_loop_of(loop, callee) && !g_str_has_prefix(callee, "org.openjdk.jmh.infra.") &&
           !g_str_has_prefix(callee, "org.openjdk.jmh.util.") && !g_str_has_prefix(callee, "java.");
}

/* The generated class joins the names of nested classes and of the method with underscores. */
static char *key_of(const char *benchmark, const char *mode) {
    return g_strdelimit(g_strconcat(benchmark, " ", mode, NULL), ".$", '_');
}

static char *key_of_loop(const char *loop) {
    g_autofree char *class = g_strndup(loop, (size_t)(g_strrstr(loop, CLASS_SUFFIX) - loop));
    g_autofree char *method = g_strndup(loop, strlen(loop) - strlen(LOOP_SUFFIX));
    char *simple = strrchr(class, '.'), *package_end = NULL;
    if (simple) {
        *simple++ = '\0';
        package_end = strrchr(class, '.'); /* the last package is jmh_generated */
        *(package_end ? package_end + 1 : class) = '\0';
    }
    g_autofree char *benchmark = g_strconcat(class, simple, NULL);
    return key_of(benchmark, strrchr(method, '_') + 1);
}

static char *key_of_row(json_object *row) {
    return key_of(doc_string(row, "benchmark"), doc_string(row, "mode") ?: "");
}

static void fork_clear(void *pointer) {
    struct fork *fork = pointer;
    g_free(fork->key);
    g_array_unref(fork->times);
}

static int compare_samples(const void *left, const void *right) {
    const struct loop_sample *a = left, *b = right;
    return ORDER_OF(a->process, b->process) ?: ORDER_OF(a->time_ns, b->time_ns);
}

static int compare_forks(const void *left, const void *right) {
    const struct fork *a = left, *b = right;
    return ORDER_OF(g_array_index(a->times, int64_t, 0), g_array_index(b->times, int64_t, 0));
}

/* The methods of a group have a loop each, in one class. */
static bool is_same_benchmark(const char *loop, const struct fork *fork) {
    if (g_str_equal(loop, fork->loop))
        return true;
    g_autofree char *key = key_of_loop(loop);
    return g_str_equal(key, fork->key);
}

static GArray *find_forks(GArray *samples) {
    GArray *forks = g_array_new(FALSE, FALSE, sizeof(struct fork));
    g_array_set_clear_func(forks, fork_clear);
    g_array_sort(samples, compare_samples);
    const struct loop_sample *first = (const void *)samples->data, *end = first + samples->len;
    for (const struct loop_sample *last = first; last < end; last++) {
        if (last + 1 < end && last[1].process == last->process)
            continue;
        struct fork fork = {key_of_loop(last->loop), last->loop, g_array_new(FALSE, FALSE, sizeof(int64_t))};
        for (; first <= last; first++) {
            if (!is_same_benchmark(first->loop, &fork))
                continue;
            g_array_append_val(fork.times, first->time_ns);
            fork.untimed += first->is_untimed;
        }
        g_array_append_val(forks, fork);
    }
    g_array_sort(forks, compare_forks);
    return forks;
}

/* Parses a time such as "500 ms". 0 for "single-shot". */
static double time_of(json_object *row, const char *key) {
    char *unit = NULL;
    double ns = g_ascii_strtod(doc_string(row, key) ?: "", &unit);
    ns *= score_unit_in_ns(unit + strspn(unit, " "));
    return ns > 0 && ns < (double)NS_PER_DAY ? ns : 0;
}

static json_object *scores_by_fork(json_object *row) {
    json_object *metric = doc_get(row, "primaryMetric");
    return doc_get(metric, doc_length(doc_get(metric, "rawData")) ? "rawData" : "rawDataHistogram");
}

static double mean_of_histogram(json_object *histogram) {
    double sum = 0, count = 0;
    for (size_t i = 0; i < doc_length(histogram); i++) {
        double weight = json_object_get_double(doc_at(doc_at(histogram, i), 1));
        sum += weight * json_object_get_double(doc_at(doc_at(histogram, i), 0));
        count += weight;
    }
    return sum / count;
}

/* The time that one thread takes for an operation; 0 if unknown. A throughput is the sum over the threads. */
static double op_ns_of(json_object *row, json_object *score) {
    const char *unit = doc_string(doc_get(row, "primaryMetric"), "scoreUnit");
    double value = doc_length(score) ? mean_of_histogram(score) : json_object_get_double(score);
    g_autofree char *numerator = g_strndup(unit, strcspn(unit, "/"));
    double ns = g_str_has_prefix(unit, "ops/")
                    ? score_unit_in_ns(unit + strlen("ops/")) * (double)MAX(doc_int(row, "threads"), 1) / value
                    : score_unit_in_ns(numerator) * value;
    return ns > 0 && ns < (double)NS_PER_DAY ? ns : 0;
}

/* The first sample of the iteration that ends with sample `last`. An iteration lasts its nominal time, and then until
 * its operation ends. It begins after a pause if there is one at about that time. */
static unsigned find_start(const int64_t *times, unsigned last, double nominal_ns, double op_ns) {
    unsigned start = last;
    while (start > 0 && (double)(times[last] - times[start - 1]) <= nominal_ns)
        start--;
    double longest_ns = PAUSE_IN_MEAN_GAPS * nominal_ns / (last - start + 1);
    for (unsigned i = last; (double)(times[last] - times[i]) <= (1 + LENGTH_SLACK) * nominal_ns + op_ns; i--) {
        double gap_ns = i ? (double)(times[i] - times[i - 1]) : (double)INFINITY;
        if ((double)(times[last] - times[i]) >= (1 - LENGTH_SLACK) * nominal_ns && gap_ns > longest_ns) {
            longest_ns = gap_ns;
            start = i;
        }
        if (i == 0)
            break;
    }
    return start;
}

/* Without a pause to go by, each iteration may have been placed a sampling period early. The first one is cut short by
 * as much, so that it has nothing of the warm-up. */
static unsigned skip_doubtful(const int64_t *times, unsigned start, unsigned last, double periods) {
    double mean_gap_ns = (double)(times[last] - times[start]) / (last - start);
    if (start == 0 || (double)(times[start] - times[start - 1]) > PAUSE_IN_MEAN_GAPS * mean_gap_ns)
        return start;
    return start + (unsigned)fmin(periods, LENGTH_SLACK * (last - start));
}

/* Adds a window for each measured iteration, from the last one back. False if the samples do not fit the row. */
static bool place_fork(const struct timing *timing, const struct fork *fork, unsigned number, GArray *windows) {
    json_object *row = timing->row, *scores = doc_at(scores_by_fork(row), number - 1);
    double nominal_ns = time_of(row, "measurementTime"), threads = (double)MAX(doc_int(row, "threads"), 1);
    const int64_t *times = (const void *)fork->times->data;
    unsigned left = fork->times->len;
    for (size_t i = doc_length(scores); i-- > 0;) {
        if (left < WINDOW_SAMPLES_MIN)
            return false;
        double op_ns = op_ns_of(row, doc_at(scores, i));
        unsigned last = left - 1, start = find_start(times, last, nominal_ns, op_ns);
        if (left - start < WINDOW_SAMPLES_MIN || (double)(times[last] - times[start]) < nominal_ns / 2)
            return false;
        left = start;
        start = i ? start : skip_doubtful(times, start, last, threads * (double)(doc_length(scores) + 1));
        double ns = (double)(times[last] - times[start]);
        struct benchmark_window window = {timing->name, times[start], times[last] + 1,
                                          op_ns > 0 ? ns * threads / op_ns : 0, number};
        g_array_append_val(windows, window);
    }

    /* If the last samples are missing, the windows have moved into the warm-up, and too little of that is left. */
    double warmup_ns = doc_double(row, "warmupIterations") * time_of(row, "warmupTime");
    double slack_ns = LENGTH_SLACK * (warmup_ns + (double)doc_length(scores) * nominal_ns);
    return left < fork->times->len && (double)(times[left] - times[0]) >= warmup_ns - slack_ns;
}

/* Why a window's length and score do not give its operations; or NULL. */
static const char *why_uncounted(json_object *row, const struct fork *fork) {
    if (!is_loop_of(fork->loop, doc_string(row, "benchmark")))
        return "no operations, since the methods of a group share one score";
    if (fork->untimed > UNTIMED_SHARE_MAX * fork->times->len)
        return "no operations, since fixtures run around each invocation";
    double op_ns = op_ns_of(row, doc_get(doc_get(row, "primaryMetric"), "score"));
    return doc_is(row, "mode", "sample") && op_ns < SAMPLED_OP_MIN_NS
               ? "no operations, since sampled times under 1 us are mostly the clock's"
               : NULL;
}

/* `forks` are the row's own. Those that have no score come first, and are warm-up forks. */
static void place_row(struct timings *timings, const struct timing *timing, void *const *forks, unsigned count) {
    unsigned measured = (unsigned)doc_length(scores_by_fork(timing->row)), first_window = timings->windows->len;
    bool fits = count >= measured;
    const char *uncounted = NULL;
    for (unsigned i = 0; fits && i < measured; i++) {
        const struct fork *fork = forks[count - measured + i];
        fits = place_fork(timing, fork, i + 1, timings->windows);
        uncounted = uncounted ?: why_uncounted(timing->row, fork);
    }
    g_autoptr(GArray) unused = g_array_new(FALSE, FALSE, sizeof(struct benchmark_window));
    for (unsigned i = 0; fits && i < count - measured; i++)
        fits = place_fork(timing, forks[i], 1, unused);
    if (!fits) {
        g_array_set_size(timings->windows, first_window);
        timings_remark(timings, timing->name, "no phase, since the samples do not fit the forks and iterations");
    } else if (uncounted) {
        for (unsigned i = first_window; i < timings->windows->len; i++)
            g_array_index(timings->windows, struct benchmark_window, i).ops = 0;
        timings_remark(timings, timing->name, uncounted);
    }
}

static void add_to_list(GHashTable *lists, const char *key, void *item) {
    if (!g_hash_table_contains(lists, key))
        g_hash_table_insert(lists, g_strdup(key), g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(lists, key), item);
}

int timings_place_jmh(struct timings *timings, GArray *samples, GError **error) {
    if (!samples->len)
        return error_set(error, ENODATA, "no sample has a Java frame of JMH's measuring loops");
    g_autoptr(GArray) forks = find_forks(samples);
    g_autoptr(GHashTable) forks_by_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) rows_by_key =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    for (struct fork *fork = (void *)forks->data, *end = fork + forks->len; fork < end; fork++)
        add_to_list(forks_by_key, fork->key, fork);
    struct timing *all = (void *)timings->rows->data, *end = all + timings->rows->len;
    for (struct timing *timing = all; timing < end; timing++) {
        g_autofree char *key = key_of_row(timing->row);
        add_to_list(rows_by_key, key, timing);
    }

    /* JMH runs a benchmark's sets of parameters in the order of their rows, each with as many forks. */
    for (const struct timing *timing = all; timing < end; timing++) {
        g_autofree char *key = key_of_row(timing->row);
        GPtrArray *own = g_hash_table_lookup(forks_by_key, key), *rows = g_hash_table_lookup(rows_by_key, key);
        unsigned position = 0, each = own && own->len % rows->len == 0 ? own->len / rows->len : 0;
        g_ptr_array_find(rows, timing, &position);
        if (doc_is(timing->row, "mode", "ss") || !time_of(timing->row, "measurementTime"))
            timings_remark(timings, timing->name, "no phase, since single shots have no known length");
        else
            place_row(timings, timing, each ? own->pdata + (size_t)position * each : NULL, each);
    }
    return 0;
}
