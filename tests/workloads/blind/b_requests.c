/* Truth: false sharing. Short-lived requests come from per-thread free lists whose blocks are neighbours in one slab.
 * Each thread initializes and updates `checksum` at a recycled address on the same line as the other's request. */
#include <stdlib.h>
#include <string.h>

#include "../harness.h"

struct request {
    struct request *next;
    uint64_t key, checksum;
    int references;
};

static struct ISOLATED { struct request *head; } free_lists[2];

static OPAQUE struct request *request_new(long id, uint64_t key) {
    struct request *request = free_lists[id].head;
    free_lists[id].head = request->next;
    *request = (struct request){.key = key, .references = 1};
    return request;
}

static OPAQUE void request_feed(struct request *request, uint64_t chunk) {
    request->checksum = mix(request->checksum + request->key + chunk, 3);
}

static OPAQUE void request_unref(long id, struct request *request) {
    if (__atomic_sub_fetch(&request->references, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    request->next = free_lists[id].head;
    free_lists[id].head = request;
}

static uint64_t work(long id) {
    uint64_t done = 0;
    for (uint64_t key = 1; !harness.stop; done++) {
        struct request *request = request_new(id, key);
        for (uint64_t chunk = 0; chunk < 4; chunk++)
            request_feed(request, chunk);
        key = request->checksum;
        request_unref(id, request);
    }
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    size_t stride = harness.padded ? 256 : sizeof(struct request);
    char *slab = aligned_alloc(256, 512);
    harness_require(slab, "allocate");
    for (size_t i = 0; i < 2; i++)
        free_lists[i].head = memset(slab + i * stride, 0, stride);
    harness_run(work, 0, 2);
    return 0;
}
