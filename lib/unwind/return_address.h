/* Classifies an address found on a stack, by the code around it. */
#pragma once

#include "elf/elf_file.h"

/* Whether the preceding instruction may be a call. If not, the address is an entry point, such as a trampoline's. */
bool return_address_follows_call(const struct elf_file *file, uint64_t address);

/* Whether the address is in a signal trampoline, which calls rt_sigreturn. */
bool return_address_is_sigreturn(const struct elf_file *file, uint64_t address);
