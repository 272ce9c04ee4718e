/* Tracks the --results path across one iteration, so that only what the command wrote is read. */
#pragma once

#include "cli/record/daemon_client.h"

struct results_file;

/* Call before the command starts. `path` must outlive the object. */
struct results_file *results_file_new(const char *path);

/* Gives the iteration its `scores` and `results_note`, and a phase for each benchmark. -ESTALE if the command wrote
 * none. */
int results_file_attach(struct results_file *file, const char *store, struct daemon_client *client,
                        json_object *iteration);

void results_file_free(struct results_file *file);
DEFINE_AUTOPTR(results_file, results_file_free);
