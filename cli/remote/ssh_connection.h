/* The connection to one host: the system's ssh, with `ringside serve` at its far end. */
#pragma once

#include "cli/common/command.h"
#include "cli/remote/hosts.h"
#include "wire/remote_protocol.h"

struct ssh_connection {
    const struct host *host;
    struct channel channel;
    GPid ssh; /* 0 once it has been waited for */
    int64_t timeout_ns;
    const int *stop_fd; /* for the channel */
    bool has_greeted;
    json_object *clock_reply;         /* the server's reply on its clock; NULL until then */
    int64_t offset_ns, round_trip_ns; /* its wall clock less ours, to within half of that round trip */
    GError *failure;
};

/* Checks the flags that say how to reach hosts. */
int ssh_connection_check_flags(const struct options *options, GError **error);

/* Whether ssh may prompt at the terminal. */
bool ssh_connection_may_prompt(const struct options *options, unsigned host_count);

/* Connects, and measures the clock offset. Open, send and receive store an error in `failure`; once that is set, send
 * and receive only return it. */
int ssh_connection_open(struct ssh_connection *connection, const struct options *options, bool may_prompt);
int ssh_connection_send(struct ssh_connection *connection, enum message_type type, json_object *message);

/* Returns the message's type. A message that reports the command's failure is an error. */
int ssh_connection_receive(struct ssh_connection *connection, json_object **ret_message);

/* The clock offset, if it is large and certain enough to correct times by; else 0. */
int64_t ssh_connection_correction_ns(const struct ssh_connection *connection);

/* Ends ssh. The failure and the clock measurements stay valid. */
void ssh_connection_close(struct ssh_connection *connection);
