/* ringside annotate. */
#include <inttypes.h>

#include "base/error.h"
#include "base/short_name.h"
#include "base/text.h"
#include "base/text_width.h"
#include "cli/commands/commands.h"
#include "cli/render/text_layout.h"
#include "cli/render/text_output.h"
#include "query/profile/annotate.h"

enum {
    INSTRUCTION_COLUMN = 36,
    OPERANDS_WIDTH_MIN = 36
};

static bool has_same(json_object *a, json_object *b, const char *key) {
    return json_object_equal(doc_get(a, key), doc_get(b, key));
}

static bool is_same_code(json_object *a, json_object *b) {
    return a && b && has_same(a, b, "start") && has_same(a, b, "module") && has_same(a, b, "function");
}

static bool is_same_line(json_object *a, json_object *b) {
    return is_same_code(a, b) && has_same(a, b, "file") && has_same(a, b, "line");
}

static char *format_share(double share) {
    return share > 0 ? g_strdup_printf("%.1f%%", 100 * share) : g_strdup("");
}

/* The line of the row at `first`, with the share of the instructions that follow it. */
static void print_source(json_object *rows, size_t first) {
    json_object *row = doc_at(rows, first);
    double share = 0;
    for (size_t i = first; is_same_line(row, doc_at(rows, i)); i++)
        share += doc_double(doc_at(rows, i), "share");
    g_autofree char *percent = format_share(share);
    g_autofree char *source = g_strstrip(g_strdelimit(g_strdup(doc_string(row, "source") ?: ""), "\t", ' '));
    struct text_layout layout = text_layout_of(stdout);
    g_autofree char *file = text_printable(doc_string(row, "file"));
    g_autofree char *place = g_strdup_printf("%s:%" PRId64, file, doc_int(row, "line"));
    g_autofree char *shown = text_cut_path(place, layout.is_strict ? layout.width / 3 : INT_MAX);
    text_print_cut(true, "%6s  %s%s%s", percent, shown, *source ? "  " : "", source);
}

/* An operand may be the name of a function. */
static char *format_instruction(json_object *row, const char *remark) {
    const char *text = doc_string(row, "instruction") ?: doc_get(row, "address") ? "?" : "";
    int mnemonic = (int)strcspn(text, " ");
    mnemonic += (int)strspn(text + mnemonic, " ");
    struct text_layout layout = text_layout_of(stdout);
    int room = layout.width - INSTRUCTION_COLUMN - mnemonic - (layout.is_strict ? text_width(remark) : 0);
    g_autofree char *operands = short_name(text + mnemonic, MAX(room, OPERANDS_WIDTH_MIN));
    return g_strdup_printf("%.*s%s", mnemonic, text, operands);
}

static void print_instruction(json_object *row) {
    g_autofree char *percent = format_share(doc_double(row, "share"));
    g_autofree char *samples =
        doc_int(row, "samples") ? text_value(doc_get(row, "samples"), COLUMN_COUNT) : g_strdup("");
    g_autofree char *time = text_value(doc_get(row, "callees_ns"), COLUMN_DURATION);
    g_autofree char *callees =
        doc_int(row, "callees_ns") ? g_strdup_printf("  ; %s in callees or the kernel", time) : g_strdup("");
    g_autofree char *instruction = format_instruction(row, callees);
    text_print_line(false, "%6s  %6s %8s  %s  %s%s", "", percent, samples, doc_string(row, "address") ?: "",
                    instruction, callees);
}

static void print_region(json_object *rows, int64_t region, bool is_whole) {
    double share = 0;
    for (size_t i = 0; i < doc_length(rows); i++)
        share += doc_int(doc_at(rows, i), "region") == region ? doc_double(doc_at(rows, i), "share") : 0;
    g_autofree char *part =
        is_whole ? g_strdup("") : g_strdup_printf("Region %" PRId64 ", %.1f%%, of ", region, 100 * share);
    json_object *previous = NULL;
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i);
        if (doc_int(row, "region") != region)
            continue;
        if (!is_same_code(previous, row)) {
            putchar('\n');
            text_print_line(true, "%s%s in %s%s", part, doc_string(row, "function"), doc_string(row, "module"),
                            doc_get(row, "start") ? "" : ", interpreted");
        }
        if (doc_string(row, "file") && !is_same_line(previous, row))
            print_source(rows, i);
        if (doc_get(row, "address") || doc_int(row, "callees_ns"))
            print_instruction(row);
        previous = row;
    }
}

static void print_listing(const struct answer *answer, json_object *rows) {
    text_print_line(
        false, "Shares are of the time in %s itself. A sample lands on the instruction after the one that was slow.",
        doc_string(answer->doc, "function"));
    int64_t regions = 0;
    size_t left_out = 0;
    double left_share = 0;
    for (size_t i = 0; i < doc_length(rows); i++) {
        int64_t region = doc_int(doc_at(rows, i), "region");
        regions = MAX(regions, region);
        left_out += !region;
        left_share += region ? 0 : doc_double(doc_at(rows, i), "share");
    }
    for (int64_t region = regions > 0; region <= regions; region++)
        print_region(rows, region, !left_out || !region);
    if (regions && left_out)
        printf("\n%zu more instructions have %.1f%%; --full lists them.\n", left_out, 100 * left_share);
}

static int annotate(const struct options *options, struct answer *answer, GError **error) {
    if (options->operand_count != 1)
        return error_set(error, ERROR_USAGE, "name one function, as 'ringside top' prints it");
    struct request request = options->request;
    request.annotate.function = options->operands[0];
    return query_annotate(&request, answer, error);
}

const struct command annotate_command = {
    .name = "annotate",
    .summary = "A function's source and instructions, with their samples",
    .example = "ringside annotate --run last parse_orders",
    .operands = "FUNCTION",
    .flags = (const struct flag[]){{"full", SWITCH(request.annotate.is_full),
                                    "List all of a long function, and not only its hottest regions"},
                                   NEWER_SOURCE_FLAG,
                                   {0}},
    .selects = true,
    .omits_warmup = true,
    .symbolizes = true,
    .answer = annotate,
    .print_rows = print_listing,
    .shows_all = true,
};
