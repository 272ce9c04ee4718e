// Truth: true sharing. Both threads lock `mutex` of one heap inventory and update `stock` and `revenue`. The twin gives
// each thread its own inventory.
#include <memory>
#include <mutex>

extern "C" {
#include "../harness.h"
}

struct ISOLATED Inventory {
    std::mutex mutex;
    uint64_t stock = 0, revenue = 0;

    void sell(uint64_t quantity, uint64_t price) {
        std::lock_guard<std::mutex> guard(mutex);
        if (stock < quantity)
            stock += 1000;
        stock -= quantity;
        revenue += quantity * price;
    }
};

static ISOLATED std::unique_ptr<Inventory[]> inventories;

static uint64_t work(long id) {
    Inventory &inventory = inventories[harness.padded ? static_cast<size_t>(id) : 0];
    uint64_t done = 0;
    for (uint64_t order = static_cast<uint64_t>(id) + 1; !harness.stop; done++) {
        order = mix(order, 20);
        inventory.sell(order % 9 + 1, order >> 56);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    inventories = std::make_unique<Inventory[]>(2);
    harness_run(work, 0, 2);
    return 0;
}
