/* Truth: false sharing. Each thread clears and fills `text` of its own 32-byte heap label. The labels share a line. */
#include <stdlib.h>
#include <string.h>

#include "../harness.h"

struct label {
    char text[28];
    unsigned length;
};

static ISOLATED struct label *labels;

static OPAQUE void label_format(struct label *label, uint64_t number) {
    memset(label, 0, sizeof *label);
    for (; number; number /= 36)
        label->text[label->length++] = "0123456789abcdefghijklmnopqrstuvwxyz"[number % 36];
}

static OPAQUE uint64_t label_hash(const struct label *label) {
    uint64_t hash = 1;
    for (unsigned i = 0; i < label->length; i++)
        hash = hash * 131 + (unsigned char)label->text[i];
    return hash;
}

static uint64_t work(long id) {
    struct label *label = &labels[id * (harness.padded ? 8 : 1)];
    uint64_t done = 0;
    for (uint64_t key = (uint64_t)id + 1; !harness.stop; done++) {
        label_format(label, mix(key + done, 2));
        key = label_hash(label);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    labels = aligned_alloc(256, 16 * sizeof *labels);
    harness_require(labels, "allocate");
    harness_run(work, 0, 2);
    return 0;
}
