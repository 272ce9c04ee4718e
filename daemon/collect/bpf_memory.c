#include "daemon/collect/bpf_memory.h"

#include <sys/mman.h>

#include "base/error.h"

int bpf_memory_map(const struct bpf_map *map, struct bpf_memory *ret_memory, GError **error) {
    size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);
    if (data == MAP_FAILED)
        return error_errno(error, "cannot map the BPF array %s", bpf_map__name(map));
    *ret_memory = (struct bpf_memory){data, size};
    return 0;
}

void bpf_memory_unmap(struct bpf_memory *memory) {
    if (memory->data)
        munmap(memory->data, memory->size);
    *memory = (struct bpf_memory){0};
}

static int ignore_record(void *context, void *data, size_t size) {
    (void)context, (void)data, (void)size;
    return 0;
}

struct ring_buffer *bpf_wakeup_ring_new(const struct bpf_map *map) {
    return ring_buffer__new(bpf_map__fd(map), ignore_record, NULL, NULL);
}
