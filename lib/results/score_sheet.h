/* The scores of one file while it is being read, and the reader of each harness. */
#pragma once

#include "base/doc.h"

enum {
    SCORE_SHEET_WEIGHT_MAX = 256 << 20
};

struct score_sheet {
    const char *harness;
    double work; /* the operations behind each value that is added; 0 if the harness does not say */
    json_object *scores;
    GHashTable *by_key;
    GPtrArray *failures; /* the names of benchmarks that gave no score */
    uint64_t weight;     /* about the memory that all that was added takes, or would if no name were shared */
};

/* Adds to the weight. False once the sheet is over its limit; from then on nothing is added to it. */
static inline bool score_sheet_charge(struct score_sheet *sheet, uint64_t weight) {
    return (sheet->weight += weight) <= SCORE_SHEET_WEIGHT_MAX;
}

/* Adds a value under a unit as the harness spells it. One that is not finite counts as a failure. */
void score_sheet_add(struct score_sheet *sheet, const char *name, const char *unit, double value);

/* Adds a score without values, unless it is there. */
void score_sheet_declare(struct score_sheet *sheet, const char *name, const char *unit);

void score_sheet_add_failure(struct score_sheet *sheet, const char *name);

/* Says which way is better for a unit whose spelling does not. */
void score_sheet_set_direction(struct score_sheet *sheet, const char *unit, const char *better);

/* One document of Google Benchmark, hyperfine or JMH. */
int score_sheet_read_json(struct score_sheet *sheet, json_object *document, GError **error);

/* The output of `go test -bench`, line by line. */
int score_sheet_read_go(struct score_sheet *sheet, const char *const *lines, GError **error);
