#include "unwind/debug_frame.h"

#include "base/units.h"
#include "elf/debug_image.h"

/* It has no index, so the first lookup may read all of it. */
#define SIZE_MAX_BYTES (8 * MIB)

void debug_frame_open(const struct elf_file *file, struct debug_frame *frame) {
    /* The size of its addresses goes by the file's class, which the copy does not keep. */
    if (file->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        debug_image_write_kinds(file, (const char *const[]){"frame", NULL}, SIZE_MAX_BYTES, copy_to_bytes,
                                &frame->image) != 0)
        return;
    frame->elf = elf_memory((char *)frame->image.data, frame->image.size);
    frame->dwarf = frame->elf ? dwarf_begin_elf(frame->elf, DWARF_C_READ, NULL) : NULL;
    frame->cfi = dwarf_getcfi(frame->dwarf);
}

void debug_frame_clear(struct debug_frame *frame) {
    dwarf_end(frame->dwarf);
    elf_end(frame->elf);
    bytes_clear(&frame->image);
}
