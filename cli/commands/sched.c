/* ringside sched. */
#include <inttypes.h>
#include <math.h>

#include "cli/commands/commands.h"
#include "cli/render/text_layout.h"
#include "cli/render/text_output.h"
#include "query/sched/sched_answer.h"

enum {
    BAR_WIDTH = 40,
    LANE_LABEL_WIDTH = 7,
    INTERRUPTS_SHOWN = 5
};

static void print_histogram(json_object *buckets, const char *title) {
    int64_t most = 1;
    for (size_t i = 0; i < doc_length(buckets); i++)
        most = MAX(most, doc_int(doc_at(buckets, i), "count"));
    for (size_t i = 0; i < doc_length(buckets); i++) {
        g_autofree char *bar =
            g_strnfill((gsize)ceil(BAR_WIDTH * MAX(doc_double(doc_at(buckets, i), "count"), 0) / (double)most), '#');
        doc_set_string(doc_at(buckets, i), "bar", bar);
    }
    if (!doc_length(buckets))
        return;
    printf("\n%s\n", title);
    text_print_table((const struct column[]){{"from_ns", "FROM", COLUMN_DURATION},
                                             {"to_ns", "TO", COLUMN_DURATION},
                                             {"count", "COUNT", COLUMN_COUNT},
                                             {"bar", " "},
                                             {0}},
                     buckets, 2);
}

/* Lanes that are too long go on in another block. */
static void print_lanes(json_object *cpus) {
    struct text_layout layout = text_layout_of(stdout);
    size_t length = strlen(doc_string(doc_at(cpus, 0), "cells") ?: "");
    size_t room = layout.is_strict ? (size_t)layout.width - LANE_LABEL_WIDTH : length;
    for (size_t start = 0; start < length; start += room) {
        if (start)
            puts("and then:");
        for (size_t i = 0; i < doc_length(cpus); i++) {
            const char *cells = doc_string(doc_at(cpus, i), "cells") ?: "";
            text_print_cut(false, "cpu%-3" PRId64 " %.*s", doc_int(doc_at(cpus, i), "cpu"), (int)room,
                           cells + strnlen(cells, start));
        }
    }
}

static void print_timeline(json_object *timeline) {
    json_object *cpus = doc_get(timeline, "lanes"), *legend = doc_get(timeline, "legend");
    g_autofree char *bucket = text_value(doc_get(timeline, "cell_ns"), COLUMN_DURATION);
    putchar('\n');
    text_print_line(
        false, "Each character is %s: '.' idle, ':' under half busy, '?' not known, else the busiest process.", bucket);
    print_lanes(cpus);
    if (doc_length(legend))
        text_print_table(
            (const struct column[]){{"letter", "LETTER"}, {"pid", "PID", COLUMN_ID}, {"comm", "COMM"}, {0}}, legend, 2);
}

static void print_interrupts(json_object *row) {
    json_object *interrupts = doc_get(row, "interrupts");
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < MIN(doc_length(interrupts), INTERRUPTS_SHOWN); i++) {
        g_autofree char *time = text_value(doc_get(doc_at(interrupts, i), "time_ns"), COLUMN_DURATION);
        g_string_append_printf(line, "%s%s %s", i ? ", " : "", doc_string(doc_at(interrupts, i), "name"), time);
    }
    if (doc_get(row, "frequency_hz"))
        printf("cpu%" PRId64 " ran at %.2f GHz\n", doc_int(row, "cpu"), (double)doc_int(row, "frequency_hz") / 1e9);
    g_autofree char *throttled = text_value(doc_get(row, "throttled_ns"), COLUMN_DURATION);
    if (doc_int(row, "throttled_ns"))
        printf("cpu%" PRId64 " had threads throttled by a CPU quota for %s\n", doc_int(row, "cpu"), throttled);
    if (line->len)
        text_print_line(false, "cpu%" PRId64 " was interrupted by: %s", doc_int(row, "cpu"), line->str);
}

static void print_sched(const struct answer *answer, json_object *rows) {
    text_print_rows(answer, rows);
    for (size_t i = 0; i < doc_length(rows); i++)
        print_interrupts(doc_at(rows, i));
    print_histogram(doc_get(answer->doc, "delay_histogram"), "Run-queue delay:");
    print_histogram(doc_get(answer->doc, "slice_histogram"), "Time slices:");
    if (doc_get(answer->doc, "timeline"))
        print_timeline(doc_get(answer->doc, "timeline"));
}

const struct command sched_command = {
    .name = "sched",
    .summary = "Context switches, migrations, and time spent waiting for a CPU",
    .example = "ringside sched --run last --by cpu --timeline",
    .flags =
        (const struct flag[]){
            {"by", CHOICES(request.by), "KEYS", "Any of thread (the default), process, cpu, host and role",
             OF({"thread", BY_THREAD}, {"process", BY_PROCESS}, {"cpu", BY_CPU}, {"host", BY_HOST}, {"role", BY_ROLE})},
            {"histogram", SWITCH(request.sched.histogram), "Add histograms of run-queue delay and of time slices"},
            {"timeline", SWITCH(request.sched.timeline), "Add a timeline of each CPU"},
            {0}},
    .selects = true,
    .analyse = query_sched,
    .columns = sched_columns,
    .print_rows = print_sched,
};
