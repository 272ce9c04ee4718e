#include "query/counters/stat_benchmarks.h"

#include "query/counters/stat.h"

/* Each one reads the run again. */
enum {
    BENCHMARKS_MAX = 100
};

int query_stat_with_benchmarks(const struct request *request, struct answer *answer, GError **error) {
    int r = query_stat(request, answer, error);
    if (r != 0)
        return r;
    json_object *phases = doc_get(answer->doc, "phases"), *benchmarks = doc_add_list(answer->doc, "benchmarks");
    if (!doc_bool(answer->window, "measured_only") || request->stat.interval_ns || request_grouping(request, 0) ||
        doc_length(phases) < 2)
        return 0;
    if (doc_length(phases) > BENCHMARKS_MAX)
        answer_note(answer, "only the first %d benchmarks have a table; --phase gives any", BENCHMARKS_MAX);
    for (size_t i = 0; i < MIN(doc_length(phases), BENCHMARKS_MAX); i++) {
        struct request one = *request;
        one.selection.phase = doc_string(doc_at(phases, i), "name");
        g_autoptr(answer) own = answer_new();
        r = query_stat(&one, own, error);
        if (r != 0)
            return r;
        json_object *benchmark = doc_append_map(benchmarks);
        DOC_SHARE(benchmark, doc_at(phases, i), "name", "wall_ns");
        DOC_SHARE(benchmark, own->doc, "ops", "rows");
    }
    return 0;
}
