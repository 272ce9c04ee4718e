/* Finds the binaries and the kernel of a perf recording on this host. A build id makes a match, and without one
 * the very file that was mapped, if it has not changed since. */
#pragma once

#include "elf/debug_dir.h"
#include "import/prescan.h"
#include "track/address_space.h"

struct matcher;

/* The arguments must outlive the result. */
struct matcher *matcher_new(const struct survey *survey, int64_t wall_offset_ns, struct binary_table *binaries,
                            struct debug_dir *debug_dir);
void matcher_free(struct matcher *matcher);

/* Puts a recorded mapping in an address space, together with its binary. */
void matcher_map(struct matcher *matcher, struct space *space, const struct perf_mapping *mapped, int64_t time_ns);

/* Whether the recorded kernel is the running one, at the same address. */
bool matcher_kernel_is_running(const struct matcher *matcher);
