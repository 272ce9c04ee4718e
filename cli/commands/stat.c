/* ringside stat. */
#include "query/counters/stat.h"
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/render/text_output.h"
#include "query/counters/stat_benchmarks.h"

static void print_extra_table(json_object *rows, const struct column *columns) {
    if (doc_length(rows) == 0)
        return;
    putchar('\n');
    text_print_table(columns, rows, 0);
}

/* The events that this host cannot count are in the table of all benchmarks. */
static void print_benchmark(json_object *benchmark) {
    g_autoptr(json_object) counted = json_object_new_array();
    json_object *rows = doc_get(benchmark, "rows");
    for (size_t i = 0; i < doc_length(rows); i++)
        if (doc_bool(doc_at(rows, i), "supported"))
            json_object_array_add(counted, json_object_get(doc_at(rows, i)));
    putchar('\n');
    text_print_line(true, "%s", doc_string(benchmark, "name") ?: "");
    text_print_table(stat_columns, counted, 2);
}

static void print_counters(const struct answer *answer, json_object *rows) {
    text_print_rows(answer, rows);
    for (size_t i = 0; i < doc_length(doc_get(answer->doc, "benchmarks")); i++)
        print_benchmark(doc_at(doc_get(answer->doc, "benchmarks"), i));
    g_autofree char *ops = text_value(doc_get(answer->doc, "ops"), COLUMN_COUNT);
    if (doc_get(answer->doc, "ops"))
        text_print_line(false, "Operations: %s", ops);
    print_extra_table(doc_get(answer->doc, "phases"), (const struct column[]){{"name", "PHASE"},
                                                                              {"count", "TIMES", COLUMN_COUNT},
                                                                              {"wall_ns", "WALL", COLUMN_DURATION},
                                                                              {"ops", "OPERATIONS", COLUMN_COUNT},
                                                                              {0}});
    print_extra_table(doc_get(answer->doc, "values"), (const struct column[]){{"name", "VALUE"},
                                                                              {"count", "COUNT", COLUMN_COUNT},
                                                                              {"min", "MIN", COLUMN_RATIO},
                                                                              {"max", "MAX", COLUMN_RATIO},
                                                                              {"mean", "MEAN", COLUMN_RATIO},
                                                                              {"stddev", "STDDEV", COLUMN_RATIO},
                                                                              {"sum", "SUM", COLUMN_RATIO},
                                                                              {0}});
}

static int check_interval(struct options *options, GError **error) {
    if (options_have(options, "interval") && options->request.stat.interval_ns <= 0)
        return error_set(error, ERROR_USAGE, "--interval: '%s' is no time at all", options_text(options, "interval"));
    return 0;
}

const struct command stat_command = {
    .name = "stat",
    .summary = "Hardware and software counters, also per operation, and marked values",
    .example = "ringside stat --since -1m --by cpu --interval 10s",
    .flags = (const struct flag[]){{"by", CHOICES(request.by), "KEYS", "Any of cpu, thread, process, host and role",
                                    OF({"thread", BY_THREAD}, {"process", BY_PROCESS}, {"cpu", BY_CPU},
                                       {"host", BY_HOST}, {"role", BY_ROLE})},
                                   {"interval", DURATION(request.stat.interval_ns), "DURATION",
                                    "Give the counts for each interval of this length"},
                                   {0}},
    .selects = true,
    .omits_warmup = true,
    .prepare = check_interval,
    .analyse = query_stat_with_benchmarks,
    .columns = stat_columns,
    .print_rows = print_counters,
    .shows_all = true,
};
