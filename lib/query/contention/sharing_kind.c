#include "query/contention/sharing_kind.h"

#include "base/order.h"

/* Threads share a byte if their nearest pairs meet at it about as often as chance predicts. */
#define EXPECTED_MIN 5.0
#define SHARED_RATIO 0.4
#define NEAR_TO_FAR_RATIO 0.6
#define MINOR_SHARE 0.25
#define ALTERNATING_SHARE 0.25

#define SPREAD_EXPECTED_WANTED 12.0
#define SPREAD_APART_RATIO 0.2
#define SPREAD_SHARED_RATIO 0.45

enum {
    NEAREST_MIN = 24,
    NEAREST_ONE_IN = 16,
    MIXED_PAIRS_MIN = 12,
    WRITER_PAIRS_MIN = 3,
    GUARDED_CHANGES_MIN = 4,
    CHANCE_PARTNERS = 16
};

static int compare_distances(const void *left, const void *right) {
    const struct sample_pair *x = left, *y = right;
    return ORDER_OF(ABS(x->b->time_ns - x->a->time_ns), ABS(y->b->time_ns - y->a->time_ns));
}

static uint64_t conflicting_bytes(const struct line_sample *a, const struct line_sample *b) {
    return (a->written & (b->read | b->written)) | (b->written & a->read);
}

/* What the nearest pairs did to one byte. */
struct byte_counts {
    double pairs, used, written; /* the last two count samples */
    double conflicts, both_wrote;
};

static void count_pair(struct byte_counts *counts, struct sample_pair pair, uint64_t byte) {
    counts->pairs++;
    counts->used += !!((pair.a->read | pair.a->written) & byte) + !!((pair.b->read | pair.b->written) & byte);
    counts->written += !!(pair.a->written & byte) + !!(pair.b->written & byte);
    counts->conflicts += !!(conflicting_bytes(pair.a, pair.b) & byte);
    counts->both_wrote += !!(pair.a->written & pair.b->written & byte);
}

/* If both threads chose their bytes alike and independently. */
static double expected_conflicts(const struct byte_counts *counts) {
    double only_read = counts->used - counts->written;
    return (counts->used * counts->used - only_read * only_read) / (4 * counts->pairs);
}

/* How a byte's writers follow each other in time. */
struct writer_changes {
    unsigned writes, changes;
};

static struct writer_changes count_changes(const struct candidate_line *candidate, uint64_t byte) {
    struct writer_changes counts = {0};
    for (enum method method = 0; method < METHOD_COUNT; method++) {
        const struct line_sample *all = (const void *)candidate->line_samples[method]->data, *last = NULL;
        for (unsigned i = 0; i < candidate->line_samples[method]->len; i++) {
            if (!(all[i].written & byte))
                continue;
            counts.writes++;
            counts.changes += last && last->thread != all[i].thread;
            last = &all[i];
        }
    }
    return counts;
}

/* Each has a bit for each byte. */
struct shared_bytes {
    uint64_t seen;     /* one thread writes it while another uses it */
    uint64_t written;  /* both write it */
    uint64_t presumed; /* its writers alternate, and there are too few pairs to tell more */
    uint64_t changing; /* it has had several writers, as the data of a lock has */
};

/* A bit for each byte at which some access starts or has ended. The bytes in between are alike. */
static uint64_t access_edges(const GArray *pairs) {
    uint64_t edges = 0;
    for (unsigned i = 0; i < pairs->len; i++) {
        struct sample_pair pair = g_array_index(pairs, struct sample_pair, i);
        const uint64_t masks[] = {pair.a->read, pair.a->written, pair.b->read, pair.b->written};
        for (size_t j = 0; j < G_N_ELEMENTS(masks); j++)
            edges |= masks[j] ^ masks[j] << 1;
    }
    return edges;
}

static void judge_bytes(const struct candidate_line *candidate, const GArray *pairs, uint64_t byte,
                        struct shared_bytes *shared) {
    struct byte_counts near = {0}, all = {0};
    for (unsigned i = 0; i < pairs->len; i++) {
        count_pair(&all, g_array_index(pairs, struct sample_pair, i), byte);
        if (i < MAX(NEAREST_MIN, pairs->len / NEAREST_ONE_IN) || expected_conflicts(&near) < 2 * EXPECTED_MIN)
            near = all;
    }
    double expected = expected_conflicts(&near), far_ratio = all.conflicts / MAX(expected_conflicts(&all), 1);
    struct writer_changes writers = count_changes(candidate, byte);
    bool alternate = writers.changes >= 2 && writers.changes >= ALTERNATING_SHARE * writers.writes;
    bool is_seen =
        near.conflicts > 0 && near.conflicts >= expected * MAX(SHARED_RATIO, NEAR_TO_FAR_RATIO * MIN(far_ratio, 1));
    shared->seen |= is_seen ? byte : 0;
    shared->written |=
        is_seen && (near.both_wrote > near.written * near.written / (4 * near.pairs) * SHARED_RATIO || alternate) ? byte
                                                                                                                  : 0;
    shared->presumed |= alternate && expected < EXPECTED_MIN ? byte : 0;
    shared->changing |= writers.changes >= GUARDED_CHANGES_MIN ? byte : 0;
}

/* A thread that often writes the shared bytes gains nothing if what it only reads is moved away, as a mutex's type. */
static void find_sharing_writers(const GArray *pairs, uint64_t bytes, struct u128_map *threads) {
    for (unsigned i = 0; i < pairs->len; i++) {
        struct sample_pair pair = g_array_index(pairs, struct sample_pair, i);
        for (const struct line_sample *const *side = (const struct line_sample *[]){pair.a, pair.b, NULL}; *side;
             side++) {
            ++*u128_map_at(threads, (*side)->thread, false);
            *u128_map_at(threads, (*side)->thread, true) += !!((*side)->written & bytes);
        }
    }
}

static bool uses_shared_bytes(const struct line_sample *sample, uint64_t bytes, const struct u128_map *threads) {
    return (sample->written ?: sample->read) & bytes ||
           (!sample->written &&
            u128_map_get(threads, sample->thread, true) > MINOR_SHARE * u128_map_get(threads, sample->thread, false));
}

enum sharing sharing_kind_of_parts(double false_part, double true_part) {
    double minor = MINOR_SHARE * (false_part + true_part);
    return minor <= 0            ? SHARING_UNKNOWN_KIND
           : true_part <= minor  ? SHARING_FALSE
           : false_part <= minor ? SHARING_TRUE
                                 : SHARING_BOTH;
}

enum sharing sharing_kind_of_line(const struct candidate_line *candidate, GArray *pairs) {
    g_array_sort(pairs, compare_distances);
    struct shared_bytes shared = {0};
    for (uint64_t edges = pairs->len ? access_edges(pairs) : 0; edges; edges &= edges - 1) {
        uint64_t later = edges & (edges - 1);
        judge_bytes(candidate, pairs, (later & -later) - (edges & -edges), &shared);
    }
    uint64_t bytes = shared.seen | shared.presumed | (shared.written ? shared.changing : 0);
    unsigned on_shared = 0, of_writers = 0;
    struct u128_map threads = {0};
    find_sharing_writers(pairs, shared.written, &threads);
    for (unsigned i = 0; i < pairs->len; i++) {
        struct sample_pair pair = g_array_index(pairs, struct sample_pair, i);
        on_shared += uses_shared_bytes(pair.a, bytes, &threads) && uses_shared_bytes(pair.b, bytes, &threads);
        of_writers += pair.a->written && pair.b->written;
    }
    u128_map_clear(&threads);
    /* Writers that each keep to their own bytes are false sharing, even if each also reads the other's. */
    if (of_writers >= WRITER_PAIRS_MIN && !(shared.written | shared.presumed))
        return SHARING_FALSE;
    enum sharing kind = sharing_kind_of_parts(pairs->len - on_shared, on_shared);
    return (kind == SHARING_BOTH && pairs->len < MIXED_PAIRS_MIN) || (kind != SHARING_FALSE && !shared.seen)
               ? SHARING_UNKNOWN_KIND
               : kind;
}

/* Chance is how often a sample meets those of other pairs. */
static double chance_of_conflict(const GArray *pairs, unsigned index) {
    const struct sample_pair *all = (const void *)pairs->data, *own = &all[index];
    unsigned partners = MIN(CHANCE_PARTNERS, pairs->len - 1);
    int count = 0;
    for (unsigned i = 1; i <= partners; i++) {
        const struct sample_pair *other = &all[(index + i) % pairs->len];
        count += !!conflicting_bytes(own->a, other->a) + !!conflicting_bytes(own->a, other->b) +
                 !!conflicting_bytes(own->b, other->a) + !!conflicting_bytes(own->b, other->b);
    }
    return count / MAX(4.0 * partners, 1);
}

enum sharing sharing_kind_of_spread(GArray *pairs) {
    g_array_sort(pairs, compare_distances);
    double conflicts = 0, expected = 0;
    for (unsigned i = 0; i < pairs->len && (expected < 2 * SPREAD_EXPECTED_WANTED || i < NEAREST_MIN); i++) {
        struct sample_pair pair = g_array_index(pairs, struct sample_pair, i);
        conflicts += !!conflicting_bytes(pair.a, pair.b);
        expected += chance_of_conflict(pairs, i);
    }
    if (conflicts >= WRITER_PAIRS_MIN && conflicts >= SPREAD_SHARED_RATIO * expected)
        return SHARING_TRUE;
    return expected >= EXPECTED_MIN && conflicts < SPREAD_APART_RATIO * (expected - EXPECTED_MIN) + 0.5
               ? SHARING_FALSE
               : SHARING_UNKNOWN_KIND;
}

const char *sharing_kind_name(enum sharing sharing) {
    return sharing == SHARING_FALSE  ? "false"
           : sharing == SHARING_TRUE ? "true"
           : sharing == SHARING_BOTH ? "both"
                                     : NULL;
}
