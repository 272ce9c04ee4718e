/* The machine code around a sampled address. */
#pragma once

#include "base/bytes.h"

/* How many bytes are decoded on either side of the sampled address, if no instruction boundary is known. */
enum {
    ACCESS_CODE_REACH = 160
};

struct sampled_code {
    struct span code;
    size_t sampled_at;
    bool starts_whole; /* else `code` may begin in the middle of an instruction */
    uint8_t *shapes;   /* NULL, or a decode cache: a byte for each byte of `code`, initially zero */
};
