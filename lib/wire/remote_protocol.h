/* One end of the remote protocol: frames over a pair of descriptors. docs/internals/remote-protocol.md lists the
 * messages. */
#pragma once

#include "base/running_stats.h"
#include "wire/frame.h"

/* The server's first line. A login shell may have printed anything before it. */
#define CHANNEL_GREETING "\nringside serve "

enum message_type {
    MESSAGE_CLOCK,
    MESSAGE_COMMAND,
    MESSAGE_ANSWER,
    MESSAGE_ROWS,
    MESSAGE_DATA,
    MESSAGE_DONE,
    MESSAGE_TYPE_COUNT
};

enum {
    MESSAGE_BATCH_SIZE = FRAME_SIZE_MAX / 2, /* of rows or data, before compression */
    MESSAGE_SIZE_MAX = 4 << 20,              /* once decompressed */
    MESSAGE_MEMORY_MAX = 64 << 20
};

struct channel {
    int in_fd, out_fd;
    int log_fd;          /* the peer's stderr, drained during waits; or -1 */
    int64_t deadline_ns; /* of each wait */
    struct bytes received;
    char log[4096];                                 /* the tail of the peer's stderr */
    uint64_t weight;                                /* doc_estimate_memory of all that was received */
    struct running_stats sizes[MESSAGE_TYPE_COUNT]; /* of the frames in both directions */
    const int *stop_fd;                             /* a wait ends with -ECANCELED once this is readable; or NULL */
};

const char *message_type_name(enum message_type type);

/* Convert the size statistics to and from a map that is keyed by message type. */
void message_sizes_describe(const struct running_stats sizes[MESSAGE_TYPE_COUNT], json_object *doc);
void message_sizes_merge(struct running_stats sizes[MESSAGE_TYPE_COUNT], json_object *doc);

/* Sends a map, adding its type and version. */
int remote_send(struct channel *channel, enum message_type type, json_object *message, GError **error);

/* Receives a message and returns its type. -EPIPE if the peer closed between messages, -ETIMEDOUT at the deadline. */
int remote_receive(struct channel *channel, json_object **ret_message, GError **error);

/* Skips any output before the greeting, and checks the greeting's version. */
int remote_await_greeting(struct channel *channel, GError **error);

/* Appends the peer's pending stderr output to `log`, without blocking. */
void remote_read_log(struct channel *channel);
