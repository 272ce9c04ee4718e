#include "query/sched/explain_summary.h"

#include "query/plan/plan_run.h"
#include "query/profile/rollup_reader.h"

struct summary_pass {
    struct explanation *explanation;
    struct u128_map numbers; /* positions from 1, by the iteration's number */
};

static void add_iteration(struct summary_pass *pass, struct rollup_reader *reader, const struct rollup_iteration *row) {
    const struct rollup *rollup = reader->rollup;
    struct explanation *explanation = pass->explanation;
    uint64_t wanted = explanation->plan->selection.iteration;
    if ((wanted && wanted != (uint64_t)row->number) || row->wall_ns <= 0)
        return;
    struct explained_iteration iteration = {(unsigned)row->number,
                                            row->wall_ns,
                                            .noise_ns = row->noise_ns,
                                            .inside_ns = row->inside_ns,
                                            .noise_share = (double)row->noise_ns / (double)row->wall_ns,
                                            .sibling_busy_ns = row->sibling_busy_ns,
                                            .page_faults = row->page_faults,
                                            .major_faults = row->major_faults,
                                            .thread_count = (unsigned)row->threads,
                                            .is_complete = row->flags & ROLLUP_ITERATION_COMPLETE,
                                            .has_leftovers = row->flags & ROLLUP_ITERATION_LEFTOVERS,
                                            .reason = g_intern_string(rollup_string(rollup->set, row->reason)),
                                            .neighbour = rollup_reader_task(reader, row->neighbour),
                                            .neighbour_share =
                                                row->neighbour ? (double)row->neighbour_ns / (double)row->wall_ns : 0};
    time_accounting_add_span(explanation->accounting, 0, 0, 0);
    *u128_map_at(&pass->numbers, (uint64_t)row->number, 0) =
        g_array_append_val(explanation->iterations, iteration)->len;
    if (row->subject_pid && !explanation->subject) {
        idset_add(explanation->subject = idset_new(), (uint32_t)row->subject_pid);
        explanation->subject_comm = g_strdup(rollup_string(rollup->set, row->subject_comm));
    }
}

static void add_cause(struct time_accounting *accounting, struct iteration_span *span, struct rollup_reader *reader,
                      const struct rollup_cause *row) {
    const struct task_ref *parent = rollup_reader_task(reader, row->parent),
                          *paused = rollup_reader_task(reader, row->paused);
    struct cause cause = {(enum cause_kind)row->kind, (uint32_t)row->cpu, rollup_reader_task(reader, row->holder),
                          g_intern_string(rollup_string(reader->rollup->set, row->name)), row->lost_ns};
    if (parent)
        g_hash_table_insert(accounting->processes, GUINT_TO_POINTER(parent->info->pid), (void *)parent);
    if (!paused)
        g_array_append_val(span->causes, cause);
    for (struct pause *pause = span->pauses; paused && pause < span->pauses + PAUSES_KEPT; pause++)
        if (!pause->ref)
            *pause = (struct pause){row->pause_start_ns, row->pause_ns, g_steal_pointer(&paused), cause};
}

static void read_rollup(void *context, struct rollup_reader *reader) {
    struct summary_pass *pass = context;
    struct explanation *explanation = pass->explanation;
    FOR_EACH_ROLLUP_ROW (rollup_iteration, row, reader->rollup)
        add_iteration(pass, reader, row);
    FOR_EACH_ROLLUP_ROW (rollup_note, note, reader->rollup)
        if (note->topic == TOPIC_EXPLAIN && note->text)
            answer_note(explanation->plan->answer, "%s", rollup_string(reader->rollup->set, note->text));

    struct iteration_span *spans = (void *)explanation->accounting->spans->data;
    FOR_EACH_ROLLUP_ROW (rollup_thread_time, row, reader->rollup) {
        uint32_t number = u128_map_get(&pass->numbers, (uint64_t)row->iteration, 0);
        struct thread_times times = {
            rollup_reader_selected_task(reader, row->task),
            {row->running_ns, row->waiting_ns, row->blocked_ns, row->interrupted_ns, row->stolen_ns},
            row->migrations};
        if (number && times.ref)
            g_array_append_val(spans[number - 1].threads, times);
        else if (number && !row->task)
            g_array_index(explanation->iterations, struct explained_iteration, number - 1).total = times;
    }
    FOR_EACH_ROLLUP_ROW (rollup_cause, row, reader->rollup) {
        uint32_t number = u128_map_get(&pass->numbers, (uint64_t)row->iteration, 0);
        if (number && (uint64_t)row->kind < CAUSE_KIND_COUNT)
            add_cause(explanation->accounting, &spans[number - 1], reader, row);
    }
}

void explain_summary_read(struct explanation *explanation) {
    struct summary_pass pass = {explanation};
    plan_each_rollup(explanation->plan,
                     (struct rollup_reading){RING_BIT(RING_SCHED), .visit = read_rollup, .context = &pass});
    u128_map_clear(&pass.numbers);
}
