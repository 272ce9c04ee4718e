#include "sample_weight.h"

enum {
    SLOWDOWN_MAX = 32, /* no clock falls this far, so the scheduler's events must be missing */
    STEPS = 128        /* of the nominal weight. Few values compress well, and the remainder goes to the next sample */
};

int64_t sample_weight_next(struct sample_weight *weight, int64_t busy_ns) {
    int64_t ns = busy_ns - weight->charged_ns, step_ns = weight->nominal_ns / STEPS + 1;
    bool is_measured = weight->follows_sample && ns > 0 && ns < SLOWDOWN_MAX * weight->nominal_ns;
    weight->follows_sample = true;
    if (is_measured)
        weight->last_ns = ns < step_ns ? ns : ns - ns % step_ns;
    weight->charged_ns = is_measured ? weight->charged_ns + weight->last_ns : busy_ns;
    return weight->last_ns;
}
