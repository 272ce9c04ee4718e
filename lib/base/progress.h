/* The progress of a long operation. Any thread may update it while another reads it. The updating functions accept
 * NULL, for when progress is not shown. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* In any unit. Work that is announced after all earlier work was done starts a new pass. */
struct progress {
    _Atomic uint64_t done, total;
    _Atomic uint64_t pass_start; /* the work of the passes before this one */
    _Atomic unsigned pass;       /* from 1 */
};

static inline void progress_expect(struct progress *progress, uint64_t amount) {
    if (!progress || !amount)
        return;
    if (progress->done >= progress->total) {
        progress->pass_start = progress->total;
        progress->pass++;
    }
    progress->total += amount;
}

static inline void progress_advance(struct progress *progress, uint64_t amount) {
    if (progress)
        progress->done += amount;
}

/* The completed share of the current pass, from 0 to 1; negative while no measured work is under way. */
static inline double progress_share(const struct progress *progress) {
    uint64_t pass_start = progress->pass_start, done = progress->done, total = progress->total;
    return done >= pass_start && done < total ? (double)(done - pass_start) / (double)(total - pass_start) : -1;
}
