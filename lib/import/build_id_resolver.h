/* Finds the binaries and the kernel of a perf recording on this host. A binary is matched by build id. Without one,
 * only the file that was mapped matches, and only if it is unchanged. */
#pragma once

#include "elf/debug_dir.h"
#include "import/prescan.h"
#include "track/address_space.h"

struct build_id_resolver;

/* The arguments must outlive the result. */
struct build_id_resolver *build_id_resolver_new(const struct prescan *prescan, int64_t wall_offset_ns,
                                                struct binary_table *binaries, struct debug_dir *debug_dir);
void build_id_resolver_free(struct build_id_resolver *resolver);

/* Puts a recorded mapping in an address space, together with its binary. */
void build_id_resolver_map(struct build_id_resolver *resolver, struct address_space *space,
                           const struct perf_mapping *mapped, int64_t time_ns);

/* Whether the recorded kernel is the running one, at the same address. */
bool build_id_resolver_kernel_is_running(const struct build_id_resolver *resolver);
