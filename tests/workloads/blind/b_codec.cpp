// Truth: false sharing. Thread 1 makes virtual calls on a heap codec, and so reads its vtable pointer. Thread 0 updates
// `queued` on the same line. The twin updates a distant element of `queued`.
#include <atomic>
#include <memory>

extern "C" {
#include "../harness.h"
}

struct ISOLATED Codec {
    virtual ~Codec() = default;
    virtual uint64_t encode(uint64_t word) const = 0;
    std::atomic<uint64_t> queued[40] = {};
};

struct Scrambler : Codec {
    OPAQUE uint64_t encode(uint64_t word) const override {
        return mix(word, 3);
    }
};

static ISOLATED std::unique_ptr<Codec> codec;

static uint64_t work(long id) {
    Codec *shared = codec.get();
    size_t channel = harness.padded ? 32 : 0;
    uint64_t done = 0;
    for (uint64_t word = 1; !harness.stop; done++) {
        if (id == 0) {
            word = mix(word, 4);
            shared->queued[channel] += word % 512;
        } else {
            word = shared->encode(word);
        }
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    codec = std::make_unique<Scrambler>();
    harness_run(work, 0, 2);
    return 0;
}
