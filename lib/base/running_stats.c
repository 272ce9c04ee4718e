#include "base/running_stats.h"

#include <math.h>

void series_merge(struct series *into, struct series part) {
    if (part.count <= 0 || part.count > INT64_MAX - into->count)
        return;
    if (into->count == 0) {
        *into = part;
        return;
    }
    double distance = part.mean - into->mean, weight = (double)part.count / (double)(into->count + part.count);
    into->squares += part.squares + distance * distance * (double)into->count * weight;
    into->mean += distance * weight;
    into->min = MIN(into->min, part.min);
    into->max = MAX(into->max, part.max);
    into->sum += part.sum;
    into->count += part.count;
}

void series_add(struct series *series, uint64_t value) {
    double real = (double)value;
    series_merge(series, (struct series){1, real, real, real, real});
}

static double get_real(json_object *doc, const char *key) {
    return doc_get(doc, key) ? doc_double(doc, key) : (double)NAN;
}

void series_describe(struct series series, json_object *doc) {
    doc_set_int(doc, "count", series.count);
    doc_set_double(doc, "min", series.min);
    doc_set_double(doc, "max", series.max);
    doc_set_double(doc, "mean", series.mean);
    doc_set_double(doc, "stddev", series.count > 1 ? sqrt(series.squares / (double)(series.count - 1)) : 0);
    doc_set_double(doc, "sum", series.sum);
}

/* A series from another host may hold anything. */
static int64_t whole_of(double value) {
    return (int64_t)fmin(fmax(value, 0), 0x1p62);
}

void series_describe_whole(struct series series, json_object *doc) {
    series_describe(series, doc);
    doc_set_int(doc, "min", whole_of(series.min));
    doc_set_int(doc, "max", whole_of(series.max));
    doc_set_int(doc, "sum", whole_of(series.sum));
}

struct series series_from(json_object *doc) {
    int64_t count = doc_int(doc, "count");
    double stddev = get_real(doc, "stddev");
    return (struct series){count,
                           get_real(doc, "min"),
                           get_real(doc, "max"),
                           get_real(doc, "sum"),
                           get_real(doc, "mean"),
                           stddev * stddev * ((double)count - 1)};
}
