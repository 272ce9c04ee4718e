/* What a store holds, and how much of the disk each part takes. It is read from the folder once, and then kept up to
 * date by the retention, which decides what goes. */
#pragma once

#include "store/object.h"
#include "store/store.h"
#include "writer/pending_deletes.h"

/* A generation or a run. */
struct holding {
    uint64_t number, bytes;
    uint64_t bundle_bytes; /* of an imported run */
};

struct object {
    uint64_t last_generation; /* the newest generation of samples that refers to it */
    uint64_t bytes[OBJECT_PART_COUNT];
    unsigned writers;
};

struct stock {
    const struct store *store;
    struct idset *shards;
    uint64_t last_generation;
    uint32_t last_run;

    GArray *generations[RING_COUNT]; /* holdings, oldest first */
    GArray *runs;                    /* holdings, oldest first */
    GHashTable *objects;             /* key to struct object */
    struct leftovers leftovers;

    uint64_t ring_bytes[RING_COUNT], object_bytes, run_bytes, run_index_bytes, bundle_bytes, other_bytes;
};

/* Deletes nothing but half-written objects and imports. */
void stock_take(struct stock *stock, const struct store *store);
void stock_clear(struct stock *stock);

uint64_t stock_bytes(const struct stock *stock);

void stock_add_segment_bytes(struct stock *stock, enum ring_kind ring, uint64_t generation, uint64_t bytes);

/* The object with a key, which is added if it is new. */
struct object *stock_object(struct stock *stock, const char *key);

/* Deletes a file, or else counts it among the leftovers. Takes over `name`. */
void stock_delete(struct stock *stock, char *name);

/* The file that lists the objects to which a generation of samples refers. */
char *stock_references_name(uint64_t generation);

static inline struct holding *holding_at(GArray *holdings, unsigned index) {
    return &g_array_index(holdings, struct holding, index);
}

/* The holding with a number, which is added if it is new. */
struct holding *holding_for(GArray *holdings, uint64_t number);
