#include "base/text_width.h"

#include <string.h>

int char_width(gunichar c) {
    return c < 0x80 ? 1 : g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

int text_width(const char *text) {
    int width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += char_width(g_utf8_get_char(text));
    return width;
}

int text_fitting_size(const char *text, int width) {
    const char *p = text;
    while (*p && (width -= char_width(g_utf8_get_char(p))) >= 0)
        p = g_utf8_next_char(p);
    return (int)(p - text);
}

char *text_cut_end(const char *text, int width) {
    return text_width(text) <= width ? g_strdup(text)
                                     : g_strdup_printf("%.*s" ELLIPSIS, text_fitting_size(text, width - 1), text);
}

char *text_cut_path(const char *path, int width) {
    int left = text_width(path);
    if (left <= width)
        return g_strdup(path);
    const char *line = strrchr(path, ':'), *p = path;
    if (line && line[1 + strspn(line + 1, "0123456789")])
        line = NULL;
    for (; *p && p != line && left >= width; p = g_utf8_next_char(p))
        left -= char_width(g_utf8_get_char(p));
    return g_strconcat(ELLIPSIS, strchr(p, '/') ?: p, NULL);
}
