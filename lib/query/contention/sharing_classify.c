#include "query/contention/sharing_classify.h"
#include "base/u128_map.h"

#include <math.h>

/* Two samples are a pair if they are at most this many periods apart. Independence is judged from the horizon. */
#define PAIR_PERIODS 0.55
#define HORIZON_PERIODS 200
#define VETO_SHARE 0.25
#define THINNED_SHARE 0.7
#define VETO_EXPECTED 8.0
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
    WATCH_WINDOWS_NEEDED = 2,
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

/* Pairs of visits that could take the line from each other. */
struct conflicts {
    int64_t all, on_same_bytes;
    int64_t of_writers, of_writers_apart;
};

static void add_writers(struct writers *writers, const GArray *line_samples) {
    FOR_EACH_LINE_SAMPLE (line_sample, line_samples) {
        uint32_t *number = u128_map_at(&writers->numbers, line_sample->thread, 0);
        *number = *number ?: g_array_set_size(writers->masks, writers->masks->len + 1)->len;
        g_array_index(writers->masks, uint64_t, *number - 1) |= line_sample->written;
    }
}

static uint64_t written_by(const struct writers *writers, const struct line_sample *line_sample) {
    return g_array_index(writers->masks, uint64_t, u128_map_get(&writers->numbers, line_sample->thread, 0) - 1);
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

/* Writers that each keep to their own bytes are worth parting, even if each also reads the other's. */
static enum sharing kind_of(const struct conflicts *conflicts) {
    bool writers_are_apart =
        conflicts->of_writers_apart >= PAIRS_NEEDED && 2 * conflicts->of_writers_apart > conflicts->of_writers;
    return 2 * conflicts->on_same_bytes > conflicts->all && !writers_are_apart ? SHARING_TRUE : SHARING_FALSE;
}

struct timing {
    struct conflicts pairs;
    struct conflicts wide_pairs;
    double near[3], expected[3]; /* within a pair's distance, and within two shorter ones */
    double lags;                 /* the sum of the pairs' distances, as shares of the longest possible */
};

/* Where sharing is spread, visits to one line are too rare to time, but those to one page are not. */
static void time_line_samples(const GArray *line_samples, const struct writers *writers, struct timing *timing) {
    const struct line_sample *all = (const void *)line_samples->data, *end = all + line_samples->len;
    double work = 0;
    for (const struct line_sample *a = all; a < end; a++) {
        double period_ns = (double)a->period_ns, horizon_ns = HORIZON_PERIODS * period_ns;
        const double limits_ns[] = {PAIR_PERIODS * period_ns, MIN(100e3, period_ns / 4), MIN(20e3, period_ns / 16)};
        if (work > WORK_MAX * (double)(a - all + 1) / line_samples->len)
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

static bool falls_short(const struct timing *timing, size_t distance, double share) {
    return timing->expected[distance] >= VETO_EXPECTED && timing->near[distance] < share * timing->expected[distance];
}

/* Threads that take turns meet far less often than independent ones would. At the shortest distance that is not
 * enough: one thread is still in its sample's interrupt, and so the other has the line to itself. */
static bool is_vetoed(const struct timing *timing) {
    return falls_short(timing, 0, VETO_SHARE) || falls_short(timing, 1, VETO_SHARE) ||
           (falls_short(timing, 2, VETO_SHARE) && falls_short(timing, 1, THINNED_SHARE));
}

/* The distances of independent threads' pairs are uniform, with a mean of 1/2 and a variance of 1/12. Data that is
 * handed over about once a period has as many pairs, but few near ones. */
static bool pairs_come_late(const struct timing *timing) {
    double count = timing->near[0];
    return timing->lags > LATE_LAG * count && timing->lags - count / 2 > LATE_DEVIATIONS * sqrt(count / 12);
}

/* A line that takes a few percent expects a handful of pairs, and gets under three by chance. */
static void widen_if_few(struct timing *timing) {
    if (timing->pairs.all < PAIRS_NEEDED && timing->wide_pairs.all >= WIDE_PAIRS_NEEDED &&
        2 * (double)timing->wide_pairs.all >= WIDENING * timing->expected[0])
        timing->pairs = timing->wide_pairs;
}

static bool is_fast_writer(const struct line_sample *watched) {
    return watched->hits * (double)NS_PER_S >= WATCHPOINT_HITS_PER_S * (double)watched->period_ns;
}

/* Returns in how many windows a fast writer had company, and adds those conflicts. */
static unsigned count_watched(const struct candidate_line *candidate, const struct writers *writers,
                              struct conflicts *conflicts) {
    unsigned windows = 0;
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
            windows++;
        }
    }
    return windows;
}

static struct sharing_result judge_by_timer(const struct candidate_line *candidate, const struct writers *writers,
                                            struct timing timing) {
    widen_if_few(&timing);
    struct conflicts conflicts = timing.pairs;
    bool is_watched = count_watched(candidate, writers, &conflicts) >= WATCH_WINDOWS_NEEDED;
    bool is_sampled = timing.pairs.all >= PAIRS_NEEDED && candidate->is_hot;
    if (is_watched || is_sampled)
        return (struct sharing_result){kind_of(is_sampled ? &timing.pairs : &conflicts),
                                       is_sampled ? METHOD_TIMER : METHOD_WATCH, timing.pairs.all, 1};
    return (struct sharing_result){candidate->is_hot && timing.pairs.all > 0 ? SHARING_UNSURE : SHARING_NONE};
}

static int compare_by_time(const void *left, const void *right) {
    const struct line_sample *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* Of the visits near one in time, the first that is of another thread on another core, and has a HITM if that is asked.
 */
static const struct line_sample *find_partner(const struct candidate_line *candidate, const GArray *line_samples,
                                              unsigned index, bool wants_hitm) {
    const struct line_sample *all = (const void *)line_samples->data, *own = &all[index];
    for (unsigned distance = 1; distance <= HARDWARE_PARTNERS_MAX; distance++) {
        for (const unsigned *at = (const unsigned[]){index - distance, index + distance}, *end = at + 2; at < end;
             at++) {
            const struct line_sample *other = *at < line_samples->len ? &all[*at] : own;
            if (other->thread != own->thread && (other->cpu != own->cpu || candidate->lacks_cpus) &&
                ABS(other->time_ns - own->time_ns) <= HARDWARE_NEAR_NS && (other->hits || !wants_hitm))
                return other;
        }
    }
    return NULL;
}

/* A HITM alone proves nothing: AMD reports one for a thread's own data in the shared cache. It takes pairs too, each
 * with a write of its own, not all with one access. Where no write was sampled, they
 * are pairs of HITMs. */
static struct sharing_result judge_by_hardware(const struct candidate_line *candidate, const struct writers *writers) {
    const GArray *by_timer = candidate->line_samples[METHOD_TIMER];
    g_autoptr(GArray) line_samples = g_array_copy(candidate->line_samples[METHOD_HARDWARE]);
    g_array_sort(g_array_append_vals(line_samples, by_timer->data, by_timer->len), compare_by_time);
    struct conflicts conflicts = {0};
    const struct line_sample *first_partner = NULL;
    bool has_two_partners = false;
    int64_t paired_hitm = 0;
    bool has_writes = false;
    for (unsigned i = 0; i < line_samples->len; i++) {
        const struct line_sample *line_sample = &g_array_index(line_samples, struct line_sample, i);
        const struct line_sample *partner =
            line_sample->written ? find_partner(candidate, line_samples, i, false) : NULL;
        has_writes |= line_sample->written != 0;
        if (partner) {
            first_partner = first_partner ?: partner;
            has_two_partners |= partner != first_partner;
            add_conflict(&conflicts, writers, line_sample, partner);
        }
        paired_hitm += line_sample->hits && find_partner(candidate, line_samples, i, true);
    }
    if (conflicts.all >= PAIRS_NEEDED && has_two_partners)
        return (struct sharing_result){kind_of(&conflicts), METHOD_HARDWARE, conflicts.all, 1};
    if (!has_writes && paired_hitm / 2 >= PAIRS_NEEDED)
        return (struct sharing_result){SHARING_UNKNOWN_KIND, METHOD_HARDWARE, paired_hitm / 2, 1};
    return (struct sharing_result){SHARING_NONE};
}

/* The hardware adds to what the timer finds, but threads that the timer saw take turns have HITMs too. */
static struct sharing_result judge_line(const struct candidate_line *candidate, const struct writers *writers) {
    struct timing timing = {0};
    time_line_samples(candidate->line_samples[METHOD_TIMER], writers, &timing);
    if (is_vetoed(&timing))
        return (struct sharing_result){SHARING_NONE};
    struct sharing_result by_timer = judge_by_timer(candidate, writers, timing);
    if (by_timer.sharing > SHARING_UNSURE || !candidate->has_hitm_evidence)
        return by_timer;
    struct sharing_result by_hardware = judge_by_hardware(candidate, writers);
    return by_hardware.sharing ? by_hardware : by_timer;
}

static int compare_by_line(const void *left, const void *right) {
    const struct line_sample *a = left, *b = right;
    return (a->line > b->line) - (a->line < b->line) ?: (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

/* How often two visits hit one line, and one place in it. */
struct collisions {
    double all, on_same_bytes, near;
};

/* Two threads that pick among N lines collide once in N tries, as does one thread with itself. Where they share
 * lines but not bytes, a thread meets its own bytes far more often than the other's. */
static struct sharing_result judge_spread(const struct candidate_line *candidate, const struct writers *writers) {
    const GArray *in_time = candidate->line_samples[METHOD_TIMER];
    g_autoptr(GArray) line_samples = g_array_copy((GArray *)in_time);
    g_array_sort(line_samples, compare_by_line);
    struct collisions own = {0}, across = {0};
    double any_time = 0, count = line_samples->len;
    const struct line_sample *end = (const struct line_sample *)line_samples->data + line_samples->len;
    FOR_EACH_LINE_SAMPLE (a, line_samples) {
        for (const struct line_sample *b = a + 1;
             b < end && b->line == a->line && b->time_ns - a->time_ns < SPREAD_HORIZON_NS; b++) {
            struct collisions *kind = a->thread == b->thread ? &own
                                      : may_conflict(a, b)   ? &across
                                                             : &(struct collisions){0};
            kind->all++;
            kind->on_same_bytes += ((a->read | a->written) & (b->read | b->written)) != 0;
            kind->near += b->time_ns - a->time_ns < SPREAD_NEAR_NS;
            any_time++;
        }
    }
    if (across.near < SPREAD_PAIRS_NEEDED)
        return (struct sharing_result){SHARING_NONE};
    /* The share of all pairs of moments that lie within each distance. */
    double span_ns = (double)(g_array_index(in_time, struct line_sample, in_time->len - 1).time_ns -
                              g_array_index(in_time, struct line_sample, 0).time_ns);
    double within_horizon = 1 - pow(1 - MIN((double)SPREAD_HORIZON_NS / span_ns, 1), 2);
    double within_near = 1 - pow(1 - MIN((double)SPREAD_NEAR_NS / span_ns, 1), 2);
    double lines = count * (count - 1) / 2 * within_horizon / any_time;
    bool take_turns =
        across.near < VETO_SHARE * across.all * within_near / within_horizon || across.near < VETO_SHARE * own.near;
    struct timing timing = {0};
    time_line_samples(in_time, writers, &timing);
    if (lines > SPREAD_LINES_MAX || take_turns || is_vetoed(&timing))
        return (struct sharing_result){SHARING_NONE};
    double expected = own.all ? across.all * own.on_same_bytes / own.all : 0;
    bool apart = expected >= VETO_EXPECTED && across.on_same_bytes < APART_SHARE * expected;
    /* Data that is handed over is also used at the same bytes, so that takes proof that the uses coincide. */
    widen_if_few(&timing);
    if (!apart && (timing.pairs.all < PAIRS_NEEDED || timing.near[0] < COINCIDING_SHARE * timing.expected[0] ||
                   pairs_come_late(&timing)))
        return (struct sharing_result){SHARING_UNSURE};
    return (struct sharing_result){apart ? SHARING_FALSE : SHARING_TRUE, METHOD_TIMER, (int64_t)across.near,
                                   llround(lines)};
}

struct sharing_result sharing_judge(const struct candidate_line *candidate) {
    struct writers writers = {.masks = g_array_new(FALSE, TRUE, sizeof(uint64_t))};
    for (enum method method = 0; method < METHOD_COUNT; method++)
        add_writers(&writers, candidate->line_samples[method]);
    struct sharing_result result = (candidate->is_spread ? judge_spread : judge_line)(candidate, &writers);
    u128_map_clear(&writers.numbers);
    g_array_unref(writers.masks);
    return result;
}

const char *sharing_kind_name(enum sharing sharing) {
    return sharing == SHARING_FALSE ? "false" : sharing == SHARING_TRUE ? "true" : NULL;
}
