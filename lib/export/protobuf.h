/* Concatenated protobuf messages decode as one, with their repeated fields joined. So a large message is written as
 * many small ones. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/bytes.h"

static inline void protobuf_append(struct bytes *bytes, const ProtobufCMessage *message) {
    uint8_t *at = bytes_reserve(bytes, protobuf_c_message_get_packed_size(message));
    bytes->size += protobuf_c_message_pack(message, at);
}
