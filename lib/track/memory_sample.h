/* The access of a sample that a PMU took of a memory operation. */
#pragma once

#include "track/sample_context.h"

/* What perf's data_src says, as access flags; 0 if the operation was neither a load nor a store. */
uint32_t memory_sample_flags(const struct perf_sample *sample);

/* Adds the access, if there was one, after the sample that sample_store has just added. */
void memory_sample_store_access(const struct sample_context *context, const struct sampled_task *task,
                                const struct perf_record *raw, struct ring_writer *ring);
