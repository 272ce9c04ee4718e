#include "daemon/sources/sample_period.h"

#include <math.h>
#include <stdbool.h>

#define CLEARANCE 0.005
#define GOLDEN_STEP 0.618034 /* leaves no two CPUs close, however many there are */

static bool is_near(double value, double other) {
    return fabs(value / other - 1) < CLEARANCE;
}

/* Such as 300 or 0.004. */
static bool is_nearly_round(double value) {
    double unit = pow(10, floor(log10(value)));
    return is_near(value, round(value / unit) * unit);
}

double sample_period_ns(uint64_t rate_hz, uint32_t cpu) {
    double plain_ns = 1e9 / (double)rate_hz, place = 0.3 + GOLDEN_STEP * cpu, ns = plain_ns;
    /* The three tests exclude at most 3/4 of the spread. The step differs from GOLDEN_STEP, to keep CPUs apart. */
    while (is_near(ns, plain_ns) || is_nearly_round(ns) || is_nearly_round(1e9 / ns)) {
        ns = plain_ns * (1 + SAMPLE_PERIOD_SPREAD * (fmod(place, 1) - 0.5));
        place += M_SQRT2;
    }
    return ns;
}
