#include "track/sample_runtime.h"

#include <fcntl.h>

#include "track/jit_watcher.h"

enum {
    BINARIES_MAX = 4
};

struct jit *sample_jit(const struct sample_context *context, const struct sampled_task *task) {
    struct jit *_Atomic *jit = task->space->jit;
    if (G_LIKELY(*jit))
        return *jit;
    HOLD_CODE_LOCK;
    if (*jit)
        return *jit;
    struct jit *added = jit_watcher_add_process(archiver_jits(context->archiver), task->info);
    for (unsigned i = 0; i < task->space->mappings->len; i++) {
        const struct mapping *mapping = task->space->mappings->pdata[i];
        if (mapping->executable)
            jit_watcher_note_mapping(added, mapping->file.path, mapping->file.inode);
    }
    *jit = added;
    return added;
}

static GArray *list_binaries(const struct sample_context *context, const struct sampled_task *task,
                             enum runtime_kind kind) {
    GArray *binaries = g_array_new(FALSE, FALSE, sizeof(struct runtime_binary));
    for (unsigned i = 0; i < task->space->mappings->len && binaries->len < BINARIES_MAX; i++) {
        struct mapping *mapping = task->space->mappings->pdata[i];
        struct binary *binary = mapping->executable && runtime_kind_of(mapping->file.path) == kind
                                    ? code_of_mapping(context, task, mapping).binary
                                    : NULL;
        for (unsigned j = 0; binary && binary->elf && j < binary->elf->segments->len; j++) {
            const struct elf_segment *text = &g_array_index(binary->elf->segments, struct elf_segment, j);
            if (!text->executable || text->offset + text->file_size <= mapping->file_offset)
                continue;
            struct runtime_binary found = {fcntl(binary->file.fd, F_DUPFD_CLOEXEC, 0),
                                           mapping->start - mapping->file_offset + text->offset - text->address};
            g_array_append_val(binaries, found);
            break;
        }
    }
    return binaries;
}

static struct runtime *runtime_of(const struct stack_builder *builder, enum runtime_kind kind) {
    const struct sampled_task *task = builder->task;
    if (!builder->context->archiver || task->info->hidden)
        return NULL;
    struct jit *jit = sample_jit(builder->context, task);
    if (G_UNLIKELY(jit_watcher_lacks_runtime(jit, kind))) {
        HOLD_CODE_LOCK;
        g_autoptr(GArray) binaries =
            jit_watcher_lacks_runtime(jit, kind) ? list_binaries(builder->context, task, kind) : NULL;
        if (binaries && binaries->len)
            jit_watcher_add_runtime(jit, kind, runtime_new(kind, task->info->pid, g_steal_pointer(&binaries)));
    }
    return jit_watcher_runtime(jit, kind);
}

bool sample_runtime_unwinds(const struct stack_builder *builder) {
    struct runtime *runtime = runtime_of(builder, RUNTIME_HOTSPOT);
    return runtime && runtime_prepare(runtime, builder->time_ns);
}

enum cfi_step sample_runtime_step(void *pointer, struct thread_state *state, bool is_call, unsigned *depth) {
    struct stack_builder *builder = pointer;
    struct runtime *runtime = runtime_of(builder, RUNTIME_HOTSPOT);
    struct runtime_result result;
    runtime_ask(
        runtime,
        &(struct runtime_query){RUNTIME_UNWIND, builder->time_ns, builder->task->info->runs[0], *state, is_call},
        &result);
    builder->is_partial |= !result.is_handled; /* frame pointers would skip compiled methods */
    if (!result.is_handled || !result.count)
        return CFI_NO_ROW;
    unsigned first = builder->count - 1, count = MIN(result.count, STACK_FRAMES_MAX - first);
    for (unsigned i = 0; i < count; i++) {
        builder->frames[first + i] = (struct frame){runtime_module(runtime), result.frames[i].place};
        builder->stack_pointers[first + i] = 0;
    }
    builder->user_count += first + count - builder->count;
    builder->count = first + count;
    builder->is_partial |= result.is_partial;
    *depth = builder->user_count - 1;
    if (!result.has_caller)
        return result.is_past_copy ? CFI_UNREADABLE : CFI_NO_CALL;
    state->known = 0;
    for (const int *number = (const int[]){REGISTER_PC, REGISTER_SP, REGISTER_FP, -1}; *number >= 0; number++) {
        state->registers[*number] = result.caller.registers[*number];
        state->known |= UINT64_C(1) << *number;
    }
    return CFI_CALLER;
}

/* The native frame whose part of the stack holds an address, from position `from` on; or the count of frames. */
static unsigned frame_holding(const struct stack_builder *builder, unsigned from, uint64_t address) {
    for (unsigned i = from; address && i + 1 < builder->count; i++)
        if (builder->stack_pointers[i] && builder->stack_pointers[i] <= address &&
            address < builder->stack_pointers[i + 1])
            return i;
    return builder->count;
}

/* The first frame in the interpreter's binary, from position `from` on; or the count of frames. */
static unsigned frame_of_interpreter(const struct stack_builder *builder, unsigned from) {
    while (from < builder->count && builder->frames[from].module != builder->interpreter)
        from++;
    return from;
}

/* Each native call of the interpreter gives way to the frames that it runs. One cannot be told if it is beyond the copy
 * of the stack, or if the capture ends in it. The native frames then end where the interpreter's begin. */
static void merge_frames(struct stack_builder *builder, const struct module *module,
                         const struct runtime_result *result) {
    struct frame merged[STACK_FRAMES_MAX + RUNTIME_FRAMES_MAX];
    unsigned count = 0, next = 0, user = builder->count - builder->user_count;
    bool is_partial = result->is_partial;
    for (unsigned first = 0, last = 0; first < result->count; first = ++last) {
        while (last + 1 < result->count && !result->frames[last].stack_address)
            last++;
        unsigned holder = frame_holding(builder, MAX(next, user), result->frames[last].stack_address);
        bool is_found = holder < builder->count;
        for (unsigned end = is_found ? holder : frame_of_interpreter(builder, MAX(next, user)); next < end;)
            merged[count++] = builder->frames[next++];
        next = is_found ? holder + 1 : builder->count;
        is_partial |= !is_found;
        for (unsigned i = first; i <= last; i++)
            merged[count++] = (struct frame){module, result->frames[i].place};
    }
    while (next < builder->count && !is_partial)
        merged[count++] = builder->frames[next++];
    builder->is_partial |= is_partial || count > STACK_FRAMES_MAX;
    builder->count = MIN(count, STACK_FRAMES_MAX);
    memcpy(builder->frames, merged, builder->count * sizeof *merged);
}

static void add_python_frames(struct stack_builder *builder, struct span capture) {
    const struct frame_capture *source = builder->context->frame_capture;
    struct runtime *runtime = source && source->request ? runtime_of(builder, RUNTIME_PYTHON) : NULL;
    const struct runtime_target *target = runtime ? runtime_prepare(runtime, builder->time_ns) : NULL;
    if (!target)
        return;
    if (!span_left(&capture)) {
        source->request(source->context, target->pid, target->capture_layout);
        return;
    }
    struct runtime_result result;
    runtime_ask(runtime, &(struct runtime_query){RUNTIME_NAME_CAPTURE, builder->time_ns, .capture = capture}, &result);
    if (result.is_handled && result.count)
        merge_frames(builder, runtime_module(runtime), &result);
}

void sample_runtime_finish(struct stack_builder *builder, struct span capture) {
    /* A collector's threads run no Java code, and their work is to be seen all the same. */
    if (builder->runtimes & 1U << RUNTIME_HOTSPOT)
        sample_runtime_unwinds(builder);
    if (builder->runtimes & 1U << RUNTIME_PYTHON || (span_left(&capture) && *builder->task->space->jit))
        add_python_frames(builder, capture);
}

uint32_t sample_runtime_field(const struct stack_builder *builder, const struct thread_state *state,
                              const struct memory_access *access) {
    struct runtime *runtime = builder->frames[0].module->kind == MODULE_RUNTIME && *builder->task->space->jit
                                  ? jit_watcher_runtime(*builder->task->space->jit, RUNTIME_HOTSPOT)
                                  : NULL;
    if (!runtime || builder->frames[0].module != runtime_module(runtime) ||
        access->address - state->stack_address < span_left(&state->stack))
        return 0;
    struct runtime_result result;
    runtime_ask(runtime,
                &(struct runtime_query){RUNTIME_NAME_FIELD, builder->time_ns, .state = *state,
                                        .access = {access->address, access->instruction}},
                &result);
    return result.is_handled ? result.frames[0].place : 0;
}
