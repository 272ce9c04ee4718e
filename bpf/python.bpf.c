// SPDX-License-Identifier: MIT OR GPL-2.0-only

/* Reads a Python thread's frames as it is sampled. They are on the heap, and change within microseconds. */
#include "python.h"
#include "kernel.bpf.h"
#include "shared.h"
#include "task_id.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

enum {
    THREADS_MAX = 256,
    FRAME_BYTES = 80,
    WINDOW_BYTES = 1024,
    PAGE_BYTES = 4096,
    OWNED_BY_C_STACK = 3,
    END_OF_C_FRAME = 1, /* in place of a frame */
    KEEP_SAMPLE = 1
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 4096);
    __type(key, __u32);
    __type(value, struct python_layout);
} layouts SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} captures SEC(".maps");

/* Where a walk has got to. */
struct walk {
    struct python_layout layout;
    __u64 interpreter, thread, frame, c_frame;
    __u64 previous; /* where the last frame leads */
    __u64 window_start, window_end;
    __u8 copy[PYTHON_STRUCT_BYTES + sizeof(__u64)];
    __u8 window[WINDOW_BYTES + PYTHON_STRUCT_BYTES + sizeof(__u64)];
    struct python_capture capture;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct walk);
} walks SEC(".maps");

static __always_inline struct walk *this_walk(void) {
    __u32 zero = 0;
    return bpf_map_lookup_elem(&walks, &zero);
}

static __always_inline __u64 word_at(__u64 address) {
    __u64 word;
    bpf_probe_read_user(&word, sizeof word, (void *)address);
    return word;
}

static __always_inline __u64 field(const __u8 *copy, __u8 offset) {
    return *(const __u64 *)&copy[offset & ~7];
}

/* A read costs more than its bytes, and callers' frames usually lie just below, so this copies those too. */
static __always_inline const __u8 *read_frame(struct walk *walk, __u64 frame) {
    if (frame < walk->window_start || frame + FRAME_BYTES > walk->window_end) {
        __u64 below = frame % PAGE_BYTES;
        if (below > WINDOW_BYTES - FRAME_BYTES)
            below = WINDOW_BYTES - FRAME_BYTES;
        walk->window_start = frame - below;
        walk->window_end = 0;
        if (bpf_probe_read_user(walk->window, below + FRAME_BYTES, (void *)walk->window_start) < 0)
            return 0;
        walk->window_end = frame + FRAME_BYTES;
    }
    return &walk->window[(frame - walk->window_start) & (WINDOW_BYTES - 8)];
}

/* The steps are global functions, so that the verifier checks each only once. They return whether the walk goes on. */

/* A thread state's id is pthread_self, which on x86-64 is the thread pointer. */
__noinline int ringside_next_thread(__u64 thread_pointer) {
    struct walk *walk = this_walk();
    if (!walk || (!walk->thread && !walk->interpreter))
        return false;
    if (!walk->thread) {
        walk->thread = word_at(walk->interpreter + walk->layout.interpreter_threads);
        walk->interpreter = word_at(walk->interpreter + walk->layout.interpreter_next);
        return true;
    }
    bpf_probe_read_user(walk->copy, PYTHON_STRUCT_BYTES, (void *)walk->thread);
    walk->thread = field(walk->copy, walk->layout.thread_next);
    if (field(walk->copy, walk->layout.thread_id) != thread_pointer)
        return true;
    walk->frame = walk->c_frame = field(walk->copy, walk->layout.thread_frame);
    if (walk->layout.has_c_frames)
        walk->frame = word_at(walk->c_frame + walk->layout.c_frame_current);
    return !walk->frame;
}

/* Each native call of the interpreter has a _PyCFrame up to 3.12. Its frames must lead to those of the one before. */
static __always_inline void leave_c_frame(struct walk *walk, struct python_frame *ret_captured) {
    __u64 c_frame = walk->c_frame;
    walk->c_frame = word_at(c_frame + walk->layout.c_frame_previous);
    walk->frame = word_at(walk->c_frame + walk->layout.c_frame_current);
    *ret_captured =
        (struct python_frame){c_frame, walk->frame == walk->previous ? PYTHON_ENTRY : PYTHON_STALE_ENTRY, 0};
}

/* Python 3.11 marks the first frame of each native call of the interpreter. Later versions put a frame of their own on
 * the native stack. */
__noinline int ringside_next_frame(__u32 index) {
    struct walk *walk = this_walk();
    if (!walk || index >= PYTHON_FRAMES_MAX)
        return false;
    const struct python_layout *layout = &walk->layout;
    struct python_frame *captured = &walk->capture.frames[index];
    __u64 frame = walk->frame;
    const __u8 *copy = frame == END_OF_C_FRAME ? 0 : read_frame(walk, frame);
    if (!copy) {
        walk->previous = frame == END_OF_C_FRAME ? walk->previous : END_OF_C_FRAME;
        if (layout->has_c_frames)
            leave_c_frame(walk, captured);
        return layout->has_c_frames;
    }
    __u8 mark = copy[layout->frame_mark];
    __u64 code = field(copy, layout->frame_code);
    walk->frame = walk->previous = field(copy, layout->frame_previous);
    if (!walk->frame || (layout->marks_entries && mark))
        walk->frame = END_OF_C_FRAME;
    if (!layout->marks_entries && mark == OWNED_BY_C_STACK) {
        *captured = (struct python_frame){frame, PYTHON_ENTRY, 0};
        if (layout->has_c_frames)
            leave_c_frame(walk, captured);
        return true;
    }
    __u32 position = (__u32)(field(copy, layout->frame_instruction) - code);
    if (index > 0 && captured[-1].address == code) { /* recursion */
        *captured = (struct python_frame){code, position, captured[-1].fingerprint};
        return true;
    }
    bpf_probe_read_user(walk->copy, (layout->code_lines & ~7) + sizeof(__u64), (void *)code);
    __u64 name_head[2],
        fields[] = {field(walk->copy, layout->code_name), field(walk->copy, layout->code_file),
                    field(walk->copy, layout->code_lines), *(const __u32 *)&walk->copy[layout->code_first_line & ~3]};
    bpf_probe_read_user(name_head, sizeof name_head, (void *)(fields[0] + layout->string_length));
    *captured = (struct python_frame){code, position, python_fingerprint(fields, name_head)};
    return true;
}

SEC("perf_event")
int ringside_python(void *context) {
    (void)context;
    struct task_struct *current = bpf_get_current_task_btf();
    __u32 pid = id_of(current->group_leader);
    const struct python_layout *layout = bpf_map_lookup_elem(&layouts, &pid);
    struct walk *walk = layout ? this_walk() : 0;
    if (!walk)
        return KEEP_SAMPLE;
    walk->capture.time_ns = bpf_ktime_get_ns();
    walk->capture.cpu = bpf_get_smp_processor_id();
    walk->capture.pid = pid;
    walk->layout = *layout;
    walk->interpreter = word_at(layout->interpreters);
    walk->thread = walk->frame = walk->window_end = 0;
    __u64 thread_pointer = task_thread_pointer(current);
    for (int i = 0; i < THREADS_MAX && ringside_next_thread(thread_pointer); i++) {
    }
    __u32 count = 0;
    while (count < PYTHON_FRAMES_MAX && walk->frame && ringside_next_frame(count))
        count++;
    bpf_ringbuf_output(&captures, &walk->capture,
                       __builtin_offsetof(struct python_capture, frames) + count * sizeof(struct python_frame),
                       BPF_RB_NO_WAKEUP);
    return KEEP_SAMPLE;
}
