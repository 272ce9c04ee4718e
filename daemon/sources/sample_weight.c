#include "daemon/sources/sample_weight.h"

enum {
    SLOWDOWN_MAX = 32, /* no clock slows this much, so scheduler events must be missing */
    AVERAGED = 16,
    STEPS = 256 /* quantization of the nominal weight: few distinct values compress well */
};

/* On a CPU that polls while idle, the busy time since the last sample depends on where in a burst of work this one
 * fell. So across idle time, only its average is used. */
int64_t sample_weight_next(struct sample_weight *weight, int64_t time_ns, int64_t busy_ns) {
    int64_t ns = busy_ns - weight->busy_ns, idle_ns = time_ns - weight->time_ns - ns,
            step_ns = weight->nominal_ns / STEPS + 1;
    if (weight->follows_sample && ns > 0 && ns < SLOWDOWN_MAX * weight->nominal_ns)
        weight->estimate_ns += (ns - weight->estimate_ns) / (idle_ns > 0 ? AVERAGED : 1);
    weight->follows_sample = true;
    weight->time_ns = time_ns;
    weight->busy_ns = busy_ns;
    return (weight->estimate_ns + step_ns / 2) / step_ns * step_ns;
}
