/* Verdicts and outliers, from made-up iterations. */
#include "query/sched/noise_verdict.h"

#include "fixture.h"

static char *verdicts_of(const double *shares, size_t count) {
    g_autoptr(GArray) iterations = g_array_new(FALSE, FALSE, sizeof(struct explained_iteration));
    for (size_t i = 0; i < count; i++)
        g_array_append_vals(iterations, &(struct explained_iteration){.noise_share = shares[i]}, 1);
    verdict_judge(&(struct explanation){iterations}, 0.02);
    GString *letters = g_string_new(NULL);
    FOR_EACH_ITERATION (iteration, iterations)
        g_string_append_c(letters, verdict_name(iteration->verdict)[0]);
    return g_string_free(letters, FALSE);
}

Test(verdict, noise_that_all_iterations_have_is_not_forgiven) {
    assert_text(verdicts_of((double[]){0.01, 0.3, 0.3, 0.3}, 4), "qddd");
    assert_text(verdicts_of((double[]){0.48, 0.5, 0.51, 0.5, 0.7}, 5), "ddddd");
}

static void add_iteration(GArray *iterations, int64_t running_ns, int64_t blocked_ns, int64_t noise_ns, bool is_cut) {
    struct explained_iteration iteration = {.wall_ns = running_ns + blocked_ns + noise_ns,
                                            .total.ns = {[TIME_RUNNING] = running_ns, [TIME_BLOCKED] = blocked_ns},
                                            .noise_ns = noise_ns,
                                            .is_cut = is_cut};
    g_array_append_val(iterations, iteration);
}

Test(verdict, extra_time_is_divided_among_noise_blocking_and_the_rest) {
    g_autoptr(GArray) iterations = g_array_new(FALSE, FALSE, sizeof(struct explained_iteration));
    add_iteration(iterations, 107, 30, 42, false);
    for (int i = 0; i < 2; i++)
        add_iteration(iterations, 100, 10, 2, false);
    for (int i = 0; i < 3; i++)
        add_iteration(iterations, 5, 0, 0, true);
    verdict_find_outliers(iterations);
    const struct explained_iteration *slow = (const void *)iterations->data, *usual = slow + 1;
    cr_expect(slow->excess.is_outlier && !usual->excess.is_outlier);
    cr_expect_eq(slow->excess.blocked_ns, 20);
    cr_expect_eq(slow->excess.unexplained_ns, 7);
}
