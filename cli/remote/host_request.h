/* A command sent to one host, and its reply. */
#pragma once

#include "cli/common/command.h"
#include "cli/remote/ssh_connection.h"

struct host_request {
    struct ssh_connection connection;
    struct answer *answer; /* a query's answer, with host and role in its rows; or a file's quality */
    bool streams;          /* rows are still to be taken, with host_request_next_row */
    json_object *batch;
    size_t batch_index;
    uint64_t row_count, row_limit; /* of a stream: rows read so far, and the limit or 0 */
    json_object *done;             /* the last message, once it has come */
    char *path;                    /* where its file goes */
};

/* Sends the command over an open connection. */
int host_request_send_command(struct host_request *request, const struct options *options);

/* Runs the command to its end, or to the head of a stream. A failure is left in `connection.failure`. */
void host_request_run(struct host_request *request, const struct options *options);

/* The next row, which the caller releases; NULL at the end, or after a failure. */
json_object *host_request_next_row(struct host_request *request);

/* Reads a limited stream to its end, where its quality is sent. */
void host_request_skip_rows(struct host_request *request);

void host_request_clear(struct host_request *request);
