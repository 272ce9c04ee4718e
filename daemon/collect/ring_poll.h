/* Calls back when any of many perf rings wakes its reader. The main loop gets one descriptor for them all, since it
 * polls each of its own every time that it sleeps. */
#pragma once

#include "perf/ring.h"

struct ring_watch;

struct ring_watch *ring_watch_new(void (*on_ready)(void *context), void *context);
void ring_watch_free(struct ring_watch *watch);

/* A ring is watched until it is freed. */
void ring_watch_add(struct ring_watch *watch, const struct perf_ring *ring);
