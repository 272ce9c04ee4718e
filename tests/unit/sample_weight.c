/* The time of samples of cycles, on a core whose clock rate changes. */
#include "daemon/sources/sample_weight.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define MS INT64_C(1000000)

Test(sample_weight, follows_the_clock_rate) {
    struct sample_weight weight = {MS, MS};
    int64_t time_ns = 5000 * MS;
    cr_expect_lt(llabs(sample_weight_next(&weight, time_ns, time_ns - MS) - MS), 4000);
    for (int i = 0; i < 20; i++) {
        int64_t true_ns = i < 10 ? 2600123 : 777777;
        time_ns += true_ns;
        cr_assert_lt(llabs(sample_weight_next(&weight, time_ns, time_ns - MS) - true_ns), 4000);
    }
}

Test(sample_weight, time_without_samples_is_not_charged_to_the_next) {
    struct sample_weight weight = {MS, MS};
    sample_weight_next(&weight, 0, 0);
    int64_t ns = sample_weight_next(&weight, 2 * MS, 2 * MS);
    weight.follows_sample = false;
    cr_expect_eq(sample_weight_next(&weight, 12 * MS, 12 * MS), ns);
    cr_expect_eq(sample_weight_next(&weight, 900 * MS, 900 * MS), ns);
}

/* Bursts of 0.8 ms every 3.1 ms, on a core that runs at half the nominal rate, and goes on counting while it idles. */
Test(sample_weight, both_halves_of_a_burst_get_their_time_on_a_core_that_polls) {
    const int64_t burst_ns = 800000, cycle_ns = 3100007, bursts = 20000;
    struct sample_weight weight = {MS / 2, MS / 2};
    int64_t halves_ns[2] = {0};
    for (int64_t time_ns = 0; time_ns < bursts * cycle_ns; time_ns += MS)
        if (time_ns % cycle_ns < burst_ns)
            halves_ns[time_ns % cycle_ns * 2 / burst_ns] +=
                sample_weight_next(&weight, time_ns, time_ns / cycle_ns * burst_ns + time_ns % cycle_ns);
    for (int i = 0; i < 2; i++)
        cr_expect_float_eq(2.0 * (double)halves_ns[i] / (double)(bursts * burst_ns), 1, 0.05);
}
