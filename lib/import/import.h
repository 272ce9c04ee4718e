/* Makes a bundle of a perf recording. */
#pragma once

#include "base/progress.h"
#include "elf/debug_dir.h"

/* Reads `fd`, which may be a pipe, and returns the descriptor of an unlinked file that holds the bundle. `description`
 * comes with the run's name and tags, and gets the other keys of an `import` request. `progress` may be NULL. */
int import_perf_data(int fd, struct debug_dir *debug_dir, bool is_for_shared_store, struct progress *progress,
                     json_object *description, GError **error);
