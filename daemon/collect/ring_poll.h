/* Calls back when any of many perf rings wakes its reader. The main loop gets one epoll descriptor for them all, since
 * it polls each of its descriptors every time that it sleeps. */
#pragma once

#include "perf/ring.h"

struct ring_poll;

struct ring_poll *ring_poll_new(void (*on_ready)(void *context), void *context);
void ring_poll_free(struct ring_poll *poller);

/* A ring is watched until it is freed. */
void ring_poll_add(struct ring_poll *poller, const struct perf_ring *ring);
