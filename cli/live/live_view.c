#include "cli/live/live_view.h"

#include <inttypes.h>
#include <math.h>

#include "base/short_name.h"
#include "cli/render/text_output.h"
#include "cli/render/text_table.h"
#include "query/answer/answer.h"

enum {
    FULL_HEIGHT = 7,   /* with less, a host gets a summary */
    ROOMY_HEIGHT = 20, /* from here on, blank lines separate the sections */
    BAR_WIDTH = 10,
    DELAY_WIDTH = 9,
    CPU_WIDTH = 43,
    CPU_GAP = 3,
    STRIP_LABEL_WIDTH = 5,
    STRIP_GROUP = 8,
    COLUMNS_MAX = 32
};

static int length_of(json_object *snapshot, const char *key) {
    return (int)MIN(doc_length(doc_get(snapshot, key)), INT16_MAX);
}

static int divide_up(int count, int by) {
    return (count + by - 1) / by;
}

static double load_of(json_object *cpu_row) {
    double load = doc_double(cpu_row, "load");
    return load > 0 ? MIN(load, 1) : 0;
}

static char *format_rate(double rate) {
    g_autoptr(json_object) count = json_object_new_int64(rate > 0 ? llround(MIN(rate, 1e15)) : 0);
    return text_value(count, COLUMN_COUNT);
}

static char *format_cpu_summary(json_object *snapshot) {
    json_object *cpu_rows = doc_get(snapshot, "cores"), *worst = NULL;
    double load = 0, rate = 0;
    int known = 0;
    for (int i = 0; i < length_of(snapshot, "cores"); i++) {
        json_object *cpu_row = doc_at(cpu_rows, (size_t)i);
        known += doc_get(cpu_row, "load") != NULL;
        load += load_of(cpu_row);
        rate += doc_double(cpu_row, "switches_per_s");
        worst = doc_int(cpu_row, "delay_p99_ns") > doc_int(worst, "delay_p99_ns") ? cpu_row : worst;
    }
    if (!known)
        return g_strdup(doc_bool(snapshot, "has_switches") && doc_bool(snapshot, "of_some_tasks")
                            ? "The selected tasks did not run."
                            : "Load, switches and delay were not measured: see 'ringside status'.");
    g_autofree char *switches = format_rate(rate), *delay = text_value(doc_get(worst, "delay_p99_ns"), COLUMN_DURATION);
    GString *text = g_string_new(doc_bool(snapshot, "of_some_tasks") ? "Selected: " : "");
    g_string_append_printf(text, "%.1f of %d CPUs busy, %s switches/s", load, known, switches);
    if (worst)
        g_string_append_printf(text, ", worst delay p99 %s (CPU %" PRId64 ")", delay, doc_int(worst, "cpu"));
    return g_string_free(text, FALSE);
}

static void append_cpu(GString *line, json_object *cpu_row) {
    char bar[BAR_WIDTH + 1] = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = (char)(!doc_get(cpu_row, "load") ? '?' : i < lround(BAR_WIDTH * load_of(cpu_row)) ? '#' : '.');
    g_autofree char *cpu = text_value(doc_get(cpu_row, "cpu"), COLUMN_ID),
                    *load = text_value(doc_get(cpu_row, "load"), COLUMN_SHARE),
                    *rate = format_rate(doc_double(cpu_row, "switches_per_s")),
                    *delay = text_value(doc_get(cpu_row, "delay_p99_ns"), COLUMN_DURATION);
    g_string_append_printf(line, "%4s %s %6s %10s %*s%s%*s", cpu, bar, load,
                           doc_get(cpu_row, "switches_per_s") ? rate : "-",
                           (int)MAX(DELAY_WIDTH - g_utf8_strlen(delay, -1), 0), "", delay, CPU_GAP, "");
}

static void draw_cpu_table(struct screen *screen, json_object *cpu_rows, int count, int rows) {
    g_autoptr(GString) line = g_string_new(NULL);
    for (int i = 0; i < count; i += rows)
        g_string_append_printf(line, " CPU LOAD              SWITCHES/S DELAY P99%*s", CPU_GAP, "");
    screen_add(screen, true, "%s", line->str);
    for (int row = 0; row < rows; row++) {
        g_string_truncate(line, 0);
        for (int i = row; i < count; i += rows)
            append_cpu(line, doc_at(cpu_rows, (size_t)i));
        screen_add(screen, false, "%s", line->str);
    }
}

static char load_character(json_object *cpu_rows, int from, int to) {
    double most = -1;
    for (int i = from; i < to; i++)
        most = doc_get(doc_at(cpu_rows, (size_t)i), "load") ? MAX(most, load_of(doc_at(cpu_rows, (size_t)i))) : most;
    return (char)(most < 0 ? '?' : ".123456789#"[lround(10 * most)]);
}

static void draw_cpu_strip(struct screen *screen, json_object *cpu_rows, int count, int rows) {
    int across = STRIP_GROUP * MAX((screen->width - STRIP_LABEL_WIDTH + 1) / (STRIP_GROUP + 1), 1);
    int each = divide_up(count, across * rows);
    g_autofree char *unit = each > 1 ? g_strdup_printf("the busiest of each %d", each) : g_strdup("each");
    screen_add(screen, true, " CPU LOAD of %s, in tenths ('.' idle, '#' full)", unit);
    for (int first = 0; first < count; first += across * each) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (int i = 0, at = first; i < across && at < count; i++, at += each)
            g_string_append_printf(line, "%s%c", i % STRIP_GROUP ? "" : " ",
                                   load_character(cpu_rows, at, MIN(at + each, count)));
        screen_add(screen, false, "%4" PRId64 "%s", doc_int(doc_at(cpu_rows, (size_t)first), "cpu"), line->str);
    }
}

/* `rows` leaves out the title. */
static void draw_cpus(struct screen *screen, json_object *snapshot, int rows) {
    int count = length_of(snapshot, "cores");
    if (!count || rows < 1)
        return;
    int needed = divide_up(count, MAX((screen->width + CPU_GAP) / (CPU_WIDTH + CPU_GAP), 1));
    if (needed <= rows)
        draw_cpu_table(screen, doc_get(snapshot, "cores"), count, needed);
    else
        draw_cpu_strip(screen, doc_get(snapshot, "cores"), count, rows);
}

static void draw_code(struct screen *screen, json_object *snapshot, int height, uint64_t limit) {
    struct column columns[COLUMNS_MAX + 1] = {0};
    for (int i = 0; i < MIN(length_of(snapshot, "columns"), COLUMNS_MAX); i++) {
        json_object *entry = doc_at(doc_get(snapshot, "columns"), (size_t)i);
        columns[i] = (struct column){doc_string(entry, "key") ?: "", doc_string(entry, "title"),
                                     column_kind_named(doc_string(entry, "kind"))};
    }
    int count = (int)MIN((uint64_t)CLAMP(height - 1, 0, length_of(snapshot, "code")), limit);
    bool shows_more_count = count < doc_int(snapshot, "code_count") && height > 3;
    count = MIN(count, height - 1 - shows_more_count);
    g_autoptr(json_object) rows = json_object_new_array();
    for (int i = 0; i < count; i++)
        json_object_array_add(rows, json_object_get(doc_at(doc_get(snapshot, "code"), (size_t)i)));
    g_auto(GStrv) lines = count > 0 ? text_table_lines(columns, rows, text_layout_of_width(screen->width)) : NULL;
    for (int i = 0; lines && lines[i] && i <= count; i++)
        screen_add(screen, i == 0, "%s", lines[i]);
    if (shows_more_count)
        screen_add(screen, false, "and %" PRId64 " more", doc_int(snapshot, "code_count") - count);
    else if (height > 0 && !length_of(snapshot, "code"))
        screen_add(screen, false, "No samples.");
}

static void draw_lines(struct screen *screen, json_object *snapshot, int rows) {
    if (!length_of(snapshot, "lines")) {
        screen_add(screen, false, "Contended lines: %s%s", doc_string(snapshot, "verdict") ?: "not measured",
                   doc_is(snapshot, "verdict", "too few samples") ? " to tell" : "");
        return;
    }
    screen_add(screen, true, "Contended lines: %" PRId64, doc_int(snapshot, "line_count"));
    for (int i = 0; i < rows; i++) {
        json_object *line = doc_at(doc_get(snapshot, "lines"), (size_t)i);
        g_autofree char *share = text_value(doc_get(line, "share"), COLUMN_SHARE);
        int room = text_layout_of_width(screen->width).width / 3;
        g_autofree char *symbol = short_name(doc_string(line, "symbol") ?: doc_string(line, "address") ?: "-", room);
        g_autofree char *function = short_name(doc_string(line, "function") ?: "-", room);
        screen_add(screen, false, "%6s  %s sharing of %s, in %s", share, doc_is(line, "kind", "both") ? "false and true" : doc_string(line, "kind") ?: "false or true",
                   symbol, function);
    }
}

static void draw_notes(struct screen *screen, json_object *snapshot, int rows) {
    int count = length_of(snapshot, "notes");
    for (int i = 0; i < rows; i++) {
        g_autofree char *more = i + 1 == rows && count > rows ? g_strdup_printf("(+%d more) ", count - rows) : NULL;
        screen_add(screen, false, "%s%s", more ?: "",
                   json_object_get_string(doc_at(doc_get(snapshot, "notes"), (size_t)i)) ?: "");
    }
}

static void draw_problem(struct screen *screen, const char *title, json_object *snapshot, int height) {
    if (doc_string(snapshot, "problem")) {
        screen_add(screen, true, "%s: %s", title, doc_string(snapshot, "problem"));
        return;
    }
    screen_add(screen, true, "%s: no daemon is recording to %s", title, doc_string(snapshot, "store") ?: "the store");
    if (height > 1)
        screen_add(screen, false, "Start ringsided. With '--mode runs', it records only during a run.");
}

void live_view_draw(struct screen *screen, const char *title, json_object *snapshot, int height, uint64_t limit) {
    if (doc_string(snapshot, "problem") || !doc_bool(snapshot, "recording")) {
        draw_problem(screen, title, snapshot, height);
        return;
    }
    int end = screen->lines + height;
    g_autofree char *cpu_rows = format_cpu_summary(snapshot),
                    *length = text_value(doc_get(snapshot, "duration_ns"), COLUMN_DURATION),
                    *samples = text_value(doc_get(snapshot, "samples"), COLUMN_COUNT);
    const char *loss = doc_int(snapshot, "lost_events") ? "EVENTS WERE LOST; " : "";
    if (height < FULL_HEIGHT) {
        screen_add(screen, true, "%s: %s%s", title, loss, cpu_rows);
        if (height > 1)
            draw_lines(screen, snapshot, 0);
        draw_code(screen, snapshot, end - screen->lines, limit);
        return;
    }
    screen_add(screen, true, "%s: %sthe last %s; %s samples of %s", title, loss, length, samples,
               doc_string(snapshot, "sample_event") ?: "no event");
    screen_add(screen, false, "%s", cpu_rows);
    int gap = height >= ROOMY_HEIGHT, notes = MIN(length_of(snapshot, "notes"), height / FULL_HEIGHT),
        lines = MIN(length_of(snapshot, "lines"), height / FULL_HEIGHT);
    draw_cpus(screen, snapshot, gap ? (height + 1) / 3 : (height - FULL_HEIGHT) / 2);
    if (gap)
        screen_add(screen, false, " ");
    draw_lines(screen, snapshot, lines);
    if (gap)
        screen_add(screen, false, " ");
    draw_code(screen, snapshot, end - screen->lines - notes, limit);
    draw_notes(screen, snapshot, MIN(notes, end - screen->lines));
}
