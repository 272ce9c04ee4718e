/* Adds the frames of Java and Python to a sample's native ones. */
#pragma once

#include "track/stack_builder.h"
#include "unwind/cfi.h"
#include "x86/memory_access.h"

/* The JIT of a task's process, which is watched from the first call on. */
struct jit *sample_jit(const struct sample_context *context, const struct sampled_task *task);

/* Whether generated code may be a JVM's, so that sample_runtime_step can unwind it. */
bool sample_runtime_unwinds(const struct stack_builder *builder);

/* A code_place's `step`, for a struct stack_builder. */
enum cfi_step sample_runtime_step(void *pointer, struct thread_state *state, bool is_call, unsigned *depth);

/* Completes a stack that has been unwound: replaces the frames of Python's interpreter by those in `capture`, or asks
 * for captures. */
void sample_runtime_finish(struct stack_builder *builder, struct span capture);

/* The place of the Java field that the sampled code accesses; or 0. */
uint32_t sample_runtime_field(const struct stack_builder *builder, const struct thread_state *state,
                              const struct memory_access *access);
