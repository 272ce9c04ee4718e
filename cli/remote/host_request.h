/* One host's part in a remote command: asking it, and what came back. */
#pragma once

#include "cli/common/command.h"
#include "cli/remote/ssh_connection.h"

struct host_request {
    struct ssh_connection connection;
    struct answer *answer; /* a query's, once its head has come, with host and role in its rows; or a file's quality */
    bool streams;          /* rows are still to be taken, with host_request_next_row */
    json_object *batch;
    size_t taken;
    uint64_t row_count, row_limit; /* of a stream: taken so far, and the most that was asked for or else 0 */
    json_object *done;             /* the last message, once it has come */
    char *path;                    /* where its file goes */
};

/* Sends the command over a link that is open. */
int host_request_send_command(struct host_request *call, const struct options *options);

/* Runs the command over a link that was opened, as far as its end or the head of a stream. A failure is left in the
 * link. */
void host_request_make(struct host_request *call, const struct options *options);

/* A row that the caller puts; NULL at the end, or after a failure. */
json_object *host_request_next_row(struct host_request *call);

/* Goes to the end of a stream that has a limit, for its quality. */
void host_request_skip_rows(struct host_request *call);

void host_request_clear(struct host_request *call);
