/* Collects what the benchmarks find, and prints it as Markdown. */
#pragma once

#include <stdbool.h>

#include "statistics.h"

enum verdict {
    VERDICT_NONE, /* a figure that has no target */
    VERDICT_MET,
    VERDICT_MISSED,
    VERDICT_CANNOT_TELL
};

/* A line of the table. Cells left NULL stay empty. The report frees all but `work`. */
struct row {
    const char *work;
    char *ours, *peer, *ratio, *target;
    enum verdict verdict;
};

struct report {
    const char *benchmark; /* the one that is running */
    GString *rows, *notes, *appendix;
    bool has_miss;
};

struct report *report_new(void);
void report_free(struct report *report);

void report_add(struct report *report, struct row row);

/* Adds a line that says why the running benchmark has no figures. */
void report_absence(struct report *report, const char *outcome, const char *reason);

/* Adds a remark on the running benchmark's method, shown under the table. */
G_GNUC_PRINTF(2, 3) void report_note(struct report *report, const char *format, ...);

void report_print(const struct report *report);

/* Met or missed only if the whole interval is on one side of the limit. */
enum verdict verdict_at_most(struct estimate estimate, double limit);
enum verdict verdict_at_least(struct estimate estimate, double limit);

/* Such as "1.25 µs (1.10 to 1.42)". `unit` follows the value as it is, so it brings its own space. */
char *estimate_format(struct estimate estimate, const char *unit);
