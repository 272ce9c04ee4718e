#include "compare/measurements.h"

#include <math.h>

const char *metric_kind_name(enum metric_kind kind) {
    static const char *const names[METRIC_KIND_COUNT] = {"wall",    "per-op",     "score",   "time",
                                                         "counter", "contention", "function"};
    return names[kind];
}

static void metric_free(void *pointer) {
    struct metric *metric = pointer;
    g_free(metric->name);
    g_free(metric->unit);
    g_free(metric->module);
    g_free(metric->full_name);
    g_free(metric->values);
    g_array_unref(metric->repeats);
    g_free(metric);
}

static void benchmark_free(void *pointer) {
    struct measured_benchmark *benchmark = pointer;
    g_free(benchmark->name);
    g_free(benchmark->ops);
    g_array_unref(benchmark->repeat_ops);
    g_free(benchmark);
}

struct measurements *measurements_new(unsigned count) {
    struct measurements measurements = {.profile = answer_new(),
                                        .count = count,
                                        .iterations = g_new0(struct iteration_facts, count + 1),
                                        .metrics = g_ptr_array_new_with_free_func(metric_free),
                                        .benchmarks = g_ptr_array_new_with_free_func(benchmark_free),
                                        .by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return g_memdup2(&measurements, sizeof measurements);
}

void measurements_free(struct measurements *measurements) {
    if (!measurements)
        return;
    for (unsigned i = 0; i < measurements->count; i++)
        g_free(measurements->iterations[i].cause);
    g_free(measurements->iterations);
    json_object_put(measurements->run);
    json_object_put(measurements->pairing);
    json_object_put(measurements->selection);
    answer_free(measurements->profile);
    g_hash_table_unref(measurements->by_key);
    g_ptr_array_unref(measurements->metrics);
    g_ptr_array_unref(measurements->benchmarks);
    g_free(measurements);
}

static char *key_of(const struct metric *metric) {
    return g_strdup_printf("%d %s\n%s\n%s", metric->kind, metric->unit,
                           metric->benchmark ? metric->benchmark->name : "", metric->name);
}

struct metric *measurements_find(const struct measurements *measurements, const struct metric *other) {
    g_autofree char *key = key_of(other);
    return g_hash_table_lookup(measurements->by_key, key);
}

struct metric *measurements_add(struct measurements *measurements, const struct metric *other) {
    return measurements_find(measurements, other) ?: measurements_add_new(measurements, other);
}

struct metric *measurements_add_new(struct measurements *measurements, const struct metric *other) {
    struct metric *metric = g_new(struct metric, 1);
    *metric = (struct metric){other->kind,
                              g_strdup(other->name),
                              g_strdup(other->unit),
                              g_strdup(other->module),
                              other->worse,
                              other->resolution,
                              g_new(double, measurements->count + 1),
                              g_array_new(FALSE, TRUE, sizeof(double)),
                              .benchmark = other->benchmark};
    measurements_clear_metric(measurements, metric);
    g_ptr_array_add(measurements->metrics, metric);
    if (!measurements_find(measurements, metric))
        g_hash_table_insert(measurements->by_key, key_of(metric), metric);
    return metric;
}

void measurements_clear_metric(const struct measurements *measurements, struct metric *metric) {
    const struct measured_benchmark *benchmark = metric->benchmark;
    for (unsigned i = 0; i < measurements->count; i++) {
        const struct iteration_facts *facts = &measurements->iterations[i];
        bool is_measured = !facts->lacks_samples && !facts->exit_code && (!benchmark || benchmark->ops[i] > 0);
        metric->values[i] = metric->kind >= METRIC_LINE && is_measured ? 0 : (double)NAN;
    }
    g_array_set_size(metric->repeats, 0);
    g_array_set_size(metric->repeats, benchmark ? benchmark->repeat_ops->len : 0);
}

struct measured_benchmark *measurements_find_benchmark(const struct measurements *measurements, const char *name) {
    for (unsigned i = measurements->benchmarks->len; i-- > 0;)
        if (g_str_equal(((const struct measured_benchmark *)measurements->benchmarks->pdata[i])->name, name))
            return measurements->benchmarks->pdata[i];
    return NULL;
}

struct measured_benchmark *measurements_add_benchmark(struct measurements *measurements, const char *name) {
    struct measured_benchmark *benchmark = measurements_find_benchmark(measurements, name);
    if (benchmark)
        return benchmark;
    benchmark = g_new(struct measured_benchmark, 1);
    *benchmark = (struct measured_benchmark){g_strdup(name), g_new0(double, measurements->count + 1),
                                             g_array_new(FALSE, TRUE, sizeof(double))};
    g_ptr_array_add(measurements->benchmarks, benchmark);
    return benchmark;
}

double measurements_mean_ops(const struct measurements *measurements, const struct measured_benchmark *benchmark) {
    double ops = 0, count = 0;
    for (unsigned i = 0; i < measurements->count; i++) {
        ops += benchmark->ops[i];
        count += benchmark->ops[i] > 0;
    }
    return ops / MAX(count, 1);
}

unsigned measurements_count_known(const struct measurements *measurements, const struct metric *metric) {
    unsigned known = 0;
    for (unsigned i = 0; i < measurements->count; i++)
        known += isnan(metric->values[i]) ? 0 : 1;
    return known;
}
