/* Runs calls that may block for ever, as on a hung mount, on helper threads. The caller decides how long to wait. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct offload;

/* Starts `run(data)`. The caller may use `data` again once offload_wait has returned true. */
struct offload *offload_start(void (*run)(void *data), void (*free_data)(void *data), void *data);

/* Returns whether the call has ended, within so long. */
bool offload_wait(struct offload *call, int64_t timeout_ns);

/* Frees the data, now or when the call ends. Accepts NULL. */
void offload_release(struct offload *call);

/* Closes a descriptor in the background, and sets it to -1. */
void offload_close(int *fd);
