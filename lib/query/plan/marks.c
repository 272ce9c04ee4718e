#include "query/plan/marks.h"

#include "base/running_stats.h"

/* Small enough that the counts of a run can be added up. */
#define OPS_MAX (INT64_C(1) << 52)

enum {
    SLICES_MIN = 8,
    SLICED_ITERATIONS_MAX = 7
};

static json_object *marks_field(json_object *iteration, const char *key) {
    return doc_get(doc_get(iteration, "marks"), key);
}

static int64_t number_at(json_object *pair, size_t index) {
    return json_object_get_int64(doc_at(pair, index));
}

static const char *name_of(json_object *iteration, int64_t number) {
    return json_object_get_string(doc_at(marks_field(iteration, "names"), (size_t)number - 1));
}

static bool is_wanted(const char *name, const char *phase) {
    return !phase || g_strcmp0(name, phase) == 0;
}

size_t marks_interval_count(json_object *iteration) {
    return doc_length(marks_field(iteration, "phases"));
}

struct phase_interval marks_interval(json_object *iteration, size_t index) {
    json_object *change = doc_at(marks_field(iteration, "phases"), index),
                *next = doc_at(marks_field(iteration, "phases"), index + 1);
    int64_t start_ns = CLAMP(doc_int(iteration, "start_ns"), 0, FAR_NS);
    int64_t wall_ns = CLAMP(doc_int(iteration, "end_ns"), start_ns, FAR_NS) - start_ns;
    int64_t from_ns = CLAMP(number_at(change, 1), 0, wall_ns);
    int64_t to_ns = next ? CLAMP(number_at(next, 1), from_ns, wall_ns) : wall_ns;
    return (struct phase_interval){name_of(iteration, number_at(change, 0)), start_ns + from_ns, start_ns + to_ns};
}

bool marks_are_benchmarks(json_object *iteration) {
    return marks_field(iteration, "harness") && marks_interval_count(iteration);
}

bool marks_have_benchmarks(json_object *iterations) {
    for (size_t i = 0; i < doc_length(iterations); i++)
        if (marks_are_benchmarks(doc_at(iterations, i)))
            return true;
    return false;
}

static void slice_iteration(json_object *iterations, unsigned index, const char *phase, GArray *slices) {
    json_object *iteration = doc_at(iterations, index);
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < marks_interval_count(iteration); i++) {
        char *name = (char *)marks_interval(iteration, i).name;
        g_hash_table_insert(counts, name, GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(counts, name)) + 1));
    }
    for (size_t i = 0; i < marks_interval_count(iteration); i++) {
        struct phase_interval interval = marks_interval(iteration, i);
        json_object *change = doc_at(marks_field(iteration, "phases"), i);
        unsigned count = MAX(GPOINTER_TO_UINT(g_hash_table_lookup(counts, interval.name)), 1);
        unsigned parts = doc_length(iterations) > SLICED_ITERATIONS_MAX ? 1 : (SLICES_MIN + count - 1) / count;
        int64_t part_ns = (interval.to_ns - interval.from_ns) / parts;
        for (unsigned j = 0; interval.name && is_wanted(interval.name, phase) && part_ns > 0 && j < parts; j++) {
            struct benchmark_slice slice = {interval.name,
                                            interval.from_ns + j * part_ns,
                                            interval.from_ns + (j + 1) * part_ns,
                                            (double)CLAMP(number_at(change, 2), 0, OPS_MAX) / parts,
                                            index,
                                            (unsigned)number_at(change, 3)};
            g_array_append_val(slices, slice);
        }
    }
}

GArray *marks_slice_benchmarks(json_object *iterations, const char *phase) {
    GArray *slices = g_array_new(FALSE, FALSE, sizeof(struct benchmark_slice));
    for (unsigned i = 0; i < doc_length(iterations); i++)
        if (marks_are_benchmarks(doc_at(iterations, i)))
            slice_iteration(iterations, i, phase, slices);
    return slices;
}

int64_t marks_ops(json_object *iteration, const char *phase) {
    if (!phase && marks_are_benchmarks(iteration))
        return 0;
    json_object *counts = marks_field(iteration, "ops");
    int64_t ops = 0;
    for (size_t i = 0; i < doc_length(counts); i++)
        if (is_wanted(name_of(iteration, number_at(doc_at(counts, i), 0)), phase))
            ops += CLAMP(number_at(doc_at(counts, i), 1), 0, OPS_MAX - ops);
    return ops;
}

static json_object *row_for(GHashTable *known, json_object *rows, const char *name) {
    json_object *row = g_hash_table_lookup(known, name);
    if (!row) {
        row = doc_append_map(rows);
        doc_set_string(row, "name", name);
        g_hash_table_insert(known, (char *)name, row);
    }
    return row;
}

void marks_describe_phases(json_object *iterations, const char *phase, json_object *rows) {
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < doc_length(iterations); i++) {
        json_object *iteration = doc_at(iterations, i);
        g_autoptr(GHashTable) counted = g_hash_table_new(g_str_hash, g_str_equal);
        for (size_t j = 0; j < marks_interval_count(iteration); j++) {
            struct phase_interval interval = marks_interval(iteration, j);
            if (!interval.name || !is_wanted(interval.name, phase))
                continue;
            json_object *row = row_for(known, rows, interval.name);
            row_add(row, "count", 1);
            row_add(row, "wall_ns", interval.to_ns - interval.from_ns);
            row_add(row, "ops",
                    g_hash_table_add(counted, (char *)interval.name) ? marks_ops(iteration, interval.name) : 0);
        }
    }
}

void marks_describe_values(json_object *iterations, const char *phase, json_object *rows) {
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < doc_length(iterations); i++) {
        json_object *iteration = doc_at(iterations, i), *values = marks_field(iteration, "values");
        for (size_t j = 0; j < doc_length(values); j++) {
            json_object *value = doc_at(values, j);
            const char *name = name_of(iteration, doc_int(value, "name"));
            if (!name || !is_wanted(name_of(iteration, doc_int(value, "phase")), phase))
                continue;
            json_object *row = row_for(known, rows, name);
            struct running_stats stats = running_stats_from(row);
            running_stats_merge(&stats, running_stats_from(value));
            running_stats_describe(stats, row);
        }
    }
    ROWS_SORT(rows, "name");
}
