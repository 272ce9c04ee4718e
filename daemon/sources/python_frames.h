/* Captures Python's frames with each sample. The BPF program is loaded when the first Python process is sampled. */
#pragma once

#include "daemon/collect/source.h"

struct python_frames;

/* Sets the collector's `frame_capture`. */
struct python_frames *python_frames_new(struct collector *collector);
void python_frames_free(struct python_frames *frames);

/* Follows the requests so far. Returns the program to attach to the samplers, or -1 if no Python has run lately. */
int python_frames_maintain(struct python_frames *frames);

/* The frames that were captured with a sample, which the caller frees; may be empty. A CPU's samples must come in
 * order. */
struct span python_frames_take(struct python_frames *frames, uint32_t cpu, const struct perf_record *sample);
