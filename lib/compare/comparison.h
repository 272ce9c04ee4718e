/* What changed between two runs. docs/internals/compare.md gives the rules, and docs/json.md the keys. */
#pragma once

#include "compare/measurements.h"

struct comparison_rules {
    double confidence;
    double threshold; /* the smallest slowdown that matters */
    bool is_gate;     /* a regression above it fails */
    bool is_interim;  /* the runs are still being recorded */
};

/* Fills an answer. Sets the values of excluded iterations to NaN, and adds metrics to both sides. Returns true if a
 * gate is inconclusive and more iterations may decide it. */
bool comparison_make(struct measurements *base, struct measurements *candidate, struct comparison_rules rules,
                     struct answer *answer);

/* Appends each gated metric of one run to a list: its kind, name, unit, better, value, low and high. */
void comparison_describe_alone(const struct measurements *run, double confidence, json_object *list);

#define COMPARISON_CONFIDENCE 0.98
#define COMPARISON_THRESHOLD 0.05
