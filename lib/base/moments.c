#include "base/moments.h"

#include <math.h>

void moments_add(struct moments *moments, uint64_t value) {
    moments_merge(moments,
                  &(struct moments){.count = 1, .min = value, .max = value, .sum = value, .mean = (double)value});
}

void moments_merge(struct moments *into, const struct moments *from) {
    if (from->count == 0)
        return;
    double distance = from->mean - into->mean;
    double weight = (double)from->count / (double)(into->count + from->count);
    into->squares += from->squares + distance * distance * (double)into->count * weight;
    into->mean += distance * weight;
    into->min = into->count ? MIN(into->min, from->min) : from->min;
    into->max = MAX(into->max, from->max);
    into->sum += from->sum;
    into->count += from->count;
}

void moments_describe(const struct moments *moments, json_object *doc) {
    doc_set_int(doc, "count", (int64_t)moments->count);
    doc_set_int(doc, "min", (int64_t)moments->min);
    doc_set_int(doc, "max", (int64_t)moments->max);
    doc_set_double(doc, "mean", moments->mean);
    doc_set_double(doc, "stddev", moments->count > 1 ? sqrt(moments->squares / (double)(moments->count - 1)) : 0);
    doc_set_int(doc, "sum", (int64_t)moments->sum);
}

struct moments moments_from(json_object *doc) {
    uint64_t count = (uint32_t)doc_int(doc, "count");
    return (struct moments){count,
                            (uint64_t)doc_int(doc, "min"),
                            (uint64_t)doc_int(doc, "max"),
                            (uint64_t)doc_int(doc, "sum"),
                            doc_double(doc, "mean"),
                            count ? pow(doc_double(doc, "stddev"), 2) * (double)(count - 1) : 0};
}
