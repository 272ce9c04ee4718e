/* The selected samples in a Perfetto trace. Each name, frame and stack is written before its first use. */
#include "base/text.h"
#include "base/u128_map.h"
#include "export/perfetto.h"
#include "query/plan/sample_events.h"
#include "query/profile/stack_aggregate.h"

/* Past this many nodes the stack table is reset, and stacks are written again under new ids. */
enum {
    NODES_MAX = 1 << 19
};

enum string_kind {
    STRING_FUNCTION,
    STRING_MODULE,
    STRING_FILE,
    STRING_BUILD_ID
};

struct sample_writer {
    struct trace *trace;
    struct symbolizer *symbolizer;
    struct u128_map strings, mappings, frames;
    struct u128_map nodes, stacks; /* nodes by caller node and location; stack ids by innermost node */
    uint32_t stack_count;
    int64_t truncated, unresolved;
};

#define INTERN(writer, ...)                                     \
    TRACE_PUT((writer)->trace, (writer)->trace->plan->start_ns, \
              .interned_data = &(Perfetto__InternedData){BASE(interned_data), __VA_ARGS__})

/* `text` lives as long as the symbolizer. NULL is 0. */
static uint64_t string_of(struct sample_writer *writer, enum string_kind kind, const char *text) {
    if (!text)
        return 0;
    uint32_t *id = u128_map_at(&writer->strings, (uintptr_t)text, kind);
    if (*id)
        return *id;
    *id = (uint32_t)writer->strings.count;
    g_autofree char *data = text_printable(text);
    Perfetto__InternedString string = {BASE(interned_string), .iid = *id, .str = {strlen(data), (uint8_t *)data}};
    if (kind == STRING_BUILD_ID)
        string.str.len = hex_decode(text, string.str.data, strlen(text) / 2) ? strlen(text) / 2 : 0;
    Perfetto__InternedString *kinds[STRING_BUILD_ID + 1] = {0};
    kinds[kind] = &string;
    INTERN(writer, .function_names = kinds[STRING_FUNCTION], .mapping_paths = kinds[STRING_MODULE],
           .source_paths = kinds[STRING_FILE], .build_ids = kinds[STRING_BUILD_ID]);
    return *id;
}

static uint64_t mapping_of(struct sample_writer *writer, const struct source_location *location) {
    uint32_t *id = u128_map_at(&writer->mappings, (uintptr_t)location->module, (uintptr_t)location->symbols);
    if (!*id) {
        *id = (uint32_t)writer->mappings.count;
        Perfetto__Mapping mapping = {BASE(mapping), .iid = *id,
                                     .build_id = string_of(writer, STRING_BUILD_ID, location->symbols->build_id),
                                     .path_string_ids = string_of(writer, STRING_MODULE, location->module)};
        INTERN(writer, .mappings = &mapping);
    }
    return *id;
}

/* An inlined call is a frame of its own. */
static uint64_t frame_of(struct sample_writer *writer, const struct source_location *location) {
    uint32_t *id = u128_map_at(&writer->frames, (uintptr_t)location, 0);
    if (!*id) {
        *id = (uint32_t)writer->frames.count;
        Perfetto__Frame frame = {BASE(frame),
                                 .iid = *id,
                                 .function_name_id = string_of(writer, STRING_FUNCTION, location->function),
                                 .mapping_id = mapping_of(writer, location),
                                 .rel_pc = location->address,
                                 .source_path_iid = string_of(writer, STRING_FILE, location->file),
                                 .line_number = location->line};
        frame.has_source_path_iid = frame.has_line_number = location->file != NULL;
        INTERN(writer, .frames = &frame);
    }
    return *id;
}

static uint64_t stack_of(struct sample_writer *writer, const GPtrArray *locations) {
    if (writer->nodes.count > NODES_MAX) {
        u128_map_clear(&writer->nodes);
        u128_map_clear(&writer->stacks);
    }
    uint32_t node = 0;
    for (unsigned i = locations->len; i-- > 0;) {
        uint32_t *callee = u128_map_at(&writer->nodes, node, (uintptr_t)locations->pdata[i]);
        node = *callee = *callee ?: (uint32_t)writer->nodes.count;
    }
    uint32_t *id = u128_map_at(&writer->stacks, node, 0);
    if (!*id) {
        *id = ++writer->stack_count;
        g_autofree uint64_t *frames = g_new(uint64_t, locations->len);
        for (unsigned i = 0; i < locations->len; i++)
            frames[locations->len - 1 - i] = frame_of(writer, locations->pdata[i]);
        Perfetto__Callstack stack = {BASE(callstack), .iid = *id, .n_frame_ids = locations->len, .frame_ids = frames};
        INTERN(writer, .callstacks = &stack);
    }
    return *id;
}

/* By default, Perfetto reads a sample's count as the cumulative cpu-clock of its CPU. */
static void add_shard(struct sample_writer *writer, const struct shard *shard) {
    struct trace *trace = writer->trace;
    g_autoptr(cursor) cursor = cursor_new(trace->plan, shard, RING_SAMPLES);
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    const struct record *record = &cursor->record;
    Perfetto__PerfSample sample = {BASE(perf_sample), .cpu = shard->cpu};
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        bool is_sample =
            step == CURSOR_RECORD && record->type == RECORD_SAMPLE && !(record->sample.flags & SAMPLE_EVIDENCE_ONLY);
        const struct task_ref *ref = is_sample ? cursor_selected_ref(cursor) : NULL;
        if (!ref || !sample_events_admit(cursor->plan, record->sample.event))
            continue;
        writer->unresolved += stack_symbolize(cursor, writer->symbolizer, record, locations);
        writer->truncated += !!(record->sample.flags & SAMPLE_TRUNCATED);
        answer_add_sample_event(trace->plan->answer, record->sample.event);
        const struct trace_task *task = trace_get_task(trace, ref, record->time_ns);
        sample.pid = (uint32_t)task->pid;
        sample.tid = (uint32_t)task->tid;
        sample.callstack_iid = stack_of(writer, locations);
        sample.timebase_count += (uint64_t)record->sample.weight_ns;
        TRACE_PUT(trace, record->time_ns, .perf_sample = &sample);
    }
}

void trace_add_samples(struct trace *trace, struct symbolizer *symbolizer) {
    const struct query_plan *plan = trace->plan;
    struct sample_writer writer = {trace, symbolizer};
    for (unsigned i = 0; i < plan->shard_count; i++)
        if (plan->shards[i].selected)
            add_shard(&writer, &plan->shards[i]);
    doc_set_int(plan->answer->quality, "truncated_stacks", writer.truncated);
    doc_set_int(plan->answer->quality, "unresolved_frames", writer.unresolved);
    u128_map_clear(&writer.strings);
    u128_map_clear(&writer.mappings);
    u128_map_clear(&writer.frames);
    u128_map_clear(&writer.nodes);
    u128_map_clear(&writer.stacks);
}
