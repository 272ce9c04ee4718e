#include "query/contention/loss_estimate.h"

#include <math.h>

/* A locked instruction takes much of its time without contention too. A plain access then takes none, and a part of
 * its stall lands on the instructions after it. */
static const struct loss_range of_atomic = {0.3, 0.92}, of_pending = {0.3, 1}, of_plain = {0.5, 1.5};

#define LOSS_MAX 0.95

static bool is_mostly_stores(const struct candidate_line *line) {
    int64_t store_ns = 0;
    for (unsigned i = 0; i < line->accesses->len; i++) {
        const struct access *access = line->accesses->pdata[i];
        store_ns += access->reads ? 0 : access->stall_ns;
    }
    return 2 * (store_ns - line->pending_ns) > line->stall_ns;
}

struct loss_range loss_estimate(const struct candidate_line *line, enum method method,
                                const struct sample_counts *counts) {
    if (counts->sampled_ns <= 0)
        return (struct loss_range){NAN, NAN};
    double whole = (double)counts->sampled_ns, atomic = (double)line->atomic_ns / whole,
           pending = (double)line->pending_ns / whole,
           plain = MAX((double)line->stall_ns / whole - atomic - pending, 0);
    struct loss_range range = {atomic * of_atomic.low + pending * of_pending.low + plain * of_plain.low,
                               atomic * of_atomic.high + pending * of_pending.high + plain * of_plain.high};
    /* A plain store does not stall, and loses its time anywhere later. */
    if (method != METHOD_TIMER || is_mostly_stores(line))
        range.high = MAX(range.high, line->process_samples
                                         ? (double)line->process_samples * line->pids->count / (double)counts->samples
                                         : 1);
    return loss_add(range, (struct loss_range){0});
}

struct loss_range loss_add(struct loss_range sum, struct loss_range more) {
    sum = (struct loss_range){sum.low + more.low, sum.high + more.high};
    return (struct loss_range){sum.low > LOSS_MAX ? LOSS_MAX : sum.low, sum.high > LOSS_MAX ? LOSS_MAX : sum.high};
}
