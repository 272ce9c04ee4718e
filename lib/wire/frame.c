#include "wire/frame.h"

#include <endian.h>
#include <errno.h>
#include <unistd.h>

enum {
    READ_SIZE = 16384
};

void frame_encode(json_object *message, struct bytes *out) {
    size_t start = out->size;
    bytes_put(out, &(uint32_t){0}, FRAME_HEADER_SIZE);
    doc_encode(message, out);
    uint32_t length = htobe32((uint32_t)(out->size - start - FRAME_HEADER_SIZE));
    memcpy(out->data + start, &length, sizeof length);
}

int frame_take(struct bytes *received, json_object **ret_message) {
    struct span input = span_of(received->data, received->size);
    uint32_t length = 0;
    span_read(&input, &length, sizeof length);
    if (be32toh(length) > FRAME_SIZE_MAX)
        return -EMSGSIZE;
    struct span payload = span_take(&input, be32toh(length));
    if (input.failed)
        return 0;
    int r = doc_weigh(payload) > FRAME_WEIGHT_MAX ? -EMSGSIZE : doc_decode(&payload, ret_message);
    if (r < 0)
        return r;
    received->size = span_left(&input);
    memmove(received->data, input.at, received->size);
    return (int)(FRAME_HEADER_SIZE + be32toh(length));
}

int frame_read_more(int fd, struct bytes *received) {
    ssize_t size = TEMP_FAILURE_RETRY(read(fd, bytes_reserve(received, READ_SIZE), READ_SIZE));
    if (size < 0)
        return -errno;
    received->size += (size_t)size;
    return (int)size;
}
