/* SPDX-License-Identifier: MIT OR GPL-2.0-only */

/* What python.bpf.c and the daemon share. */
#pragma once

#include <linux/types.h>

enum {
    PYTHON_FRAMES_MAX = 160,
    PYTHON_STRUCT_BYTES = 256
};

/* One process's CPython. All but the first are offsets in its structures. */
struct python_layout {
    __u64 interpreters; /* the address of the head of their list */
    __u16 interpreter_next, interpreter_threads;
    __u8 thread_next, thread_id, thread_frame;
    __u8 has_c_frames; /* `thread_frame` leads to a _PyCFrame */
    __u8 c_frame_current, c_frame_previous;
    __u8 frame_previous, frame_code, frame_instruction;
    __u8 frame_mark; /* is_entry, or else the frame's owner */
    __u8 marks_entries;
    __u8 code_name, code_file, code_lines, code_first_line;
    __u8 string_length; /* the hash follows it */
};

/* In place of a position: the frames before this one are run by the native frame that holds `address`. */
#define PYTHON_ENTRY 0xffffffffU
/* The same, but those frames are left over from an earlier call, as that native frame has only just begun. */
#define PYTHON_STALE_ENTRY 0xfffffffeU

struct python_frame {
    __u64 address;     /* of the code object */
    __u32 position;    /* of the instruction, from there */
    __u32 fingerprint; /* tells it from a later code object at that address */
};

/* Innermost first. Only the frames in use are sent. */
struct python_capture {
    __u64 time_ns;
    __u32 cpu, pid;
    struct python_frame frames[PYTHON_FRAMES_MAX];
};

/* The pointers to a code object's name, file and line table, and its first line; the name's length and hash. */
static inline __u32 python_fingerprint(const __u64 fields[4], const __u64 name_head[2]) {
    return (__u32)((fields[0] + 3 * fields[1] + 5 * fields[2] + 7 * fields[3] + 11 * name_head[0] + name_head[1]) *
                       0x9e3779b97f4a7c15ULL >>
                   32);
}
