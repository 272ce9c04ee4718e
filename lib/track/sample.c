#include "track/sample.h"

#include "track/jit_watcher.h"
#include "track/memory_sample.h"
#include "track/sample_accesses.h"
#include "track/sample_runtime.h"

/* For code outside every known mapping. The fixed id is no more likely to collide than one from entry_hash. */
static const struct module unknown_module = {.entry = {.id = 1}, .kind = MODULE_UNKNOWN, .path = (char *)"[unknown]"};

/* For samples in a virtual machine's guest. */
static const struct module guest_module = {
    .entry = {.id = 4}, .kind = MODULE_UNKNOWN, .path = (char *)"[guest]", .symbol = (char *)"[guest]"};

/* The part of a call chain that follows one context marker. */
static struct span chain_part(struct span chain, uint64_t marker) {
    while (span_left(&chain) && span_u64(&chain) != marker) {
    }
    struct span part = {.at = chain.at, .end = chain.at};
    while (span_left(&chain) && span_u64(&chain) < (uint64_t)PERF_CONTEXT_MAX)
        part.end = chain.at;
    return part;
}

static void add_kernel_frames(struct stack_builder *builder, const struct perf_sample *sample) {
    struct span chain = chain_part(sample->chain, (uint64_t)PERF_CONTEXT_KERNEL);
    span_u64(&chain);
    builder->frames[builder->count++] = kernel_maps_frame(builder->context->kernel, sample->ip);
    while (span_left(&chain) && builder->count < STACK_FRAMES_MAX / 2)
        builder->frames[builder->count++] = kernel_maps_frame(builder->context->kernel, span_u64(&chain) - 1);
}

static struct frame locate_in_jit(struct stack_builder *builder, const struct mapping *mapping, uint64_t address,
                                  struct code_place *place) {
    bool holds_stack = builder->stack_pointer - mapping->start < mapping->end - mapping->start,
         is_leaf = builder->user_count == 0;
    place->step = sample_runtime_unwinds(builder) ? sample_runtime_step : NULL;
    return jit_watcher_frame(sample_jit(builder->context, builder->task), mapping->start, mapping->end, address,
                             is_leaf, !holds_stack && (is_leaf || !place->step));
}

static bool add_user_frame(void *context, unsigned depth, uint64_t address, struct code_place *ret_place) {
    struct stack_builder *builder = context;
    builder->count -= builder->user_count - depth;
    builder->user_count = depth;
    struct mapping *mapping = builder->last_mapping;
    if (!mapping || address < mapping->start || address >= mapping->end)
        mapping = builder->last_mapping = address_space_find(builder->task->space, address);
    if (!mapping || !mapping->executable || builder->count == STACK_FRAMES_MAX)
        return false;
    struct mapped_code code = code_of_mapping(builder->context, builder->task, mapping);
    builder->stack_pointers[builder->count] = ret_place->stack_pointer;
    builder->runtimes |= 1U << code.runtime;
    builder->interpreter = builder->interpreter ?: code.runtime == RUNTIME_PYTHON ? code.module : NULL;
    struct frame *frame = &builder->frames[builder->count++];
    *frame = (struct frame){code.module, address - code.base};
    struct binary *binary = code.binary && code.binary->elf &&
                                    elf_segments_address(code.binary->elf->segments, frame->offset, &ret_place->address)
                                ? code.binary
                                : NULL;
    uint32_t run = builder->task->info->runs[0];
    if (code.is_jit && builder->context->archiver)
        *frame = locate_in_jit(builder, mapping, address, ret_place);
    else if (code.is_jit && builder->context->jit_names.find)
        builder->context->jit_names.find(builder->context->jit_names.context, builder->task->info, address, frame);
    else if (binary && run && G_UNLIKELY(binary->archived_for_run < run)) {
        binary->archived_for_run = run;
        archiver_add_binary(builder->context->archiver, binary, NEED_DETAILS_FOR_RUN);
    }
    builder->user_count++;
    ret_place->cfi = binary ? binary_cfi(binary, builder->context->thread) : NULL;
    return true;
}

static enum unwinding add_user_frames(struct stack_builder *builder, const struct perf_sample *sample,
                                      const struct thread_state *state) {
    struct span chain = chain_part(sample->chain, (uint64_t)PERF_CONTEXT_USER);
    if (state) {
        span_u64(&chain);
        return unwind_stack(state, chain, add_user_frame, builder);
    }
    bool kernel_thread = span_left(&chain) == 0 && builder->count > 0 &&
                         chain_part(sample->chain, PERF_DEFERRED_CHAIN_MARKER).at == sample->chain.end;
    struct code_place place = {0};
    for (unsigned depth = 0;
         span_left(&chain) && add_user_frame(builder, depth, span_u64(&chain) - (depth > 0), &place);)
        depth++;
    return kernel_thread ? UNWIND_WHOLE : UNWIND_TRUNCATED;
}

/* A precise sample's registers have the IP of the sampled operation. On most kernels, though, the stack pointer and the
 * call chain are from the later interrupt. The callers are trusted if unwinding from both IPs gives the same. */
static bool callers_survive_skid(const struct stack_builder *built, const struct perf_sample *sample,
                                 struct thread_state state) {
    struct span chain = chain_part(sample->chain, (uint64_t)PERF_CONTEXT_USER);
    uint64_t interrupted = span_u64(&chain);
    if (!interrupted || interrupted == state.registers[REGISTER_PC])
        return true;
    state.registers[REGISTER_PC] = interrupted;
    struct stack_builder other = {built->context, built->task, built->time_ns, built->stack_pointer};
    add_user_frames(&other, sample, &state);
    return other.count == built->count && other.count &&
           memcmp(other.frames + 1, built->frames + 1, (other.count - 1) * sizeof *other.frames) == 0;
}

/* Makes the sampled address the innermost frame. */
static void set_leaf(struct stack_builder *builder, uint64_t address) {
    uint32_t count = MAX(builder->count, 1);
    builder->count = builder->user_count = 0;
    if (!add_user_frame(builder, 0, address, &(struct code_place){0}))
        builder->frames[0] = (struct frame){&unknown_module, address};
    builder->count = count;
}

enum unwinding sample_store(const struct sample_context *context, const struct sampler_config *config,
                            const struct sampled_task *task, const struct perf_record *raw, struct ring_writer *ring) {
    const struct perf_sample *sample = &raw->sample;
    unsigned mode = raw->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool in_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
    bool in_kernel = mode == PERF_RECORD_MISC_KERNEL || in_guest;
    bool has_state = sample->register_abi == PERF_SAMPLE_REGS_ABI_64;
    struct thread_state state;
    thread_state_load(&state, sample->registers, sample->stack);
    bool is_32_bit = sample->register_abi == PERF_SAMPLE_REGS_ABI_32 && REGISTERS_MACHINE == EM_X86_64;
    state.word_size = is_32_bit ? sizeof(uint32_t) : state.word_size;

    struct stack_builder builder; /* not zeroed: the frames take 24 KiB */
    builder.context = context;
    builder.task = task;
    builder.time_ns = raw->time_ns;
    builder.count = builder.user_count = builder.runtimes = 0;
    builder.interpreter = NULL;
    builder.is_partial = false;
    builder.stack_pointer = state.stack_address;
    builder.last_mapping = NULL;
    if (in_guest)
        builder.frames[builder.count++] = (struct frame){&guest_module};
    else if (in_kernel)
        add_kernel_frames(&builder, sample);
    enum unwinding unwinding = add_user_frames(&builder, sample, has_state || is_32_bit ? &state : NULL);
    /* A runtime has checked each caller of its code. */
    bool is_precise =
        config->precise && !in_kernel && !(builder.count && builder.frames[0].module->kind == MODULE_RUNTIME);
    if (is_precise && has_state && !callers_survive_skid(&builder, sample, state)) {
        builder.count = 0;
        unwinding = UNWIND_TRUNCATED;
    }
    if (builder.count == 0 || is_precise)
        set_leaf(&builder, sample->ip);
    if (G_UNLIKELY(builder.runtimes > 1U << RUNTIME_NONE || span_left(&config->capture)))
        sample_runtime_finish(&builder, config->capture);

    struct sample_accesses found = {0};
    if (config->examine && has_state && !in_kernel)
        sample_accesses_find(context, task, &state, raw->time_ns, &found);
    if (config->examine && in_kernel && !in_guest && context->kernel_code &&
        span_left(&sample->interrupted_registers)) {
        struct thread_state kernel_state;
        thread_state_load(&kernel_state, sample->interrupted_registers, (struct span){0});
        sample_accesses_find_in_kernel(context, &kernel_state, &found);
    }
    if (config->blocking && has_state)
        sample_accesses_find_futex(task, &state, &found);
    if (config->watched)
        sample_accesses_keep_watched(task, sample->address, &found);
    for (unsigned i = 0; G_UNLIKELY(builder.frames[0].module->kind == MODULE_RUNTIME) && i < found.list.count; i++)
        if (found.mappings[i] && found.mappings[i]->writable)
            found.fields[i] = sample_runtime_field(&builder, &state, &found.list.accesses[i]);

    struct record record = {.type = RECORD_SAMPLE, .time_ns = raw->time_ns, .task = task->info};
    record.sample.event = config->event;
    record.sample.period = sample->period;
    record.sample.weight_ns = (int64_t)((double)sample->period * config->ns_per_count);
    record.sample.frames = builder.frames;
    record.sample.frame_count = builder.count;
    record.sample.flags = (unwinding == UNWIND_WHOLE && !builder.is_partial ? 0 : SAMPLE_TRUNCATED) |
                          (config->watched   ? SAMPLE_WATCHED
                           : config->examine ? SAMPLE_EXAMINED
                                             : 0) |
                          (found.list.hidden || found.list.hides_store ? SAMPLE_ADDRESS_HIDDEN : 0) |
                          (config->profile ? 0 : SAMPLE_EVIDENCE_ONLY);
    record.sample.flags |= (config->hardware ? SAMPLE_HARDWARE : 0) | (config->blocking ? SAMPLE_BLOCKING : 0);
    ring_writer_add(ring, &record);
    sample_accesses_store(context, task, &found, raw->time_ns, ring);
    if (config->hardware)
        memory_sample_store_access(context, task, raw, ring);
    return unwinding;
}
