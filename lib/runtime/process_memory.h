/* Reads another process's memory, which is untrusted and changes while it is read. A read can block for as long as the
 * process likes, so a recording thread's reads only fail, and note that a helper thread has to try again. */
#pragma once

#include "base/bytes.h"

struct process_memory {
    int fd;          /* /proc/PID/mem */
    bool may_block;  /* only then is anything read */
    size_t budget;   /* of bytes that may still be read; each read costs a page more */
    bool has_missed; /* a read failed for one of those two reasons, so the result must not be cached */
    bool is_gone;    /* the process has ended, or called exec */
};

/* Zeroes the data on failure. */
bool process_memory_read(struct process_memory *memory, uint64_t address, void *ret_data, size_t size);

/* An unsigned number of 1 to 8 bytes; 0 on failure. */
uint64_t process_memory_number(struct process_memory *memory, uint64_t address, size_t size);

static inline uint64_t process_memory_word(struct process_memory *memory, uint64_t address) {
    return process_memory_number(memory, address, sizeof(uint64_t));
}

/* A copy of `size` bytes, with a zero byte after them. NULL on failure, or if they are more than `size_max`. */
void *process_memory_copy(struct process_memory *memory, uint64_t address, uint64_t size, size_t size_max);

enum {
    C_STRING_SIZE = 96
};

/* Reads a C string, which is cut to fit. It is empty on failure. Returns `ret_text`. */
char *process_memory_string(struct process_memory *memory, uint64_t address, char ret_text[C_STRING_SIZE]);

/* An unsigned number of 1 to 8 bytes in a copy of a structure; 0 if it is outside. */
static inline uint64_t span_number_at(struct span copy, uint64_t offset, size_t size) {
    uint64_t value = 0;
    span_take(&copy, offset);
    span_read(&copy, &value, MIN(size, sizeof value));
    return value;
}
