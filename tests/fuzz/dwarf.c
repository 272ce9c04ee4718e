/* A file's DWARF as a query reads it. The same file stands in for the .dwo and .dwp files of its own skeletons. */
#include "base/fd.h"
#include "dwarf/dwarf_lines.h"
#include "dwarf/split_files.h"
#include "elf/debug_image.h"
#include "fuzz.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    CODE_TRIED = 512,
    STEP = 7
};

/* In a root folder that holds nothing else. The skeletons of the seeds name "seed.dwo". */
static int gather(const struct elf_file *file, const uint8_t *data, size_t size, struct bytes *series) {
    g_autofree char *root = g_dir_make_tmp("ringside-dwarf.XXXXXX", NULL);
    g_autofree char *path = g_build_filename(root, size % 16 ? "seed.dwo" : "seed.dwp", NULL);
    g_file_set_contents(path, (const char *)data, (gssize)size, NULL);
    auto_fd int root_fd = open(root, O_PATH | O_CLOEXEC);
    int r = split_dwarf_write(file, root_fd, "/seed", copy_to_bytes, series);
    unlink(path);
    rmdir(root);
    return r;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(elf_file) file = elf_file_adopt(fuzz_file(data, size));
    auto_bytes struct bytes image = {0}, series = {0};
    GElf_Shdr text = {0};
    struct dwarf_lines *info = file && debug_image_write(file, copy_to_bytes, &image) == 0
                                   ? dwarf_lines_new(&image, &(struct bytes){0})
                                   : NULL;
    if (!info)
        return 0;
    if (gather(file, data, size, &series) == 0)
        dwarf_lines_add_split(info, &series);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
    elf_file_section(file, ".text", &text);
    for (uint64_t at = 0; at < CODE_TRIED; at += STEP)
        dwarf_lines_locate(info, text.sh_addr + at, true, frames);
    elf_file_section(file, ".data", &text);
    g_free(dwarf_lines_member(info, text.sh_addr, STEP));
    dwarf_lines_free(info);
    return 0;
}
