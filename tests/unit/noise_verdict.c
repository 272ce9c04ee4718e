/* Verdicts and outliers, from made-up rows of explain. */
#include "query/sched/noise_verdict.h"

#include "fixture.h"

static char *verdicts_of(const double *shares, size_t count) {
    g_autoptr(answer) answer = answer_new();
    for (size_t i = 0; i < count; i++)
        doc_set_double(doc_append_map(answer->rows), "noise_share", shares[i]);
    verdict_judge(answer, 0.02);
    GString *letters = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_c(letters, doc_string(doc_at(answer->rows, i), "verdict")[0]);
    return g_string_free(letters, FALSE);
}

Test(verdict, noise_that_all_iterations_have_is_not_forgiven) {
    assert_text(verdicts_of((double[]){0.01, 0.3, 0.3, 0.3}, 4), "qddd");
    assert_text(verdicts_of((double[]){0.48, 0.5, 0.51, 0.5, 0.7}, 5), "ddddd");
}

static json_object *add_iteration(json_object *rows, int64_t running_ns, int64_t blocked_ns, int64_t noise_ns) {
    json_object *row = doc_append_map(rows);
    doc_set_int(row, "wall_ns", running_ns + blocked_ns + noise_ns);
    doc_set_int(row, "running_ns", running_ns);
    doc_set_int(row, "blocked_ns", blocked_ns);
    doc_set_int(row, "noise_ns", noise_ns);
    return row;
}

Test(verdict, extra_time_is_divided_among_noise_blocking_and_the_rest) {
    g_autoptr(json_object) rows = json_object_new_array(), request = json_object_new_object();
    doc_set_bool(request, "brief", true);
    json_object *slow = add_iteration(rows, 107, 30, 42), *usual = add_iteration(rows, 100, 10, 2);
    add_iteration(rows, 100, 10, 2);
    for (int i = 0; i < 3; i++)
        doc_set_bool(add_iteration(rows, 5, 0, 0), "cut", true);
    verdict_find_outliers(request, rows);
    cr_expect(doc_bool(slow, "outlier") && !doc_bool(usual, "outlier"));
    cr_expect_eq(doc_int(slow, "extra_blocked_ns"), 20);
    cr_expect_eq(doc_int(slow, "unexplained_ns"), 7);
}
