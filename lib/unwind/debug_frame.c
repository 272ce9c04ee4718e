#include "unwind/debug_frame.h"

#include "base/units.h"
#include "elf/debug_image.h"

/* .debug_frame has no index, so the first lookup may read all of it. */
#define DEBUG_FRAME_MAX (8 * MIB)

Dwarf_CFI *debug_frame_open(const struct elf_file *file, struct debug_sections *copy) {
    /* The size of addresses depends on the ELF class, and the copy is always 64-bit. */
    if (file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        debug_image_write_kinds(file, (const char *const[]){"frame", NULL}, DEBUG_FRAME_MAX, copy_to_bytes,
                                &copy->image) != 0)
        return NULL;
    copy->elf = elf_memory((char *)copy->image.data, copy->image.size);
    return dwarf_getcfi(debug_sections_dwarf(copy));
}
