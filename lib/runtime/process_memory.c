#include "runtime/process_memory.h"

#include <unistd.h>

enum {
    PAGE_BYTES = 4096
};

/* Returns how many bytes were read. */
static size_t read_some(struct process_memory *memory, uint64_t address, void *ret_data, size_t size) {
    if (memory->is_gone || address < PAGE_BYTES || address > INT64_MAX / 2)
        return 0;
    if (!memory->may_block || memory->budget < size + PAGE_BYTES) {
        memory->has_missed = true;
        return 0;
    }
    memory->budget -= size + PAGE_BYTES;
    ssize_t length = pread(memory->fd, ret_data, size, (off_t)address);
    memory->is_gone = length == 0 && size;
    return (size_t)MAX(length, 0);
}

bool process_memory_read(struct process_memory *memory, uint64_t address, void *ret_data, size_t size) {
    bool is_whole = read_some(memory, address, ret_data, size) == size;
    if (!is_whole)
        memset(ret_data, 0, size);
    return is_whole;
}

uint64_t process_memory_number(struct process_memory *memory, uint64_t address, size_t size) {
    uint64_t value = 0;
    process_memory_read(memory, address, &value, MIN(size, sizeof value));
    return value;
}

void *process_memory_copy(struct process_memory *memory, uint64_t address, uint64_t size, size_t size_max) {
    g_autofree char *copy = size <= size_max ? g_malloc(size + 1) : NULL;
    if (!copy || read_some(memory, address, copy, size) != size)
        return NULL;
    copy[size] = '\0';
    return g_steal_pointer(&copy);
}

char *process_memory_string(struct process_memory *memory, uint64_t address, char ret_text[C_STRING_SIZE]) {
    ret_text[read_some(memory, address, ret_text, C_STRING_SIZE - 1)] = '\0';
    return ret_text;
}
