#include "base/running_stats.h"

#include <math.h>

void running_stats_merge(struct running_stats *into, struct running_stats part) {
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

void running_stats_add(struct running_stats *stats, uint64_t value) {
    double real = (double)value;
    running_stats_merge(stats, (struct running_stats){1, real, real, real, real});
}

static double get_real(json_object *doc, const char *key) {
    return doc_get(doc, key) ? doc_double(doc, key) : (double)NAN;
}

void running_stats_describe(struct running_stats stats, json_object *doc) {
    doc_set_int(doc, "count", stats.count);
    doc_set_double(doc, "min", stats.min);
    doc_set_double(doc, "max", stats.max);
    doc_set_double(doc, "mean", stats.mean);
    doc_set_double(doc, "stddev", stats.count > 1 ? sqrt(stats.squares / (double)(stats.count - 1)) : 0);
    doc_set_double(doc, "sum", stats.sum);
}

/* Clamps, since statistics from another host are untrusted. */
static int64_t clamp_to_int(double value) {
    return (int64_t)fmin(fmax(value, 0), 0x1p62);
}

void running_stats_describe_whole(struct running_stats stats, json_object *doc) {
    running_stats_describe(stats, doc);
    doc_set_int(doc, "min", clamp_to_int(stats.min));
    doc_set_int(doc, "max", clamp_to_int(stats.max));
    doc_set_int(doc, "sum", clamp_to_int(stats.sum));
}

struct running_stats running_stats_from(json_object *doc) {
    int64_t count = doc_int(doc, "count");
    double stddev = get_real(doc, "stddev");
    return (struct running_stats){count,
                                  get_real(doc, "min"),
                                  get_real(doc, "max"),
                                  get_real(doc, "sum"),
                                  get_real(doc, "mean"),
                                  stddev * stddev * ((double)count - 1)};
}
