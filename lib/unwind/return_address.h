/* What a binary's code shows of an address that was found on a stack. */
#pragma once

#include "elf/elf_file.h"

/* Whether the instruction before it may be a call. If not, the address was put there to be entered. */
bool return_address_follows_call(const struct elf_file *file, uint64_t address);

/* Whether it is in the code that ends a signal handler with the system call rt_sigreturn. */
bool return_address_ends_signal(const struct elf_file *file, uint64_t address);
