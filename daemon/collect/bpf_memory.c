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
