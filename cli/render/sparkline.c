#include "cli/render/sparkline.h"

#include <glib.h>
#include <math.h>

#include "compare/trimmed_ttest.h"

#define LOWEST_BLOCK 0x2581
#define MIDDLE_DOT 0xb7
enum {
    BLOCK_COUNT = 8
};

char *sparkline_draw(const double *values, size_t count, double low, double high, size_t width) {
    GString *line = g_string_new(NULL);
    width = MIN(width, count);
    for (size_t i = 0; i < width; i++) {
        size_t from = i * count / width, to = (i + 1) * count / width;
        double value = median_of_values(values + from, to - from);
        double height = high > low ? (value - low) / (high - low) * BLOCK_COUNT : 0;
        g_string_append_unichar(line, isnan(value) ? MIDDLE_DOT
                                                   : LOWEST_BLOCK + (gunichar)fmin(fmax(height, 0), BLOCK_COUNT - 1));
    }
    return g_string_free(line, FALSE);
}
