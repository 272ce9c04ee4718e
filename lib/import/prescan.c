#include "import/prescan.h"

#include "base/order.h"
#include "base/text.h"
#include "format/dictionary_entry.h"
#include "track/memory_sample.h"

#define WEIGHT_MAX_NS (3600 * NS_PER_S)
#define FALLBACK_INTERVAL_NS NS_PER_MS
enum {
    INTERVALS_KEPT = 4096,
    THREADS_WITHOUT_CPU_MAX = 256
};

static bool is_clock(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static bool is_cycles(const struct perf_data_event *event) {
    return (event->attr.type == PERF_TYPE_HARDWARE && (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES) ||
           strstr(event->name, "cycles");
}

bool prescan_is_local(const struct prescan *prescan) {
    return g_strcmp0(prescan->data->host, g_get_host_name()) == 0;
}

bool prescan_has_cpu(const struct perf_data_event *event, bool of_sample) {
    return event->attr.sample_type & PERF_SAMPLE_CPU && (of_sample || event->attr.sample_id_all);
}

/* The time since the event's last sample, if that was of the same thread; else 0. */
static int64_t take_interval(struct prescanned_event *event, const struct perf_record *record) {
    int64_t interval_ns = event->last_ns && event->last_tid == record->tid ? record->time_ns - event->last_ns : 0;
    event->last_tid = record->tid;
    event->last_ns = record->time_ns;
    return MAX(interval_ns, 0);
}

static void scan_sample(struct prescanned_event *event, const struct perf_record *record) {
    event->samples++;
    event->period_sum += (double)record->sample.period;
    event->samples_memory |= memory_sample_flags(&record->sample) != 0;
    int64_t interval_ns = take_interval(event, record);
    if (interval_ns && event->intervals->len < INTERVALS_KEPT)
        g_array_append_val(event->intervals, interval_ns);
}

static void scan_kernel_mapping(struct prescan *prescan, const struct perf_mapping *mapping) {
    if (prescan->kernel_symbol || !g_str_has_prefix(mapping->path, PERF_KERNEL_NAME))
        return;
    prescan->kernel_symbol = g_strdup(mapping->path + strlen(PERF_KERNEL_NAME));
    prescan->kernel_address = mapping->file_offset;
    prescan->kernel_build_id = span_left(&mapping->build_id)
                                   ? hex_encode(mapping->build_id.at, span_left(&mapping->build_id))
                                   : g_strdup(g_hash_table_lookup(prescan->data->build_ids, PERF_KERNEL_NAME));
}

static void scan_record(void *context, const struct perf_data_event *event, const struct perf_record *record) {
    struct prescan *prescan = context;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    bool is_switch = record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (record->time_ns) {
        prescan->start_ns = MIN(prescan->start_ns ?: record->time_ns, record->time_ns);
        prescan->end_ns = MAX(prescan->end_ns, record->time_ns);
    }
    if (record->type == PERF_RECORD_MMAP2)
        scan_kernel_mapping(prescan, &record->mapping);
    prescan->is_system_wide |= record->tid == (is_sample ? 0 : 1) && (is_sample || record->type == PERF_RECORD_COMM);
    if (record->type == PERF_DEFERRED_CHAIN_RECORD)
        deferred_chains_add(&prescan->deferred_chains, record);
    if (!is_sample && !(is_switch && record->time_ns))
        return;
    prescan->samples += is_sample;
    prescan->switches += is_switch;
    prescan->lacks_cpus |= !prescan_has_cpu(event, is_sample);
    idset_add(prescan->cpus, record->cpu);
    if (is_sample)
        scan_sample(&prescan->events[event->index], record);
    else if (!prescan_has_cpu(event, false) && prescan->threads_without_cpu->count < THREADS_WITHOUT_CPU_MAX)
        idset_add(prescan->threads_without_cpu, record->tid);
}

static int compare_intervals(const void *a, const void *b) {
    return ORDER_OF(*(const int64_t *)a, *(const int64_t *)b);
}

static void finish_event(const struct prescan *prescan, struct prescanned_event *event,
                         const struct perf_data_event *recorded, GHashTable *repeats_by_event) {
    const struct perf_event_attr *attr = &recorded->attr;
    char *key = g_strdup_printf("%u %llu %s", attr->type, attr->config, recorded->name);
    /* An event that was recorded twice would count twice. Queries list events with commas between them. */
    unsigned repeats = GPOINTER_TO_UINT(g_hash_table_lookup(repeats_by_event, key));
    g_hash_table_insert(repeats_by_event, key, GUINT_TO_POINTER(repeats + 1));
    event->info.name = g_strdelimit(
        repeats ? g_strdup_printf("%s #%u", recorded->name, repeats + 1) : g_strdup(recorded->name), ",", ';');
    event->is_clock = is_clock(attr);
    entry_hash(ENTRY_EVENT, &event->info.entry);
    event->last_ns = 0;
    event->estimated = !is_clock(attr) && !(attr->freq && attr->sample_freq);
    g_array_sort(event->intervals, compare_intervals);
    if (attr->freq && attr->sample_freq)
        event->interval_ns = (int64_t)((uint64_t)NS_PER_S / attr->sample_freq);
    else if (event->intervals->len)
        event->interval_ns = MIN(g_array_index(event->intervals, int64_t, event->intervals->len / 2), WEIGHT_MAX_NS);
    else
        event->interval_ns = FALLBACK_INTERVAL_NS;
    /* A bursty event's median interval is unreliable, so cap its total at the available CPU time. */
    double total_ns = (double)(prescan->end_ns - prescan->start_ns) *
                      (prescan->lacks_cpus ? MAX(prescan->data->cpu_count, 1) : prescan->cpus->count);
    if (event->estimated && total_ns > 0 && (double)event->interval_ns * (double)event->samples > total_ns)
        event->interval_ns = MAX((int64_t)(total_ns / (double)event->samples), 1);
    event->tracepoint = sched_tracepoint_of(recorded);
}

static uint64_t count_tracepoints(const struct prescan *prescan, enum sched_tracepoint_kind kind) {
    uint64_t count = 0;
    for (unsigned i = 0; i < prescan->data->events->len; i++)
        count += prescan->events[i].tracepoint.kind == kind ? prescan->events[i].samples : 0;
    return count;
}

/* PERF_RECORD_SWITCH records are preferred. The tracepoint is used only if it covers every task. */
static void choose_tracepoints(struct prescan *prescan) {
    prescan->has_switch_samples =
        !prescan->switches && prescan->is_system_wide && count_tracepoints(prescan, SCHED_TRACEPOINT_SWITCH);
    prescan->switches += prescan->has_switch_samples ? count_tracepoints(prescan, SCHED_TRACEPOINT_SWITCH) : 0;
    bool has_waking = count_tracepoints(prescan, SCHED_TRACEPOINT_WAKING);
    prescan->has_wakeups =
        prescan->has_switch_samples && (has_waking || count_tracepoints(prescan, SCHED_TRACEPOINT_WAKEUP));
    for (struct prescanned_event *event = prescan->events; event < prescan->events + prescan->data->events->len;
         event++)
        if (!prescan->has_switch_samples || (has_waking && event->tracepoint.kind == SCHED_TRACEPOINT_WAKEUP))
            event->tracepoint.kind = SCHED_TRACEPOINT_NONE;
}

int prescan_new(const struct perf_data *data, struct prescan **ret_prescan, GError **error) {
    g_autoptr(prescan) prescan = g_new(struct prescan, 1);
    *prescan = (struct prescan){.data = data,
                                .events = g_new0(struct prescanned_event, data->events->len),
                                .cpus = idset_new(),
                                .threads_without_cpu = idset_new()};
    for (unsigned i = 0; i < data->events->len; i++)
        prescan->events[i].intervals = g_array_new(FALSE, FALSE, sizeof(int64_t));
    int r = perf_data_scan(data, scan_record, prescan, &prescan->omissions, error);
    if (r < 0)
        return r;
    g_autoptr(GHashTable) repeats_by_event = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < data->events->len; i++)
        finish_event(prescan, &prescan->events[i], data->events->pdata[i], repeats_by_event);
    choose_tracepoints(prescan);
    /* Threads whose switches name no CPU are spread over synthetic CPUs. */
    for (uint32_t cpu = 0; cpu < MIN(prescan->threads_without_cpu->count, data->cpu_count ?: UINT32_MAX); cpu++)
        idset_add(prescan->cpus, cpu);
    *ret_prescan = g_steal_pointer(&prescan);
    return 0;
}

void prescan_free(struct prescan *prescan) {
    if (!prescan)
        return;
    for (unsigned i = 0; i < prescan->data->events->len; i++) {
        entry_clear(ENTRY_EVENT, &prescan->events[i].info.entry);
        g_array_unref(prescan->events[i].intervals);
    }
    g_free(prescan->events);
    deferred_chains_clear(&prescan->deferred_chains);
    idset_free(prescan->cpus);
    idset_free(prescan->threads_without_cpu);
    g_free(prescan->kernel_build_id);
    g_free(prescan->kernel_symbol);
    g_free(prescan);
}

int64_t prescan_sample_weight(struct prescan *prescan, const struct perf_data_event *event,
                              const struct perf_record *record) {
    const struct perf_event_attr *attr = &event->attr;
    struct prescanned_event *known = &prescan->events[event->index];
    if (is_clock(attr) && (attr->sample_type & PERF_SAMPLE_PERIOD || !attr->freq))
        return (int64_t)MIN(record->sample.period, (uint64_t)WEIGHT_MAX_NS);
    /* Events other than cycles occur unevenly, so a sample is weighted by its period. */
    if (!is_clock(attr) && !is_cycles(event) && known->period_sum > 0)
        return (int64_t)MIN((double)known->interval_ns * (double)known->samples * (double)record->sample.period /
                                known->period_sum,
                            (double)WEIGHT_MAX_NS);
    /* To reach a frequency the kernel starts from a period of 1, with a burst of samples. */
    int64_t interval_ns = take_interval(known, record);
    return attr->freq && interval_ns && interval_ns < known->interval_ns / 2 ? interval_ns : known->interval_ns;
}
