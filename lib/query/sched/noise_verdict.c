#include "query/sched/noise_verdict.h"

#include <math.h>

#include "base/clock.h"
#include "query/profile/top.h"

/* An iteration is an outlier if it is this much slower than the median, and its profile changed if a function grew by
 * this share of the difference. */
#define OUTLIER_SHARE 0.05
#define CHANGED_SHARE 0.3

/* Noise that iterations share still varies by this part of itself. */
#define SHARED_SPREAD 0.25
enum {
    ITERATIONS_TO_COMPARE = 3,
    OUTLIERS_PROFILED = 3
};

/* The rows that --since and --until have not cut, by rising `key`. */
static json_object *whole_rows_by(json_object *rows, const char *key) {
    json_object *sorted = json_object_new_array();
    for (size_t i = 0; i < doc_length(rows); i++)
        if (!doc_bool(doc_at(rows, i), "cut"))
            json_object_array_add(sorted, json_object_get(doc_at(rows, i)));
    ROWS_SORT(sorted, key);
    return sorted;
}

static json_object *lower_median(json_object *sorted, size_t count) {
    return doc_at(sorted, (count - 1) / 2);
}

static int64_t median_of(json_object *rows, const char *key) {
    g_autoptr(json_object) sorted = whole_rows_by(rows, key);
    return doc_int(lower_median(sorted, doc_length(sorted)), key);
}

static json_object *profile_of(json_object *request, json_object *row) {
    g_autoptr(json_object) query = doc_copy(request);
    doc_set_string(query, "iteration", json_object_get_string(doc_get(row, "iteration")));
    doc_set_bool(query, "no-inline", true);
    g_autoptr(answer) top = answer_new();
    json_object *times = json_object_new_object();
    for (size_t i = query_top(query, top, NULL) == 0 ? doc_length(top->rows) : 0; i-- > 0;)
        row_add(times, doc_string(doc_at(top->rows, i), "function"), doc_int(doc_at(top->rows, i), "self_ns"));
    return times;
}

static void compare_profiles(json_object *request, json_object *row, json_object *typical) {
    g_autoptr(json_object) slow = profile_of(request, row), usual = profile_of(request, typical);
    const char *grown = NULL;
    int64_t most_ns = 0;
    json_object_object_foreach (slow, function, ns) {
        grown = json_object_get_int64(ns) - doc_int(usual, function) > most_ns ? function : grown;
        most_ns = MAX(most_ns, json_object_get_int64(ns) - doc_int(usual, function));
    }
    /* Two counts of samples differ by their square root anyway. */
    bool changed =
        grown && (double)most_ns > MAX(CHANGED_SHARE * (double)(doc_int(row, "wall_ns") - doc_int(typical, "wall_ns")),
                                       3 * sqrt((double)doc_int(usual, grown) * NS_PER_MS));
    if (json_object_object_length(slow) && json_object_object_length(usual))
        doc_set_bool(row, "profile_changed", changed);
    doc_set_string(row, "grown_function", changed ? grown : NULL);
    doc_set(row, "grown_ns", changed ? json_object_new_int64(most_ns) : NULL);
}

/* Takes from the extra time what grew beside the median. Some thread is nearly always blocked, waiting for the others;
 * so blocking counts only as far as the threads did not run for longer. */
static void divide_excess(json_object *rows, json_object *row, int64_t excess_ns) {
    excess_ns -= CLAMP(doc_int(row, "noise_ns") - median_of(rows, "noise_ns"), 0, excess_ns);
    excess_ns -= CLAMP(doc_int(row, "inside_ns") - median_of(rows, "inside_ns"), 0, excess_ns);
    int64_t idle_ns = excess_ns - CLAMP(doc_int(row, "running_ns") - median_of(rows, "running_ns"), 0, excess_ns);
    int64_t blocked_ns = CLAMP(doc_int(row, "blocked_ns") - median_of(rows, "blocked_ns"), 0, idle_ns);
    doc_set_int(row, "extra_blocked_ns", blocked_ns);
    doc_set_int(row, "unexplained_ns", excess_ns - blocked_ns);
}

void verdict_find_outliers(json_object *request, json_object *rows) {
    g_autoptr(json_object) by_wall = whole_rows_by(rows, "wall_ns");
    size_t count = doc_length(by_wall);
    for (size_t i = 0; count >= ITERATIONS_TO_COMPARE && i < count; i++) {
        json_object *row = doc_at(by_wall, i), *typical = lower_median(by_wall, count);
        int64_t median_ns = doc_int(typical, "wall_ns"), excess_ns = doc_int(row, "wall_ns") - median_ns;
        doc_set_int(row, "median_ns", median_ns);
        doc_set_bool(row, "outlier", (double)excess_ns > OUTLIER_SHARE * (double)median_ns);
        if (!doc_bool(row, "outlier"))
            continue;
        divide_excess(rows, row, excess_ns);
        if (count - i <= OUTLIERS_PROFILED && !doc_bool(request, "brief"))
            compare_profiles(request, row, typical);
    }
}

/* The typical one of the quietest iterations, if even those are over the limit; else NULL. */
static json_object *find_shared_noise(json_object *rows, double max_noise) {
    g_autoptr(json_object) by_noise = whole_rows_by(rows, "noise_share");
    double least = doc_double(doc_at(by_noise, 0), "noise_share");
    if (doc_length(by_noise) < ITERATIONS_TO_COMPARE || least <= max_noise)
        return NULL;
    size_t alike = 1;
    while (alike < doc_length(by_noise) &&
           doc_double(doc_at(by_noise, alike), "noise_share") <= least * (1 + SHARED_SPREAD))
        alike++;
    return lower_median(by_noise, alike);
}

static void note_shared_noise(struct answer *answer, json_object *typical) {
    json_object *causes = doc_get(typical, "causes"), *main = NULL;
    for (size_t i = doc_length(causes); i-- > 0;)
        main = doc_bool(doc_at(causes, i), "outside") ? doc_at(causes, i) : main;
    doc_set(answer->doc, "shared_noise_share", json_object_get(doc_get(typical, "noise_share")));
    doc_set(answer->doc, "shared_cause", json_object_get(main));
    if (typical)
        answer_note(answer, "every iteration lost about %.1f%% or more to outside causes (mostly: %s%s%s)",
                    100 * doc_double(typical, "noise_share"), doc_string(main, "kind"),
                    doc_string(main, "comm") ? " by " : "", doc_string(main, "comm") ?: "");
}

void verdict_judge(struct answer *answer, double max_noise) {
    const char *overall = doc_length(answer->rows) ? "quiet" : "unknown";
    for (size_t i = 0; i < doc_length(answer->rows); i++) {
        json_object *row = doc_at(answer->rows, i);
        bool disturbed = doc_double(row, "noise_share") > max_noise;
        const char *verdict = doc_string(row, "reason") ? "unknown" : disturbed ? "disturbed" : "quiet";
        doc_set_string(row, "verdict", verdict);
        overall = g_str_equal(overall, "disturbed") || g_str_equal(verdict, "quiet") ? overall : verdict;
    }
    doc_set_string(answer->doc, "verdict", overall);
    note_shared_noise(answer, find_shared_noise(answer->rows, max_noise));
}
