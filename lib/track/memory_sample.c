#include "track/memory_sample.h"

#include "x86/memory_operand.h"

/* These fixed ids are no more likely to collide than those from entry_hash. */
static const struct region kernel_region = {.entry = {.id = 2}, .name = (char *)"[kernel]"};
static const struct region unknown_region = {.entry = {.id = 3}, .name = (char *)"[unknown]"};

uint32_t memory_sample_flags(const struct perf_sample *sample) {
    union perf_mem_data_src source = {.val = sample->data_source};
    uint32_t atomic = source.mem_lock & PERF_MEM_LOCK_LOCKED ? ACCESS_ATOMIC : 0;
    if (!(source.mem_op & PERF_MEM_OP_LOAD))
        return source.mem_op & PERF_MEM_OP_STORE ? ACCESS_WRITE | atomic : 0;
    if (!(source.mem_snoop & PERF_MEM_SNOOP_HITM) || !sample->address)
        return ACCESS_READ | atomic;
    bool remote = source.mem_lvl & (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2) || source.mem_remote;
    return ACCESS_READ | atomic | ACCESS_HITM | (remote ? ACCESS_REMOTE : 0);
}

static struct memory_operand operand_of(const struct sample_context *context, const struct sampled_task *task,
                                        const struct perf_record *raw, bool write) {
    struct mapping *mapping = address_space_find(task->space, raw->sample.ip);
    if (!(raw->misc & PERF_RECORD_MISC_EXACT_IP) || !mapping || !mapping->executable)
        return (struct memory_operand){0};
    struct mapped_code code = code_of_mapping(context, task, mapping);
    return code.binary && binary_code(code.binary) >= 0
               ? memory_operand_at(code.binary->elf, raw->sample.ip - code.base, write)
               : (struct memory_operand){0};
}

void memory_sample_store_access(const struct sample_context *context, const struct sampled_task *task,
                                const struct perf_record *raw, struct ring_writer *ring) {
    struct record record = {.type = RECORD_ACCESS, .time_ns = raw->time_ns};
    record.access.flags = memory_sample_flags(&raw->sample);
    if (!record.access.flags)
        return;
    uint64_t address = raw->sample.address;
    struct mapping *data = address_space_find(task->space, address);
    record.access.region =
        data ? address_space_region(task->space, data, context->binaries, task->info) ?: &unknown_region
        : address > INT64_MAX ? &kernel_region
                              : &unknown_region;
    record.access.offset = address - record.access.region->start;
    /* IBS calls a read-modify-write a load, and Intel's E-cores have called stores loads. */
    struct memory_operand operand = operand_of(context, task, raw, record.access.flags & ACCESS_WRITE);
    record.access.size = operand.size;
    if (operand.writes)
        record.access.flags = (record.access.flags | ACCESS_WRITE) & ~(uint32_t)(operand.reads ? 0 : ACCESS_READ);
    ring_writer_add(ring, &record);
}
