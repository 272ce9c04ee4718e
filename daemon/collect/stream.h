/* Kernel records in time order. The collector merges all streams, so that each record is handled after all earlier
 * records of every CPU. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct stream {
    /* Handles the records up to `until_ns`, and returns the time of the next; INT64_MAX if there is none yet. */
    int64_t (*advance)(struct stream *stream, int64_t until_ns);

    /* Optional. Called after a merge, once its samples are stored. */
    void (*release)(struct stream *stream);
};

/* Handles the records of all streams up to `until_ns`. */
void streams_merge(const GPtrArray *streams, int64_t until_ns);
