/* The time of samples of cycles, on a core whose clock rate changes. */
#include "daemon/sample_weight.h"

#include <criterion/criterion.h>

Test(sample_weight, follows_the_clock_rate_and_adds_up_to_the_busy_time) {
    struct sample_weight weight = {1000000, 1000000};
    int64_t busy_ns = 5000000000, sum_ns = 0;
    cr_expect_eq(sample_weight_next(&weight, busy_ns), 1000000);
    for (int i = 0; i < 2000; i++) {
        int64_t true_ns = i < 1000 ? 2600123 : 777777, ns = sample_weight_next(&weight, busy_ns += true_ns);
        cr_assert(ns > true_ns - 10000 && ns < true_ns + 10000);
        sum_ns += ns;
    }
    cr_expect(sum_ns <= busy_ns - 5000000000 && sum_ns > busy_ns - 5000000000 - 10000);
}

Test(sample_weight, time_without_samples_is_not_charged_to_the_next) {
    struct sample_weight weight = {1000000, 1000000};
    sample_weight_next(&weight, 0);
    int64_t ns = sample_weight_next(&weight, 2000000);
    weight.follows_sample = false;
    cr_expect_eq(sample_weight_next(&weight, 12000000), ns);
    cr_expect_eq(sample_weight_next(&weight, 900000000), ns);
    cr_expect_eq(sample_weight_next(&weight, 900000000), ns);
}
