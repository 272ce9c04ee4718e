#include "query/sched/waits.h"

#include <math.h>

#include "query/plan/grouping.h"
#include "query/plan/plan_open.h"
#include "query/sched/offcpu_stacks.h"
#include "query/sched/sched_replay.h"

/* A wait that was sure to be sampled stands for no others, unless there is nothing else to go by. */
#define CERTAIN_WEIGHT 0.001

/* Lengths fall into classes that are four times as long each, and a class may borrow from those next to it. */
enum {
    CLASS_BITS = 2,
    WAKERS_KEPT = 8,
    PLACES_WITH_WAKERS_MAX = 32
};

/* The waits of one thread, class, place and waker. */
struct bin {
    uint32_t thread, class, place;
    uint32_t waker_kind;
    const struct task_ref *ref, *waker;
    double count, ns;
    double stands_for; /* of sampled ones: how many others like them were passed over */
    GArray *spread;    /* NULL without cells */
};

struct waits {
    struct query_plan *plan;
    struct offcpu_stacks *samples;
    GArray *bins;
};

struct wait_shard {
    const struct offcpu_stacks *samples;
    const struct time_buckets *buckets;
    GArray *bins;
    struct u128_map numbers;
};

static void on_blocked(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns,
                       const struct blocked_interval *blocked_interval) {
    struct wait_shard *shard = context;
    if (!task->ref->selected)
        return;
    task->data = task->data ?: g_new0(unsigned, 1);
    struct offcpu_stack sample = offcpu_stacks_find(shard->samples, task->ref, blocked_interval->left_ns,
                                                    blocked_interval->woken_ns, task->data);
    struct bin wanted = {task->ref->identities[IDENTITY_THREAD]->number,
                         g_bit_storage((gulong)(blocked_interval->woken_ns - blocked_interval->left_ns)) / CLASS_BITS,
                         sample.place,
                         blocked_interval->waker_kind,
                         task->ref,
                         blocked_interval->waker_kind == WAKER_TASK ? blocked_interval->waker : NULL};
    uint32_t *number = u128_map_at(&shard->numbers, (uint64_t)wanted.thread << 32 | wanted.place,
                                   (uint64_t)(wanted.waker ? wanted.waker->number : 0) << 32 | wanted.class << 8 |
                                       (uint8_t)wanted.waker_kind);
    *number = *number ?: g_array_append_val(shard->bins, wanted)->len;
    struct bin *bin = &g_array_index(shard->bins, struct bin, *number - 1);
    bin->count += blocked_interval->is_first_part;
    bin->stands_for += blocked_interval->is_first_part && sample.place ? MAX(sample.odds - 1.0, CERTAIN_WEIGHT) : 0;
    bin->ns += (double)(end_ns - start_ns);
    if (shard->buckets->cell_ns)
        spread_add(&bin->spread, shard->buckets, start_ns, end_ns);
}

static void bin_clear(void *bin) {
    g_clear_pointer(&((struct bin *)bin)->spread, g_array_unref);
}

static void read_shard(struct query_plan *plan, struct shard *source, void *context) {
    struct waits *waits = context;
    g_autoptr(GArray) bins = g_array_new(FALSE, FALSE, sizeof(struct bin));
    struct wait_shard shard = {waits->samples, &plan->selection.buckets, bins};
    g_ptr_array_unref(
        sched_replay(plan, source, &(struct sched_observer){.on_blocked = on_blocked, .context = &shard}));
    u128_map_clear(&shard.numbers);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    g_array_append_vals(waits->bins, bins->data, bins->len);
}

static json_object *row_of(const struct waits *waits, json_object *by_place, uint32_t number) {
    g_autofree char *key = g_strdup_printf("%u", number);
    json_object *row = doc_get(by_place, key);
    if (row)
        return row;
    const struct wait_place *place = number ? waits->samples->places->pdata[number - 1] : NULL;
    row = doc_add_map(by_place, key);
    doc_set_string(row, "function", place ? place->function : NULL);
    doc_set_string(row, "object", place ? place->object : NULL);
    row_set_line(row, place ? place->location : &(struct source_location){0});
    json_object *stack = doc_add_list(row, "stack");
    for (unsigned i = 0; place && i < place->stack->len; i++)
        json_object_array_add(stack, json_object_new_string(place->stack->pdata[i]));
    doc_set_bool(row, "idle", place && place->is_idle);
    doc_set_bool(row, "estimated", false);
    doc_add_map(row, "wakers");
    doc_add_map(row, "tids");
    return row;
}

static void add_real(json_object *row, const char *key, double amount) {
    doc_set_double(row, key, doc_double(row, key) + amount);
}

static void add_to_row(json_object *row, const struct bin *bin, double share) {
    add_real(row, "count", bin->count * share);
    add_real(row, "blocked_ns", bin->ns * share);
    spread_charge(bin->spread, share, row);
    g_autofree char *tid = g_strdup_printf("%u", bin->ref->info->tid);
    if (!bin->ref->info->hidden)
        doc_set_int(doc_get(row, "tids"), tid, bin->ref->info->tid);
    g_autofree char *key =
        g_strdup_printf("%u %u", bin->waker_kind, bin->waker ? bin->waker->identities[IDENTITY_THREAD]->number : 0);
    json_object *waker = doc_get(doc_get(row, "wakers"), key);
    if (!waker) {
        row_set_task(waker = doc_add_map(doc_get(row, "wakers"), key), bin->waker ? bin->waker->info : NULL);
        doc_set_string(waker, "kind", waker_kind_name(bin->waker_kind));
    }
    add_real(waker, "share", bin->ns * share);
}

/* What a sampled wait must have in common with another to stand for it, from most to least. */
enum likeness {
    SAME_WAKER,
    SAME_WAKER_KIND,
    SAME_THREAD,
    LIKENESS_COUNT
};

struct portion {
    uint32_t place;
    double stands_for;
};

/* The sampled waits of one thread that are alike in one way to the waits of one class, by place. */
struct model {
    GArray *portions;
    double stands_for;
    struct bin pooled; /* the waits that it is yet to divide */
};

struct models {
    struct u128_map numbers, portion_numbers; /* from 1 */
    GArray *all;
};

static uint64_t model_key(const struct bin *bin, enum likeness likeness, uint32_t class, bool is_adjacent) {
    return (uint64_t) class << 32 | (likeness < SAME_THREAD ? bin->waker_kind : 0) << 8 | likeness << 1 | is_adjacent;
}

static uint64_t waker_key(const struct bin *bin, enum likeness likeness) {
    return likeness == SAME_WAKER ? (uintptr_t)bin->waker : 0;
}

static void add_to_models(struct models *models, const struct bin *bin) {
    for (enum likeness likeness = bin->waker ? SAME_WAKER : SAME_WAKER_KIND; likeness < LIKENESS_COUNT; likeness++) {
        for (uint32_t class = MAX(bin->class, 1) - 1; class <= bin->class + 1; class ++) {
            uint32_t *number = u128_map_at(&models->numbers, model_key(bin, likeness, class, class != bin->class),
                                           waker_key(bin, likeness));
            *number = *number
                          ?: g_array_append_vals(models->all,
                                                 &(struct model){g_array_new(FALSE, FALSE, sizeof(struct portion))}, 1)
                                 ->len;
            struct model *model = &g_array_index(models->all, struct model, *number - 1);
            uint32_t *portion = u128_map_at(&models->portion_numbers, *number, bin->place);
            *portion = *portion ?: g_array_append_vals(model->portions, &(struct portion){bin->place}, 1)->len;
            g_array_index(model->portions, struct portion, *portion - 1).stands_for += bin->stands_for;
            model->stands_for += bin->stands_for;
        }
    }
}

/* NULL if no sampled wait is of about that length. */
static struct model *closest_model(const struct models *models, const struct bin *bin) {
    for (enum likeness likeness = bin->waker ? SAME_WAKER : SAME_WAKER_KIND; likeness < LIKENESS_COUNT; likeness++) {
        uint32_t number =
            u128_map_get(&models->numbers, model_key(bin, likeness, bin->class, false), waker_key(bin, likeness))
                ?: u128_map_get(&models->numbers, model_key(bin, likeness, bin->class, true), waker_key(bin, likeness));
        if (number)
            return &g_array_index(models->all, struct model, number - 1);
    }
    return NULL;
}

static void divide(const struct waits *waits, const struct bin *bin, const struct model *model, json_object *by_place) {
    for (unsigned i = 0; i < model->portions->len; i++) {
        const struct portion *portion = &g_array_index(model->portions, struct portion, i);
        json_object *row = row_of(waits, by_place, portion->place);
        add_to_row(row, bin, portion->stands_for / model->stands_for);
        doc_set_bool(row, "estimated", true);
    }
}

/* Dividing each of many wakers among many places would take their product in time and memory. Such waits are pooled,
 * and keep only their waker's kind. */
static void pool(struct model *model, const struct bin *bin) {
    model->pooled.ref = bin->ref;
    model->pooled.waker_kind = bin->waker_kind;
    model->pooled.count += bin->count;
    model->pooled.ns += bin->ns;
}

/* Takes all the bins of one thread. */
static void add_thread(const struct waits *waits, const struct bin *first, const struct bin *end,
                       json_object *by_place) {
    struct models models = {.all = g_array_new(FALSE, FALSE, sizeof(struct model))};
    for (const struct bin *bin = first; bin < end; bin++)
        if (bin->place)
            add_to_models(&models, bin);
    for (const struct bin *bin = first; bin < end; bin++) {
        struct model *model = bin->place ? NULL : closest_model(&models, bin);
        if (!model || model->stands_for == 0)
            add_to_row(row_of(waits, by_place, bin->place), bin, 1);
        else if (model->portions->len > PLACES_WITH_WAKERS_MAX && bin->waker && !bin->spread)
            pool(model, bin);
        else
            divide(waits, bin, model, by_place);
    }
    for (unsigned i = 0; i < models.all->len; i++) {
        struct model *model = &g_array_index(models.all, struct model, i);
        if (model->pooled.ref)
            divide(waits, &model->pooled, model, by_place);
        g_array_unref(model->portions);
    }
    g_array_unref(models.all);
    u128_map_clear(&models.numbers);
    u128_map_clear(&models.portion_numbers);
}

static int compare_threads(const void *left, const void *right) {
    const struct bin *a = left, *b = right;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

static json_object *values_of(json_object *map) {
    json_object *list = json_object_new_array();
    json_object_object_foreach (map, key, value) {
        (void)key;
        json_object_array_add(list, json_object_get(value));
    }
    return list;
}

static int compare_ids(const void *left, const void *right) {
    int64_t a = json_object_get_int64(*(json_object *const *)left),
            b = json_object_get_int64(*(json_object *const *)right);
    return (a > b) - (a < b);
}

static void finish_row(json_object *row, double total_ns) {
    double ns = doc_double(row, "blocked_ns");
    json_object *wakers = values_of(doc_get(row, "wakers"));
    for (size_t i = 0; i < doc_length(wakers); i++)
        row_set_share(doc_at(wakers, i), "share", doc_double(doc_at(wakers, i), "share"), ns);
    ROWS_SORT(wakers, "-share", "tid");
    if (doc_length(wakers) > WAKERS_KEPT)
        json_object_array_del_idx(wakers, WAKERS_KEPT, doc_length(wakers) - WAKERS_KEPT);
    doc_set(row, "wakers", wakers);
    doc_set(row, "tids", values_of(doc_get(row, "tids")));
    json_object_array_sort(doc_get(row, "tids"), compare_ids);
    doc_set_int(row, "count", llround(doc_double(row, "count")));
    doc_set_int(row, "blocked_ns", llround(ns));
    row_set_share(row, "share", ns, total_ns);
}

int query_waits(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    int r = plan_open(request, RING_BIT(RING_SCHED) | RING_BIT(RING_SAMPLES), answer, &plan, error);
    r = r ?: symbolizer_new(request, NAME_OWN_LINES, plan->store, answer, &symbolizer, error);
    if (r != 0)
        return r;
    g_autoptr(offcpu_stacks) samples = offcpu_stacks_read(plan, symbolizer);
    g_autoptr(GArray) bins = g_array_new(FALSE, FALSE, sizeof(struct bin));
    g_array_set_clear_func(bins, bin_clear);
    struct waits waits = {plan, samples, bins};
    plan_each_shard(plan, read_shard, &waits);
    plan_finish(plan);

    g_autoptr(json_object) by_place = json_object_new_object();
    double total_ns = 0, sampled_ns = 0;
    g_array_sort(bins, compare_threads);
    const struct bin *all = (const void *)bins->data, *first = all;
    for (const struct bin *bin = all; bin < all + bins->len; bin++) {
        total_ns += bin->ns;
        sampled_ns += bin->place ? bin->ns : 0;
        if (bin + 1 < all + bins->len && bin[1].thread == bin->thread)
            continue;
        add_thread(&waits, first, bin + 1, by_place);
        first = bin + 1;
    }
    json_object_object_foreach (by_place, key, row) {
        (void)key;
        finish_row(row, total_ns);
        json_object_array_add(answer->rows, json_object_get(row));
    }
    for (unsigned i = 0; i < samples->places->len; i++)
        if (((const struct wait_place *)samples->places->pdata[i])->is_go_scheduler)
            answer_note(answer, "a goroutine that waits for a channel, a lock or the network blocks no thread, and has "
                                "no row; Go's block profile has those waits");
    ROWS_SORT(answer->rows, "idle", "-blocked_ns", "function", "object", "line");
    row_set_share(answer->quality, "sampled_share", sampled_ns, total_ns);
    ANSWER_COLUMNS(answer, {"function"}, {"object"}, {"file"}, {"line"}, {"count"}, {"blocked_ns"}, {"share"}, {"idle"},
                   {"estimated"}, {"tids"}, {"wakers"}, {"stack"});
    return 0;
}
