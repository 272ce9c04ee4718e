#include "query/contention/sharing_classify.h"

#include <math.h>

#include "base/order.h"

/* Two samples are a pair if they are at most PAIR_PERIODS sampling periods apart. The number of pairs that independent
 * threads would give is estimated from the samples within HORIZON_PERIODS. */
#define PAIR_PERIODS 0.55
#define HORIZON_PERIODS 200
#define DEFICIT_SHARE 0.25
#define MILD_DEFICIT_SHARE 0.7
#define DEFICIT_EXPECTED_MIN 8.0
#define WORK_MAX 3e7

#define WATCHPOINT_HITS_PER_S 25000.0
#define WATCH_NEAR_NS (40 * NS_PER_MS)

#define HARDWARE_NEAR_NS (20 * NS_PER_MS)

#define SPREAD_NEAR_NS (20 * NS_PER_MS)
#define SPREAD_HORIZON_NS (2 * NS_PER_S)
#define COINCIDING_SHARE 0.5
#define LATE_LAG 0.56
#define LATE_DEVIATIONS 2.0
#define APART_SHARE 0.01
#define SPREAD_LINES_MAX 65536.0

enum {
    LINES_PER_PAGE = 64,
    PAIRS_NEEDED = 3,
    WIDENING = 4,
    WIDE_PAIRS_NEEDED = 6,
    WATCH_BURSTS_NEEDED = 2,
    HARDWARE_PARTNERS_MAX = 16,
    SPREAD_PAIRS_NEEDED = 6,
};

#define FOR_EACH_LINE_SAMPLE(each, array)                                \
    for (const struct line_sample *(each) = (const void *)(array)->data; \
         (each) < (const struct line_sample *)(array)->data + (array)->len; (each)++)

/* The bytes that each thread was ever seen to write, a word for each in `masks`. */
struct writers {
    struct u128_map numbers;
    GArray *masks;
};

/* Counts of the pairs of samples that could take the line from each other. */
struct conflicts {
    int64_t all, on_same_bytes;
    int64_t of_writers, of_writers_apart;
};

static void add_writers(struct writers *writers, const GArray *samples) {
    FOR_EACH_LINE_SAMPLE (sample, samples) {
        uint32_t *number = u128_map_at(&writers->numbers, sample->thread, 0);
        *number = *number ?: g_array_set_size(writers->masks, writers->masks->len + 1)->len;
        g_array_index(writers->masks, uint64_t, *number - 1) |= sample->written;
    }
}

static uint64_t written_by(const struct writers *writers, const struct line_sample *sample) {
    return g_array_index(writers->masks, uint64_t, u128_map_get(&writers->numbers, sample->thread, 0) - 1);
}

static bool may_conflict(const struct line_sample *a, const struct line_sample *b) {
    return a->thread != b->thread && a->cpu != b->cpu && (a->written | b->written);
}

/* A lock and its data are different bytes, but every thread writes both. So all of a thread's writes count. */
static void add_conflict(struct conflicts *conflicts, const struct writers *writers, const struct line_sample *a,
                         const struct line_sample *b) {
    uint64_t by_a = written_by(writers, a), by_b = written_by(writers, b);
    conflicts->all++;
    conflicts->on_same_bytes += ((a->read | a->written) & by_b) || ((b->read | b->written) & by_a);
    conflicts->of_writers += a->written && b->written;
    conflicts->of_writers_apart += a->written && b->written && !(a->written & by_b) && !(b->written & by_a);
}

/* Writers that each keep to their own bytes are false sharing, even if each also reads the other's. */
static enum sharing kind_of(const struct conflicts *conflicts) {
    bool writers_are_apart =
        conflicts->of_writers_apart >= PAIRS_NEEDED && 2 * conflicts->of_writers_apart > conflicts->of_writers;
    return 2 * conflicts->on_same_bytes > conflicts->all && !writers_are_apart ? SHARING_TRUE : SHARING_FALSE;
}

struct timing {
    struct conflicts pairs;
    struct conflicts wide_pairs;
    double near[3], expected[3]; /* within the pair distance, and within two shorter ones */
    double lags;                 /* the sum of the pairs' distances, as shares of the longest possible */
};

/* Counts pairs within a page, since a spread candidate has too few samples on any one line. */
static void count_pairs(const GArray *samples, const struct writers *writers, struct timing *timing) {
    const struct line_sample *all = (const void *)samples->data, *end = all + samples->len;
    double work = 0;
    for (const struct line_sample *a = all; a < end; a++) {
        double period_ns = (double)a->period_ns, horizon_ns = HORIZON_PERIODS * period_ns;
        const double limits_ns[] = {PAIR_PERIODS * period_ns, MIN(100e3, period_ns / 4), MIN(20e3, period_ns / 16)};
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
                add_conflict(&timing->pairs, writers, a, b);
                timing->lags += (double)(b->time_ns - a->time_ns) / limits_ns[0];
            }
            if ((double)(b->time_ns - a->time_ns) <= WIDENING * limits_ns[0])
                add_conflict(&timing->wide_pairs, writers, a, b);
        }
    }
}

static bool has_deficit(const struct timing *timing, size_t distance, double share) {
    return timing->expected[distance] >= DEFICIT_EXPECTED_MIN &&
           timing->near[distance] < share * timing->expected[distance];
}

/* Threads that alternate give far fewer pairs than independent ones. A deficit at the shortest distance alone is not
 * enough: one thread is then still in its sample's interrupt, and the other has the line to itself. */
static bool threads_alternate(const struct timing *timing) {
    return has_deficit(timing, 0, DEFICIT_SHARE) || has_deficit(timing, 1, DEFICIT_SHARE) ||
           (has_deficit(timing, 2, DEFICIT_SHARE) && has_deficit(timing, 1, MILD_DEFICIT_SHARE));
}

/* The distances of independent threads' pairs are uniform, with a mean of 1/2 and a variance of 1/12. Data that is
 * handed over about once a period has as many pairs, but few near ones. */
static bool pairs_come_late(const struct timing *timing) {
    double count = timing->near[0];
    return timing->lags > LATE_LAG * count && timing->lags - count / 2 > LATE_DEVIATIONS * sqrt(count / 12);
}

/* A line with a few percent of the time expects only a few pairs, and may get under three by chance. */
static void widen_if_few(struct timing *timing) {
    if (timing->pairs.all < PAIRS_NEEDED && timing->wide_pairs.all >= WIDE_PAIRS_NEEDED &&
        2 * (double)timing->wide_pairs.all >= WIDENING * timing->expected[0])
        timing->pairs = timing->wide_pairs;
}

static bool is_fast_writer(const struct line_sample *watched) {
    return watched->hits * (double)NS_PER_S >= WATCHPOINT_HITS_PER_S * (double)watched->period_ns;
}

/* Adds the conflicts of fast writers with other threads, and returns the number of watchpoint bursts that had any. */
static unsigned count_watched(const struct candidate_line *candidate, const struct writers *writers,
                              struct conflicts *conflicts) {
    unsigned bursts = 0;
    int64_t counted_ns = INT64_MIN;
    FOR_EACH_LINE_SAMPLE (writer, candidate->line_samples[METHOD_WATCH]) {
        int64_t before = conflicts->all;
        for (enum method method = 0; method < METHOD_COUNT && is_fast_writer(writer); method++)
            FOR_EACH_LINE_SAMPLE (other, candidate->line_samples[method])
                if (ABS(other->time_ns - writer->time_ns) < WATCH_NEAR_NS && may_conflict(writer, other) &&
                    (method != METHOD_WATCH || is_fast_writer(other)))
                    add_conflict(conflicts, writers, writer, other);
        if (conflicts->all > before && writer->time_ns > counted_ns + 2 * WATCH_NEAR_NS) {
            counted_ns = writer->time_ns;
            bursts++;
        }
    }
    return bursts;
}

static struct sharing_result classify_by_timer(const struct candidate_line *candidate, const struct writers *writers,
                                               struct timing timing) {
    widen_if_few(&timing);
    struct conflicts conflicts = timing.pairs;
    bool is_watched = count_watched(candidate, writers, &conflicts) >= WATCH_BURSTS_NEEDED;
    bool is_sampled = timing.pairs.all >= PAIRS_NEEDED && candidate->is_hot;
    if (is_watched || is_sampled)
        return (struct sharing_result){kind_of(is_sampled ? &timing.pairs : &conflicts),
                                       is_sampled ? METHOD_TIMER : METHOD_WATCH, timing.pairs.all, 1};
    return (struct sharing_result){candidate->is_hot && timing.pairs.all > 0 ? SHARING_UNSURE : SHARING_NONE};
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
static struct sharing_result classify_by_hardware(const struct candidate_line *candidate,
                                                  const struct writers *writers) {
    const GArray *by_timer = candidate->line_samples[METHOD_TIMER];
    g_autoptr(GArray) samples = g_array_copy(candidate->line_samples[METHOD_HARDWARE]);
    g_array_sort(g_array_append_vals(samples, by_timer->data, by_timer->len), line_sample_compare_times);
    struct conflicts conflicts = {0};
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
            add_conflict(&conflicts, writers, sample, partner);
        }
        paired_hitm += sample->hits && find_partner(candidate, samples, i, true);
    }
    if (conflicts.all >= PAIRS_NEEDED && has_two_partners)
        return (struct sharing_result){kind_of(&conflicts), METHOD_HARDWARE, conflicts.all, 1};
    if (!has_writes && paired_hitm / 2 >= PAIRS_NEEDED)
        return (struct sharing_result){SHARING_UNKNOWN_KIND, METHOD_HARDWARE, paired_hitm / 2, 1};
    return (struct sharing_result){SHARING_NONE};
}

/* Hardware samples can add a line, but not one that the timer method vetoed: alternating threads have HITMs too. */
static struct sharing_result classify_line(const struct candidate_line *candidate, const struct writers *writers) {
    struct timing timing = {0};
    count_pairs(candidate->line_samples[METHOD_TIMER], writers, &timing);
    if (threads_alternate(&timing))
        return (struct sharing_result){SHARING_NONE};
    struct sharing_result by_timer = classify_by_timer(candidate, writers, timing);
    if (by_timer.sharing > SHARING_UNSURE || !candidate->has_hitm_evidence)
        return by_timer;
    struct sharing_result by_hardware = classify_by_hardware(candidate, writers);
    return by_hardware.sharing ? by_hardware : by_timer;
}

static int compare_by_line(const void *left, const void *right) {
    const struct line_sample *a = left, *b = right;
    return ORDER_OF(a->line, b->line) ?: ORDER_OF(a->time_ns, b->time_ns);
}

/* How many pairs of samples hit the same line, the same bytes of it, and within SPREAD_NEAR_NS. */
struct collisions {
    double all, on_same_bytes, near;
};

/* Two threads that pick among N lines collide once in N tries, as does one thread with itself. In false sharing, a
 * thread's samples hit the same bytes as its own far more often than those of another thread. */
static struct sharing_result classify_spread(const struct candidate_line *candidate, const struct writers *writers) {
    const GArray *in_time = candidate->line_samples[METHOD_TIMER];
    g_autoptr(GArray) samples = g_array_copy((GArray *)in_time);
    g_array_sort(samples, compare_by_line);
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
            kind->on_same_bytes += ((a->read | a->written) & (b->read | b->written)) != 0;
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
    struct timing timing = {0};
    count_pairs(in_time, writers, &timing);
    if (lines > SPREAD_LINES_MAX || alternate || threads_alternate(&timing))
        return (struct sharing_result){SHARING_NONE};
    double expected = own.all ? across.all * own.on_same_bytes / own.all : 0;
    bool apart = expected >= DEFICIT_EXPECTED_MIN && across.on_same_bytes < APART_SHARE * expected;
    /* Handed-over data is also used at the same bytes, so true sharing needs proof that the accesses coincide. */
    widen_if_few(&timing);
    if (!apart && (timing.pairs.all < PAIRS_NEEDED || timing.near[0] < COINCIDING_SHARE * timing.expected[0] ||
                   pairs_come_late(&timing)))
        return (struct sharing_result){SHARING_UNSURE};
    return (struct sharing_result){apart ? SHARING_FALSE : SHARING_TRUE, METHOD_TIMER, (int64_t)across.near,
                                   llround(lines)};
}

struct sharing_result sharing_classify(const struct candidate_line *candidate) {
    struct writers writers = {.masks = g_array_new(FALSE, TRUE, sizeof(uint64_t))};
    for (enum method method = 0; method < METHOD_COUNT; method++)
        add_writers(&writers, candidate->line_samples[method]);
    struct sharing_result result = (candidate->is_spread ? classify_spread : classify_line)(candidate, &writers);
    u128_map_clear(&writers.numbers);
    g_array_unref(writers.masks);
    return result;
}

const char *sharing_kind_name(enum sharing sharing) {
    return sharing == SHARING_FALSE ? "false" : sharing == SHARING_TRUE ? "true" : NULL;
}
