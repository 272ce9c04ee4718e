// Truth: false sharing. Each thread updates `mean` and the other plain members of its own element of a std::vector.
#include <vector>

extern "C" {
#include "../harness.h"
}

struct Moments {
    double count = 0, mean = 0, squares = 0;

    OPAQUE void add(double value) {
        double delta = value - mean;
        count += 1;
        mean += delta / count;
        squares += delta * (value - mean);
    }
};

static ISOLATED std::vector<Moments> moments;
static ISOLATED size_t first = 8;

static uint64_t work(long id) {
    Moments &mine = moments[first + static_cast<size_t>(id) * (harness.padded ? 16 : 1)];
    uint64_t done = 0;
    for (uint64_t random = static_cast<uint64_t>(id) + 1; !harness.stop; done++) {
        random = mix(random, 4);
        mine.add(static_cast<double>(random % 10000) / 100);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    moments.resize(64);
    // Skips to an element that starts in the first 16 bytes of a line, whatever address the allocator returned.
    while (reinterpret_cast<uintptr_t>(&moments[first]) % 64 >= 16)
        first++;
    harness_run(work, 0, 2);
    return 0;
}
