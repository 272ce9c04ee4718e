/* Recording without the right to watch whole CPUs: each ring gets the events of the runs' own process trees, which
 * children inherit. Events cannot be changed in the children, so the sample rate is that of the first run. */
#pragma once

#include "base/idset.h"
#include "perf/ring.h"

struct tree {
    uint64_t freq_hz;
    bool user_only;                             /* the kernel's code may not be sampled */
    size_t task_ring, switch_ring, sample_ring; /* sizes that fit the user's allowance of locked memory */
    uint64_t allowance;                         /* for each core */
    GPtrArray *rings;                           /* the sources' */
    struct idset *roots;
};

#define TREE_BINARY_RING ((size_t)16 << 10)

/* Fails if this process may not even record itself. */
int tree_probe(GError **error);

struct tree *tree_new(uint64_t freq_hz);
void tree_free(struct tree *tree);

/* Forgets the rings and halves their sizes, since the user's other recorders share the allowance. False at the least.
 */
bool tree_shrink(struct tree *tree);

/* As perf_ring_open. The ring must live until the tree is freed or shrunk. */
int tree_open_ring(struct tree *tree, struct perf_event_attr attr, uint32_t cpu, size_t size, size_t wake_bytes,
                   struct perf_ring **ret_ring, GError **error);

/* Records a process, and those that it starts from now on. */
int tree_follow(struct tree *tree, uint32_t pid, GError **error);
