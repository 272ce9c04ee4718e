/* Turns frames and addresses into names, from the store's archive alone. One thread at a time may use it. */
#pragma once

#include "query/answer.h"
#include "store/store.h"

/* A place in the code. Its strings are interned, so that equal names are equal pointers. */
struct site {
    const char *function; /* "MODULE+0xOFFSET" unless `named` */
    const char *module;   /* the last part of its path */
    bool named;
};

struct namer;

/* Says in the answer's notes why names are missing. Both arguments must outlive it. */
struct namer *namer_new(const struct store *store, struct answer *answer);
void namer_free(struct namer *namer);
DEFINE_AUTOPTR(namer, namer_free);

/* The site of a frame, which lives as long as the namer. A frame without a module is one whose stack was lost. */
const struct site *namer_site(struct namer *namer, struct frame frame);

/* The variable that holds an address in a region, and how far into it the address is; or NULL. */
const char *namer_variable(struct namer *namer, const struct region *region, uint64_t address, uint64_t *ret_offset);
