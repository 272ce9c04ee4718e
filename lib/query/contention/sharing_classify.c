#include "query/contention/sharing_classify.h"

#include <math.h>

#include "base/order.h"
#include "query/contention/turn_taking.h"

/* Two samples are a pair if they are at most PAIR_PERIODS sampling periods apart. The number of pairs that independent
 * threads would give is estimated from the samples within HORIZON_PERIODS. */
#define PAIR_PERIODS 0.55
#define HORIZON_PERIODS 200
#define DEFICIT_SHARE 0.25
#define CLEAR_LACK_SHARE 0.6
#define CLEAR_LACK_DEVIATIONS 3.0
#define DEFICIT_EXPECTED_MIN 8.0
#define WORK_MAX 3e7

#define SELDOM_WRITTEN_SHARE 0.05
#define STALLED_WRITE_COST 2.0
#define HIDDEN_WRITE_COST 10.0
#define NEGLIGIBLE_SHARE 0.02

#define WATCHPOINT_HITS_PER_S 25000.0
#define WATCH_NEAR_NS (40 * NS_PER_MS)

#define HARDWARE_NEAR_NS (20 * NS_PER_MS)

#define SPREAD_NEAR_NS (20 * NS_PER_MS)
#define SPREAD_HORIZON_NS (2 * NS_PER_S)
#define COINCIDING_SHARE 0.5
#define LATE_LAG 0.56
#define LATE_DEVIATIONS 2.0
#define FOLLOWING_SHARE 0.5
#define SPREAD_LINES_MAX 65536.0

enum {
    LINES_PER_PAGE = 64,
    PAIRS_NEEDED = 3,
    WIDENING = 4,
    WIDE_PAIRS_NEEDED = 6,
    WATCH_BURSTS_NEEDED = 2,
    HARDWARE_PARTNERS_MAX = 16,
    SPREAD_PAIRS_NEEDED = 6,
    PAIRS_MAX = 1 << 18,
    DISTANCE_BINS = 26 /* powers of two, in nanoseconds */
};

#define FOR_EACH_LINE_SAMPLE(each, array)                                \
    for (const struct line_sample *(each) = (const void *)(array)->data; \
         (each) < (const struct line_sample *)(array)->data + (array)->len; (each)++)

static bool may_conflict(const struct line_sample *a, const struct line_sample *b) {
    return a->thread != b->thread && a->cpu != b->cpu && (a->written | b->written);
}

static GArray *pairs_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct sample_pair));
}

static void add_pair(GArray *pairs, const struct line_sample *a, const struct line_sample *b) {
    if (pairs->len < PAIRS_MAX)
        g_array_append_vals(pairs, &(struct sample_pair){a, b}, 1);
}

struct timing {
    GArray *pairs, *wide_pairs;
    double near[3], expected[3]; /* within the pair distance, and within two shorter ones */
    double lags;                 /* the sum of the pairs' distances, as shares of the longest possible */
};

static void timing_clear(struct timing *timing) {
    g_array_unref(timing->pairs);
    g_array_unref(timing->wide_pairs);
}

#define auto_timing __attribute__((cleanup(timing_clear)))

/* Counts pairs within a page, since a spread candidate has too few samples on any one line. */
static void count_pairs(const GArray *samples, struct timing *timing) {
    const struct line_sample *all = (const void *)samples->data, *end = all + samples->len;
    double work = 0;
    for (const struct line_sample *a = all; a < end; a++) {
        double period_ns = (double)a->period_ns, horizon_ns = HORIZON_PERIODS * period_ns;
        const double limits_ns[] = {PAIR_PERIODS * period_ns, MIN(100e3, period_ns / 4), MIN(200e3, period_ns / 3)};
        if (work > WORK_MAX * (double)(a - all + 1) / samples->len)
            continue;
        for (const struct line_sample *b = a + 1; b < end && (double)(b->time_ns - a->time_ns) < horizon_ns; b++) {
            work++;
            if (!may_conflict(a, b) || a->line / LINES_PER_PAGE != b->line / LINES_PER_PAGE)
                continue;
            for (size_t i = 0; i < G_N_ELEMENTS(limits_ns); i++) {
                timing->near[i] += (double)(b->time_ns - a->time_ns) <= limits_ns[i];
                timing->expected[i] += limits_ns[i] / horizon_ns;
            }
            if ((double)(b->time_ns - a->time_ns) <= limits_ns[0]) {
                add_pair(timing->pairs, a, b);
                timing->lags += (double)(b->time_ns - a->time_ns) / limits_ns[0];
            }
            if ((double)(b->time_ns - a->time_ns) <= WIDENING * limits_ns[0])
                add_pair(timing->wide_pairs, a, b);
        }
    }
}

static bool has_deficit(const struct timing *timing, size_t distance, double share) {
    double expected = timing->expected[distance], lack = expected - timing->near[distance];
    return expected >= DEFICIT_EXPECTED_MIN &&
           (timing->near[distance] < share * expected ||
            (lack > CLEAR_LACK_SHARE * expected && lack > CLEAR_LACK_DEVIATIONS * sqrt(expected)));
}

/* Threads that alternate give far fewer pairs than independent ones. */
static bool threads_alternate(const struct timing *timing) {
    return has_deficit(timing, 0, DEFICIT_SHARE) || has_deficit(timing, 1, DEFICIT_SHARE) ||
           has_deficit(timing, 2, DEFICIT_SHARE);
}

/* The distances of independent threads' pairs are uniform, with a mean of 1/2 and a variance of 1/12. Data that is
 * handed over about once a period has as many pairs, but few near ones. */
static bool pairs_come_late(const struct timing *timing) {
    double count = timing->near[0];
    return timing->lags > LATE_LAG * count && timing->lags - count / 2 > LATE_DEVIATIONS * sqrt(count / 12);
}

/* A line with a few percent of the time expects only a few pairs, and may get under three by chance. */
static void widen_if_few(struct timing *timing) {
    if (timing->pairs->len < PAIRS_NEEDED && timing->wide_pairs->len >= WIDE_PAIRS_NEEDED &&
        2 * (double)timing->wide_pairs->len >= WIDENING * timing->expected[0])
        g_array_append_vals(g_array_set_size(timing->pairs, 0), timing->wide_pairs->data, timing->wide_pairs->len);
}

static bool is_fast_writer(const struct line_sample *watched) {
    return watched->hits * (double)NS_PER_S >= WATCHPOINT_HITS_PER_S * (double)watched->period_ns;
}

/* Adds the conflicts of fast writers with other threads, and returns the number of watchpoint bursts that had any. */
static unsigned count_watched(const struct candidate_line *candidate, GArray *pairs) {
    unsigned bursts = 0;
    int64_t counted_ns = INT64_MIN;
    FOR_EACH_LINE_SAMPLE (writer, candidate->line_samples[METHOD_WATCH]) {
        unsigned before = pairs->len;
        for (enum method method = 0; method < METHOD_COUNT && is_fast_writer(writer); method++)
            FOR_EACH_LINE_SAMPLE (other, candidate->line_samples[method])
                if (ABS(other->time_ns - writer->time_ns) < WATCH_NEAR_NS && may_conflict(writer, other) &&
                    (method != METHOD_WATCH || is_fast_writer(other)))
                    add_pair(pairs, writer, other);
        if (pairs->len > before && writer->time_ns > counted_ns + 2 * WATCH_NEAR_NS) {
            counted_ns = writer->time_ns;
            bursts++;
        }
    }
    return bursts;
}

/* Readers lose about as much as the writes take, however long they spend at a line that they find in their cache. A
 * write that did not stall takes far less time than it costs them. */
static bool is_seldom_written(const struct candidate_line *candidate) {
    const GArray *samples = candidate->line_samples[METHOD_TIMER];
    double writes = 0, cost = 0;
    FOR_EACH_LINE_SAMPLE (sample, samples) {
        writes += sample->written != 0;
        cost += !sample->written ? 0 : sample->atomic && sample->stalled ? STALLED_WRITE_COST : HIDDEN_WRITE_COST;
    }
    return writes < SELDOM_WRITTEN_SHARE * samples->len && cost < NEGLIGIBLE_SHARE * (double)candidate->process_samples;
}

static bool has_atomics(const struct candidate_line *candidate) {
    FOR_EACH_LINE_SAMPLE (sample, candidate->line_samples[METHOD_TIMER])
        if (sample->atomic || sample->is_pending)
            return true;
    return false;
}

static struct sharing_result classify_by_timer(const struct candidate_line *candidate, struct timing *timing) {
    widen_if_few(timing);
    if (timing->pairs->len >= PAIRS_NEEDED && candidate->is_hot && !is_seldom_written(candidate)) {
        enum sharing kind = sharing_kind_of_line(candidate, timing->pairs);
        /* Plain accesses to the same bytes are what a buffer has that is handed over. */
        bool may_be_turns =
            kind != SHARING_FALSE && timing->expected[2] < DEFICIT_EXPECTED_MIN && !has_atomics(candidate);
        return (struct sharing_result){may_be_turns ? SHARING_UNSURE : kind, METHOD_TIMER, timing->pairs->len, 1};
    }
    g_autoptr(GArray) pairs = g_array_copy(timing->pairs);
    if (count_watched(candidate, pairs) >= WATCH_BURSTS_NEEDED)
        return (struct sharing_result){sharing_kind_of_line(candidate, pairs), METHOD_WATCH, timing->pairs->len, 1};
    return (struct sharing_result){candidate->is_hot && timing->pairs->len > 0 ? SHARING_UNSURE : SHARING_NONE};
}

/* The nearest sample to that at `index` from another thread on another CPU, with a HITM if `wants_hitm`; or NULL. */
static const struct line_sample *find_partner(const struct candidate_line *candidate, const GArray *samples,
                                              unsigned index, bool wants_hitm) {
    const struct line_sample *all = (const void *)samples->data, *own = &all[index];
    for (unsigned distance = 1; distance <= HARDWARE_PARTNERS_MAX; distance++) {
        for (const unsigned *at = (const unsigned[]){index - distance, index + distance}, *end = at + 2; at < end;
             at++) {
            const struct line_sample *other = *at < samples->len ? &all[*at] : own;
            if (other->thread != own->thread && (other->cpu != own->cpu || candidate->lacks_cpus) &&
                ABS(other->time_ns - own->time_ns) <= HARDWARE_NEAR_NS && (other->hits || !wants_hitm))
                return other;
        }
    }
    return NULL;
}

/* A HITM alone proves nothing: AMD reports one for a thread's own data in the shared cache. So this also needs several
 * writes with a partner, and not all with the same one. If no write was sampled, it needs pairs of HITMs. */
static struct sharing_result classify_by_hardware(const struct candidate_line *candidate) {
    const GArray *by_timer = candidate->line_samples[METHOD_TIMER];
    g_autoptr(GArray) samples = g_array_copy(candidate->line_samples[METHOD_HARDWARE]);
    g_array_sort(g_array_append_vals(samples, by_timer->data, by_timer->len), line_sample_compare_times);
    g_autoptr(GArray) pairs = pairs_new();
    const struct line_sample *first_partner = NULL;
    bool has_two_partners = false, has_writes = false;
    int64_t paired_hitm = 0;
    for (unsigned i = 0; i < samples->len; i++) {
        const struct line_sample *sample = &g_array_index(samples, struct line_sample, i);
        const struct line_sample *partner = sample->written ? find_partner(candidate, samples, i, false) : NULL;
        has_writes |= sample->written != 0;
        if (partner) {
            first_partner = first_partner ?: partner;
            has_two_partners |= partner != first_partner;
            add_pair(pairs, sample, partner);
        }
        paired_hitm += sample->hits && find_partner(candidate, samples, i, true);
    }
    if (pairs->len >= PAIRS_NEEDED && has_two_partners)
        return (struct sharing_result){sharing_kind_of_line(candidate, pairs), METHOD_HARDWARE, pairs->len, 1};
    if (!has_writes && paired_hitm / 2 >= PAIRS_NEEDED)
        return (struct sharing_result){SHARING_UNKNOWN_KIND, METHOD_HARDWARE, paired_hitm / 2, 1};
    return (struct sharing_result){SHARING_NONE};
}

/* Hardware samples can add a line, but not one that the timer method vetoed: alternating threads have HITMs too. */
static struct sharing_result classify_line(const struct candidate_line *candidate) {
    auto_timing struct timing timing = {pairs_new(), pairs_new()};
    count_pairs(candidate->line_samples[METHOD_TIMER], &timing);
    if (threads_alternate(&timing) || threads_take_short_turns(candidate))
        return (struct sharing_result){SHARING_NONE};
    struct sharing_result by_timer = classify_by_timer(candidate, &timing);
    if (by_timer.sharing > SHARING_UNSURE || !candidate->has_hitm_evidence)
        return by_timer;
    struct sharing_result by_hardware = classify_by_hardware(candidate);
    return by_hardware.sharing ? by_hardware : by_timer;
}

static int compare_by_line(const void *left, const void *right) {
    const struct line_sample *a = left, *b = right;
    return ORDER_OF(a->line, b->line) ?: ORDER_OF(a->time_ns, b->time_ns);
}

/* How many pairs of samples hit the same line, and how many of those within SPREAD_NEAR_NS. */
struct collisions {
    double all, near;
};

/* Threads that move from line to line together are on one line most often at the same moment. If one follows the other,
 * as through the objects of a bump allocator, they are so only some time apart. Lists the pairs within a period. */
static bool one_follows_the_other(const GArray *samples, GArray *pairs) {
    double trials[DISTANCE_BINS] = {0}, hits[DISTANCE_BINS] = {0}, work = 0, peak = 0;
    const struct line_sample *all = (const void *)samples->data, *end = all + samples->len;
    for (const struct line_sample *a = all; a < end; a++) {
        bool has_time = work <= WORK_MAX * (double)(a - all + 1) / samples->len;
        for (const struct line_sample *b = a + 1; has_time && b < end && b->time_ns - a->time_ns < SPREAD_NEAR_NS;
             b++) {
            work++;
            if (!may_conflict(a, b))
                continue;
            trials[g_bit_storage((gulong)(b->time_ns - a->time_ns))]++;
            hits[g_bit_storage((gulong)(b->time_ns - a->time_ns))] += a->line == b->line;
            if ((double)(b->time_ns - a->time_ns) <= PAIR_PERIODS * (double)a->period_ns)
                add_pair(pairs, a, b);
        }
    }
    unsigned peak_bin = 0;
    for (unsigned bin = 0; bin < DISTANCE_BINS; bin++) {
        double least_rate = (hits[bin] - 2 * sqrt(hits[bin])) / MAX(trials[bin], 1);
        peak_bin = least_rate > peak ? bin : peak_bin;
        peak = MAX(peak, least_rate);
    }
    double expected = 0, observed = 0;
    for (unsigned bin = 0; bin + 2 <= peak_bin && (bin + 2 < peak_bin || expected < DEFICIT_EXPECTED_MIN); bin++) {
        expected += peak * trials[bin];
        observed += hits[bin];
    }
    return expected >= DEFICIT_EXPECTED_MIN / 2 && observed < FOLLOWING_SHARE * expected;
}

/* Two threads that pick among N lines collide once in N tries, as does one thread with itself. */
static struct sharing_result classify_spread(const struct candidate_line *candidate) {
    const GArray *in_time = candidate->line_samples[METHOD_TIMER];
    g_autoptr(GArray) samples = g_array_copy((GArray *)in_time);
    g_array_sort(samples, compare_by_line);
    g_autoptr(GArray) on_one_line = pairs_new(), simultaneous = pairs_new();
    struct collisions own = {0}, across = {0};
    double all_collisions = 0, count = samples->len;
    const struct line_sample *end = (const struct line_sample *)samples->data + samples->len;
    FOR_EACH_LINE_SAMPLE (a, samples) {
        for (const struct line_sample *b = a + 1;
             b < end && b->line == a->line && b->time_ns - a->time_ns < SPREAD_HORIZON_NS; b++) {
            struct collisions *kind = a->thread == b->thread ? &own
                                      : may_conflict(a, b)   ? &across
                                                             : &(struct collisions){0};
            kind->all++;
            if (kind == &across)
                add_pair(on_one_line, a, b);
            kind->near += b->time_ns - a->time_ns < SPREAD_NEAR_NS;
            all_collisions++;
        }
    }
    if (across.near < SPREAD_PAIRS_NEEDED)
        return (struct sharing_result){SHARING_NONE};
    /* The share of all pairs of points in time that lie within each distance. */
    double span_ns = (double)(g_array_index(in_time, struct line_sample, in_time->len - 1).time_ns -
                              g_array_index(in_time, struct line_sample, 0).time_ns);
    double within_horizon = 1 - pow(1 - MIN((double)SPREAD_HORIZON_NS / span_ns, 1), 2);
    double within_near = 1 - pow(1 - MIN((double)SPREAD_NEAR_NS / span_ns, 1), 2);
    double lines = count * (count - 1) / 2 * within_horizon / all_collisions;
    bool alternate = across.near < DEFICIT_SHARE * across.all * within_near / within_horizon ||
                     across.near < DEFICIT_SHARE * own.near;
    auto_timing struct timing timing = {pairs_new(), pairs_new()};
    count_pairs(in_time, &timing);
    if (lines > SPREAD_LINES_MAX || alternate || threads_alternate(&timing) ||
        one_follows_the_other(in_time, simultaneous))
        return (struct sharing_result){SHARING_NONE};
    /* Threads that swap their elements often meet at the same bytes of a line, but never at one moment at one offset.
     */
    enum sharing kind =
        sharing_kind_of_spread(simultaneous) == SHARING_FALSE ? SHARING_FALSE : sharing_kind_of_spread(on_one_line);
    /* Handed-over data is also used at the same bytes, so true sharing needs proof that the accesses coincide. */
    widen_if_few(&timing);
    if (kind != SHARING_FALSE && (timing.pairs->len < PAIRS_NEEDED ||
                                  timing.near[0] < COINCIDING_SHARE * timing.expected[0] || pairs_come_late(&timing)))
        return (struct sharing_result){SHARING_UNSURE};
    return (struct sharing_result){kind, METHOD_TIMER, (int64_t)across.near, llround(lines)};
}

struct sharing_result sharing_classify(const struct candidate_line *candidate) {
    return (candidate->is_spread ? classify_spread : classify_line)(candidate);
}

bool sharing_is_by_turns(const GArray *samples) {
    auto_timing struct timing timing = {pairs_new(), pairs_new()};
    count_pairs(samples, &timing);
    return threads_alternate(&timing);
}
