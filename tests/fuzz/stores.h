/* What the targets "saved" and "store" share. The input of both is a saved file, and then a byte that chooses a query,
 * which from 128 up is of the first run. */
#pragma once

#include "fuzz.h"

/* As fuzz_file, with the checksums of all blocks made right, as a hostile file's would be. */
int fuzz_resealed_file(const uint8_t *data, size_t size);

void fuzz_query(const char *store, uint8_t choice);
