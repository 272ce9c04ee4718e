/* Numbers the places of a runtime's frames as they are found, for a jit_table. Thread-safe. */
#pragma once

#include "symbols/jit_table.h"

struct place_writer;

struct place_writer *place_writer_new(void);
void place_writer_free(struct place_writer *writer);

/* A copy that lives as long as the writer. NULL for NULL, and once the writer is full. */
const char *place_writer_intern(struct place_writer *writer, const char *text);

/* The number of a place, from 1, whose strings must be interned. A writer that is half full leaves out the sites of new
 * places, and a full one returns 0. */
uint32_t place_writer_add(struct place_writer *writer, struct jit_place place);

/* Keeps the code of a site, if there is room. */
void place_writer_add_code(struct place_writer *writer, struct compiled_site site, struct span code);

/* Grows with each addition. */
size_t place_writer_size(struct place_writer *writer);

/* Appends the places and the code, each as items of a jit_table. */
void place_writer_encode(struct place_writer *writer, struct bytes *places, struct bytes *code);
