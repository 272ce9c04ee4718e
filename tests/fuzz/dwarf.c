/* A file's DWARF as a query reads it. The same file stands in for the .dwo and .dwp files of its own skeletons. */
#include "base/fd.h"
#include "dwarf/dwarf_lines.h"
#include "dwarf/dwarf_variables.h"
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

static void try_members(const struct data_type *type) {
    auto_data_member struct data_member member = data_member_find(type, STEP % type->size, false);
    data_type_pointee(&member.leaf.type, &(struct data_type){0});
}

static void try_type(Dwarf_Die *variable) {
    struct data_type type;
    if (variable && data_type_of(variable, &type))
        try_members(&type);
}

static void try_variables(Dwarf_Die *function) {
    g_autoptr(GArray) places = function ? dwarf_variables_list(function) : NULL;
    for (unsigned i = 0; places && i < MIN(places->len, STEP); i++)
        try_members(&g_array_index(places, struct variable_place, i).type);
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
    for (uint64_t at = 0; at < CODE_TRIED; at += STEP) {
        dwarf_lines_locate(info, text.sh_addr + at, true, frames);
        try_variables(dwarf_lines_function(info, text.sh_addr + at));
    }
    elf_file_section(file, ".data", &text);
    try_type(dwarf_lines_variable(info, text.sh_addr));
    dwarf_lines_free(info);
    return 0;
}
