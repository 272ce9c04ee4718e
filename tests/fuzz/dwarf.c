/* A file's DWARF as a query reads it. The same file stands in for the .dwp file of its own skeletons. */
#include "fuzz.h"
#include "symbols/debug_image.h"
#include "symbols/debug_info.h"

enum {
    CODE_TRIED = 512,
    STEP = 7,
    SPLIT_SIZE_MAX = 1 << 20
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(elf_file) file = elf_file_adopt(fuzz_file(data, size));
    auto_bytes struct bytes image = {0}, series = {0};
    GElf_Shdr text = {0};
    struct debug_info *info =
        file && debug_image_write(file, copy_to_bytes, &image) == 0 ? debug_info_new(&image, &(struct bytes){0}) : NULL;
    if (!info)
        return 0;
    bytes_put(&series, (uint64_t[2]){0}, sizeof(uint64_t[2]));
    if (debug_image_write_split(file, SPLIT_SIZE_MAX, copy_to_bytes, &series) == 0)
        debug_info_add_split(info, &series);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
    elf_file_section(file, ".text", &text);
    for (uint64_t at = 0; at < CODE_TRIED; at += STEP)
        debug_info_locate(info, text.sh_addr + at, true, frames);
    elf_file_section(file, ".data", &text);
    g_free(debug_info_member(info, text.sh_addr, STEP));
    debug_info_free(info);
    return 0;
}
