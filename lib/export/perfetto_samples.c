/* The selected samples in a Perfetto trace. Each name, frame and stack is written before its first use. */
#include "base/text.h"
#include "base/u128_map.h"
#include "export/perfetto.h"
#include "query/plan/sample_events.h"
#include "query/profile/stack_aggregate.h"

/* With more than these, the stacks are forgotten, and written again under new ids. */
enum {
    NODES_MAX = 1 << 19
};

enum string_kind {
    STRING_FUNCTION,
    STRING_MODULE,
    STRING_FILE,
    STRING_BUILD_ID
};

struct sampler {
    struct trace *trace;
    struct namer *namer;
    struct keymap strings, mappings, frames;
    struct keymap nodes, stacks; /* a node by its caller's and its site; a stack's id by its innermost node */
    uint32_t stack_count;
    int64_t truncated, unresolved;
};

#define INTERN(sampler, ...)                                       \
    TRACE_PUT((sampler)->trace, (sampler)->trace->scope->start_ns, \
              .interned_data = &(Perfetto__InternedData){BASE(interned_data), __VA_ARGS__})

/* `text` lives as long as the namer. NULL is 0. */
static uint64_t string_of(struct sampler *sampler, enum string_kind kind, const char *text) {
    if (!text)
        return 0;
    uint32_t *id = keymap_at(&sampler->strings, (uintptr_t)text, kind);
    if (*id)
        return *id;
    *id = (uint32_t)sampler->strings.count;
    g_autofree char *data = text_printable(text);
    Perfetto__InternedString string = {BASE(interned_string), .iid = *id, .str = {strlen(data), (uint8_t *)data}};
    if (kind == STRING_BUILD_ID)
        string.str.len = hex_decode(text, string.str.data, strlen(text) / 2) ? strlen(text) / 2 : 0;
    Perfetto__InternedString *kinds[STRING_BUILD_ID + 1] = {0};
    kinds[kind] = &string;
    INTERN(sampler, .function_names = kinds[STRING_FUNCTION], .mapping_paths = kinds[STRING_MODULE],
           .source_paths = kinds[STRING_FILE], .build_ids = kinds[STRING_BUILD_ID]);
    return *id;
}

static uint64_t mapping_of(struct sampler *sampler, const struct site *site) {
    uint32_t *id = keymap_at(&sampler->mappings, (uintptr_t)site->module, (uintptr_t)site->image);
    if (!*id) {
        *id = (uint32_t)sampler->mappings.count;
        Perfetto__Mapping mapping = {BASE(mapping), .iid = *id,
                                     .build_id = string_of(sampler, STRING_BUILD_ID, site->image->build_id),
                                     .path_string_ids = string_of(sampler, STRING_MODULE, site->module)};
        INTERN(sampler, .mappings = &mapping);
    }
    return *id;
}

/* An inlined call is a frame of its own. */
static uint64_t frame_of(struct sampler *sampler, const struct site *site) {
    uint32_t *id = keymap_at(&sampler->frames, (uintptr_t)site, 0);
    if (!*id) {
        *id = (uint32_t)sampler->frames.count;
        Perfetto__Frame frame = {BASE(frame),
                                 .iid = *id,
                                 .function_name_id = string_of(sampler, STRING_FUNCTION, site->function),
                                 .mapping_id = mapping_of(sampler, site),
                                 .rel_pc = site->address,
                                 .source_path_iid = string_of(sampler, STRING_FILE, site->file),
                                 .line_number = site->line};
        frame.has_source_path_iid = frame.has_line_number = site->file != NULL;
        INTERN(sampler, .frames = &frame);
    }
    return *id;
}

static uint64_t stack_of(struct sampler *sampler, const GPtrArray *sites) {
    if (sampler->nodes.count > NODES_MAX) {
        keymap_clear(&sampler->nodes);
        keymap_clear(&sampler->stacks);
    }
    uint32_t node = 0;
    for (unsigned i = sites->len; i-- > 0;) {
        uint32_t *callee = keymap_at(&sampler->nodes, node, (uintptr_t)sites->pdata[i]);
        node = *callee = *callee ?: (uint32_t)sampler->nodes.count;
    }
    uint32_t *id = keymap_at(&sampler->stacks, node, 0);
    if (!*id) {
        *id = ++sampler->stack_count;
        g_autofree uint64_t *frames = g_new(uint64_t, sites->len);
        for (unsigned i = 0; i < sites->len; i++)
            frames[sites->len - 1 - i] = frame_of(sampler, sites->pdata[i]);
        Perfetto__Callstack stack = {BASE(callstack), .iid = *id, .n_frame_ids = sites->len, .frame_ids = frames};
        INTERN(sampler, .callstacks = &stack);
    }
    return *id;
}

/* Unless told otherwise, Perfetto takes a sample's count for that of cpu-clock on its core so far. */
static void add_shard(struct sampler *sampler, const struct shard *shard) {
    struct trace *trace = sampler->trace;
    g_autoptr(cursor) cursor = cursor_new(trace->scope, shard, RING_SAMPLES);
    g_autoptr(GPtrArray) sites = g_ptr_array_new();
    const struct record *record = &cursor->record;
    Perfetto__PerfSample sample = {BASE(perf_sample), .cpu = shard->cpu};
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        bool is_sample =
            step == CURSOR_RECORD && record->type == RECORD_SAMPLE && !(record->sample.flags & SAMPLE_EVIDENCE_ONLY);
        const struct actor *actor = is_sample ? cursor_selected_actor(cursor) : NULL;
        if (!actor || !sample_events_admit(cursor->scope, record->sample.event))
            continue;
        sampler->unresolved += profile_name_stack(cursor, sampler->namer, record, sites);
        sampler->truncated += !!(record->sample.flags & SAMPLE_TRUNCATED);
        profile_note_event(trace->scope->answer, record->sample.event);
        const struct trace_task *task = trace_meet(trace, actor, record->time_ns);
        sample.pid = (uint32_t)task->pid;
        sample.tid = (uint32_t)task->tid;
        sample.callstack_iid = stack_of(sampler, sites);
        sample.timebase_count += (uint64_t)record->sample.weight_ns;
        TRACE_PUT(trace, record->time_ns, .perf_sample = &sample);
    }
}

void trace_add_samples(struct trace *trace, struct namer *namer) {
    const struct scope *scope = trace->scope;
    struct sampler sampler = {trace, namer};
    for (unsigned i = 0; i < scope->shard_count; i++)
        if (scope->shards[i].selected)
            add_shard(&sampler, &scope->shards[i]);
    doc_set_int(scope->answer->quality, "truncated_stacks", sampler.truncated);
    doc_set_int(scope->answer->quality, "unresolved_frames", sampler.unresolved);
    keymap_clear(&sampler.strings);
    keymap_clear(&sampler.mappings);
    keymap_clear(&sampler.frames);
    keymap_clear(&sampler.nodes);
    keymap_clear(&sampler.stacks);
}
