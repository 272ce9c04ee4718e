/* Split DWARF says of every address what the same code's ordinary DWARF says. */
#include <fcntl.h>
#include <sys/resource.h>

#include "base/fd.h"
#include "common/programs.h"
#include "dwarf/dwarf_lines.h"
#include "dwarf/dwarf_member.h"
#include "dwarf/split_files.h"
#include "elf/debug_image.h"

SUITE(split_dwarf);

static int gather(const struct elf_file *file, const char *name, struct bytes *series) {
    auto_fd int root_fd = open("/", O_PATH);
    return split_dwarf_write(file, root_fd, path_join(scratch, name), copy_to_bytes, series);
}

/* A line for each byte of code, and one for the second element of `cells`. */
static char *describe(const char *name) {
    g_autoptr(elf_file) file = elf_file_adopt(open_regular_file(path_join(scratch, name)));
    auto_bytes struct bytes image = {0}, series = {0};
    cr_assert_eq(debug_image_write(file, copy_to_bytes, &image), 0);
    struct dwarf_lines *info = dwarf_lines_new(&image, &(struct bytes){0});
    if (gather(file, name, &series) == 0)
        dwarf_lines_add_split(info, &series);
    GElf_Shdr text;
    elf_file_section(file, ".text", &text);
    GString *all = g_string_new(NULL);
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct source_frame));
    for (uint64_t address = text.sh_addr; address < text.sh_addr + text.sh_size; address++) {
        dwarf_lines_locate(info, address, true, frames);
        for (const struct source_frame *at = (void *)frames->data, *end = at + frames->len; at < end; at++)
            g_string_append_printf(all, "%s %s:%u%c", at->function ?: "", at->file ?: at->home ?: "", at->line, at + 1 < end ? ';' : '\n');
    }
    uint64_t cells = g_ascii_strtoull(shell(text_of("nm %s | grep ' cells$'", name))->out, NULL, 16);
    struct data_type type = {0};
    if (dwarf_lines_variable(info, cells))
        data_type_of(dwarf_lines_variable(info, cells), &type);
    auto_data_member struct data_member member = data_member_find(&type, 12, false);
    dwarf_lines_free(info);
    return g_string_free(g_string_append(all, member.path->str), FALSE);
}

/* Two units, so that the second has bases other than 0. One has its code in one piece, and one in many. */
static void build(const char *compiler, const char *output) {
    need_program(text_of("%.*s", (int)strcspn(compiler, " "), compiler));
    shell(text_of("%s -O2 -DUNIT=first -ffunction-sections -c \"$SOURCES/inlines.c\" -o one.o && "
                  "%s -O2 -DUNIT=second -DHAS_CELLS -c \"$SOURCES/inlines.c\" -o two.o && "
                  "gcc -nostdlib -Wl,-e,first one.o two.o -o %s",
                  compiler, compiler, output));
}

static void expect_as_unsplit(const char *compiler, const char *then) {
    build(compiler, "whole");
    build(text_of("%s -gsplit-dwarf", compiler), "split");
    shell(then);
    g_autofree char *expected = describe("whole"), *found = describe("split");
    cr_assert(strstr(expected, ";middle ") && g_str_has_suffix(expected, "[1].tail"));
    write_file("expected", expected);
    write_file("found", found);
    const char *differences = shell("diff expected found | head -n 8")->out;
    cr_expect_str_empty(differences, "%s, then %s:\n%s", compiler, then, differences);
}

Test(split_dwarf, in_dwo_files) {
    for (const char *const *compiler =
             ARGS("gcc -gdwarf-5", "gcc -gdwarf-4 -gz", "clang -gdwarf-5 -gz", "clang -gdwarf-4");
         *compiler; compiler++)
        expect_as_unsplit(*compiler, "true");
}

Test(split_dwarf, in_a_package) {
    need_program("llvm-dwp");
    expect_as_unsplit("gcc -gdwarf-4", "llvm-dwp -e split -o split.dwp && rm *.dwo");
    expect_as_unsplit("clang -gdwarf-5", "llvm-dwp -e split -o split.dwp && rm *.dwo");
    expect_as_unsplit("clang -gdwarf-4", "llvm-dwp one.dwo -o split.dwp && rm one.dwo");
}

Test(split_dwarf, files_of_another_build_are_not_taken) {
    need_program("llvm-dwp");
    build("clang -g -gsplit-dwarf", "old");
    build("clang -g -gsplit-dwarf -Dmiddle=other", "new");
    shell("llvm-dwp -e new -o old.dwp");
    g_autoptr(elf_file) file = elf_file_adopt(open_regular_file(path_join(scratch, "old")));
    auto_bytes struct bytes series = {0};
    cr_expect(gather(file, "old", &series) == -ENODATA && series.size == 0);
}

/* Each unit's abbreviation is the last of a long table, which libdw would parse and keep for every unit. */
Test(split_dwarf, many_units_with_one_long_table_take_little_memory) {
    write_file("forged.s", ".section .debug_addr\n.byte 0\n.section .debug_abbrev\n"
                           ".set code, 2\n.rept 20000\n.uleb128 code\n.byte 0x11, 0, 0, 0\n.set code, code + 1\n.endr\n"
                           ".byte 1, 0x11, 0, 0x76, 0x08, 0, 0, 0\n"
                           ".section .debug_info\n.rept 20000\n.long 9\n.short 4\n.long 0\n.byte 8, 1, 0\n.endr\n");
    shell("gcc -c forged.s");
    g_autoptr(elf_file) file = elf_file_adopt(open_regular_file(path_join(scratch, "forged.o")));
    auto_bytes struct bytes series = {0};
    cr_assert_eq(setrlimit(RLIMIT_DATA, &(struct rlimit){1 << 28, 1 << 28}), 0);
    cr_expect_eq(gather(file, "forged.o", &series), -ENODATA);
}
