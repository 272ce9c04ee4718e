// True sharing: both threads copy one shared_ptr. In the padded twin each has an object of its own.
#include <memory>

extern "C" {
#include "harness.h"
}

namespace {
struct ISOLATED Settings {
    uint64_t rounds = 4;
};

ISOLATED std::shared_ptr<Settings> settings[2];

OPAQUE uint64_t handle(std::shared_ptr<Settings> held, uint64_t state) {
    return mix(state, (int)held->rounds);
}

uint64_t work(long id) {
    uint64_t done = 0, state = id + 1;
    for (; !harness.stop; done++)
        state = handle(settings[harness.padded ? id : 0], state);
    return done;
}
} // namespace

int main(int argc, char **argv) {
    harness_init(argc, argv);
    for (auto &each : settings)
        each = std::make_shared<Settings>();
    harness_run(work, 0, 2);
    return 0;
}
