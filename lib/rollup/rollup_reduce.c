#include "rollup/rollup_reduce.h"

#include <math.h>
#include <string.h>

#include "base/order.h"
#include "base/units.h"
#include "rollup/latency_rows.h"
#include "rollup/stack_sample.h"

#define OTHER_NAME "[other]"

/* For ranking tasks, blocked time counts for this much of running time. */
#define BLOCKED_WEIGHT 1e-6

enum {
    AMOUNT_BITS = 14,
    ROUNDED_FROM_BITS = 24, /* smaller amounts stay exact */
    INTERRUPTS_PER_CPU = 4,
    LINES_MAX = 20,
    ACCESSES_MAX = 300,
    NOTES_MAX = 24,
    SLEEPERS_MAX = 20000,
};

struct rollup_limits rollup_limits_of_history(uint64_t max_size) {
    unsigned stacks = (unsigned)CLAMP(max_size / (5 * MIB / 2), 400, 8000);
    return (struct rollup_limits){stacks, MAX(stacks / 4, 200), stacks / 8, .keeps_totals = true, .rounds = true};
}

struct rollup_limits rollup_limits_of_run(uint64_t max_size) {
    unsigned stacks = (unsigned)CLAMP(max_size / (512 * KIB), 400, 20000);
    return (struct rollup_limits){stacks, MAX(stacks / 16, 64), stacks / 16, .keeps_totals = true};
}

struct ranked {
    int64_t id;
    double weight;
};

static int compare_ranked(const void *left, const void *right) {
    const struct ranked *a = left, *b = right;
    return ORDER_OF(b->weight, a->weight) ?: ORDER_OF(a->id, b->id);
}

/* Sums weights by id, and orders the ids by that. */
struct ranking {
    GArray *all;
    struct u128_map numbers;
};

#define auto_ranking __attribute__((cleanup(ranking_clear)))

static void ranking_clear(struct ranking *ranking) {
    g_clear_pointer(&ranking->all, g_array_unref);
    u128_map_clear(&ranking->numbers);
}

static void ranking_add(struct ranking *ranking, int64_t id, double weight) {
    ranking->all = ranking->all ?: g_array_new(FALSE, FALSE, sizeof(struct ranked));
    uint32_t *number = u128_map_at(&ranking->numbers, (uint64_t)id, 0);
    *number = *number ?: g_array_append_vals(ranking->all, &(struct ranked){id}, 1)->len;
    g_array_index(ranking->all, struct ranked, *number - 1).weight += weight;
}

/* Returns how many ids there are. Nothing may be added afterwards. */
static unsigned ranking_finish(struct ranking *ranking) {
    if (!ranking->all)
        return 0;
    g_array_sort(ranking->all, compare_ranked);
    for (unsigned i = 0; i < ranking->all->len; i++)
        *u128_map_at(&ranking->numbers, (uint64_t)g_array_index(ranking->all, struct ranked, i).id, 0) = i + 1;
    return ranking->all->len;
}

static bool is_among_first(const struct ranking *ranking, int64_t id, unsigned count) {
    uint32_t rank = u128_map_get(&ranking->numbers, (uint64_t)id, 0);
    return rank && rank <= count;
}

static unsigned rank_tasks(const struct rollup *rollup, struct ranking *tasks) {
    FOR_EACH_ROLLUP_ROW (rollup_stack, stack, rollup)
        ranking_add(tasks, stack->task, (double)stack->weight_ns);
    FOR_EACH_ROLLUP_ROW (rollup_sched, sched, rollup)
        if (sched->task)
            ranking_add(tasks, sched->task,
                        (double)sched->running_ns + (double)sched->waiting_ns +
                            BLOCKED_WEIGHT * (double)sched->blocked_ns);
    return ranking_finish(tasks);
}

/* What a task that is not among the busiest is counted as. */
enum task_fold {
    FOLD_TO_PROCESS,
    FOLD_TO_NAME,
    FOLD_TO_OTHER
};

static int64_t fold_task(struct rollup_set *set, int64_t id, enum task_fold fold) {
    struct rollup_task task = rollup_task(set, id);
    task.comm = task.process_comm ?: task.comm;
    task.process_comm = task.tid = task.ppid = 0;
    task.start_ns = task.process_start_ns;
    task.flags &= ~ROLLUP_TASK_INEXACT_START;
    if (fold == FOLD_TO_NAME)
        task = (struct rollup_task){.flags = task.flags, .comm = task.comm, .cgroups = task.cgroups};
    else if (fold == FOLD_TO_OTHER)
        task = (struct rollup_task){.flags = task.flags & ROLLUP_TASK_OUTSIDER, .comm = rollup_intern(set, OTHER_NAME)};
    return ROLLUP_NAME(set, &task);
}

/* A copy in which only the first `kept` of the ranked tasks stay as they are. */
static const struct rollup *fold_tasks(const struct rollup *from, const struct ranking *tasks, unsigned kept,
                                       enum task_fold fold) {
    struct rollup *folded = rollup_new(from->set, from->start_ns, from->end_ns);
    for (enum table_kind kind = TABLE_NAME_COUNT; kind < TABLE_COUNT; kind++) {
        const struct table_schema *schema = &table_schemas[kind];
        for (unsigned i = 0; i < table_length(&from->tables[kind], kind); i++) {
            int64_t row[TABLE_COLUMNS_MAX];
            memcpy(row, table_row(&from->tables[kind], kind, i), schema->columns * sizeof *row);
            /* Only a row's first task is folded: a waker is another task. */
            unsigned column = 0;
            while (column < schema->keys && schema->types[column] != CELL_TASK)
                column++;
            if ((kind < TABLE_SLEEPERS || kind == TABLE_EARLY_WAITS) && column < schema->keys && row[column] &&
                !is_among_first(tasks, row[column], kept))
                row[column] = fold_task(from->set, row[column], fold);
            table_add(&folded->tables[kind], kind, row);
        }
    }
    return folded;
}

/* Threads are all kept or all folded, so that no process is only partly divided into them. */
static const struct rollup *limit_tasks(const struct rollup *rollup, unsigned limit) {
    for (enum task_fold fold = FOLD_TO_PROCESS; fold <= FOLD_TO_OTHER; fold++) {
        auto_ranking struct ranking tasks = {0};
        if (rank_tasks(rollup, &tasks) <= limit)
            break;
        rollup = fold_tasks(rollup, &tasks,
                            fold == FOLD_TO_PROCESS ? 0
                            : fold == FOLD_TO_NAME  ? limit * 3 / 4
                                                    : limit,
                            fold);
    }
    return rollup;
}

/* Threads that sleep through the interval would otherwise outrank every lock. */
static double rank_of_wait(const struct rollup_wait *wait) {
    return wait->node ? (double)wait->ns * sqrt((double)wait->count + 1) : 0;
}

static struct rollup_wait without_waker(struct rollup_wait wait) {
    wait.waker = wait.waker_kind = 0;
    return wait;
}

/* Lesser waits lose their waker, and those of the lesser places their stack too. All keep their time. */
static void reduce_waits(const struct rollup *from, unsigned limit, struct rollup *into) {
    auto_ranking struct ranking waits = {0}, places = {0};
    struct rollup *by_place = rollup_new(from->set, 0, 0);
    g_autoptr(GArray) place_numbers = g_array_new(FALSE, FALSE, sizeof(int64_t));
    FOR_EACH_ROLLUP_ROW (rollup_wait, wait, from) {
        struct rollup_wait place = without_waker(*wait);
        int64_t number = ROLLUP_ADD(by_place, &place);
        ranking_add(&waits, g_array_append_val(place_numbers, number)->len, rank_of_wait(wait));
    }
    int64_t position = 0;
    FOR_EACH_ROLLUP_ROW (rollup_wait, place, by_place)
        ranking_add(&places, ++position, rank_of_wait(place));
    ranking_finish(&waits);
    ranking_finish(&places);
    position = 0;
    FOR_EACH_ROLLUP_ROW (rollup_wait, wait, from) {
        struct rollup_wait kept = *wait;
        if (!is_among_first(&places, g_array_index(place_numbers, int64_t, position), limit))
            kept.node = kept.object = kept.sampled_ns = kept.is_estimated = 0;
        if (!is_among_first(&waits, ++position, limit))
            kept.waker = 0;
        ROLLUP_ADD(into, &kept);
    }
}

static void reduce_interrupts(const struct rollup *from, struct rollup *into) {
    auto_ranking struct ranking interrupts = {0};
    int64_t position = 0, other = rollup_intern(from->set, "other");
    FOR_EACH_ROLLUP_ROW (rollup_interrupt, interrupt, from)
        ranking_add(&interrupts, ++position, (double)interrupt->ns);
    ranking_finish(&interrupts);
    unsigned limit = INTERRUPTS_PER_CPU * MAX(table_length(&from->tables[TABLE_CPUS], TABLE_CPUS), 8);
    position = 0;
    FOR_EACH_ROLLUP_ROW (rollup_interrupt, interrupt, from) {
        struct rollup_interrupt kept = *interrupt;
        kept.name = is_among_first(&interrupts, ++position, limit) ? kept.name : other;
        ROLLUP_ADD(into, &kept);
    }
}

static void reduce_lines(const struct rollup *from, struct rollup *into) {
    auto_ranking struct ranking lines = {0}, accesses = {0};
    struct u128_map best_accesses = {0}; /* by kept line: 1, or 2 once it has an access */
    int64_t position = 0;
    FOR_EACH_ROLLUP_ROW (rollup_line, line, from)
        ranking_add(&lines, ++position, (double)line->stall_ns + (double)line->hitm);
    ranking_finish(&lines);
    position = 0;
    FOR_EACH_ROLLUP_ROW (rollup_line, line, from)
        if (is_among_first(&lines, ++position, LINES_MAX))
            *u128_map_at(&best_accesses, (uint64_t)line->task, (uint64_t)line->key) = ROLLUP_ADD(into, line) > 0;
    position = 0;
    FOR_EACH_ROLLUP_ROW (rollup_access, access, from)
        ranking_add(&accesses, position++, (double)access->samples + (double)access->watchpoint_hits);
    for (unsigned i = 0, count = ranking_finish(&accesses), added = 0; i < count; i++) {
        const struct rollup_access *access =
            table_row(&from->tables[TABLE_ACCESSES], TABLE_ACCESSES, g_array_index(accesses.all, struct ranked, i).id);
        uint32_t *state = u128_map_at(&best_accesses, (uint64_t)access->task, (uint64_t)access->key);
        if (*state == 1 || (*state && added++ < ACCESSES_MAX))
            *state = 1 + (ROLLUP_ADD(into, access) > 0);
    }
    u128_map_clear(&best_accesses);
}

static void copy_rows(const struct rollup *from, enum table_kind kind, unsigned limit, struct rollup *into) {
    for (unsigned i = 0; i < MIN(table_length(&from->tables[kind], kind), limit); i++)
        table_add(&into->tables[kind], kind, table_row(&from->tables[kind], kind, i));
}

static void reduce_notes(const struct rollup *from, struct rollup *into) {
    unsigned count = 0;
    FOR_EACH_ROLLUP_ROW (rollup_note, note, from)
        if (note->topic <= TOPIC_SAMPLE_EVENT || count++ < NOTES_MAX)
            ROLLUP_ADD(into, note);
}

static void round_amounts(struct rollup *rollup) {
    for (enum table_kind kind = TABLE_NAME_COUNT; kind < TABLE_COUNT; kind++) {
        const struct table_schema *schema = &table_schemas[kind];
        GArray *cells = rollup->tables[kind].cells;
        for (unsigned i = 0; cells && i < cells->len; i++) {
            int64_t *value = &g_array_index(cells, int64_t, i);
            unsigned bits = g_bit_storage((gulong)*value), dropped = bits - AMOUNT_BITS;
            if (schema->types[i % schema->columns] == CELL_AMOUNT && bits > ROUNDED_FROM_BITS)
                *value = sum_saturated(*value, INT64_C(1) << (dropped - 1)) >> dropped << dropped;
        }
    }
}

struct rollup *rollup_reduce(const struct rollup *from, struct rollup_limits limits, struct rollup_set *to) {
    const struct rollup *folded = limit_tasks(from, limits.tasks);
    struct rollup *reduced = rollup_new(from->set, from->start_ns, from->end_ns);
    for (enum table_kind kind = TABLE_NAME_COUNT; kind < TABLE_COUNT; kind++) {
        if (kind == TABLE_STACKS)
            stack_sample(folded, limits.stacks, limits.keeps_totals, reduced);
        else if (kind == TABLE_LATENCIES && limits.rounds)
            latency_rows_reduce(folded, reduced);
        else if (kind == TABLE_WAITS)
            reduce_waits(folded, limits.waits, reduced);
        else if (kind == TABLE_INTERRUPTS)
            reduce_interrupts(folded, reduced);
        else if (kind == TABLE_LINES)
            reduce_lines(folded, reduced);
        else if (kind == TABLE_NOTES)
            reduce_notes(folded, reduced);
        else if (kind != TABLE_ACCESSES)
            copy_rows(folded, kind, kind == TABLE_SLEEPERS ? SLEEPERS_MAX : UINT_MAX, reduced);
    }
    if (limits.rounds)
        round_amounts(reduced);

    struct rollup *copy = rollup_new(to, from->start_ns, from->end_ns);
    auto_name_copier struct name_copier copier = name_copier_new(from->set, to);
    copy->iteration = from->iteration;
    rollup_merge(copy, reduced, &copier);
    rollup_merge_table(copy, reduced, TABLE_SLEEPERS, &copier);
    return copy;
}
