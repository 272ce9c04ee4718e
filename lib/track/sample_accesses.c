#include "track/sample_accesses.h"

#include <linux/futex.h>

#include "track/jit_watcher.h"

/* For memory that mremap moved, which perf does not report. The fixed id stands in for a hash. */
static const struct region unknown_region = {.entry = {.id = 2}, .name = (char *)"[unknown]"};
static const struct region kernel_region = {.entry = {.id = 5}, .name = (char *)"[kernel]", .start = KERNEL_DATA_START};

enum {
    RED_ZONE_BYTES = 128,
    LINE_BYTES = 64,
    PRESERVED_REGISTERS = 1 << 3 | 1 << REGISTER_FP | 1 << REGISTER_SP | 0xf << 12 /* rbx, rbp, rsp and r12 to r15 */
};

struct lookup {
    const struct sample_context *context;
    const struct sampled_task *task;
    int64_t time_ns;
    uint64_t stack_pointer;
};

static bool thread_pointer(void *pointer, uint64_t *ret_value) {
    const struct lookup *lookup = pointer;
    const struct thread_pointers *source = lookup->context->thread_pointers;
    const struct sampled_task *task = lookup->task;
    if (!*task->thread_pointer && source && source->find)
        *task->thread_pointer = source->find(source->context, task->info->tid);
    *ret_value = *task->thread_pointer;
    return *ret_value;
}

/* Only a process that is being benchmarked has its memory read, apart from the red zone, which the copy of the stack
 * lacks. */
static bool read_remote_word(void *pointer, uint64_t address, uint64_t *ret_word) {
    const struct lookup *lookup = pointer;
    const struct task_info *task = lookup->task->info;
    return lookup->context->remote_memory && (task->runs[0] || lookup->stack_pointer - address - 1 < RED_ZONE_BYTES) &&
           !task->hidden &&
           remote_memory_get(lookup->context->remote_memory, task->pid, task->image_ns, address, lookup->time_ns,
                             ret_word);
}

/* The code at an address of a thread. */
struct frame_code {
    struct mapped_code code;
    const struct access_plan *plan;
    uint64_t offset;
    bool is_call;
};

static struct frame_code code_at(const struct lookup *lookup, uint64_t address, bool is_call) {
    struct mapping *mapping = address_space_find(lookup->task->space, address);
    struct mapped_code code = mapping && mapping->executable ? code_of_mapping(lookup->context, lookup->task, mapping)
                                                             : (struct mapped_code){0};
    uint64_t offset = address - code.base;
    return (struct frame_code){
        code, code.binary ? binary_access_plan(code.binary, lookup->context->thread, offset, is_call) : NULL, offset,
        is_call};
}

/* Moves a frame that has a plan, and the state, to the start of the call that made it. `kept` are the registers that
 * still have the caller's values, beside those that the calling convention preserves. */
static bool enter_caller(const struct lookup *lookup, struct frame_code *frame, struct thread_state *state,
                         uint64_t kept) {
    struct cfi *cfi = binary_cfi(frame->code.binary, lookup->context->thread);
    struct code_address at = {.is_call = frame->is_call};
    if (!elf_segments_address(frame->code.binary->elf->segments, frame->offset, &at.address))
        return false;
    enum cfi_step step = cfi_step(cfi, at, state);
    if (step != CFI_CALLER && step != CFI_INFERRED_CALLER)
        return false;
    kept |= cfi_preserves_registers(cfi) ? PRESERVED_REGISTERS : 1 << REGISTER_SP | 1 << REGISTER_FP;
    state->known = (state->known & kept) | UINT64_C(1) << REGISTER_PC;
    *frame = code_at(lookup, state->registers[REGISTER_PC] - 1, true);
    state->registers[REGISTER_PC] -= frame->plan ? frame->plan->call_length : 0;
    return frame->plan;
}

/* Returns whether the call has an access of that role. */
static bool add_callers_accesses(const struct frame_code *frame, const struct thread_state *state,
                                 const struct access_sources *sources, enum access_role role, unsigned depth,
                                 struct access_list *list) {
    struct access_list own;
    access_plan_apply(frame->plan, state, sources, &own);
    bool has_any = role == ROLE_PENDING && own.hides_store;
    list->hides_store |= has_any;
    for (const struct memory_access *access = own.accesses; access < own.accesses + own.count; access++) {
        if (access->role != role)
            continue;
        list->count -= list->count == ACCESSES_MAX; /* the furthest neighbour */
        list->accesses[list->count] = *access;
        list->accesses[list->count++].depth = depth;
        has_any = true;
    }
    return has_any;
}

/* A stall can surface in a callee: that of the load of an indirect call's target at the callee's start, and that of a
 * store at the locked instruction of a mutex. */
static void look_at_callers(const struct lookup *lookup, struct frame_code frame, const struct thread_state *sampled,
                            const struct access_sources *sources, struct access_list *list) {
    struct thread_state state = *sampled;
    if (frame.plan->is_at_start) {
        if (enter_caller(lookup, &frame, &state, ~(uint64_t)frame.plan->changed_registers) &&
            state.registers[REGISTER_SP] - sampled->registers[REGISTER_SP] <= 2 * sizeof(uint64_t))
            add_callers_accesses(&frame, &state, sources, ROLE_TARGET, 1, list);
        return;
    }
    for (unsigned depth = 1; depth <= ACCESS_DEPTH_MAX && frame.plan->waits_for_callers_stores; depth++)
        if (!enter_caller(lookup, &frame, &state, 0) ||
            add_callers_accesses(&frame, &state, sources, ROLE_PENDING, depth, list))
            return;
}

/* Of the loads that lead to a target, the first of writable memory takes the time. Each line takes it once. */
static void assign_time(struct sample_accesses *found) {
    struct memory_access *accesses = found->list.accesses;
    bool has_target = false;
    for (unsigned i = 0; i < found->list.count; i++) {
        if (accesses[i].role == ROLE_TARGET) {
            bool takes_time = !has_target && found->mappings[i] && found->mappings[i]->writable;
            accesses[i].role = takes_time ? ROLE_STALLED : ROLE_NEIGHBOUR;
            has_target |= takes_time;
        }
        for (unsigned j = 0; j < i && accesses[i].role != ROLE_NEIGHBOUR; j++)
            if (accesses[j].role != ROLE_NEIGHBOUR &&
                accesses[j].address / LINE_BYTES == accesses[i].address / LINE_BYTES)
                accesses[i].role = ROLE_NEIGHBOUR;
    }
}

void sample_accesses_find(const struct sample_context *context, const struct sampled_task *task,
                          const struct thread_state *state, int64_t time_ns, struct sample_accesses *ret_found) {
    struct lookup lookup = {context, task, time_ns, state->registers[REGISTER_SP]};
    struct frame_code frame = code_at(&lookup, state->registers[REGISTER_PC], false);
    struct access_sources sources = {thread_pointer, read_remote_word, &lookup};
    struct access_list *list = &ret_found->list;
    list->count = 0;
    list->hidden = true;
    if (frame.plan)
        access_plan_apply(frame.plan, state, &sources, list);
    else if (frame.code.is_jit && *task->space->jit)
        jit_watcher_find_accesses(*task->space->jit, state, &sources, list);
    if (frame.plan && (frame.plan->is_at_start || frame.plan->waits_for_callers_stores))
        look_at_callers(&lookup, frame, state, &sources, list);
    struct mapping *last = NULL;
    for (unsigned i = 0; i < list->count; i++) {
        uint64_t address = list->accesses[i].address;
        bool is_same = last && address >= last->start && address < last->end;
        ret_found->mappings[i] = last = is_same ? last : address_space_find(task->space, address);
    }
    assign_time(ret_found);
}

void sample_accesses_find_in_kernel(const struct sample_context *context, const struct thread_state *state,
                                    struct sample_accesses *ret_found) {
    kernel_code_find_accesses(context->kernel_code, state, &ret_found->list);
    ret_found->is_in_kernel = true;
    assign_time(ret_found);
}

void sample_accesses_find_futex(const struct sampled_task *task, const struct thread_state *state,
                                struct sample_accesses *ret_found) {
    uint64_t address = state->registers[REGISTER_FIRST_ARGUMENT];
    uint32_t operation = (uint32_t)state->registers[REGISTER_SECOND_ARGUMENT] & (uint32_t)FUTEX_CMD_MASK;
    ret_found->mappings[0] = address_space_find(task->space, address);
    ret_found->list.accesses[0] = (struct memory_access){address, sizeof(uint32_t), .read = true};
    ret_found->list.count = ret_found->mappings[0] && address % sizeof(uint32_t) == 0 &&
                            (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET || operation == FUTEX_LOCK_PI ||
                             operation == FUTEX_LOCK_PI2);
}

void sample_accesses_keep_watched(const struct sampled_task *task, uint64_t address, struct sample_accesses *found) {
    struct memory_access *first = &found->list.accesses[0];
    if (!found->list.count || first->role != ROLE_STALLED || !first->write ||
        first->address >= address + sizeof(uint64_t) || first->address + first->size <= address)
        *first = (struct memory_access){.address = address, .write = true, .instruction = -1};
    first->role = ROLE_NEIGHBOUR;
    found->list.count = 1;
    found->list.hidden = false;
    found->mappings[0] = address_space_find(task->space, first->address);
}

void sample_accesses_store(const struct sample_context *context, const struct sampled_task *task,
                           const struct sample_accesses *found, int64_t time_ns, struct ring_writer *ring) {
    struct record record = {.type = RECORD_ACCESS, .time_ns = time_ns};
    for (unsigned i = 0; i < found->list.count; i++) {
        const struct memory_access *access = &found->list.accesses[i];
        struct mapping *mapping = found->mappings[i];
        bool is_stalled = access->role == ROLE_STALLED;
        if (mapping ? !mapping->writable && !mapping->shared
                    : !found->is_in_kernel && !(access->write && is_stalled && !access->inferred))
            continue;
        record.access.region =
            (mapping ? address_space_region(task->space, mapping, context->binaries, task->info) : NULL)
                ?: found->is_in_kernel ? &kernel_region
                                       : &unknown_region;
        record.access.offset = access->address - record.access.region->start;
        record.access.size = access->size;
        record.access.instruction = access->instruction;
        record.access.field = found->fields[i];
        record.access.flags = (access->read ? ACCESS_READ : 0) | (access->write ? ACCESS_WRITE : 0) |
                              (access->atomic ? ACCESS_ATOMIC : 0) | (is_stalled ? ACCESS_STALLED : 0) |
                              (access->role == ROLE_PENDING ? ACCESS_PENDING : 0) |
                              access->depth << ACCESS_DEPTH_SHIFT | (access->inferred ? ACCESS_INFERRED : 0);
        ring_writer_add(ring, &record);
    }
}
