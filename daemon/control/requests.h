/* What the control socket's requests do. docs/format.md lists them. */
#pragma once

#include "base/running_stats.h"
#include "daemon/control/manager.h"
#include "wire/remote_protocol.h"

enum {
    REQUEST_TYPE_COUNT = 13
};

/* What the requests of all connections share. */
struct desk {
    struct manager *manager;
    bool is_private; /* the daemon leaves with its last client */
    struct series request_sizes[REQUEST_TYPE_COUNT], reply_sizes, remote_sizes[MESSAGE_TYPE_COUNT];
};

/* What one connection has begun. */
struct caller {
    struct desk *desk;
    struct ucred peer;
    struct active_run *run;
    struct intake *intake;
    bool has_had_run;
};

/* Carries out a request that came in `size` bytes. Its reply is to wait for the archive for at most `ret_wait_ns`. */
int caller_request(struct caller *caller, json_object *request, size_t size, json_object *reply, int64_t *ret_wait_ns,
                   GError **error);

/* Cuts its run short, and drops its import. */
void caller_clear(struct caller *caller);
