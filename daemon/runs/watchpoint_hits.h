/* Takes in the watchpoint hits that a run's client has collected. They are untrusted, and concern only its own tasks.
 */
#pragma once

#include "daemon/collect/source.h"

enum {
    WATCHPOINT_HITS_MAX = 256 /* in one request */
};

/* Stores each hit of the list as a sample of the present moment. */
int watchpoint_hits_store(struct collector *collector, uint32_t run, json_object *hits, GError **error);
