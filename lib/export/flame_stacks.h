/* The selection's distinct stacks, in the order in which a flame graph shows them. */
#pragma once

#include "export/profile_reader.h"

enum flame_kind {
    FLAME_TASK, /* a CPU, a process or a thread */
    FLAME_OWN,
    FLAME_LIBRARY,
    FLAME_KERNEL,
    FLAME_KIND_COUNT
};

/* Equal frames are equal pointers. */
struct flame_frame {
    const char *name, *module; /* as recorded, so not yet safe to print; a task has no module */
    enum flame_kind kind;
    bool is_inlined;
};

struct flame_stack {
    GPtrArray *frames; /* outermost first */
    int64_t samples, weight_ns;
    int64_t width; /* `samples` or `weight_ns` */
};

struct flame_stacks {
    struct profile_reader reader;
    bool counts_samples; /* else widths are nanoseconds */
    GArray *stacks;      /* sorted by frame names; a prefix comes before the longer stacks */
    GStringChunk *names;
    GHashTable *frames;
};

/* Takes --split, --weight and --no-inline from the request. */
int flame_stacks_read(const struct request *request, struct answer *answer, struct flame_stacks **ret_flames,
                      GError **error);

void flame_stacks_free(struct flame_stacks *flames);
DEFINE_AUTOPTR(flame_stacks, flame_stacks_free);
