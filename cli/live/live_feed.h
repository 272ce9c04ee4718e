/* A thread that keeps fetching snapshots of this host or another, so that the view never waits for one. */
#pragma once

#include "cli/remote/host_request.h"
#include "query/profile/top.h"

struct live_feed {
    const struct host *host; /* NULL for this one */
    const struct options *options;
    int news_fd, stop_fd; /* event descriptors: it writes the first, and ends once the second is readable */

    GMutex mutex;          /* guards the next four */
    json_object *snapshot; /* the latest; NULL before the first, and after a failure */
    int64_t taken_ns;
    GError *failure;
    bool has_answered;

    /* Its own. */
    GThread *thread;
    struct host_request call;
    struct top_names *names;
    bool is_connected, has_asked;
};

/* Logs in to its host ahead of the thread, while ssh may still ask at the terminal. */
void live_feed_connect(struct live_feed *feed, bool may_prompt);

void live_feed_start(struct live_feed *feed);

/* Waits for the thread, and frees what the feed holds. */
void live_feed_clear(struct live_feed *feed);
