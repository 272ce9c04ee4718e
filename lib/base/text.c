#include "base/text.h"

#include <string.h>

char *hex_encode(const uint8_t *bytes, size_t size) {
    GString *text = g_string_sized_new(2 * size);
    for (size_t i = 0; i < size; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}

bool hex_decode(const char *text, uint8_t *ret_bytes, size_t size) {
    if (!text || strlen(text) != 2 * size || strspn(text, "0123456789abcdefABCDEF") != 2 * size)
        return false;
    for (size_t i = 0; i < size; i++)
        ret_bytes[i] = (uint8_t)(g_ascii_xdigit_value(text[2 * i]) * 16 + g_ascii_xdigit_value(text[2 * i + 1]));
    return true;
}

char *text_printable(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *printable = g_string_new(NULL);
    for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);
        if (g_unichar_isprint(c))
            g_string_append_unichar(printable, c);
        else
            g_string_append_printf(printable, c < 0x100 ? "\\x%02x" : "\\u%04x", c);
    }
    return g_string_free(printable, FALSE);
}

char *text_printable_vformat(const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    return text_printable(text);
}

char *text_join_some(const GPtrArray *strings, unsigned max_count) {
    GString *text = g_string_new(strings->len ? NULL : "none");
    for (unsigned i = 0; i < MIN(strings->len, max_count); i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)strings->pdata[i]);
    if (strings->len > max_count)
        g_string_append_printf(text, " and %u more", strings->len - max_count);
    return g_string_free(text, FALSE);
}

GStrv text_split_list(const char *text) {
    g_auto(GStrv) parts = g_strsplit_set(text ? text : "", ",", -1);
    g_autoptr(GStrvBuilder) kept = g_strv_builder_new();
    for (char **part = parts; *part; part++)
        if (*g_strstrip(*part))
            g_strv_builder_add(kept, *part);
    return g_strv_builder_end(kept);
}

GStrv text_split_lines(const char *text) {
    return g_regex_split_simple("\r\n|\r|\n", g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text, G_REGEX_RAW, 0);
}

bool text_has_any_prefix(const char *text, const char *const *prefixes) {
    while (*prefixes && !g_str_has_prefix(text, *prefixes))
        prefixes++;
    return *prefixes;
}
