#include "unwind/return_address.h"

/* The length of an indirect call, from its ModRM byte and the byte after that. */
static unsigned x86_call_length(uint8_t modrm, uint8_t next) {
    unsigned mode = modrm >> 6, base = modrm & 7;
    bool has_sib = mode != 3 && base == 4, is_absolute = mode == 0 && (has_sib ? next & 7 : base) == 5;
    return 2U + has_sib + (mode == 1 ? 1U : mode == 2 || is_absolute ? 4U : 0U);
}

bool return_address_follows_call(const struct elf_file *file, uint64_t address) {
    enum {
        BEFORE = 8
    };
    uint8_t code[BEFORE + 1] = {0};
    if (elf_file_read_code(file, address - BEFORE, code, BEFORE) != BEFORE)
        return true;
    if (file->header.e_machine == EM_AARCH64) {
        uint32_t word = 0;
        memcpy(&word, code + BEFORE - sizeof word, sizeof word);
        return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
    }
    /* The bytes before a signal trampoline may look like a call, which would lose every stack of a signal handler. */
    if (return_address_is_sigreturn(file, address))
        return false;
    for (unsigned length = 2; length < BEFORE; length++) {
        const uint8_t *start = code + BEFORE - length;
        if ((*start == 0xe8 && length == 5) ||
            (*start == 0xff && (start[1] & 0x38) == 0x10 && x86_call_length(start[1], start[2]) == length))
            return true;
    }
    return false;
}

/* "mov x8, #139; svc #0" on arm64, and "mov $15, %rax; syscall" or the same with %eax on x86-64. */
bool return_address_is_sigreturn(const struct elf_file *file, uint64_t address) {
    static const uint32_t arm64[] = {0xd2801168, 0xd4000001};
    static const uint8_t with_rax[] = {0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05},
                         with_eax[] = {0xb8, 15, 0, 0, 0, 0x0f, 0x05};
    uint8_t code[2 * sizeof arm64] = {0};
    if (file->header.e_machine == EM_AARCH64) {
        elf_file_read_code(file, ((address + 1) & ~UINT64_C(3)) - sizeof arm64, code, sizeof code);
        return memmem(code, sizeof code, arm64, sizeof arm64);
    }
    elf_file_read_code(file, address, code, sizeof code);
    return file->header.e_machine == EM_X86_64 &&
           (memcmp(code, with_rax, sizeof with_rax) == 0 || memcmp(code, with_eax, sizeof with_eax) == 0);
}
