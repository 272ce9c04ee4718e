/* A file that a client makes from the rings, and that the store's writer stores without parsing it. */
#pragma once

#include "store/rollup_files.h"

enum derived_kind {
    DERIVED_SUMMARY,
    DERIVED_BUNDLE,
    DERIVED_ROLLUPS
};

struct derived_file {
    enum derived_kind kind;
    uint32_t run;               /* of a summary or a bundle */
    struct rollup_file rollups; /* else */
};

static inline char *derived_file_name(struct derived_file file) {
    return file.kind == DERIVED_SUMMARY  ? store_summary_name(file.run)
           : file.kind == DERIVED_BUNDLE ? store_bundle_name(file.run)
                                         : rollup_file_name(file.rollups);
}
