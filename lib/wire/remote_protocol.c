#include "wire/remote_protocol.h"

#include <poll.h>
#include <unistd.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"

enum {
    COMPRESS_FROM_BYTES = 1024,
    PREAMBLE_MAX = 64 << 10,
    ZSTD_LEVEL = 3
};

const char *message_type_name(enum message_type type) {
    return (const char *const[MESSAGE_TYPE_COUNT]){"clock", "command", "answer", "rows", "data", "done"}[type];
}

void message_sizes_describe(const struct running_stats sizes[MESSAGE_TYPE_COUNT], json_object *doc) {
    for (enum message_type type = 0; type < MESSAGE_TYPE_COUNT; type++)
        running_stats_describe_whole(sizes[type], doc_add_map(doc, message_type_name(type)));
}

void message_sizes_merge(struct running_stats sizes[MESSAGE_TYPE_COUNT], json_object *doc) {
    for (enum message_type type = 0; type < MESSAGE_TYPE_COUNT; type++)
        running_stats_merge(&sizes[type], running_stats_from(doc_get(doc, message_type_name(type))));
}

static json_object *compress_message(const struct bytes *encoded) {
    size_t capacity = ZSTD_compressBound(encoded->size);
    g_autofree char *compressed = g_malloc(capacity);
    size_t size = ZSTD_compress(compressed, capacity, encoded->data, encoded->size, ZSTD_LEVEL);
    json_object *wrapper = json_object_new_object();
    doc_set(wrapper, "zstd", json_object_new_string_len(compressed, ZSTD_isError(size) ? 0 : (int)size));
    return wrapper;
}

int remote_send(struct channel *channel, enum message_type type, json_object *message, GError **error) {
    doc_set_string(message, "type", message_type_name(type));
    doc_set_int(message, "version", WIRE_VERSION);
    auto_bytes struct bytes encoded = {0};
    auto_bytes struct bytes frame = {0};
    doc_encode(message, &encoded);
    bool compresses =
        encoded.size >= COMPRESS_FROM_BYTES && (type == MESSAGE_ANSWER || type == MESSAGE_ROWS || type == MESSAGE_DONE);
    g_autoptr(json_object) sent = compresses ? compress_message(&encoded) : json_object_get(message);
    frame_encode(sent, &frame);
    if (encoded.size > MESSAGE_SIZE_MAX || frame.size > FRAME_SIZE_MAX)
        return error_set(error, EMSGSIZE, "a message of type '%s' is too large to send", message_type_name(type));
    running_stats_add(&channel->sizes[type], frame.size);
    int r = fd_write_all(channel->out_fd, frame.data, frame.size);
    return r < 0 ? error_set(error, EPIPE, "the other end went away") : 0;
}

void remote_read_log(struct channel *channel) {
    char more[sizeof channel->log / 2];
    for (int reads = 0; reads < 64 && poll(&(struct pollfd){channel->log_fd, POLLIN}, 1, 0) > 0; reads++) {
        ssize_t size = read(channel->log_fd, more, sizeof more - 1);
        if (size <= 0) {
            fd_close(&channel->log_fd);
            return;
        }
        more[size] = '\0';
        size_t length = strlen(channel->log), kept = MIN(length, sizeof channel->log - sizeof more);
        memmove(channel->log, channel->log + length - kept, kept + 1);
        g_strlcat(channel->log, more, sizeof channel->log);
    }
}

static int read_more(struct channel *channel, GError **error) {
    for (int64_t left_ns; (left_ns = channel->deadline_ns - clock_now_ns()) > 0;) {
        struct pollfd watched[] = {
            {channel->in_fd, POLLIN}, {channel->log_fd, POLLIN}, {channel->stop_fd ? *channel->stop_fd : -1, POLLIN}};
        poll(watched, G_N_ELEMENTS(watched), (int)MIN(left_ns / NS_PER_MS + 1, INT_MAX));
        if (watched[2].revents)
            return error_set(error, ECANCELED, "the wait was cancelled");
        if (watched[1].revents)
            remote_read_log(channel);
        if (watched[0].revents)
            return frame_read_more(channel->in_fd, &channel->received) > 0
                       ? 0
                       : error_set(error, EPIPE, "the other end went away");
    }
    return error_set(error, ETIMEDOUT, "no answer came in time");
}

static int decompress_message(struct channel *channel, json_object *compressed, json_object **ret_message) {
    const char *bytes = json_object_get_string(compressed);
    size_t size = (size_t)json_object_get_string_len(compressed);
    unsigned long long raw_size = ZSTD_getFrameContentSize(bytes, size);
    if (raw_size > MESSAGE_SIZE_MAX)
        return raw_size == ZSTD_CONTENTSIZE_ERROR ? -EBADMSG : -EMSGSIZE;
    g_autofree uint8_t *raw = g_malloc(raw_size + 1);
    if (ZSTD_decompress(raw, raw_size, bytes, size) != raw_size)
        return -EBADMSG;
    struct span encoded = span_of(raw, raw_size);
    uint64_t weight = doc_weigh(encoded);
    channel->weight += weight;
    return weight > MESSAGE_MEMORY_MAX ? -EMSGSIZE : doc_decode(&encoded, ret_message);
}

int remote_receive(struct channel *channel, json_object **ret_message, GError **error) {
    g_autoptr(json_object) frame = NULL, decompressed = NULL;
    int size;
    while ((size = frame_take(&channel->received, &frame)) == 0) {
        int r = read_more(channel, error);
        if (r == -EPIPE && channel->received.size)
            return error_prefix(error, -EBADMSG, "a message was cut short: ");
        if (r != 0)
            return r;
    }
    int r = size > 0 && doc_string(frame, "zstd") ? decompress_message(channel, doc_get(frame, "zstd"), &decompressed)
                                                  : MIN(size, 0);
    if (r != 0)
        return error_set(error, EBADMSG, "a message is %s",
                         r == -EMSGSIZE ? "too large" : "not CBOR of the kind that ringside speaks");
    json_object *message = decompressed ?: frame;
    if (doc_int(message, "version") > WIRE_VERSION)
        return error_set(error, EPROTO, "the two ends are of different versions; upgrade the older ringside");
    auto_bytes struct bytes encoded = {0};
    doc_encode(frame, &encoded);
    channel->weight += doc_weigh(span_of(encoded.data, encoded.size));
    for (enum message_type type = 0; type < MESSAGE_TYPE_COUNT; type++) {
        if (!doc_is(message, "type", message_type_name(type)))
            continue;
        running_stats_add(&channel->sizes[type], (uint64_t)size);
        *ret_message = json_object_get(message);
        return (int)type;
    }
    return error_set(error, EPROTO, "a message is of an unknown type");
}

int remote_await_greeting(struct channel *channel, GError **error) {
    struct bytes *received = &channel->received;
    for (;;) {
        const uint8_t *start =
            received->size ? memmem(received->data, received->size, CHANNEL_GREETING, strlen(CHANNEL_GREETING)) : NULL;
        const uint8_t *number = start ? start + strlen(CHANNEL_GREETING) : NULL;
        const uint8_t *end = number ? memchr(number, '\n', received->size - (size_t)(number - received->data)) : NULL;
        if (end) {
            g_autofree char *version = g_strndup((const char *)number, (size_t)MIN(end - number, 20));
            received->size -= (size_t)(end + 1 - received->data);
            memmove(received->data, end + 1, received->size);
            return g_ascii_strtoll(version, NULL, 10) == WIRE_VERSION
                       ? 0
                       : error_set(error, EPROTO,
                                   "its ringside speaks version %s of the protocol, and this one %d; upgrade the older",
                                   version, WIRE_VERSION);
        }
        if (received->size > PREAMBLE_MAX)
            return error_set(error, EBADMSG,
                             "it printed 64 KiB, but not ringside's greeting; see its shell's start-up files");
        int r = read_more(channel, error);
        if (r != 0)
            return r;
    }
}
