/* Messages on a byte stream: a 32-bit big-endian length, then one CBOR map. */
#pragma once

#include "base/doc.h"

enum {
    WIRE_VERSION = 1,
    FRAME_HEADER_SIZE = 4,
    FRAME_SIZE_MAX = 256 << 10,
    FRAME_WEIGHT_MAX = 16 << 20
};

/* Appends a frame. */
void frame_encode(json_object *message, struct bytes *out);

/* Removes the first frame from `received`. Returns its size, or 0 if it is incomplete. -EMSGSIZE as soon as it is known
 * to exceed FRAME_SIZE_MAX or, once decoded, FRAME_MEMORY_MAX. -EBADMSG if it is not a map. */
int frame_take(struct bytes *received, json_object **ret_message);

/* Appends the result of one read of `fd`. Returns the number of bytes, which is 0 at the end of the stream. */
int frame_read_more(int fd, struct bytes *received);
