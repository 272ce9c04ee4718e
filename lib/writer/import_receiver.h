/* Takes an imported run into a store: first the bytes of its bundle, which are not looked at, and then the run's file,
 * which makes it visible. */
#pragma once

#include "store/run.h"
#include "writer/retention.h"

struct intake;

/* Reserves room for a bundle of `size` bytes. `description` is as the `import` request in docs/format.md has it.
 * The store and the retention must outlive the result. */
int intake_new(const struct store *store, struct retention *retention, json_object *description, uint32_t uid,
               uint64_t size, struct intake **ret_intake, GError **error);

/* Adds the next piece. Returns 1 after the last, when the run is in the store. */
int intake_append(struct intake *intake, struct span piece, GError **error);

uint32_t intake_run_id(const struct intake *intake);

/* Removes a bundle that is not complete. */
void intake_free(struct intake *intake);
DEFINE_AUTOPTR(intake, intake_free);

/* The run that a description is of, without an id; NULL if its times make no sense. */
struct run *intake_describe_run(json_object *description, uint32_t uid);
