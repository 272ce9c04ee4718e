/* Records from the kernel that are in time order. The collector merges all streams, so that each record is handled
 * knowing all that happened before it on every core. */
#pragma once

#include <stdint.h>

struct stream {
    /* Handles the records up to `until_ns`, and returns the time of the next; INT64_MAX if there is none yet. */
    int64_t (*advance)(struct stream *stream, int64_t until_ns);
};
