/* Unwind rows in the layouts of different linkers. */
#include <malloc.h>

#include "base/fd.h"
#include "common/programs.h"
#include "unwind/cfi.h"

SUITE(linkers);

/* libdw keeps about 100 bytes of every function that it parses, so memory tells how many it did. */
Test(linkers, the_last_of_many_functions_is_found_without_parsing_the_others) {
    need_program("ld.lld");
    need_program("ld.mold");
    write_file("many.s", ".text\n.rept 50000\n.cfi_startproc\nret\n.cfi_endproc\n.endr\n"
                         ".globl _start\n_start: .cfi_startproc\nret\n.cfi_endproc\n");
    shell("gcc -c many.s");
    for (const char *const *linker = ARGS("bfd", "lld", "mold"); *linker; linker++) {
        shell(text_of("ld.%s --eh-frame-hdr many.o -o %s", *linker, *linker));
        g_autoptr(elf_file) file = elf_file_adopt(open_regular_file(path_join(scratch, *linker)));
        for (int opening = 0; opening < 2; opening++) {
            struct cfi *cfi = cfi_new(file);
            size_t before = mallinfo2().uordblks;
            cr_expect_not(cfi_lacks_row(cfi, file->header.e_entry), "%s", *linker);
            cr_expect_lt(mallinfo2().uordblks, before + 100000, "%s", *linker);
            cfi_free(cfi);
        }
    }
}
