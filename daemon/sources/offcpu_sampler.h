/* The stacks at which threads block. The scheduler's BPF program samples them under a rate limit, into perf rings of
 * their own, so that a storm of switches neither slows down nor crowds out anything else. */
#pragma once

#include "daemon/collect/source.h"

struct offcpu_sampler;

/* Opens a ring for each recorded CPU, and puts it in the BPF map `map_fd`. A CPU whose ring fails is skipped. */
struct offcpu_sampler *offcpu_sampler_new(struct collector *collector, int map_fd);

/* The caller has taken the streams out of the merge. */
void offcpu_sampler_free(struct offcpu_sampler *sampler);

/* The minimum mean time between two samples on a CPU. */
uint32_t offcpu_sampler_interval_ns(const struct cpu_state *cpu);
