// Truth: nothing contends. Each thread follows and updates its own shuffled 8 MiB list, and misses the cache doing so.
#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

extern "C" {
#include "../harness.h"
}

struct alignas(64) Stop {
    Stop *next = nullptr;
    uint64_t load = 0;
};

static uint64_t work(long id) {
    std::vector<Stop> stops(1 << 17);
    std::vector<size_t> order(stops.size());
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::mt19937_64(static_cast<uint64_t>(id)));
    for (size_t i = 0; i < order.size(); i++)
        stops[order[i]].next = &stops[order[(i + 1) % order.size()]];
    uint64_t done = 0, cargo = 1;
    for (Stop *stop = stops.data(); !harness.stop; stop = stop->next, done++) {
        cargo = mix(cargo + stop->load, 2);
        stop->load = cargo % 1000;
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);

    harness_run(work, 0, 2);
    return 0;
}
