/* A thread that keeps fetching snapshots of this host or another, so that the view never waits for one. */
#pragma once

#include "cli/remote/host_request.h"
#include "query/profile/top.h"

struct live_feed {
    const struct host *host; /* NULL for this one */
    const struct options *options;
    int update_fd, stop_fd; /* eventfds: the thread writes the first, and ends once the second is readable */

    GMutex mutex;          /* guards the next four */
    json_object *snapshot; /* the latest; NULL before the first, and after a failure */
    int64_t taken_ns;
    GError *failure;
    bool has_answered;

    /* Private to the thread. */
    GThread *thread;
    struct host_request request;
    struct top_cache *names;
    bool is_connected, has_asked;
};

/* Connects before the thread starts, while ssh may still prompt at the terminal. */
void live_feed_connect(struct live_feed *feed, bool may_prompt);

void live_feed_start(struct live_feed *feed);

/* Waits for the thread, and frees what the feed holds. */
void live_feed_clear(struct live_feed *feed);
