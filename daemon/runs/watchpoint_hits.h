/* Stores the watchpoint hits that a run's client has collected. They are untrusted, so only those of the run's own
 * tasks are accepted. */
#pragma once

#include "daemon/collect/source.h"

enum {
    WATCHPOINT_HITS_MAX = 256 /* in one request */
};

/* Stores each hit of the list as a sample with the current time. */
int watchpoint_hits_store(struct collector *collector, uint32_t run, json_object *hits, GError **error);
