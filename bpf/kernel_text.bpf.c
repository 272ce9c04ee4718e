// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Reads the kernel's text for the daemon, which runs this program directly. Unlike /proc/kcore, that needs no
 * CAP_SYS_RAWIO. */
#include "kernel.bpf.h"
#include "shared.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u8 text[KERNEL_TEXT_BYTES];

SEC("raw_tp/unattached")
int ringside_text(struct bpf_raw_tracepoint_args *context) {
    return bpf_probe_read_kernel(text, sizeof text, (const void *)context->args[0]) == 0;
}
