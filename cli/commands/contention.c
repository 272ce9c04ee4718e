/* ringside contention. */
#include <inttypes.h>
#include <math.h>

#include "base/short_name.h"
#include "cli/commands/commands.h"
#include "cli/common/gate.h"
#include "cli/render/text_layout.h"
#include "cli/render/text_output.h"
#include "query/contention/contention_answer.h"

enum {
    LINE_BYTES = 64,
    LABEL_WIDTH = 16,
    FIELD_WIDTH_MIN = 24,
    OTHER_COLUMNS_WIDTH = 80,
    THREADS_DRAWN = 8,
    ACCESSES_SHOWN = 16
};

/* A map from each thread's id to its 64 bytes: 'W' written, 'r' only read. */
static json_object *draw_threads(json_object *accesses) {
    json_object *threads = json_object_new_object();
    for (size_t i = 0; i < doc_length(accesses); i++) {
        json_object *access = doc_at(accesses, i), *tids = doc_get(access, "tids");
        for (size_t j = 0; j < doc_length(tids); j++) {
            const char *tid = json_object_get_string(doc_at(tids, j));
            g_autofree char *bytes =
                doc_string(threads, tid) ? g_strdup(doc_string(threads, tid)) : g_strnfill(LINE_BYTES, '.');
            int64_t start = CLAMP(doc_int(access, "offset"), 0, LINE_BYTES);
            for (int64_t at = start; at < MIN(start + (doc_int(access, "size") ?: 1), LINE_BYTES); at++)
                bytes[at] = doc_bool(access, "write") || bytes[at] == 'W' ? 'W' : 'r';
            doc_set_string(threads, tid, bytes);
        }
    }
    return threads;
}

/* Some of a line's bytes, as they are drawn. In a narrow terminal, no space parts the groups of eight. */
struct drawing {
    int from, to;
    bool has_spaces;
};

static int drawing_width(struct drawing drawing) {
    return LABEL_WIDTH + (drawing.to - drawing.from) / 8 * (8 + drawing.has_spaces);
}

static void print_drawing_line(struct drawing drawing, const char *label, const char *bytes, const char *after) {
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "  %-*s", LABEL_WIDTH - 2, label);
    for (int at = drawing.from; at < drawing.to; at += 8)
        g_string_append_printf(line, "%s%.8s", drawing.has_spaces ? " " : "", bytes + at);
    g_string_append_printf(line, "  %s", after);
    text_print_cut(false, "%s", g_strchomp(line->str));
}

static void print_bytes(struct drawing drawing, json_object *accesses) {
    g_autoptr(json_object) threads = draw_threads(accesses);
    print_drawing_line(drawing, "byte", "0       8       16      24      32      40      48      56      ", "");
    int drawn = 0;
    json_object_object_foreach (threads, tid, bytes) {
        if (drawn++ == THREADS_DRAWN) {
            printf("  and %d more threads\n", json_object_object_length(threads) - THREADS_DRAWN);
            break;
        }
        g_autofree char *label = g_strconcat("thread ", tid, NULL);
        print_drawing_line(drawing, label, json_object_get_string(bytes), "");
    }
}

static void print_layout(struct drawing drawing, json_object *members) {
    struct text_layout layout = text_layout_of(stdout);
    g_autofree const char **fields = g_new0(const char *, doc_length(members) + 1);
    int room = layout.is_strict ? layout.width - drawing_width(drawing) - 2 : layout.width;
    bool has_own_lines = false;
    for (size_t i = 0; i < doc_length(members); i++) {
        fields[i] = doc_string(doc_at(members, i), "field") ?: "";
        has_own_lines |= room < MIN((int)strlen(fields[i]), FIELD_WIDTH_MIN);
    }
    g_auto(GStrv) names = short_names(fields, NAME_FUNCTION, has_own_lines ? layout.width - LABEL_WIDTH : room);
    for (size_t i = 0, drawn = 0; i < doc_length(members); i++) {
        json_object *member = doc_at(members, i);
        char bytes[LINE_BYTES + 1] = {0};
        for (int64_t at = drawing.from; at < drawing.to; at++)
            bytes[at] = (uint64_t)(at - doc_int(member, "offset")) < (uint64_t)doc_int(member, "size") ? '=' : ' ';
        if (!strchr(bytes + drawing.from, '='))
            continue;
        print_drawing_line(drawing, drawn++ ? "" : "layout", bytes, has_own_lines ? "" : names[i]);
        if (has_own_lines)
            text_print_cut(false, "%*s%s", LABEL_WIDTH, "", names[i]);
    }
}

static bool has_bytes(json_object *accesses, struct drawing drawing) {
    for (size_t i = 0; i < doc_length(accesses); i++) {
        int64_t offset = doc_int(doc_at(accesses, i), "offset");
        if (offset < drawing.to && offset + (doc_int(doc_at(accesses, i), "size") ?: 1) > drawing.from)
            return true;
    }
    return false;
}

static void print_drawing(json_object *line) {
    int width = text_layout_of(stdout).width, step = LINE_BYTES;
    while (step > 8 && drawing_width((struct drawing){0, step}) > width)
        step /= 2;
    for (int from = 0; from < LINE_BYTES; from += step) {
        struct drawing drawing = {from, from + step, drawing_width((struct drawing){0, step, true}) <= width};
        if (!has_bytes(doc_get(line, "accesses"), drawing))
            continue;
        print_bytes(drawing, doc_get(line, "accesses"));
        print_layout(drawing, doc_get(line, "layout"));
    }
}

/* With more than the column can hold, the function itself matters most. */
static char *describe_function(json_object *access) {
    const char *function = doc_string(access, "function"), *library = doc_string(access, "library_function"),
               *inlined_into = doc_string(access, "inlined_into");
    g_autofree char *whole = g_strconcat(function, inlined_into ? ", inlined in " : "", inlined_into ?: "",
                                         library ? ", through " : "", library, NULL);
    struct text_layout layout = text_layout_of(stdout);
    int room = layout.is_strict ? layout.width - OTHER_COLUMNS_WIDTH : layout.width;
    return whole && (int)strlen(whole) <= room ? g_steal_pointer(&whole) : g_strdup(function);
}

static json_object *access_row(json_object *access) {
    json_object *row = doc_copy(access);
    g_autofree char *kind =
        g_strconcat(doc_bool(access, "atomic") ? "atomic " : "", doc_bool(access, "write") ? "write" : "read",
                    doc_bool(access, "inferred") ? " (inferred)" : "", NULL);
    g_autofree char *function = describe_function(access);
    doc_set_string(row, "access", kind);
    doc_set_string(row, "function", function);
    doc_set(row, "field", json_object_get(doc_get(access, "field") ?: doc_get(access, "symbol")));
    return row;
}

static void print_accesses(json_object *line) {
    json_object *accesses = doc_get(line, "accesses");
    g_autoptr(json_object) rows = json_object_new_array();
    for (size_t i = 0; i < doc_length(accesses); i++)
        json_object_array_add(rows, access_row(doc_at(accesses, i)));
    size_t left_out = doc_length(rows) - MIN(doc_length(rows), ACCESSES_SHOWN);
    ROWS_SORT(rows, "-hitm", "-watch_hits", "-samples");
    json_object_array_del_idx(rows, ACCESSES_SHOWN, left_out);
    ROWS_SORT(rows, "offset", "-write", "-samples");
    const struct column columns[] = {{"offset", "OFFSET", COLUMN_ID},
                                     {"size", "SIZE", COLUMN_ID},
                                     {"access", "ACCESS"},
                                     {"field", "FIELD", COLUMN_REMARK},
                                     {"samples", "SAMPLES", COLUMN_COUNT},
                                     {"hitm", doc_get(line, "hitm") ? "HITM" : NULL, COLUMN_COUNT},
                                     {"watch_hits", doc_bool(line, "watched") ? "WATCHED" : NULL, COLUMN_COUNT},
                                     {"stall_ns", doc_get(line, "stall_ns") ? "TIME" : NULL, COLUMN_DURATION},
                                     {"tids", "THREADS", COLUMN_ID},
                                     {"cpus", "CPUS", COLUMN_ID},
                                     {"file", "LINE", COLUMN_SOURCE},
                                     {"function", "FUNCTION"},
                                     {0}};
    text_print_table(columns, rows, 2);
    if (left_out)
        printf("  and %zu rarer accesses; --json lists them\n", left_out);
}

static void print_line(json_object *line) {
    g_autofree char *share = text_value(doc_get(line, "share"), COLUMN_SHARE),
                    *time = text_value(doc_get(line, "stall_ns"), COLUMN_DURATION);
    g_autofree char *place = g_strconcat(doc_string(line, "mapping"), "+", doc_string(line, "mapping_offset"), NULL);
    g_autofree char *extent = doc_int(line, "lines") > 1
                                  ? g_strdup_printf("about %" PRId64 " lines from", doc_int(line, "lines"))
                                  : g_strdup("the line at");
    g_autofree char *cost =
        doc_get(line, "stall_ns")
            ? g_strdup_printf("%s of CPU time (%s) is at its accesses", share, time)
            : g_strdup_printf("%" PRId64 " HITM, and %s of the sampled loads and stores", doc_int(line, "hitm"), share);
    putchar('\n');
    text_print_line(true, "%s sharing of %s, in %s %s: %s", doc_is(line, "kind", "both") ? "false and true" : doc_string(line, "kind") ?: "false or true",
                    doc_string(line, "symbol") ?: doc_string(line, "field") ?: doc_is(line, "mapping", "[kernel]") ? "kernel data" : place, extent, doc_string(line, "address"), cost);
    if (doc_get(line, "loss_high"))
        text_print_line(false, "  Without it, the same work would take about %.0f%% to %.0f%% less CPU time.",
                        100 * doc_double(line, "loss_low"), ceil(100 * doc_double(line, "loss_high")));
    print_drawing(line);
    print_accesses(line);
    text_print_line(false, "  %s", doc_string(line, "advice"));
}

static void print_lines(const struct answer *answer, json_object *rows) {
    static const char *const sentences[][2] = {
        {"none found", "None found: the samples show no contended cache line."},
        {"unexplained stalls", "Cannot tell: much time stalls at accesses whose addresses are not known."},
        {"too few samples", "Too few samples to tell whether a cache line is contended."},
        {"not measured", "Contention was not measured on this machine."}};
    for (size_t i = 0; i < G_N_ELEMENTS(sentences); i++)
        if (doc_is(answer->doc, "verdict", sentences[i][0]))
            text_print_line(false, "%s", sentences[i][1]);
    for (size_t i = 0; i < doc_length(rows); i++)
        print_line(doc_at(rows, i));
    g_autofree char *unrecovered = text_value(doc_get(answer->quality, "unrecovered_share"), COLUMN_SHARE);
    if (doc_get(answer->quality, "unrecovered_share"))
        printf("%s%s of the samples have no known data address.\n", doc_length(rows) ? "\n" : "", unrecovered);
}

static int check_gate(const struct answer *answer) {
    const char *verdict = doc_string(answer->doc, "verdict") ?: "not measured";
    fflush(stdout);
    if (doc_bool(answer->doc, "gate_failed"))
        log_message("contended lines take %.1f%%, and what they cost is over --fail-above",
                    100 * doc_double(answer->doc, "share"));
    return gate_exit_status(answer, "--fail-above",
                            doc_string(answer->doc, "gate_reason")
                                ?: g_str_equal(verdict, "contended") || g_str_equal(verdict, "none found") ? NULL
                                                                                                           : verdict);
}

const struct command contention_command = {
    .name = "contention",
    .summary = "Cache lines that threads on different CPUs contend for",
    .example = "ringside contention --run last --fail-above 5%",
    .flags =
        (const struct flag[]){
            {"fail-above", PERCENTAGE(request.contention.fail_above), "PERCENT",
             "Exit with 3 if contended lines cost more of the CPU time, and with 5 if that cannot be told"},
            GATE_ALLOW_INCONCLUSIVE_FLAG,
            {0}},
    .selects = true,
    .omits_warmup = true,
    .symbolizes = true,
    .analyse = query_contention,
    .print_rows = print_lines,
    .ranked_by = (const char *const[]){"-hitm", "-share", NULL},
    .exit_status = check_gate,
};
