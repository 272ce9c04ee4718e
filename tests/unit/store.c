/* Recognising, creating and locking a store's folder. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "fixture.h"

TestSuite(store, .init = scratch_enter, .fini = scratch_leave);

static void assert_refused(const char *words) {
    GError *error = NULL;
    struct store *store = NULL;
    cr_assert_eq(store_open(".", &store, &error), -EMEDIUMTYPE);
    assert_error(&error, words);
    cr_assert_eq(store_open_for_writing(".", &store, &error), -EMEDIUMTYPE);
    assert_error(&error, words);
    g_autoptr(GPtrArray) names = fd_list_folder(AT_FDCWD, ".");
    cr_assert(!store && names->len == 1);
}

Test(store, a_folder_with_other_files_is_left_alone) {
    file_write("thesis.tex", "precious", 8);
    assert_refused("not a ringside store");
    assert_text(file_read_text("thesis.tex"), "precious");
}

Test(store, a_damaged_marker_is_not_replaced) {
    file_write("ringside.store", "junk", 4);
    assert_refused("damaged");
    assert_text(file_read_text("ringside.store"), "junk");
}

Test(store, a_newer_format_is_refused) {
    g_autoptr(json_object) marker = json_tokener_parse("{\"format\": \"ringside\", \"version\": 2}");
    auto_bytes struct bytes block = {0};
    block_encode_document((struct block_info){0}, marker, &block);
    file_write("ringside.store", block.data, block.size);
    assert_refused("version 2");
}

Test(store, a_reader_creates_nothing) {
    struct store *store = NULL;
    cr_assert_eq(store_open("absent", &store, NULL), -ENOENT);
    cr_assert_eq(store_open(".", &store, NULL), -ENOENT);
    g_autoptr(GPtrArray) names = fd_list_folder(AT_FDCWD, ".");
    cr_assert_eq(names->len, 0);
}

Test(store, has_one_writer_at_a_time_and_keeps_its_budget) {
    GError *error = NULL;
    g_autoptr(store) first = NULL;
    g_autoptr(store) second = NULL;
    g_autoptr(store) reader = NULL;
    cr_assert_eq(store_open_for_writing("a/b", &first, NULL), 0);
    cr_assert_eq(store_set_max_size(first, 5 * GIB, NULL), 0);
    cr_assert_eq(store_open_for_writing("a/b", &second, &error), -EBUSY);
    assert_error(&error, "already running");
    cr_assert_eq(store_open("a/b", &reader, NULL), 0);
    g_clear_pointer(&first, store_free);
    cr_assert(store_open_for_writing("a/b", &second, NULL) == 0 && second->max_size == 5 * GIB);
}

Test(store, shards_are_listed_by_number) {
    g_autoptr(store) store = NULL;
    cr_assert(mkdir("lost+found", 0700) == 0 && store_open_for_writing(".", &store, NULL) == 0);
    const char *folders[] = {"cpu10000", "cpu0002", "cpu9999", "cpu", "cpufreq", "cpu-1"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        cr_assert_eq(store_make_folder(store, folders[i]), 0);
    g_autoptr(idset) shards = store_list_shards(store);
    assert_text(idset_format(shards), "2,9999-10000");
}

Test(store, only_a_key_names_an_object) {
    assert_text(object_file_name("0123456789abcdef0123456789abcdef", OBJECT_SYMBOLS),
                "objects/0123456789abcdef0123456789abcdef.symbols");
    cr_assert_null(object_file_name("0123456789abcdef0123456789abcdef/../x", OBJECT_SYMBOLS));
    cr_assert_null(object_file_name("0123", OBJECT_SYMBOLS));
    cr_assert_null(object_file_name(NULL, OBJECT_SYMBOLS));
}
