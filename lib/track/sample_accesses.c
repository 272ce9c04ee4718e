#include "track/sample_accesses.h"

#include <linux/futex.h>

#include "track/jit_watcher.h"

/* For memory that mremap moved, which perf does not report. The fixed id stands in for a hash. */
static const struct region unknown_region = {.entry = {.id = 2}, .name = (char *)"[unknown]"};

struct lookup {
    const struct sample_context *context;
    const struct sampled_task *task;
    int64_t time_ns;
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

/* Only a process that is being benchmarked has its memory read. */
static bool read_remote_word(void *pointer, uint64_t address, uint64_t *ret_word) {
    const struct lookup *lookup = pointer;
    const struct task_info *task = lookup->task->info;
    return lookup->context->remote_memory && task->runs[0] && !task->hidden &&
           remote_memory_get(lookup->context->remote_memory, task->pid, task->image_ns, address, lookup->time_ns,
                             ret_word);
}

void sample_accesses_find(const struct sample_context *context, const struct sampled_task *task,
                          const struct thread_state *state, int64_t time_ns, struct sample_accesses *ret_found) {
    uint64_t pc = state->registers[REGISTER_PC];
    struct mapping *mapping = address_space_find(task->space, pc);
    struct mapped_code code =
        mapping && mapping->executable ? code_of_mapping(context, task, mapping) : (struct mapped_code){0};
    const struct access_plan *plan =
        code.binary ? binary_access_plan(code.binary, context->thread, pc - code.base) : NULL;
    struct access_sources sources = {thread_pointer, read_remote_word, &(struct lookup){context, task, time_ns}};
    struct access_list *list = &ret_found->list;
    list->count = 0;
    list->hidden = true;
    if (plan)
        access_plan_apply(plan, state, &sources, list);
    else if (code.is_jit && *task->space->jit)
        jit_watcher_find_accesses(*task->space->jit, state, &sources, list);
    struct mapping *last = NULL;
    for (unsigned i = 0; i < list->count; i++) {
        uint64_t address = list->accesses[i].address;
        bool is_same = last && address >= last->start && address < last->end;
        ret_found->mappings[i] = last = is_same ? last : address_space_find(task->space, address);
    }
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
    if (!found->list.count || !first->stalled || !first->write || first->address >= address + sizeof(uint64_t) ||
        first->address + first->size <= address)
        *first = (struct memory_access){.address = address, .write = true, .instruction = -1};
    first->stalled = false;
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
        if (mapping ? !mapping->writable && !mapping->shared : !(access->write && access->stalled && !access->inferred))
            continue;
        record.access.region =
            (mapping ? address_space_region(task->space, mapping, context->binaries, task->info) : NULL)
                ?: &unknown_region;
        record.access.offset = access->address - record.access.region->start;
        record.access.size = access->size;
        record.access.instruction = access->instruction;
        record.access.flags = (access->read ? ACCESS_READ : 0) | (access->write ? ACCESS_WRITE : 0) |
                              (access->atomic ? ACCESS_ATOMIC : 0) | (access->stalled ? ACCESS_STALLED : 0) |
                              (access->inferred ? ACCESS_INFERRED : 0);
        ring_writer_add(ring, &record);
    }
}
