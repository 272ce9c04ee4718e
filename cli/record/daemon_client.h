/* A run's connection to the daemon that records it: the store's own, or a private one that is started for it. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

enum {
    FREQ_MAX_HZ = 1000000 /* that --freq may ask for */
};

struct recorder;

/* Sends `begin`, a request of that type. From then on, the processes that this one starts belong to the run. */
int recorder_begin(const char *store, json_object *begin, struct recorder **ret_recorder, GError **error);

uint32_t recorder_run_id(const struct recorder *recorder);

/* Sends any other request about the run. */
int recorder_call(struct recorder *recorder, json_object *request, GError **error);

/* Disconnects, and waits for a private daemon that has nobody else to serve. */
void recorder_free(struct recorder *recorder);
DEFINE_AUTOPTR(recorder, recorder_free);
