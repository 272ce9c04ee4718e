/* Reads the few attributes that link a skeleton unit to its split unit. The daemon uses this in place of libdw, where a
 * crafted file can cost time and memory in proportion to its units times its abbreviations. */
#pragma once

#include "base/bytes.h"

struct unit_reader {
    struct span info, abbrev, str, line_str, str_offsets;
    uint64_t abbrev_read; /* bytes of `abbrev` read so far, which are limited */
};

struct unit_root {
    uint64_t id;                     /* 0 if it is neither a skeleton nor a split unit */
    const char *dwo_name, *comp_dir; /* may be NULL; no longer than a path */
};

/* Takes the next unit off `info`. False at the end. */
bool unit_reader_next(struct unit_reader *reader, struct unit_root *ret_root);

/* Whether any abbreviation has a dwo_name attribute. */
bool abbreviations_have_dwo_name(struct span abbrev);
