/* Hex, lists, and strings that are safe to print. */
#include "base/text.h"
#include "fixture.h"

Test(text, hex) {
    uint8_t bytes[2] = {0};
    cr_assert(hex_decode("0aFf", bytes, sizeof bytes));
    const char *wrong[] = {NULL, "", "123", "12345", "12g4"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        cr_assert_not(hex_decode(wrong[i], bytes, sizeof bytes));
    assert_text(hex_encode(bytes, sizeof bytes), "0aff");
}

Test(text, a_name_cannot_drive_the_terminal) {
    assert_text(text_printable("caf\u00e9 1"), "caf\u00e9 1");
    assert_text(text_printable("\033[2J\n\xc2\x9b"), "\\x1b[2J\\x0a\\x9b");
    const char right_to_left[] = {'\xe2', '\x80', '\xae', 0};
    assert_text(text_printable(right_to_left), "\\u202e");
    assert_text(text_printable("cut\xc3"), "cut\ufffd");
}

Test(text, lists) {
    g_auto(GStrv) parts = text_split_list(" a,,b c , d,");
    cr_assert_eq(g_strv_length(parts), 3);
    g_autoptr(GPtrArray) strings = g_ptr_array_new();
    assert_text(text_join_some(strings, 2), "none");
    for (char **part = parts; *part; part++)
        g_ptr_array_add(strings, *part);
    assert_text(text_join_some(strings, 3), "a, b c, d");
    assert_text(text_join_some(strings, 1), "a and 2 more");
}
