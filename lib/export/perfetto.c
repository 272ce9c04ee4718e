/* Perfetto's trace: its packets, the names of tasks, and the tracks of marks, gaps and notes. */
#include "export/perfetto.h"

#include "base/text.h"
#include "export/formats.h"
#include "export/protobuf.h"
#include "query/answer/quality_text.h"
#include "query/plan/marks.h"
#include "query/plan/plan_open.h"

/* Perfetto's numbers. */
enum {
    SEQUENCE_STATE_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2,
    BUILTIN_REALTIME = 1,
    BUILTIN_BOOTTIME = 6,
    SLICE_BEGIN = 1,
    SLICE_END = 2,
    INSTANT = 3
};

/* Added to the ids of tasks that have none in our PID namespace. It is above any real id. */
#define SYNTHETIC_IDS (1U << 30)

void trace_put(struct trace *trace, int64_t time_ns, Perfetto__TracePacket *packet) {
    packet->timestamp = (uint64_t)MAX(time_ns, 0);
    packet->trusted_packet_sequence_id = 1;
    packet->sequence_flags = trace->packets++ ? SEQUENCE_NEEDS_STATE : SEQUENCE_STATE_CLEARED;
    trace->encoded.size = 0;
    protobuf_append(&trace->encoded, &(Perfetto__Trace){BASE(trace), .packet = packet}.base);
    fwrite(trace->encoded.data, 1, trace->encoded.size, trace->out);
}

static int32_t id_of(const struct task_info *info, uint32_t id) {
    return (int32_t)(id % SYNTHETIC_IDS + (info->hidden || !id ? SYNTHETIC_IDS : 0));
}

const struct trace_task *trace_get_task(struct trace *trace, const struct task_ref *ref, int64_t time_ns) {
    static const struct trace_task idle = {.name = (char *)"swapper"};
    if (!ref)
        return &idle;
    const struct task_info *info = ref->info;
    struct trace_task *task = g_hash_table_lookup(trace->tasks, ref);
    if (!task) {
        task = g_new(struct trace_task, 1);
        *task = (struct trace_task){ref, id_of(info, info->tid), id_of(info, info->pid),
                                    text_printable(info->comm ?: "[unknown]"), INT64_MAX};
        g_hash_table_insert(trace->tasks, (void *)ref, task);
    }
    if (time_ns >= task->first_ns)
        return task;
    task->first_ns = time_ns;
    g_autofree char *process_name = text_printable(info->process_comm ?: info->comm ?: "[unknown]");
    Perfetto__Process process = {BASE(process), .pid = task->pid, .ppid = info->hidden ? 0 : (int32_t)info->ppid,
                                 .cmdline = process_name};
    Perfetto__Thread thread = {BASE(thread), .tid = task->tid, .name = task->name, .tgid = task->pid};
    TRACE_PUT(trace, time_ns,
              .process_tree = &(Perfetto__ProcessTree){BASE(process_tree), .processes = &process, .threads = &thread});
    return task;
}

static void free_task(void *task) {
    g_free(((struct trace_task *)task)->name);
    g_free(task);
}

uint64_t trace_add_track(struct trace *trace, const char *name) {
    Perfetto__TrackDescriptor track = {BASE(track_descriptor), .uuid = ++trace->tracks, .name = (char *)name};
    TRACE_PUT(trace, trace->plan->start_ns, .track_descriptor = &track);
    return track.uuid;
}

static void add_event(struct trace *trace, uint64_t track, uint32_t type, const char *name, int64_t time_ns) {
    g_autofree char *printable = name ? text_printable(name) : NULL;
    Perfetto__TrackEvent event = {BASE(track_event), .type = type, .track_uuid = track, .name = printable};
    TRACE_PUT(trace, time_ns, .track_event = &event);
}

void trace_add_slice(struct trace *trace, uint64_t track, const char *name, int64_t start_ns, int64_t end_ns) {
    start_ns = MAX(start_ns, trace->plan->start_ns);
    end_ns = MIN(end_ns, trace->plan->end_ns);
    if (start_ns > end_ns)
        return;
    add_event(trace, track, SLICE_BEGIN, name, start_ns);
    add_event(trace, track, SLICE_END, NULL, end_ns);
}

/* Perfetto reads scheduler events as CLOCK_BOOTTIME, so that clock is declared equal to the plan's time axis. */
static void add_clocks(struct trace *trace) {
    int64_t start_ns = trace->plan->start_ns;
    Perfetto__Clock boot = {BASE(clock), .clock_id = BUILTIN_BOOTTIME, .timestamp = (uint64_t)start_ns};
    Perfetto__Clock wall = {BASE(clock), .clock_id = BUILTIN_REALTIME, .timestamp = (uint64_t)start_ns};
    TRACE_PUT(trace, start_ns,
              .clock_snapshot = &(Perfetto__ClockSnapshot){BASE(clock_snapshot), .n_clocks = 2,
                                                           .clocks = (Perfetto__Clock *[]){&boot, &wall}});
}

static void add_marks(struct trace *trace) {
    const struct query_plan *plan = trace->plan;
    int64_t shift_ns = plan_run_shift(plan);
    uint64_t iterations = trace_add_track(trace, "Iterations"), phases = trace_add_track(trace, "Phases");
    for (size_t i = 0; i < doc_length(plan->iterations); i++) {
        json_object *iteration = doc_at(plan->iterations, i);
        g_autofree char *name = g_strdup_printf("iteration %zu", (size_t)plan->selection.iteration ?: i + 1);
        trace_add_slice(trace, iterations, name, CLAMP(doc_int(iteration, "start_ns"), 0, FAR_NS) + shift_ns,
                        CLAMP(doc_int(iteration, "end_ns"), 0, FAR_NS) + shift_ns);
        for (size_t j = 0; j < marks_interval_count(iteration); j++) {
            struct phase_interval interval = marks_interval(iteration, j);
            if (interval.name)
                trace_add_slice(trace, phases, interval.name, interval.from_ns + shift_ns, interval.to_ns + shift_ns);
        }
    }
    const struct range *ranges = (const void *)plan->ranges->data;
    uint64_t left_out = trace_add_track(trace, "Left out");
    for (unsigned i = 1; i < plan->ranges->len; i++)
        trace_add_slice(trace, left_out, "not selected", ranges[i - 1].to_ns + shift_ns, ranges[i].from_ns + shift_ns);
}

/* Gaps may overlap, so each has a track. Perfetto shows the tracks of one name together. */
static void add_quality(struct trace *trace) {
    const struct query_plan *plan = trace->plan;
    json_object *gaps = doc_get(plan->answer->quality, "gaps");
    for (size_t i = 0; i < doc_length(gaps); i++) {
        json_object *gap = doc_at(gaps, i);
        g_autofree char *text = quality_text_of_gap(gap);
        int64_t start_ns = plan->start_ns + doc_int(gap, "time_ns");
        int64_t ns = doc_int(gap, "parts") > 1 ? 0 : doc_int(gap, "duration_ns"); /* merged gaps have only a total */
        trace_add_slice(trace, trace_add_track(trace, "Gaps"), text, start_ns, start_ns + ns);
    }
    g_autoptr(GPtrArray) lines = quality_text_lines(plan->answer->quality);
    if (!g_hash_table_size(trace->tasks))
        g_ptr_array_add(lines, g_strdup("the selection has no samples and no scheduling"));
    for (unsigned i = 0; i < lines->len; i++)
        add_event(trace, trace_add_track(trace, "Notes"), INSTANT, lines->pdata[i], plan->start_ns);
}

int export_perfetto(const struct request *request, FILE *out, struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    int r = plan_open(request, RING_BIT(RING_SAMPLES) | RING_BIT(RING_SCHED), answer, &plan, error);
    r = r ?: symbolizer_new(request, SYMBOLIZE_OWN_LINES, plan->store, answer, &symbolizer, error);
    if (r != 0)
        return r;
    g_autoptr(GHashTable) tasks = g_hash_table_new_full(NULL, NULL, NULL, free_task);
    struct trace trace = {out, plan, .tasks = tasks};
    add_clocks(&trace);
    if (plan->run)
        add_marks(&trace);
    trace_add_samples(&trace, symbolizer);
    trace_add_sched(&trace);
    plan_finish(plan);
    add_quality(&trace);
    bytes_clear(&trace.encoded);
    return 0;
}
