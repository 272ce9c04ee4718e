/* The accesses of samples that were taken in the kernel. Thread-safe. */
#pragma once

#include "x86/memory_access.h"

/* Kernel addresses of data are not stored, since they would help an attacker. Each page gets a random one from here on.
 */
#define KERNEL_DATA_START UINT64_C(0xffff800000000000)

struct kernel_code;

/* Copies 2 * ACCESS_CODE_REACH bytes of the kernel's text. It is called by one thread at a time. */
typedef bool kernel_text_reader(void *context, uint64_t address, uint8_t *ret_bytes);

struct kernel_code *kernel_code_new(kernel_text_reader *read, void *context);
void kernel_code_free(struct kernel_code *code);

/* Lists the accesses to kernel memory. An address has none until it has been sampled a few times. */
void kernel_code_find_accesses(struct kernel_code *code, const struct thread_state *state,
                               struct access_list *ret_list);
