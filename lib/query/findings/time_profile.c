#include "query/findings/time_profile.h"

#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "query/contention/advice.h"
#include "query/contention/contention.h"
#include "query/plan/plan_open.h"
#include "query/sched/disk_use.h"
#include "query/sched/waits.h"

/* Of the running time. */
#define BACKGROUND_SHARE 0.05
#define NEGLIGIBLE_ONE_IN 100

static struct time_profile *time_profile_new(void) {
    struct time_profile *profile = g_new0(struct time_profile, 1);
    profile->items = g_array_new(FALSE, FALSE, sizeof(struct time_item));
    return profile;
}

struct time_item *time_profile_find(const struct time_profile *profile, unsigned kind, const char *subject) {
    uint32_t number = u128_map_get(&profile->numbers, kind, (uintptr_t)subject);
    return number ? &g_array_index(profile->items, struct time_item, number - 1) : NULL;
}

static struct time_item *item_of(struct time_profile *profile, unsigned kind, const char *subject) {
    struct time_item empty = {kind, g_intern_string(subject), .time_ns = profile->start_ns};
    uint32_t *number = u128_map_at(&profile->numbers, kind, (uintptr_t)empty.subject);
    *number = *number ?: g_array_append_val(profile->items, empty)->len;
    return &g_array_index(profile->items, struct time_item, *number - 1);
}

/* Returns whether this is the item's largest part so far. */
static bool add_part(struct time_item *item, double ns, const struct source_location *location) {
    item->ns += ns;
    if (ns <= item->part_ns)
        return false;
    item->part_ns = ns;
    item->file = location ? g_intern_string(location->file) : NULL;
    item->line = location ? location->line : 0;
    return true;
}

static const char *subject_of(const struct cause *cause) {
    return cause->kind == CAUSE_PREEMPTED || cause->kind == CAUSE_SHARED_CACHE ? cause_holder_name(cause)
           : cause->kind == CAUSE_INTERRUPT || cause->kind == CAUSE_SAFEPOINT  ? cause->name
                                                                               : NULL;
}

static const char *name_process(const char *comm, uint32_t pid) {
    g_autofree char *name = g_strdup_printf(pid ? "%s[%u]" : "%s", comm ?: "", pid);
    return g_intern_string(name);
}

static void add_causes(struct time_profile *profile, const struct explained_iteration *iteration) {
    const struct iteration_span *span = iteration->span;
    profile->wall_ns += (double)iteration->wall_ns;
    profile->running_ns += (double)iteration->total.ns[TIME_RUNNING];
    for (const struct cause *cause = (const void *)span->causes->data, *end = cause + span->causes->len; cause < end;
         cause++) {
        if (!cause_is_outside(cause->kind) && cause->kind < CAUSE_GC)
            continue;
        struct time_item *item = item_of(profile, cause->kind, subject_of(cause));
        if (!add_part(item, (double)cause->lost_ns, NULL))
            continue;
        const struct task_info *task = cause->holder ? cause->holder->info : NULL;
        item->detail = task && task->pid && !task->hidden ? name_process(cause_holder_name(cause), task->pid)
                                                          : g_intern_string(cause_holder_name(cause) ?: cause->name);
    }
    for (const struct pause *pause = span->pauses; pause < span->pauses + PAUSES_KEPT && pause->ref; pause++) {
        struct time_item *item =
            time_profile_find(profile, pause->cause.kind, g_intern_string(subject_of(&pause->cause)));
        if (item && pause->duration_ns > item->max_ns) {
            item->max_ns = pause->duration_ns;
            item->time_ns = pause->start_ns;
        }
    }
}

struct sample_pass {
    struct time_profile *profile;
    const struct query_plan *plan;
    double samples, ns;
};

/* The work of a JVM's own threads is among the causes. */
static void add_stack(void *context, const struct stack_totals *totals) {
    struct sample_pass *pass = context;
    const struct source_location *own = stack_own_frame(totals->locations, totals->depth);
    pass->samples += (double)totals->samples;
    pass->ns += (double)totals->weight_ns;
    if (g_str_equal(own->module, "libjvm.so"))
        return;
    enum stack_kind kind = stack_kind_of(totals->locations, totals->depth);
    kind = kind == STACK_OTHER && stack_is_in_lock(totals->locations, totals->depth) ? STACK_LOCK : kind;
    struct time_item *item = item_of(pass->profile, FINDING_CODE + (unsigned)kind,
                                     kind == STACK_OTHER ? source_location_outermost(own)->function : own->function);
    item->kernel_ns += source_location_is_in_kernel(totals->locations[0]) ? (double)totals->weight_ns : 0;
    if (!add_part(item, (double)totals->weight_ns, own))
        return;
    if (pass->plan->run && !pass->plan->has_summary)
        item->time_ns = totals->time_ns + plan_run_shift(pass->plan);
    if (kind == STACK_DISK)
        item->detail = g_intern_string(stack_disk_operation(totals->locations, totals->depth));
}

static void add_samples(struct time_profile *profile, const struct request *request) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    if (plan_open_with_rollups(request, RING_BIT(RING_SAMPLES), rollup_needs_of_profile(BY_FUNCTION), unused, &plan,
                               NULL) != 0)
        return;
    struct sample_pass pass = {profile, plan};
    stack_aggregate(plan, request->symbolizer, add_stack, &pass);
    profile->period_ns = pass.samples > 0 ? pass.ns / pass.samples : 0;
}

static bool is_for_safepoint(const struct wait_place *place) {
    for (unsigned i = 0; i < place->stack->len; i++) {
        const struct source_location *location = place->stack->pdata[i];
        if (g_str_equal(location->module, "libjvm.so") &&
            (strstr(location->function, "Safepoint") || strstr(location->function, "VMThread::")))
            return true;
    }
    return false;
}

static bool is_on_futex(const struct wait_place *place) {
    for (unsigned i = 0; i < place->stack->len; i++)
        if (strstr(((const struct source_location *)place->stack->pdata[i])->function, "futex_wait"))
            return true;
    return false;
}

/* Unless it is for a lock, a wait for a selected thread only mirrors what that thread did. So does one that has not
 * ended, if others like it are for such a thread. */
static double own_wait_ns(const struct wait_row *row) {
    const struct wait_place *place = row->place;
    if (place && place->kind != STACK_OTHER)
        return row->ns;
    return row->inside_ns > row->outside_ns || (place && !place->is_idle && is_on_futex(place))
               ? row->outside_ns + row->timer_ns
               : row->ns - row->inside_ns;
}

static const char *describe_disk(const struct wait_row *row) {
    g_autoptr(GString) text = g_string_new(row->place->operation ?: "I/O");
    if (row->device)
        g_string_append_printf(text, " on %s", row->device);
    const struct disk_use *user =
        row->device_users && row->device_users->len ? (const void *)row->device_users->data : NULL;
    if (user && user->bytes >= (int64_t)MIB) {
        g_autofree char *size = format_size((uint64_t)user->bytes);
        g_string_append_printf(text, ", while %s moved %s there", name_process(user->comm, user->pid), size);
    }
    return g_intern_string(text->str);
}

/* A lock that is built on a call such as epoll_wait has no name, and one on the heap only that of the function. */
static const char *describe_object(const struct wait_place *place) {
    bool is_unnamed = place->kind == STACK_LOCK && place->object &&
                      text_has_any_prefix(place->object, (const char *const[]){"epoll_", "poll", "ppoll", "semop",
                                                                               "semtimedop", HEAP_LOCK_PREFIX, NULL});
    return is_unnamed ? NULL : g_intern_string(place->object);
}

static void set_longest(struct time_item *item, const struct wait_row *row) {
    const struct long_wait *wait = row->longest->len ? (const void *)row->longest->data : NULL;
    item->max_ns = row->max_ns;
    item->lacks_time = !wait;
    item->chain = NULL;
    item->chain_kind = 0;
    if (!wait)
        return;
    g_autofree char *chain = wait_chain_text(wait, item->kind == FINDING_LOCK);
    item->time_ns = wait->start_ns;
    item->chain = g_intern_string(chain);
    for (unsigned i = wait->chain_length; i-- > 0;)
        if (wait->chain[i].kind == STACK_LOCK || wait->chain[i].kind == STACK_DISK)
            item->chain_kind = FINDING_CODE + (unsigned)wait->chain[i].kind;
}

static int compare_ids(const void *left, const void *right) {
    return ORDER_OF(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool is_device_or_kernel(const struct wait_waker *waker) {
    return waker->kind == WAKER_TASK ? waker->task && waker->task->ppid == KERNEL_THREADS_PARENT
                                     : waker->kind != WAKER_TIMER && waker->kind != WAKER_NONE;
}

/* A slow disk makes a few waits far longer than any that was sampled. They are known by their threads and waker. */
static const struct wait_row *disk_row_like(const GArray *rows, const struct wait_row *unsampled) {
    const struct wait_waker *waker = (const void *)unsampled->wakers->data;
    for (const struct wait_row *row = (const void *)rows->data, *end = row + rows->len; row < end; row++) {
        bool shares_thread = false;
        if (!row->place || row->place->kind != STACK_DISK || !is_device_or_kernel(waker))
            continue;
        for (unsigned i = 0; i < row->tids->len && !shares_thread; i++)
            shares_thread =
                g_array_binary_search(unsampled->tids, &g_array_index(row->tids, uint32_t, i), compare_ids, NULL);
        if (shares_thread)
            return row;
    }
    return NULL;
}

/* Whether some threads hardly ran, beside the others. `running_us` has the time of each by its id. */
static bool is_background(const GArray *tids, const struct u128_map *running_us, const struct time_profile *profile) {
    double ns = 0;
    for (unsigned i = 0; i < tids->len; i++)
        ns += (double)u128_map_get(running_us, g_array_index(tids, uint32_t, i), 0) * NS_PER_US;
    return ns < BACKGROUND_SHARE * profile->running_ns;
}

static void add_waits(struct time_profile *profile, const struct request *request, const struct u128_map *running_us) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(waits_result) waits = NULL;
    if (waits_analyze(request, unused, &waits, NULL) != 0)
        return;
    for (const struct wait_row *row = (const void *)waits->rows->data, *end = row + waits->rows->len; row < end;
         row++) {
        const struct wait_row *like = row->place || !row->wakers->len ? row : disk_row_like(waits->rows, row) ?: row;
        const struct wait_place *place = like->place;
        bool is_other = !place || place->kind == STACK_OTHER;
        double ns = own_wait_ns(row);
        if (ns <= 0 || (place && (is_for_safepoint(place) || place->is_go_scheduler ||
                                  g_str_equal(place->location->module, "libjvm.so"))))
            continue;
        struct time_item *item = item_of(profile,
                                         !is_other                 ? FINDING_CODE + (unsigned)place->kind
                                         : place && place->is_idle ? FINDING_SLEEP
                                                                   : FINDING_WAIT,
                                         place ? place->function : NULL);
        item->part_ns = item->blocked_ns > 0 ? item->part_ns : 0;
        item->blocked_ns += ns;
        item->background_ns += is_background(row->tids, running_us, profile) ? ns : 0;
        item->threads = MAX(item->threads, row->tids->len);
        if (add_part(item, ns, place ? place->location : NULL) && place)
            item->detail = place->kind >= STACK_DISK ? describe_disk(like) : describe_object(place);
        if (row->max_ns > item->max_ns)
            set_longest(item, row);
    }
}

/* The time at a line is taken from the code that met it. True sharing of a lock is the lock's time. */
static void add_contention(struct time_profile *profile, const struct request *request) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(contention_result) result = NULL;
    if (contention_analyze(request, unused, &result, NULL) != 0)
        return;
    for (const struct contended_line *line = (const void *)result->lines->data, *end = line + result->lines->len;
         line < end; line++) {
        const struct access *main = advice_main_access(line->evidence);
        if (line->sharing.sharing != SHARING_FALSE && stack_is_in_lock(main->frames, 1))
            continue;
        for (unsigned i = 0; i < line->evidence->accesses->len; i++) {
            const struct access *access = line->evidence->accesses->pdata[i];
            struct time_item *code = time_profile_find(
                profile, FINDING_CODE, g_intern_string(source_location_outermost(access->location)->function));
            if (code)
                code->ns -= MIN(code->ns, (double)access->stall_ns);
        }
        struct time_item *item =
            item_of(profile, FINDING_CONTENTION, source_location_outermost(main->location)->function);
        const char *object = main->field ?: main->variable;
        g_autofree char *detail = g_strconcat(line->sharing.sharing == SHARING_FALSE  ? "false sharing"
                                              : line->sharing.sharing == SHARING_TRUE ? "true sharing"
                                                                                      : "the sharing",
                                              " of ", object ?: "a cache line", NULL);
        if (add_part(item, (double)line->evidence->stall_ns, main->location))
            item->detail = g_intern_string(detail);
    }
}

static bool has_sampled_lock(const struct request *request) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    if (plan_open(request, RING_BIT(RING_SAMPLES), unused, &plan, NULL) != 0)
        return false;
    struct offcpu_stacks *stacks = offcpu_stacks_read(plan, request->symbolizer);
    bool has_lock = false;
    for (unsigned i = 0; i < stacks->places->len; i++)
        has_lock |= ((const struct wait_place *)stacks->places->pdata[i])->kind == STACK_LOCK;
    offcpu_stacks_free(stacks);
    return has_lock;
}

/* Reading the waits takes another pass over every switch. Threads that only wake each other need none. */
static bool needs_waits(const struct request *request, const struct explanation *explanation,
                        const struct explained_iteration *iterations, unsigned count) {
    int64_t excess_ns = 0;
    for (unsigned i = 0; i < count; i++)
        excess_ns += iterations[i].span->external_waits_ns - iterations[i].wall_ns / NEGLIGIBLE_ONE_IN;
    return explanation->plan->has_summary || excess_ns > 0 || has_sampled_lock(request);
}

struct time_profile *time_profile_of_causes(const struct explanation *explanation,
                                            const struct explained_iteration *iteration) {
    struct time_profile *profile = time_profile_new();
    const struct query_plan *plan = explanation->plan;
    json_object *stored =
        iteration->number ? doc_at(doc_get(plan->run->doc, "iterations"), iteration->number - 1) : NULL;
    profile->start_ns = MAX(stored ? doc_int(stored, "start_ns") + plan_run_shift(plan) : INT64_MIN, plan->start_ns);
    add_causes(profile, iteration);
    return profile;
}

struct time_profile *time_profile_read(const struct request *request, const struct explanation *explanation,
                                       const struct explained_iteration *iterations, unsigned count) {
    struct time_profile *profile = time_profile_of_causes(explanation, iterations);
    for (unsigned i = 1; i < count; i++)
        add_causes(profile, &iterations[i]);
    add_samples(profile, request);
    struct u128_map running_us = {0};
    for (unsigned i = 0; i < count; i++)
        for (const struct thread_times *times = (const void *)iterations[i].span->threads->data,
                                       *end = times + iterations[i].span->threads->len;
             times < end; times++) {
            uint32_t *us = u128_map_at(&running_us, times->ref->info->tid, 0);
            *us = (uint32_t)CLAMP(*us + times->ns[TIME_RUNNING] / NS_PER_US, 0, UINT32_MAX);
        }
    if (needs_waits(request, explanation, iterations, count))
        add_waits(profile, request, &running_us);
    u128_map_clear(&running_us);
    add_contention(profile, request);
    time_profile_scale(profile, 1.0 / count);
    return profile;
}

void time_profile_scale(struct time_profile *profile, double factor) {
    profile->wall_ns *= factor;
    profile->running_ns *= factor;
    profile->period_ns *= factor;
    FOR_EACH_ITEM (item, profile) {
        item->ns *= factor;
        item->blocked_ns *= factor;
        item->background_ns *= factor;
        item->kernel_ns *= factor;
    }
}

static int compare_numbers(const void *left, const void *right) {
    return ORDER_OF(*(const double *)left, *(const double *)right);
}

static double median_of(double *values, unsigned count) {
    qsort(values, count, sizeof *values, compare_numbers);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

struct time_profile *time_profile_median(const GPtrArray *profiles) {
    struct time_profile *median = time_profile_new(), **all = (void *)profiles->pdata;
    unsigned count = profiles->len;
    g_autofree double *first = g_new(double, count), *second = g_new(double, count);
    for (unsigned i = 0; i < count; i++) {
        FOR_EACH_ITEM (item, all[i])
            item_of(median, item->kind, item->subject);
        first[i] = all[i]->wall_ns;
        second[i] = all[i]->running_ns;
        median->period_ns = MAX(median->period_ns, all[i]->period_ns);
    }
    median->wall_ns = median_of(first, count);
    median->running_ns = median_of(second, count);
    FOR_EACH_ITEM (item, median) {
        for (unsigned i = 0; i < count; i++) {
            const struct time_item *same = time_profile_find(all[i], item->kind, item->subject);
            first[i] = same ? same->ns : 0;
            second[i] = same ? same->kernel_ns : 0;
            item->max_ns = MAX(item->max_ns, same ? same->max_ns : 0);
        }
        item->ns = median_of(first, count);
        item->kernel_ns = median_of(second, count);
    }
    return median;
}

void time_profile_free(struct time_profile *profile) {
    if (!profile)
        return;
    g_array_unref(profile->items);
    u128_map_clear(&profile->numbers);
    g_free(profile);
}
