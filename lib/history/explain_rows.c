#include "history/explain_rows.h"

/* The rows of threads, and of causes, that a run's iterations share; and the fewest that each gets. */
enum {
    ROWS_MAX = 2000,
    ROWS_OF_ITERATION_MIN = 8
};

static void add_times(const struct thread_times *times, unsigned iteration, int64_t task, struct rollup *rollup) {
    const int64_t *ns = times->ns;
    struct rollup_thread_time row = {iteration,
                                     task,
                                     MAX(ns[TIME_RUNNING], 0),
                                     MAX(ns[TIME_WAITING], 0),
                                     MAX(ns[TIME_BLOCKED], 0),
                                     MAX(ns[TIME_INTERRUPTED], 0),
                                     MAX(ns[TIME_STOLEN], 0),
                                     MAX(times->migrations, 0)};
    ROLLUP_ADD(rollup, &row);
}

static struct rollup_cause row_of_cause(const struct explanation *explanation, const struct cause *cause,
                                        unsigned iteration, struct rollup_names *names) {
    const struct task_ref *parent = cause->holder ? g_hash_table_lookup(explanation->accounting->processes,
                                                                        GUINT_TO_POINTER(cause->holder->info->ppid))
                                                  : NULL;
    return (struct rollup_cause){iteration,
                                 cause->kind,
                                 cause->cpu,
                                 rollup_names_task(names, cause->holder),
                                 rollup_names_task(names, parent),
                                 rollup_intern(names->set, cause->name),
                                 cause->lost_ns};
}

static void add_causes(const struct explanation *explanation, const struct explained_iteration *iteration,
                       unsigned limit, struct rollup_names *names, struct rollup *rollup) {
    const struct iteration_span *span = iteration->span;
    const struct cause *outside = iteration_span_outside_cause(span);
    for (unsigned i = 0; i < span->causes->len; i++) {
        const struct cause *cause = &g_array_index(span->causes, struct cause, i);
        if (i >= limit && cause != outside)
            continue;
        struct rollup_cause row = row_of_cause(explanation, cause, iteration->number, names);
        ROLLUP_ADD(rollup, &row);
    }
    for (const struct pause *pause = span->pauses; pause < span->pauses + PAUSES_KEPT && pause->ref; pause++) {
        struct rollup_cause row = row_of_cause(explanation, &pause->cause, iteration->number, names);
        row.paused = rollup_names_task(names, pause->ref);
        row.pause_start_ns = pause->start_ns - explanation->plan->start_ns + rollup->start_ns;
        row.pause_ns = pause->duration_ns;
        ROLLUP_ADD(rollup, &row);
    }
}

void explain_rows_add(const struct explanation *explanation, struct rollup_names *names, struct rollup *rollup) {
    unsigned limit = MAX(ROWS_MAX / MAX(explanation->iterations->len, 1), ROWS_OF_ITERATION_MIN);
    FOR_EACH_ITERATION (iteration, explanation->iterations) {
        struct rollup_iteration row = {iteration->number,
                                       iteration->wall_ns,
                                       iteration->noise_ns,
                                       iteration->inside_ns,
                                       iteration->sibling_busy_ns,
                                       iteration->page_faults,
                                       iteration->major_faults,
                                       (iteration->is_complete ? ROLLUP_ITERATION_COMPLETE : 0) |
                                           (iteration->has_leftovers ? ROLLUP_ITERATION_LEFTOVERS : 0),
                                       rollup_intern(names->set, iteration->reason),
                                       iteration->thread_count,
                                       explanation->subject ? explanation->subject->ids[0] : 0,
                                       rollup_intern(names->set, explanation->subject_comm),
                                       rollup_names_task(names, iteration->neighbour),
                                       (int64_t)(iteration->neighbour_share * (double)iteration->wall_ns)};
        ROLLUP_ADD(rollup, &row);
        add_times(&iteration->total, iteration->number, 0, rollup);
        const GArray *threads = iteration->span->threads;
        for (unsigned i = 0; i < MIN(threads->len, limit); i++) {
            const struct thread_times *times = &g_array_index(threads, struct thread_times, i);
            add_times(times, iteration->number,
                      rollup_names_task(names, times->ref->identities[IDENTITY_THREAD]->latest), rollup);
        }
        add_causes(explanation, iteration, limit, names, rollup);
    }
}
