#include <criterion/criterion.h>
#include <glib.h>
#include <math.h>

#include "daemon/sources/sample_period.h"

Test(sample_period, work_of_the_samplers_period_gets_its_true_share_on_each_of_256_cores) {
    const struct {
        uint64_t rate_hz;
        double work_hz;
    } cases[] = {{99, 99}, {99, 100}, {100, 100}, {999, 999}, {999, 1000}, {1000, 1000}, {49, 50}, {299, 300}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        for (uint32_t cpu = 0; cpu < 256; cpu++) {
            double rounds = sample_period_ns(cases[i].rate_hz, cpu) * cases[i].work_hz / 1e9, share = 0;
            for (int sample = 0; sample < 1000; sample++)
                share += fmod(sample * rounds, 1) < 0.3 ? 0.001 : 0;
            cr_assert_float_eq(share, 0.3, 0.05, "%.3f on CPU %u in case %zu", share, cpu, i);
        }
    }
}

Test(sample_period, every_rate_is_kept_to_two_percent_and_neighbours_differ) {
    for (uint64_t rate_hz = 1; rate_hz <= 100000; rate_hz += 1 + rate_hz / 300) {
        for (uint32_t cpu = 0; cpu < 16; cpu++) {
            cr_assert_float_eq(sample_period_ns(rate_hz, cpu) * (double)rate_hz / 1e9, 1, 0.02001);
            cr_assert_neq(sample_period_ns(rate_hz, cpu), sample_period_ns(rate_hz, cpu + 1));
        }
    }
}
