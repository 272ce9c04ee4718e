// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Counts each task's block requests by device and operation. The daemon takes the counts away. */
#include "task_id.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct gendisk {
    char disk_name[32];
} KERNEL_TYPE;

struct block_device {
    struct gendisk *bd_disk;
} KERNEL_TYPE;

struct bvec_iter {
    unsigned int bi_size;
} KERNEL_TYPE;

struct bio {
    struct block_device *bi_bdev;
    unsigned int bi_opf;
    struct bvec_iter bi_iter;
} KERNEL_TYPE;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, DISK_KEYS_MAX);
    __type(key, struct disk_key);
    __type(value, struct disk_use);
} uses SEC(".maps");

bool has_uses = false;

/* The kernel's operations begin like ours. It sends a flush as an empty write. */
SEC("tp_btf/block_bio_queue")
int ringside_bio(__u64 *arguments) {
    struct bio *bio = (void *)arguments[0];
    __u32 operation = bio->bi_opf & 0xff, size = bio->bi_iter.bi_size;
    struct disk_key key = {id_of(bpf_get_current_task_btf()),
                           operation > BIO_OTHER ? BIO_OTHER
                           : size                ? operation
                                                 : BIO_FLUSH,
                           {0}};
    bpf_probe_read_kernel_str(key.device, sizeof key.device, bio->bi_bdev->bd_disk->disk_name);
    __u64 now_ns = bpf_ktime_get_ns();
    struct disk_use *use = bpf_map_lookup_elem(&uses, &key), first = {1, size, now_ns, now_ns};
    if (!use) {
        bpf_map_update_elem(&uses, &key, &first, BPF_NOEXIST);
        has_uses = true;
        return 0;
    }
    use->requests++;
    use->bytes += size;
    use->last_ns = now_ns;
    return 0;
}
