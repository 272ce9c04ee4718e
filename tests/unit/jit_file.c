/* Following perf maps and jitdump files while they are written. */
#include <unistd.h>

#include "base/fd.h"
#include "fixture.h"
#include "symbols/jit_file.h"

static struct jit_file file = {.fd = -1};

static void finish(void) {
    jit_file_clear(&file);
}

TestSuite(jit_file, .fini = finish);

static void begin(bool is_dump) {
    finish();
    file = (struct jit_file){.fd = -1, .is_dump = is_dump};
    jit_file_replace(&file, memory_file("", 0), 0);
}

static void append(const void *data, size_t size) {
    cr_assert_eq(pwrite(file.fd, data, size, lseek(file.fd, 0, SEEK_END)), (ssize_t)size);
    jit_file_read(&file, MIB);
}

static void append_text(const char *text) {
    append(text, strlen(text));
}

static const struct jit_entry *entry_at(unsigned index) {
    return &g_array_index(file.entries, struct jit_entry, index);
}

/* What has been read, in the form of a map. */
static char *listed(void) {
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; file.entries && i < file.entries->len; i++)
        g_string_append_printf(text, "%" G_GINT64_MODIFIER "x %" G_GINT64_MODIFIER "x %s\n",
                               entry_at(i)->symbol.address, entry_at(i)->symbol.size, entry_at(i)->symbol.name);
    return g_string_free(text, FALSE);
}

Test(jit_file, map_lines_of_java_and_node_among_malformed_ones) {
    begin(false);
    append_text("0x00007f00 0x00000020 long Hot.crunch(long)\n\nwords\n10\n10 0 empty\n10 ffffffffffff huge\n10 2x y\n"
                "7f40 8 JS:*f /a b.js:1\r\n");
    assert_text(listed(), "7f00 20 long Hot.crunch(long)\n7f40 8 JS:*f /a b.js:1\n");
}

Test(jit_file, half_a_line_has_no_name_until_it_is_whole) {
    begin(false);
    append_text("10 8 old\n10 8");
    assert_text(listed(), "10 8 old\n");
    append_text("0 ne");
    assert_text(listed(), "10 8 old\n10 80 \n");
    append_text("w\n");
    assert_text(listed(), "10 8 old\n10 80 new\n");
}

Test(jit_file, map_reads_the_same_however_it_is_cut_into_writes) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_autoptr(GString) map = g_string_new(NULL);
    for (int i = 0; i < 5000; i++)
        g_string_append_printf(map, "%x %x function %d\n", g_rand_int(random), 1 + g_rand_int(random) % 999, i);
    for (size_t most = 30; most < MIB; most *= 30) {
        begin(false);
        for (size_t at = 0, size = 0; at < map->len; at += size) {
            size = 1 + g_rand_int(random) % most;
            append(map->str + at, MIN(size, map->len - at));
        }
        assert_text(listed(), map->str);
    }
}

Test(jit_file, end_of_an_overlong_line_is_not_taken_for_a_line) {
    g_autofree char *filler = g_strnfill(64 * KIB, '-');
    begin(false);
    append_text(filler);
    append_text("10 8 tail\n20 8 next\n");
    assert_text(listed(), "20 8 next\n");
}

Test(jit_file, rewritten_map_is_read_from_its_start) {
    begin(false);
    append_text("10 8 old\n");
    cr_assert_eq(ftruncate(file.fd, 0), 0);
    append_text("10 8 new\n20 8 more\n");
    assert_text(listed(), "10 8 old\n10 8 new\n20 8 more\n");
    cr_assert_leq(entry_at(0)->symbol.earliest_ns, entry_at(1)->symbol.earliest_ns);
}

Test(jit_file, map_of_an_earlier_process_with_the_pid_is_skipped) {
    begin(false);
    jit_file_replace(&file, memory_file("10 8 stale\n", strlen("10 8 stale\n")), clock_now_ns() + NS_PER_S);
    append_text("");
    append_text("20 8 fresh\n");
    assert_text(listed(), "20 8 fresh\n");
}

Test(jit_file, map_beyond_the_memory_limit_is_given_up) {
    g_autoptr(GString) map = g_string_new(NULL);
    while (map->len < MIB)
        g_string_append(map, "10 8 name\n");
    begin(false);
    append_text(map->str);
    cr_assert(file.unread_since_ns && file.memory <= MIB);
}

/* Code loaded at time 7, a record of another kind, and the code moved at time 9. */
static struct bytes make_dump(void) {
    struct bytes dump = {0};
    const uint32_t header[10] = {0x4A695444, 1, sizeof header};
    const uint64_t load[] = {UINT64_C(64) << 32, 7, 0, 0x100, 0x100, 4, 0}, other[] = {UINT64_C(16) << 32 | 2, 8},
                   move[] = {UINT64_C(64) << 32 | 1, 9, 0, 0x200, 0x100, 0x200, 4, 0};
    bytes_put(&dump, header, sizeof header);
    bytes_put(&dump, load, sizeof load);
    bytes_put(&dump, "one\0CODE", 8);
    bytes_put(&dump, other, sizeof other);
    bytes_put(&dump, move, sizeof move);
    return dump;
}

Test(jit_file, dump_reads_the_same_wherever_it_is_cut) {
    auto_bytes struct bytes dump = make_dump();
    for (size_t cut = 0; cut < dump.size; cut++) {
        begin(true);
        append(dump.data, cut);
        append(dump.data + cut, dump.size - cut);
        assert_text(listed(), "100 4 one\n200 4 one\n");
        cr_assert(entry_at(0)->symbol.latest_ns == 7 && entry_at(1)->symbol.earliest_ns == 9);
        cr_assert_arr_eq(dump.data + entry_at(1)->code_offset, "CODE", 4);
    }
}

Test(jit_file, damaged_dump_never_leads_outside_the_file) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 3000; round++) {
        auto_bytes struct bytes dump = make_dump();
        for (int i = 0; i <= round % 4; i++)
            dump.data[g_rand_int(random) % dump.size] = (uint8_t)g_rand_int(random);
        begin(true);
        append(dump.data, dump.size);
        for (unsigned i = 0; file.entries && i < file.entries->len; i++)
            cr_assert(!entry_at(i)->code_offset || entry_at(i)->code_offset + entry_at(i)->symbol.size <= dump.size);
    }
}
