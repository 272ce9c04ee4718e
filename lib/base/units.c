#include "base/units.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "base/error.h"

struct unit_scale {
    const char *spellings; /* each with a space before and after */
    double factor;
};

static const struct unit_scale size_units[] = {
    {"  b bytes ", 1},         {" k ki kb kib ", 0x1p10}, {" m mi mb mib ", 0x1p20},
    {" g gi gb gib ", 0x1p30}, {" t ti tb tib ", 0x1p40}, {NULL, 0},
};

static const struct unit_scale duration_units[] = {
    {" ns ", 1},
    {" us ", 1e3},
    {" ms ", 1e6},
    {"  s sec secs second seconds ", 1e9},
    {" m min mins minute minutes ", 60e9},
    {" h hr hour hours ", 3600e9},
    {" d day days ", 86400e9},
    {" w week weeks ", 604800e9},
    {NULL, 0},
};

/* The largest quantity; a sum of two still fits an int64_t. */
#define QUANTITY_MAX 4e18

int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *ret_value, GError **error) {
    guint64 value = 0;
    if (!g_ascii_string_to_unsigned(text, 10, min, max, &value, NULL))
        return error_set(error, ERROR_USAGE, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, min, max);
    *ret_value = value;
    return 0;
}

int parse_percentage(const char *text, double *ret_share, GError **error) {
    char *end = NULL;
    double percent = g_ascii_strtod(text, &end);
    const char *unit = end + strspn(end, " ");
    if (end == text || end != text + strspn(text, "0123456789.") || percent > 100 ||
        !(g_str_equal(unit, "%") || (!*unit && percent == 0)))
        return error_set(error, ERROR_USAGE, "'%s' is not a percentage from 0%% to 100%%, such as 5%%", text);
    *ret_share = percent / 100;
    return 0;
}

/* Takes one number and its unit off the front of *text. */
static bool take_quantity(const char **text, const struct unit_scale *units, double *ret_value) {
    size_t digits = strspn(*text, "0123456789.");
    char *end = NULL;
    double number = g_ascii_strtod(*text, &end);
    if (digits == 0 || end != *text + digits)
        return false;
    const char *word = end + strspn(end, " ");
    int letters = 0;
    while (g_ascii_isalpha(word[letters]))
        letters++;
    g_autofree char *typed = g_strdup_printf(" %.*s ", letters, word);
    g_autofree char *spelling = g_ascii_strdown(typed, -1);
    for (const struct unit_scale *unit = units; unit->spellings; unit++) {
        if (strstr(unit->spellings, spelling)) {
            *ret_value = number * unit->factor;
            *text = word + letters + strspn(word + letters, " ");
            return letters > 0 || !**text;
        }
    }
    return false;
}

int parse_size(const char *text, uint64_t *ret_bytes, GError **error) {
    const char *rest = text;
    double bytes = 0;
    if (!take_quantity(&rest, size_units, &bytes) || *rest || bytes > QUANTITY_MAX)
        return error_set(error, ERROR_USAGE, "'%s' is not a size such as 512M or 1.5G", text);
    *ret_bytes = (uint64_t)bytes;
    return 0;
}

int parse_duration(const char *text, int64_t *ret_ns, GError **error) {
    const char *rest = text;
    double total_ns = 0;
    do {
        double ns = 0;
        if (!take_quantity(&rest, duration_units, &ns) || total_ns + ns > QUANTITY_MAX)
            return error_set(error, ERROR_USAGE, "'%s' is not a duration such as 250ms, 40s or 1h30m", text);
        total_ns += ns;
    } while (*rest);
    *ret_ns = (int64_t)(total_ns + 0.5);
    return 0;
}

char *format_duration(int64_t ns) {
    static const struct unit_scale steps[] = {{"d", 86400e9}, {"h", 3600e9}, {"min", 60e9},
                                              {"s", 1e9},     {"ms", 1e6},   {"us", 1e3}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        double value = (double)ns / steps[i].factor;
        double minimum = steps[i].factor > 1e9 ? 3 : 1;
        if (ABS(value) >= minimum)
            return g_strdup_printf("%.*f %s", ABS(value) < 10 ? 2 : 1, value, steps[i].spellings);
    }
    return ns ? g_strdup_printf("%" PRId64 " ns", ns) : g_strdup("0");
}

char *format_size(uint64_t bytes) {
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB"};
    if (bytes < KIB)
        return g_strdup_printf("%" PRIu64 " B", bytes);
    unsigned step = MIN((g_bit_storage(bytes) - 1) / 10, G_N_ELEMENTS(names));
    return g_strdup_printf("%.1f %s", (double)bytes / (double)(UINT64_C(1) << (10 * step)), names[step - 1]);
}

char *format_count(int64_t count) {
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRId64, count);
    for (gssize at = (gssize)text->len - 3; at > (count < 0); at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(text, FALSE);
}
