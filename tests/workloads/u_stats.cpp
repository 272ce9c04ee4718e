// False sharing: each thread has its own element of a vector of small statistics, updated through member functions.
#include <atomic>
#include <vector>

extern "C" {
#include "harness.h"
}

namespace {
class Latency {
  public:
    void record(uint64_t value) {
        count_.fetch_add(1, std::memory_order_relaxed);
        if (value > worst_.load(std::memory_order_relaxed))
            worst_.store(value, std::memory_order_relaxed);
    }

  private:
    std::atomic<uint64_t> count_{0}, worst_{0};
};

struct ISOLATED Table {
    Latency slots[32];
};

ISOLATED std::vector<Table> tables(1);

uint64_t work(long id) {
    uint64_t done = 0, state = id + 1;
    for (; !harness.stop; done++) {
        state = mix(state, 5);
        tables[0].slots[id * (harness.padded ? 16 : 1)].record(state & 0xffff);
    }
    return done;
}
} // namespace

int main(int argc, char **argv) {
    harness_init(argc, argv);
    harness_run(work, 0, 2);
    return 0;
}
