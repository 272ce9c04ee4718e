/* The time between a CPU's samples. */
#pragma once

#include <stdint.h>

/* Periods spread over this share of their length. */
#define SAMPLE_PERIOD_SPREAD 0.04

/* A period near that of `rate_hz` that avoids lockstep with other CPUs and with periodic work. Work at exactly that
 * rate, or with a round rate or period, has been sampled in all its phases after 200 samples. */
double sample_period_ns(uint64_t rate_hz, uint32_t cpu);
