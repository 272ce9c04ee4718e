/* One end of a remote conversation: frames over a pair of descriptors. docs/remote.md lists the messages. */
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
    MESSAGE_WEIGHT_MAX = 64 << 20
};

struct channel {
    int in_fd, out_fd;
    int log_fd;          /* the other end's stderr, which is drained meanwhile; or -1 */
    int64_t deadline_ns; /* of each wait */
    struct bytes received;
    char log[4096];                                 /* its end */
    uint64_t weight;                                /* of all that was received, as doc_weigh has it */
    struct running_stats sizes[MESSAGE_TYPE_COUNT]; /* of the frames in both directions */
    const int *stop_fd;                             /* a wait ends with -ECANCELED once this is readable; or NULL */
};

const char *message_type_name(enum message_type type);

/* The sizes of each type of message, to and from a map by the types' names. */
void message_sizes_describe(const struct running_stats sizes[MESSAGE_TYPE_COUNT], json_object *doc);
void message_sizes_merge(struct running_stats sizes[MESSAGE_TYPE_COUNT], json_object *doc);

/* Sends a map, adding its type and version. */
int channel_send(struct channel *channel, enum message_type type, json_object *message, GError **error);

/* Returns the type of the next message. -EPIPE if the other end has closed between two, -ETIMEDOUT at the deadline. */
int channel_receive(struct channel *channel, json_object **ret_message, GError **error);

/* Passes over what precedes the greeting, and checks the version in it. */
int channel_await_greeting(struct channel *channel, GError **error);

/* Takes in what the other end has logged, without waiting. */
void channel_read_log(struct channel *channel);
