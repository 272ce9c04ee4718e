/* Copies what queries need of sampled binaries into the store, on a thread of its own, so that a large or slow file
 * never holds up the draining of the rings. All calls come from one other thread. */
#pragma once

#include "store/retention.h"
#include "track/binary.h"

struct archiver;

/* The store and the retention must outlive it. */
struct archiver *archiver_new(const struct store *store, struct retention *retention);

/* Finishes what has been asked for. */
void archiver_free(struct archiver *archiver);

/* Each archives an object, unless the store has it. */
void archiver_add_binary(struct archiver *archiver, const struct binary *binary);
void archiver_add_kernel(struct archiver *archiver, const char *key);

/* While it is holding, large jobs wait, so as not to disturb a run. */
void archiver_hold(struct archiver *archiver, bool hold);

/* Whether everything that is not being held is in the store, or has failed. */
bool archiver_is_idle(struct archiver *archiver);
