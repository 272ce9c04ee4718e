/* A flame graph as a static SVG. It has no script, so it also works on sites that forbid scripts, and in an <img>. */
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "export/flame_stacks.h"
#include "export/formats.h"
#include "export/xml.h"
#include "query/answer/quality_text.h"

/* In pixels. */
enum {
    PAGE_WIDTH = 1200,
    MARGIN = 16,
    GRAPH_WIDTH = PAGE_WIDTH - 2 * MARGIN,
    ROW_HEIGHT = 18,
    HEADING_HEIGHT = 64,
    LABEL_INSET = 3,
    LEGEND_STEP = 170
};
#define NARROWEST_BOX 0.25
#define LETTER_WIDTH 6.7 /* of an 11 px monospace font */

enum {
    HEADING_COLUMNS = 85,
    NOTE_COLUMNS = (int)(GRAPH_WIDTH / LETTER_WIDTH),
    SHADE_COUNT = 3
};

/* Okabe and Ito's orange and sky blue, lightened, and greys: they stay apart under colour blindness. */
static const struct {
    const char *label, *shades[SHADE_COUNT];
} kinds[FLAME_KIND_COUNT] = {
    [FLAME_TASK] = {"process or thread", {"#47505c", "#505a67", "#596472"}},
    [FLAME_OWN] = {"own code", {"#f2b85c", "#f5c578", "#f7d094"}},
    [FLAME_LIBRARY] = {"library", {"#cdd3dc", "#d7dce4", "#e1e5eb"}},
    [FLAME_KERNEL] = {"kernel", {"#86c7ee", "#9dd1f1", "#b2daf4"}},
};

static const char style[] = "text{font:11px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1b1f24}"
                            ".heading{font:600 18px system-ui,sans-serif}"
                            ".about{font:13px system-ui,sans-serif;fill:#59626e}"
                            ".note{fill:#8f3a00}.task{fill:#fff}.inlined{font-style:italic}"
                            "g text{pointer-events:none}g:hover rect{stroke:#1b1f24}";

struct box {
    const struct flame_frame *frame;
    unsigned level;
    int64_t offset; /* in the unit of `width` */
    int64_t width, samples, weight_ns, self_width;
};

struct graph {
    const struct flame_stacks *flames;
    int64_t width;
    GArray *boxes;
    unsigned levels, hidden;
};

static double pixels_of(const struct graph *graph, int64_t width) {
    return GRAPH_WIDTH * (double)width / (double)graph->width;
}

static void close_boxes(struct graph *graph, GArray *open, unsigned kept) {
    for (unsigned i = kept; i < open->len; i++) {
        const struct box *box = &g_array_index(open, struct box, i);
        if (pixels_of(graph, box->width) < NARROWEST_BOX) {
            graph->hidden++;
            continue;
        }
        g_array_append_vals(graph->boxes, box, 1);
        graph->levels = MAX(graph->levels, i + 1);
    }
    g_array_set_size(open, kept);
}

/* A box stays open while consecutive stacks pass through its frame. */
static void lay_out(struct graph *graph) {
    static const struct flame_frame all = {"all"};
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct box));
    g_array_append_vals(open, &(struct box){&all}, 1);
    int64_t offset = 0;
    for (unsigned i = 0; i < graph->flames->stacks->len; i++) {
        const struct flame_stack *stack = &g_array_index(graph->flames->stacks, struct flame_stack, i);
        unsigned level = 1;
        while (level < open->len && level <= stack->frames->len &&
               g_array_index(open, struct box, level).frame == stack->frames->pdata[level - 1])
            level++;
        close_boxes(graph, open, level);
        for (; level <= stack->frames->len; level++)
            g_array_append_vals(open, &(struct box){stack->frames->pdata[level - 1], level, offset}, 1);
        for (unsigned j = 0; j < open->len; j++) {
            struct box *box = &g_array_index(open, struct box, j);
            box->width += stack->width;
            box->samples += stack->samples;
            box->weight_ns += stack->weight_ns;
            box->self_width += j == stack->frames->len ? stack->width : 0;
        }
        offset += stack->width;
    }
    close_boxes(graph, open, 0);
}

/* The end of the longest prefix of printable text that fits in `columns`. */
static const char *end_of_columns(const char *text, int columns) {
    while (*text && (columns -= g_unichar_iswide(g_utf8_get_char(text)) ? 2 : 1) >= 0)
        text = g_utf8_next_char(text);
    return text;
}

static char *shorten(const char *text, int columns) {
    if (!*end_of_columns(text, columns))
        return g_strdup(text);
    return g_strdup_printf("%.*s…", (int)(end_of_columns(text, columns - 1) - text), text);
}

static void draw_box(FILE *out, const struct graph *graph, const struct box *box, unsigned bottom) {
    const struct flame_frame *frame = box->frame;
    g_autofree char *name = text_printable(frame->name), *module = text_printable(frame->module ?: ""),
                    *time = format_duration(box->weight_ns);
    xml_print(out, "<g data-samples=\"%" PRId64 "\" data-ns=\"%" PRId64 "\"><title>%s\n", box->samples, box->weight_ns,
              name);
    if (frame->module)
        xml_print(out, "%sin %s (%s)\n", frame->is_inlined ? "inlined, " : "", module, kinds[frame->kind].label);
    fprintf(out, "%.2f%%, self %.2f%%\n%s%s%" PRId64 " sample%s</title>",
            100 * (double)box->width / (double)graph->width, 100 * (double)box->self_width / (double)graph->width,
            box->weight_ns ? time : "", box->weight_ns ? ", " : "", box->samples, box->samples == 1 ? "" : "s");
    double x = MARGIN + pixels_of(graph, box->offset), width = pixels_of(graph, box->width);
    unsigned y = bottom - (box->level + 1) * ROW_HEIGHT;
    fprintf(out, "<rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" rx=\"2\" fill=\"%s\"/>", x, y,
            width - MIN(width / 4, 1), ROW_HEIGHT - 1, kinds[frame->kind].shades[g_str_hash(name) % SHADE_COUNT]);
    int columns = (int)((width - 2 * LABEL_INSET) / LETTER_WIDTH);
    if (columns >= 3) {
        g_autofree char *label = shorten(name, columns);
        const char *class = frame->kind == FLAME_TASK ? "task" : frame->is_inlined ? "inlined" : "plain";
        xml_print(out, "<text x=\"%.2f\" y=\"%u\" class=\"%s\">%s</text>", x + LABEL_INSET, y + 12, class, label);
    }
    fputs("</g>\n", out);
}

static void draw_legend(FILE *out, const struct graph *graph, unsigned y) {
    for (int kind = 0; kind < FLAME_KIND_COUNT; kind++)
        fprintf(out,
                "<rect x=\"%d\" y=\"%u\" width=\"12\" height=\"12\" rx=\"2\" fill=\"%s\"/>"
                "<text x=\"%d\" y=\"%u\" class=\"about\">%s</text>\n",
                MARGIN + kind * LEGEND_STEP, y - 11, kinds[kind].shades[1], MARGIN + kind * LEGEND_STEP + 18, y,
                kinds[kind].label);
    fprintf(out,
            "<text x=\"%d\" y=\"%u\" class=\"about\" text-anchor=\"end\">Width is %s; callers are below; "
            "italics are inlined</text>\n",
            PAGE_WIDTH - MARGIN, y, graph->flames->counts_samples ? "samples" : "CPU time");
}

G_GNUC_PRINTF(2, 3) static void add_note(GPtrArray *lines, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = text_printable_vformat(format, arguments);
    va_end(arguments);
    for (const char *rest = note, *end; *rest; rest = end + (*end == ' ')) {
        end = end_of_columns(rest, NOTE_COLUMNS - (int)strlen("note: "));
        end = *end ? memrchr(rest, ' ', (size_t)(end - rest)) ?: end : end;
        g_ptr_array_add(lines, g_strdup_printf("%s%.*s", rest == note ? "note: " : "", (int)(end - rest), rest));
    }
}

/* Threads add notes in any order, but one selection should always give the same file. */
static int compare_notes(const void *a, const void *b) {
    return strcmp(json_object_get_string(*(json_object *const *)a), json_object_get_string(*(json_object *const *)b));
}

/* The image is shared without the terminal output, so it carries its own quality notes. */
static GPtrArray *list_notes(const struct graph *graph, json_object *quality) {
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    json_object_array_sort(doc_get(quality, "notes"), compare_notes);
    g_autoptr(GPtrArray) notes = quality_text_lines(quality);
    for (unsigned i = 0; i < notes->len; i++)
        add_note(lines, "%s", (const char *)notes->pdata[i]);
    if (graph->hidden)
        add_note(lines, "frames below %.2f%%, which are too narrow to draw but count in their callers: %u",
                 100 * NARROWEST_BOX / GRAPH_WIDTH, graph->hidden);
    return lines;
}

static char *heading_of(json_object *window) {
    g_autoptr(GString) text = g_string_new("CPU time");
    if (doc_get(window, "run"))
        g_string_append_printf(text, " of run %" PRId64 " (%s)", doc_int(window, "run"),
                               doc_string(window, "run_name") ?: "");
    if (doc_string(window, "host"))
        g_string_append_printf(text, " on %s", doc_string(window, "host"));
    return text_printable(text->str);
}

static char *describe_selection(const struct request *request, const struct answer *answer,
                                const struct profile_reader *reader) {
    static const char *const filters[] = {"iteration", "phase", "cpu",    "only-shards", "only-threads",
                                          "pid",       "comm",  "cgroup", "event"};
    g_autoptr(GString) text = g_string_new(reader->samples ? NULL : "No samples");
    g_autofree char *time = format_duration(reader->weight_ns),
                    *length = format_duration(doc_int(answer->window, "duration_ns"));
    if (reader->samples)
        g_string_printf(text, "%s%s%" PRId64 " samples of %s", reader->weight_ns ? time : "",
                        reader->weight_ns ? " in " : "", reader->samples,
                        doc_string(answer->quality, "sample_event") ?: "an unknown event");
    if (doc_int(answer->window, "duration_ns"))
        g_string_append_printf(text, " · %s from %.19s UTC", length, doc_string(answer->window, "start"));
    g_autofree char *selected = format_duration(doc_int(answer->window, "selected_ns"));
    if (doc_get(answer->window, "selected_ns"))
        g_string_append_printf(text, ", of which %s are selected", selected);
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++)
        if (selection_flag(&request->selection, filters[i]))
            g_string_append_printf(text, " · --%s %s", filters[i], selection_flag(&request->selection, filters[i]));
    if (request->selection.all_tasks)
        g_string_append(text, " · --all-tasks");
    return text_printable(text->str);
}

int export_svg(const struct request *request, FILE *out, struct answer *answer, GError **error) {
    g_autoptr(flame_stacks) flames = NULL;
    int r = flame_stacks_read(request, answer, &flames, error);
    if (r != 0)
        return r;
    g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(struct box));
    struct graph graph = {flames, flames->counts_samples ? flames->reader.samples : flames->reader.weight_ns, boxes};
    if (graph.width > 0)
        lay_out(&graph);
    g_autoptr(GPtrArray) notes = list_notes(&graph, answer->quality);
    g_autofree char *title = heading_of(answer->window), *heading = shorten(title, HEADING_COLUMNS),
                    *about = describe_selection(request, answer, &flames->reader);
    unsigned bottom = HEADING_HEIGHT + graph.levels * ROW_HEIGHT,
             legend_end = bottom + (boxes->len ? 2 * ROW_HEIGHT : 0);
    unsigned height = legend_end + notes->len * ROW_HEIGHT + MARGIN;

    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" viewBox=\"0 0 %d %u\">\n",
            PAGE_WIDTH, height, PAGE_WIDTH, height);
    xml_print(out, "<title>%s</title>\n", title);
    fprintf(out, "<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n", style);
    xml_print(out, "<text x=\"%d\" y=\"30\" class=\"heading\">%s</text>\n", MARGIN, heading);
    xml_print(out, "<text x=\"%d\" y=\"50\" class=\"about\">%s</text>\n", MARGIN, about);
    if (notes->len)
        fprintf(out, "<text x=\"%d\" y=\"30\" class=\"note\" text-anchor=\"end\">see the notes below</text>\n",
                PAGE_WIDTH - MARGIN);
    for (unsigned i = 0; i < notes->len; i++)
        xml_print(out, "<text x=\"%d\" y=\"%u\" class=\"note\">%s</text>\n", MARGIN,
                  legend_end + (i + 1) * ROW_HEIGHT - 2, (const char *)notes->pdata[i]);
    for (unsigned i = 0; i < boxes->len; i++)
        draw_box(out, &graph, &g_array_index(boxes, struct box, i), bottom);
    if (boxes->len)
        draw_legend(out, &graph, bottom + ROW_HEIGHT + 4);
    fputs("</svg>\n", out);
    return 0;
}
