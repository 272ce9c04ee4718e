#include "query/sched/waits.h"

#include <math.h>

#include "base/order.h"
#include "base/u128_map.h"
#include "query/plan/plan_open.h"
#include "query/profile/rollup_reader.h"
#include "query/sched/disk_use.h"
#include "query/sched/offcpu_stacks.h"
#include "query/sched/sched_replay.h"

/* A wait with a sampling period of 1 represents no others. It gets this weight in case there are no other samples. */
#define CERTAIN_WEIGHT 0.001

/* Wait lengths are classed by powers of four. A class without samples uses those of the adjacent classes. */
enum {
    CLASS_BITS = 2,
    PLACES_WITH_WAKERS_MAX = 32
};

enum {
    LONGEST_KEPT = 5,
    CHAINS_MAX = 24
};

/* The waits of one thread, class, place and waker. */
struct bin {
    uint32_t thread, class, place;
    uint32_t waker_kind;
    const struct task_ref *ref, *waker;
    double count, ns;
    double weight;     /* of sampled waits: how many unsampled ones they represent */
    GArray *intervals; /* NULL without time buckets */
    int64_t max_ns;
    struct range time;
};

struct waits {
    GArray *bins, *longest;
    struct waits_result *result;
    struct u128_map row_numbers, waker_numbers, seen_threads; /* the first two from 1 */
};

struct wait_shard {
    const struct offcpu_stacks *stacks;
    const struct time_buckets *buckets;
    GArray *bins;
    struct u128_map numbers;
    GArray *sleepers, *early_waits;
    int64_t start_ns, end_ns; /* of the window */
    uint32_t cpu;
    GArray *longest;
    struct u128_map longest_numbers; /* by place: where its LONGEST_KEPT entries end */
};

static int64_t length_of(const struct long_wait *wait) {
    return wait->end_ns - wait->start_ns;
}

static void keep_if_longest(struct wait_shard *state, struct long_wait wait) {
    uint32_t *end = u128_map_at(&state->longest_numbers, wait.place, 0);
    *end = *end ?: g_array_set_size(state->longest, state->longest->len + LONGEST_KEPT)->len;
    struct long_wait *kept = &g_array_index(state->longest, struct long_wait, *end - LONGEST_KEPT), *shortest = kept;
    for (unsigned i = 1; i < LONGEST_KEPT; i++)
        shortest = length_of(&kept[i]) < length_of(shortest) ? &kept[i] : shortest;
    if (length_of(&wait) > length_of(shortest))
        *shortest = wait;
}

static struct range range_with(struct range all, struct range part) {
    return !all.to_ns    ? part
           : !part.to_ns ? all
                         : (struct range){MIN(all.from_ns, part.from_ns), MAX(all.to_ns, part.to_ns)};
}

static void on_blocked(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns,
                       const struct blocked_interval *wait) {
    struct wait_shard *state = context;
    if (!task->ref->selected)
        return;
    task->data = task->data ?: g_new0(unsigned, 1);
    struct offcpu_stack sample = offcpu_stacks_find(state->stacks, task->ref, wait, task->data);
    struct bin wanted = {task->ref->identities[IDENTITY_THREAD]->number,
                         g_bit_storage((gulong)(wait->woken_ns - wait->left_ns)) / CLASS_BITS,
                         sample.place,
                         wait->waker_kind,
                         task->ref,
                         wait->waker};
    uint32_t *number = u128_map_at(&state->numbers, (uint64_t)wanted.thread << 32 | wanted.place,
                                   (uint64_t)(wanted.waker ? wanted.waker->number : 0) << 32 | wanted.class << 8 |
                                       (uint8_t)wanted.waker_kind);
    *number = *number ?: g_array_append_val(state->bins, wanted)->len;
    struct bin *bin = &g_array_index(state->bins, struct bin, *number - 1);
    bin->count += wait->is_first_part;
    bin->weight += wait->is_first_part && sample.place ? MAX(sample.period - 1.0, CERTAIN_WEIGHT) : 0;
    bin->ns += (double)(end_ns - start_ns);
    bin->max_ns = MAX(bin->max_ns, end_ns - start_ns);
    bin->time = range_with(bin->time, (struct range){start_ns, end_ns});
    if (sample.place || end_ns - start_ns >= LONG_WAIT_NS)
        keep_if_longest(state,
                        (struct long_wait){task->ref, wait->waker, wait->waker_kind, sample.place, start_ns, end_ns});
    if (state->sleepers && end_ns == state->end_ns && wait->woken_ns >= end_ns && wait->waker_kind == WAKER_NONE)
        g_array_append_vals(state->sleepers,
                            &(struct wait_part){task->ref, .place = sample.place
                                                                        ? state->stacks->places->pdata[sample.place - 1]
                                                                        : NULL},
                            1);
    if (state->early_waits && wait->left_ns < start_ns && start_ns == state->start_ns)
        g_array_append_vals(state->early_waits, &(struct early_wait){task->ref, state->cpu, wait->left_ns}, 1);
    if (state->buckets->bucket_ns)
        time_buckets_add_interval(&bin->intervals, state->buckets, start_ns, end_ns);
}

static void bin_clear(void *bin) {
    g_clear_pointer(&((struct bin *)bin)->intervals, g_array_unref);
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    struct waits *waits = context;
    g_autoptr(GArray) bins = g_array_new(FALSE, FALSE, sizeof(struct bin));
    g_autoptr(GArray) sleepers = waits->result->sleepers ? g_array_new(FALSE, FALSE, sizeof(struct wait_part)) : NULL;
    g_autoptr(GArray) early_waits = sleepers ? g_array_new(FALSE, FALSE, sizeof(struct early_wait)) : NULL;
    g_autoptr(GArray) longest = g_array_new(FALSE, TRUE, sizeof(struct long_wait));
    struct wait_shard state = {waits->result->stacks, &plan->buckets, bins,         {0},        sleepers,
                               early_waits,           plan->start_ns, plan->end_ns, shard->cpu, longest};
    g_ptr_array_unref(sched_replay(plan, shard, &(struct sched_observer){.on_blocked = on_blocked, .context = &state}));
    u128_map_clear(&state.numbers);
    u128_map_clear(&state.longest_numbers);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    g_array_append_vals(waits->bins, bins->data, bins->len);
    g_array_append_vals(waits->longest, longest->data, longest->len);
    if (sleepers) {
        g_array_append_vals(waits->result->sleepers, sleepers->data, sleepers->len);
        g_array_append_vals(waits->result->early_waits, early_waits->data, early_waits->len);
    }
}

static struct wait_row *row_of(struct waits *waits, uint32_t place) {
    GArray *rows = waits->result->rows;
    uint32_t *number = u128_map_at(&waits->row_numbers, place, 0);
    if (!*number) {
        struct wait_row row = {place ? waits->result->stacks->places->pdata[place - 1] : NULL,
                               g_array_new(FALSE, FALSE, sizeof(struct wait_waker)),
                               g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                               .longest = g_array_new(FALSE, FALSE, sizeof(struct long_wait))};
        *number = g_array_append_val(rows, row)->len;
    }
    return &g_array_index(rows, struct wait_row, *number - 1);
}

static struct wait_row *add_to_row(struct waits *waits, uint32_t place, const struct bin *bin, double share) {
    struct wait_row *row = row_of(waits, place);
    row->count += bin->count * share;
    row->ns += bin->ns * share;
    int64_t max_ns = place == bin->place ? bin->max_ns : 0;
    row->max_ns = MAX(row->max_ns, max_ns);
    row->time = range_with(row->time, bin->time);
    *(bin->waker && bin->waker->selected ? &row->inside_ns : &row->outside_ns) += bin->waker ? bin->ns * share : 0;
    row->timer_ns += !bin->waker && bin->waker_kind == WAKER_TIMER ? bin->ns * share : 0;
    /* A soft interrupt's task only raised it. */
    const struct task_ref *waker_ref = bin->waker_kind == WAKER_TASK ? bin->waker : NULL;
    time_buckets_sum(bin->intervals, share, &row->bucket_times);
    if (waits->result->parts)
        g_array_append_vals(waits->result->parts,
                            &(struct wait_part){bin->ref, waker_ref, row->place, bin->waker_kind, bin->count * share,
                                                bin->ns * share, place != bin->place, max_ns},
                            1);
    const struct task_info *task = bin->ref->info;
    if (!task->hidden && task->tid && (*u128_map_at(&waits->seen_threads, place, task->tid))++ == 0)
        g_array_append_val(row->tids, task->tid);
    uint32_t *number = u128_map_at(&waits->waker_numbers, (uint64_t)place << 32 | bin->waker_kind,
                                   waker_ref ? waker_ref->identities[IDENTITY_THREAD]->number : 0);
    struct wait_waker waker = {bin->waker_kind, waker_ref ? waker_ref->info : NULL};
    *number = *number ?: g_array_append_val(row->wakers, waker)->len;
    g_array_index(row->wakers, struct wait_waker, *number - 1).ns += bin->ns * share;
    return row;
}

/* What a sampled wait must have in common with an unsampled one to represent it, best match first. */
enum match_level {
    SAME_WAKER,
    SAME_WAKER_KIND,
    SAME_THREAD,
    MATCH_LEVEL_COUNT
};

struct place_weight {
    uint32_t place;
    double weight;
};

/* The weight of each place among a thread's sampled waits that match one class at one level. */
struct model {
    GArray *places;
    double weight;
    struct bin pooled; /* the waits that are still to be apportioned by it */
};

struct models {
    struct u128_map numbers, place_numbers; /* from 1 */
    GArray *all;
};

static uint64_t model_key(const struct bin *bin, enum match_level level, uint32_t class, bool is_adjacent) {
    return (uint64_t) class << 32 | (level < SAME_THREAD ? bin->waker_kind : 0) << 8 | level << 1 | is_adjacent;
}

static uint64_t waker_key(const struct bin *bin, enum match_level level) {
    return level == SAME_WAKER ? (uintptr_t)bin->waker : 0;
}

static void add_to_models(struct models *models, const struct bin *bin) {
    for (enum match_level level = bin->waker ? SAME_WAKER : SAME_WAKER_KIND; level < MATCH_LEVEL_COUNT; level++) {
        for (uint32_t class = MAX(bin->class, 1) - 1; class <= bin->class + 1; class ++) {
            uint32_t *number =
                u128_map_at(&models->numbers, model_key(bin, level, class, class != bin->class), waker_key(bin, level));
            if (!*number) {
                struct model empty = {g_array_new(FALSE, FALSE, sizeof(struct place_weight))};
                *number = g_array_append_val(models->all, empty)->len;
            }
            struct model *model = &g_array_index(models->all, struct model, *number - 1);
            uint32_t *place = u128_map_at(&models->place_numbers, *number, bin->place);
            *place = *place ?: g_array_append_vals(model->places, &(struct place_weight){bin->place}, 1)->len;
            g_array_index(model->places, struct place_weight, *place - 1).weight += bin->weight;
            model->weight += bin->weight;
        }
    }
}

/* NULL if no sampled wait is of about the bin's length. */
static struct model *closest_model(const struct models *models, const struct bin *bin) {
    for (enum match_level level = bin->waker ? SAME_WAKER : SAME_WAKER_KIND; level < MATCH_LEVEL_COUNT; level++) {
        uint32_t number =
            u128_map_get(&models->numbers, model_key(bin, level, bin->class, false), waker_key(bin, level))
                ?: u128_map_get(&models->numbers, model_key(bin, level, bin->class, true), waker_key(bin, level));
        if (number)
            return &g_array_index(models->all, struct model, number - 1);
    }
    return NULL;
}

static void apportion(struct waits *waits, const struct bin *bin, const struct model *model) {
    for (unsigned i = 0; i < model->places->len; i++) {
        const struct place_weight *entry = &g_array_index(model->places, struct place_weight, i);
        add_to_row(waits, entry->place, bin, entry->weight / model->weight)->is_estimated = true;
    }
}

/* Apportioning many wakers among many places takes time and memory for their product. Such waits are pooled, and keep
 * only their waker's kind. */
static void pool(struct model *model, const struct bin *bin) {
    model->pooled.ref = bin->ref;
    model->pooled.waker_kind = bin->waker_kind;
    model->pooled.count += bin->count;
    model->pooled.ns += bin->ns;
}

/* Takes all the bins of one thread. */
static void add_thread(struct waits *waits, const struct bin *first, const struct bin *end) {
    struct models models = {.all = g_array_new(FALSE, FALSE, sizeof(struct model))};
    for (const struct bin *bin = first; bin < end; bin++)
        if (bin->place)
            add_to_models(&models, bin);
    for (const struct bin *bin = first; bin < end; bin++) {
        struct model *model = bin->place ? NULL : closest_model(&models, bin);
        if (!model || model->weight == 0)
            add_to_row(waits, bin->place, bin, 1);
        else if (model->places->len > PLACES_WITH_WAKERS_MAX && bin->waker && !bin->intervals)
            pool(model, bin);
        else
            apportion(waits, bin, model);
    }
    for (unsigned i = 0; i < models.all->len; i++) {
        struct model *model = &g_array_index(models.all, struct model, i);
        if (model->pooled.ref)
            apportion(waits, &model->pooled, model);
        g_array_unref(model->places);
    }
    g_array_unref(models.all);
    u128_map_clear(&models.numbers);
    u128_map_clear(&models.place_numbers);
}

static void read_rollup(void *context, struct rollup_reader *reader) {
    struct waits *waits = context;
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    FOR_EACH_ROLLUP_ROW (rollup_wait, wait, reader->rollup) {
        const struct task_ref *ref = rollup_reader_selected_task(reader, wait->task);
        if (!ref)
            continue;
        rollup_reader_stack(reader, wait->node, locations);
        struct bin bin = {.place = locations->len ? offcpu_stacks_place(waits->result->stacks, locations,
                                                                        rollup_reader_name(reader, wait->object))
                                                  : 0,
                          .waker_kind = (uint32_t)wait->waker_kind,
                          .ref = ref,
                          .waker = rollup_reader_task(reader, wait->waker),
                          .count = (double)wait->count / ROLLUP_WAIT_UNIT,
                          .ns = (double)wait->ns,
                          .max_ns = wait->max_ns};
        struct wait_row *row = add_to_row(waits, bin.place, &bin, 1);
        row->is_estimated |= wait->is_estimated != 0;
        row->device = row->device ?: g_intern_string(rollup_string(reader->rollup->set, wait->device));
        waits->result->total_ns += bin.ns;
        waits->result->sampled_ns += (double)wait->sampled_ns;
    }
    FOR_EACH_ROLLUP_ROW (rollup_early_wait, wait, reader->rollup) {
        struct bin bin = {.ref = rollup_reader_selected_task(reader, wait->task),
                          .ns = (double)rollup_early_wait_ns(wait, reader->rollup, reader->from_ns)};
        if (!bin.ref || bin.ns == 0)
            continue;
        add_to_row(waits, 0, &bin, 1);
        waits->result->total_ns += bin.ns;
    }
}

static int compare_threads(const void *left, const void *right) {
    const struct bin *a = left, *b = right;
    return ORDER_OF(a->thread, b->thread);
}

static int compare_ids(const void *left, const void *right) {
    return ORDER_OF(*(const uint32_t *)left, *(const uint32_t *)right);
}

static uint32_t shown_tid(const struct wait_waker *waker) {
    return waker->task && !waker->task->hidden ? waker->task->tid : 0;
}

static int compare_wakers(const void *left, const void *right) {
    const struct wait_waker *a = left, *b = right;
    return ORDER_OF(b->ns, a->ns) ?: ORDER_OF(shown_tid(a), shown_tid(b));
}

static uint32_t line_of(const struct wait_place *place) {
    return place->location && place->location->file ? place->location->line : 0;
}

static int compare_rows(const void *left, const void *right) {
    static const struct wait_place unsampled;
    const struct wait_row *a = left, *b = right;
    const struct wait_place *first = a->place ?: &unsampled, *second = b->place ?: &unsampled;
    int order = ORDER_OF(first->is_idle, second->is_idle) ?: ORDER_OF(llround(b->ns), llround(a->ns));
    order = order ?: g_strcmp0(first->function, second->function);
    order = order ?: g_strcmp0(first->object, second->object);
    return order ?: ORDER_OF(line_of(first), line_of(second));
}

static int compare_lengths(const void *left, const void *right) {
    const struct long_wait *a = left, *b = right;
    return ORDER_OF(length_of(b), length_of(a)) ?: ORDER_OF(a->start_ns, b->start_ns);
}

/* A wait without a stack may have been apportioned, and then has no row. */
static void add_longest(struct waits *waits) {
    g_array_sort(waits->longest, compare_lengths);
    for (const struct long_wait *wait = (const void *)waits->longest->data, *end = wait + waits->longest->len;
         wait < end && wait->ref; wait++) {
        struct wait_row *row = u128_map_get(&waits->row_numbers, wait->place, 0) ? row_of(waits, wait->place) : NULL;
        if (row && row->longest->len < LONGEST_KEPT && length_of(wait) <= row->max_ns)
            g_array_append_vals(row->longest, wait, 1);
    }
}

static void make_rows(struct waits *waits) {
    struct waits_result *result = waits->result;
    g_array_sort(waits->bins, compare_threads);
    const struct bin *all = (const void *)waits->bins->data, *first = all, *end = all + waits->bins->len;
    for (const struct bin *bin = all; bin < end; bin++) {
        result->total_ns += bin->ns;
        result->sampled_ns += bin->place ? bin->ns : 0;
        if (bin + 1 < end && bin[1].thread == bin->thread)
            continue;
        add_thread(waits, first, bin + 1);
        first = bin + 1;
    }
    add_longest(waits);
    u128_map_clear(&waits->row_numbers);
    u128_map_clear(&waits->waker_numbers);
    u128_map_clear(&waits->seen_threads);
    for (unsigned i = 0; i < result->rows->len; i++) {
        g_array_sort(g_array_index(result->rows, struct wait_row, i).wakers, compare_wakers);
        g_array_sort(g_array_index(result->rows, struct wait_row, i).tids, compare_ids);
    }
    g_array_sort(result->rows, compare_rows);
}

static bool is_on_disk(const struct wait_row *row) {
    return row->place && row->place->kind >= STACK_DISK;
}

/* Waits for locks and devices come first, since an idle thread's wait for work may be longer. */
static GPtrArray *choose_chains(const GArray *rows) {
    GPtrArray *chosen = g_ptr_array_new();
    for (int pass = 0; pass < 2; pass++) {
        for (const struct wait_row *row = (const void *)rows->data, *end = row + rows->len; row < end; row++) {
            bool is_first = row->place && row->place->kind != STACK_OTHER;
            for (unsigned i = 0; is_first != pass && !(row->place && row->place->is_idle) && i < row->longest->len &&
                                 chosen->len < CHAINS_MAX;
                 i++) {
                struct long_wait *wait = &g_array_index(row->longest, struct long_wait, i);
                if (wait->waker && length_of(wait) >= LONG_WAIT_NS)
                    g_ptr_array_add(chosen, wait);
            }
        }
    }
    return chosen;
}

static void add_details(const struct request *request, struct waits_result *result) {
    g_autoptr(GPtrArray) chosen = request->waits.skips_chains ? g_ptr_array_new() : choose_chains(result->rows);
    bool needs_devices = chosen->len;
    struct wait_row *all = (void *)result->rows->data, *end = all + result->rows->len;
    for (const struct wait_row *row = all; row < end; row++)
        needs_devices |= is_on_disk(row) && row->time.to_ns;
    if (!needs_devices)
        return;
    g_autoptr(GArray) uses = disk_uses_read(request);
    wait_chains_follow(request, result->symbolizer, uses, chosen);
    for (struct wait_row *row = all; row < end; row++) {
        const char *device =
            is_on_disk(row) ? disk_uses_device(uses, (const void *)row->tids->data, row->tids->len, row->time) : NULL;
        row->device = device ?: row->device;
        row->device_users = device ? disk_uses_of_others(uses, device, row->time) : NULL;
    }
}

int waits_analyze(const struct request *request, struct answer *answer, struct waits_result **ret_result,
                  GError **error) {
    g_autoptr(waits_result) result = g_new0(struct waits_result, 1);
    result->rows = g_array_new(FALSE, FALSE, sizeof(struct wait_row));
    if (request->is_raw_only && !request->buckets.bucket_ns) {
        result->parts = g_array_new(FALSE, FALSE, sizeof(struct wait_part));
        result->sleepers = g_array_new(FALSE, FALSE, sizeof(struct wait_part));
        result->early_waits = g_array_new(FALSE, FALSE, sizeof(struct early_wait));
    }
    int r =
        plan_open_with_rollups(request, RING_BIT(RING_SCHED) | RING_BIT(RING_SAMPLES),
                               (struct rollup_needs){true, true, .prefers_raw = true}, answer, &result->plan, error);
    r = r ?: symbolizer_new(request, SYMBOLIZE_OWN_LINES, result->plan->store, answer, &result->symbolizer, error);
    if (r != 0)
        return r;
    result->stacks = offcpu_stacks_read(result->plan, result->symbolizer);
    g_autoptr(GArray) bins = g_array_new(FALSE, FALSE, sizeof(struct bin));
    g_array_set_clear_func(bins, bin_clear);
    g_autoptr(GArray) longest = g_array_new(FALSE, FALSE, sizeof(struct long_wait));
    struct waits waits = {bins, longest, result};
    plan_each_shard(result->plan, read_shard, &waits);
    plan_each_rollup(result->plan, (struct rollup_reading){RING_BIT(RING_SCHED), result->symbolizer,
                                                           .visit = read_rollup, .context = &waits});
    plan_finish(result->plan);
    make_rows(&waits);
    add_details(request, result);
    for (unsigned i = 0; i < result->stacks->places->len; i++)
        if (((const struct wait_place *)result->stacks->places->pdata[i])->is_go_scheduler)
            answer_note(answer, "a goroutine that waits for a channel, a lock or the network blocks no thread, and has "
                                "no row; Go's block profile has those waits");
    *ret_result = g_steal_pointer(&result);
    return 0;
}

void waits_result_free(struct waits_result *result) {
    if (!result)
        return;
    for (struct wait_row *row = (void *)result->rows->data, *end = row + result->rows->len; row < end; row++) {
        g_array_unref(row->wakers);
        g_array_unref(row->tids);
        for (unsigned i = 0; i < row->longest->len; i++)
            g_clear_pointer(&g_array_index(row->longest, struct long_wait, i).waker_stack, g_ptr_array_unref);
        g_array_unref(row->longest);
        g_clear_pointer(&row->device_users, g_array_unref);
        g_clear_pointer(&row->bucket_times, g_array_unref);
    }
    g_array_unref(result->rows);
    g_clear_pointer(&result->parts, g_array_unref);
    g_clear_pointer(&result->sleepers, g_array_unref);
    g_clear_pointer(&result->early_waits, g_array_unref);
    offcpu_stacks_free(result->stacks);
    symbolizer_free(result->symbolizer);
    query_plan_free(result->plan);
    g_free(result);
}
