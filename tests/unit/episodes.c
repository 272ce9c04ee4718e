/* What counts as leaving the norm, on seeded series. */
#include <math.h>

#include "anomalies/episodes.h"
#include "fixture.h"

enum {
    COUNT = 600
};

static float ns[COUNT];
static bool is_known[COUNT];

/* Minutes of 20 s, with noise of 2%. */
static void fill(GRand *random) {
    for (unsigned i = 0; i < COUNT; i++) {
        double normal = sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
        ns[i] = (float)(20e9 * (1 + 0.02 * normal));
        is_known[i] = true;
    }
}

static unsigned count_episodes(unsigned *ret_first) {
    g_autoptr(GArray) episodes = episodes_find((struct bucket_series){ns, is_known, COUNT, 60e9, 1e7});
    *ret_first = episodes->len ? g_array_index(episodes, struct episode, 0).end - 1 : 0;
    return episodes->len;
}

Test(episodes, noise_gaps_and_routine_are_none_and_a_spike_is_one) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (unsigned trial = 0, at = 0; trial < 30; trial++) {
        fill(random);
        cr_expect_eq(count_episodes(&at), 0, "noise, trial %u", trial);
        for (unsigned i = 100; i < 200; i++)
            ns[i] = is_known[i] = false;
        cr_expect_eq(count_episodes(&at), 0, "a gap, trial %u", trial);

        fill(random);
        unsigned planted = trial * 19;
        ns[planted] += 6e9F;
        cr_expect(count_episodes(&at) == 1 && at - planted <= 1, "a spike at %u", planted);

        fill(random);
        for (unsigned i = trial; i < COUNT; i += 60)
            ns[i] += 10e9F;
        cr_expect_eq(count_episodes(&at), 0, "an hourly job, trial %u", trial);
    }
}
