/* A counter of the calling thread on any CPU. On a hybrid host, it has an event for each core type. */
#pragma once

#include "base/autoptr.h"
#include "perf/event.h"

struct thread_counter;

int thread_counter_open(const struct perf_event_attr *attr, struct thread_counter **ret_counter);
int thread_counter_read(const struct thread_counter *counter, struct counter_value *ret_value);
void thread_counter_free(struct thread_counter *counter);
DEFINE_AUTOPTR(thread_counter, thread_counter_free);
