/* Takes an imported run into a store: first the bytes of its bundle, which are not looked at, and then the run's file,
 * which makes it visible. */
#pragma once

#include "store/run.h"
#include "writer/retention.h"

struct import_receiver;

/* Reserves room for a bundle of `size` bytes. `description` is as the `import` request in docs/format.md has it.
 * The store and the retention must outlive the result. */
int import_receiver_new(const struct store *store, struct retention *retention, json_object *description, uint32_t uid,
                        uint64_t size, struct import_receiver **ret_receiver, GError **error);

/* Adds the next piece. Returns 1 after the last, when the run is in the store. */
int import_receiver_append(struct import_receiver *receiver, struct span piece, GError **error);

uint32_t import_receiver_run_id(const struct import_receiver *receiver);

/* Removes a bundle that is not complete. */
void import_receiver_free(struct import_receiver *receiver);
DEFINE_AUTOPTR(import_receiver, import_receiver_free);

/* The run that a description is of, without an id; NULL if its times make no sense. */
struct run *import_receiver_describe_run(json_object *description, uint32_t uid);
