/* The stacks at which threads block. The scheduler's BPF program samples them under a rate limit, into perf rings of
 * their own, so that a storm of switches neither slows down nor crowds out anything else. */
#pragma once

#include "daemon/collect/source.h"

struct wait_stacks;

/* Opens a ring for each recorded core, and puts it in the BPF map `map_fd`. A core whose ring fails goes without. */
struct wait_stacks *wait_stacks_new(struct collector *collector, int map_fd);

/* The caller has taken the streams out of the merge. */
void wait_stacks_free(struct wait_stacks *stacks);

/* The least mean time between two samples on a core. */
uint32_t wait_stacks_interval_ns(const struct core *core);
