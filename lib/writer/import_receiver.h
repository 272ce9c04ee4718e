/* Receives an imported run into a store. The bundle is written first, unparsed, and then the run's file, which makes
 * the run visible. */
#pragma once

#include "store/run.h"
#include "writer/retention.h"

struct import_receiver;

/* Reserves room for a bundle of `size` bytes. `description` is that of the `import` request in
 * docs/internals/format.md. The store and the retention must outlive the result. */
int import_receiver_new(const struct store *store, struct retention *retention, json_object *description, uint32_t uid,
                        uint64_t size, struct import_receiver **ret_receiver, GError **error);

/* Appends the next chunk. Returns 1 after the last, when the run is in the store. */
int import_receiver_append(struct import_receiver *receiver, struct span chunk, GError **error);

uint32_t import_receiver_run_id(const struct import_receiver *receiver);

/* Removes a bundle that is not complete. */
void import_receiver_free(struct import_receiver *receiver);
DEFINE_AUTOPTR(import_receiver, import_receiver_free);

/* Builds a run, without an id, from a description. NULL if the times are invalid. */
struct run *import_receiver_describe_run(json_object *description, uint32_t uid);
