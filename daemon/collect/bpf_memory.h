/* The memory of a BPF array, mapped into the daemon. */
#pragma once

#include <bpf/libbpf.h>
#include <glib.h>

/* All zeros is no mapping. */
struct bpf_memory {
    void *data;
    size_t size;
};

int bpf_memory_map(const struct bpf_map *map, struct bpf_memory *ret_memory, GError **error);
void bpf_memory_unmap(struct bpf_memory *memory);

/* Maps a BPF ring whose records only wake the daemon. NULL on failure. */
struct ring_buffer *bpf_wakeup_ring_new(const struct bpf_map *map);
