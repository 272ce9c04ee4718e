/* What the store keeps of binaries, what it must not keep, and binaries that are damaged. */
#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "common/programs.h"
#include "common/stress.h"
#include "elf/elf_file.h"
#include "format/block.h"

LIVE_SUITE(archive);

/* Every file of the store as it is, and every block in them decompressed. */
static void read_store(struct bytes *out) {
    g_auto(GStrv) paths = g_strsplit(g_strchomp(shell("find store -type f")->out), "\n", -1);
    for (char **name = paths; *name; name++) {
        g_autofree char *contents = NULL;
        size_t size = 0;
        cr_assert(g_file_get_contents(path_join(scratch, *name), &contents, &size, NULL));
        bytes_put(out, contents, size);
        auto_fd int fd = open(path_join(scratch, *name), O_RDONLY | O_CLOEXEC);
        struct block_info block;
        for (uint64_t offset = 0; block_find(fd, offset, &offset) == 0; offset += block.size)
            cr_assert_eq(block_read(fd, offset, NULL, out, &block), 0, "%s", *name);
    }
}

static bool holds(const struct bytes *all, const void *part, size_t size) {
    return all->data && memmem(all->data, all->size, part, size);
}

static void expect_secret_kept(const char *command) {
    char *hex = g_strchomp(record_shell(NULL, command)->out);
    uint64_t secret = g_ascii_strtoull(hex, NULL, 16), swapped = GUINT64_SWAP_LE_BE(secret);
    cr_assert_gt(count_where(samples_of_run(), "function", "hold_secret"), 100);
    auto_bytes struct bytes all = {0}, number = {0}, signed_number = {0};
    read_store(&all);
    bytes_put_number(&number, secret);
    bytes_put_signed(&signed_number, (int64_t)secret);
    cr_assert(holds(&all, "hold_secret", strlen("hold_secret")), "the search is blind");
    cr_expect_not(holds(&all, &secret, sizeof secret));
    cr_expect_not(holds(&all, &swapped, sizeof swapped));
    cr_expect_not(holds(&all, number.data, number.size));
    cr_expect_not(holds(&all, signed_number.data, signed_number.size));
    cr_expect_not(holds(&all, hex, strlen(hex)));
}

Test(archive, secret_on_a_sampled_stack_stays_off_the_disk) {
    compile("gcc -g", "secret.c", "secret");
    expect_secret_kept("exec ./secret");
}

Test(archive, stack_that_holds_code_is_not_copied_as_jit_code) {
    need_x86_64();
    compile("gcc -g -z execstack", "secret.c", "secret");
    expect_secret_kept("exec ./secret on-stack");
    cr_expect_gt(count_where(samples_of_run(), "module", "[jit]"), 20);
}

Test(archive, small_budget_keeps_symbols_and_says_so) {
    compile("gcc -g", "hot.c", "hot");
    shell("objcopy --dump-section .debug_str=strings hot; head -c 12M /dev/urandom >>strings; "
          "objcopy --update-section .debug_str=strings hot");
    struct child *daemon = start_daemon(ARGS("--max-size", "10M", "--mode", "runs"));
    record_shell(NULL, "exec ./hot 0.15");
    stop_daemon(daemon);
    cr_expect_leq(folder_bytes(store), 10 << 20);
    expect_hot("hot_spot", "hot");
    json_object *result = QUERY("top", "--run", "last", "--by", "line");
    cr_expect_null(json_member(json_item(json_member(result, "rows"), 0), "file"));
    cr_expect(has_note(result, "only the symbols of hot"), "%s", shown(json_member(result, "quality")));
    json_object *row = json_item(ROWS("top", "--run", "last", "--by", "line", "--debug-dir", scratch), 0);
    cr_expect_eq(json_int(row, "line"), marked_line("hot.c", "hot"));
}

Test(archive, work_that_was_begun_is_at_idle_priority_and_pauses_for_a_run) {
    compile("gcc -g", "hot.c", "hot");
    shell("objcopy --dump-section .debug_str=strings hot; head -c 12M /dev/urandom >>strings; "
          "objcopy --update-section .debug_str=strings hot");
    struct child *daemon = start_daemon_on_bad_disk(NULL);
    const char *key = elf_file_key(elf_file_adopt(open_regular_file(path_join(scratch, "hot"))));
    const char *whole = text_of("%s/objects/%s.debug", store, key), *part = text_of("%s.new", whole);
    order_disk(text_of("stall write /objects/%s.debug.new", key));
    shell("./hot 0.15");
    cr_assert(child_await_message(daemon, "at idle priority"));
    succeed(RINGSIDE("start", "window"));
    order_disk(NULL);
    run_workload("split", "0.3");
    cr_expect(g_file_test(part, G_FILE_TEST_EXISTS) && folder_bytes(part) < 2 << 20);
    succeed(RINGSIDE("stop", "window"));
    for (gint64 since_us = g_get_monotonic_time(); !g_file_test(whole, G_FILE_TEST_EXISTS);)
        cr_assert(keep_waiting(since_us));
}

/* Whether the store has the code of a binary of this mode. */
static bool keeps_code(const char *mode) {
    compile("gcc -g", "hot.c", "hot");
    shell(text_of("chmod %s hot; objcopy -O binary -j .text hot text", mode));
    record_shell(NULL, "exec ./hot 0.15");
    expect_hot("hot_spot", "hot");
    g_autofree char *text = NULL;
    size_t size = 0;
    cr_assert(g_file_get_contents(path_join(scratch, "text"), &text, &size, NULL));
    auto_bytes struct bytes all = {0};
    read_store(&all);
    return holds(&all, text, size);
}

static void share_store(void) {
    shell("mkdir store; chgrp 12345 store; chmod 2750 store");
}

Test(archive, shared_store_keeps_no_code_of_a_private_binary) {
    need_x86_64();
    share_store();
    cr_expect_not(keeps_code("700"));
    cr_expect_str_neq(json_text(json_item(ROWS("annotate", "--run", "last", "hot_spot"), 0), "instruction"), "");
    shell("rm hot");
    json_object *result = QUERY("annotate", "--run", "last", "hot_spot");
    cr_expect(has_note(result, "not readable by all"), "%s", shown(json_member(result, "quality")));
    cr_expect_eq(count_where(json_member(result, "rows"), "instruction", ""), json_length(json_member(result, "rows")));
}

Test(archive, shared_store_keeps_the_code_of_a_public_binary) {
    share_store();
    cr_expect(keeps_code("755"));
}

Test(archive, private_store_keeps_the_code_of_a_private_binary) {
    cr_expect(keeps_code("700"));
}

/* Fills a section, or with NULL the table of sections, with noise. The loader reads neither. */
static void damage(const char *name, const char *section, GRand *random) {
    const char *path = path_join(scratch, name);
    g_autofree char *image = NULL;
    size_t size = 0;
    cr_assert(g_file_get_contents(path_join(scratch, "hot"), &image, &size, NULL));
    const Elf64_Ehdr *header = (void *)image;
    const Elf64_Shdr *sections = (void *)(image + header->e_shoff);
    size_t start = header->e_shoff, length = section ? 0 : size - start;
    for (unsigned i = 0; section && i < header->e_shnum; i++) {
        if (g_str_equal(image + sections[header->e_shstrndx].sh_offset + sections[i].sh_name, section)) {
            start = sections[i].sh_offset;
            length = sections[i].sh_size;
        }
    }
    cr_assert_gt(length, 0, "no %s", section);
    for (size_t i = 0; i < length; i++)
        image[start + i] = (char)g_rand_int(random);
    cr_assert(g_file_set_contents(path, image, (gssize)size, NULL));
}

/* They have no build id, so that none is taken for another. A sound program follows them in the same run. */
static json_object *record_damaged(void) {
    record_shell(NULL, "chmod +x bad-*; for bad in bad-*; do ./$bad 0.1; done; ./sound 0.1");
    json_object *quality = json_member(QUERY("top", "--run", "last", "--by", "line"), "quality");
    cr_expect(json_member(quality, "lost_events") && !json_int(quality, "lost_events"), "%s", shown(quality));
    expect_hot("sound_spot", "sound");
    return ROWS("top", "--run", "last");
}

static void compile_victims(void) {
    compile("gcc -g -Wl,--build-id=none", "hot.c", "hot");
    compile("gcc -DHOT=sound_spot", "hot.c", "sound");
}

static void expect_hottest(json_object *rows, const char *module, const char *prefix) {
    const char *function = json_text(row_where(rows, "module", module), "function");
    cr_expect(g_str_has_prefix(function, prefix), "%s has %s", module, function);
}

Test(archive, truncated_and_corrupt_binaries_show_offsets) {
    compile_victims();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    damage("bad-headers", NULL, random);
    damage("bad-symbols", ".symtab", random);
    shell("head -c -1000 hot >bad-end");
    json_object *rows = record_damaged();
    for (const char *const *module = ARGS("bad-headers", "bad-symbols", "bad-end"); *module; module++)
        expect_hottest(rows, *module, text_of("%s+0x", *module));
}

Test(archive, corrupt_frame_and_debug_information_leave_the_names) {
    compile_victims();
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    const char *const *sections = ARGS(".eh_frame", ".eh_frame_hdr", ".debug_info", ".debug_abbrev", ".debug_line");
    for (const char *const *section = sections; *section; section++)
        damage(text_of("bad-%s", *section), *section, random);
    json_object *rows = record_damaged();
    for (const char *const *section = sections; *section; section++)
        expect_hottest(rows, text_of("bad-%s", *section), "hot_spot");
    QUERY("annotate", "--run", "last", "hot_spot");
}

/* A sparse file of 64 GiB, in which each section of one type claims half. */
static void inflate(const char *name, uint32_t type) {
    shell(text_of("cp hot %s; truncate -s 64G %s", name, name));
    auto_fd int fd = open(path_join(scratch, name), O_RDWR | O_CLOEXEC);
    Elf64_Ehdr header;
    cr_assert_eq(fd_read_at(fd, &header, sizeof header, 0), 0);
    for (uint64_t i = 1; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        uint64_t offset = header.e_shoff + i * sizeof section;
        cr_assert_eq(fd_read_at(fd, &section, sizeof section, offset), 0);
        section.sh_size = section.sh_type == type ? UINT64_C(24) << 30 : section.sh_size;
        cr_assert_eq(pwrite(fd, &section, sizeof section, (off_t)offset), sizeof section);
    }
}

Test(archive, enormous_binaries_do_not_stall_the_daemon) {
    compile_victims();
    inflate("bad-padding", SHT_NULL);
    inflate("bad-symbols", SHT_SYMTAB);
    inflate("bad-strings", SHT_STRTAB);
    inflate("bad-contents", SHT_PROGBITS);
    json_object *rows = record_damaged();
    cr_expect_lt(bytes_read(), READ_BYTES_MAX, "%jd bytes were read", (intmax_t)bytes_read());
    expect_hottest(rows, "bad-padding", "hot_spot");
    expect_hottest(rows, "bad-symbols", "bad-symbols+0x");
    expect_hottest(rows, "bad-strings", "bad-strings+0x");
    expect_hottest(rows, "bad-contents", "hot_spot");
}
