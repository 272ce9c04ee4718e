/* The interface of a language runtime. A new runtime is one module that defines a `struct runtime_class`, and one row
 * in runtime.c. Its functions read the process as if that could not block. runtime.c first calls them without access to
 * the memory, and again on a helper thread if what they had cached was not enough. */
#pragma once

#include "arch/registers.h"
#include "format/record.h"
#include "runtime/process_memory.h"
#include "symbols/place_writer.h"

enum {
    RUNTIME_SYMBOLS_MAX = 24,
    RUNTIME_FRAMES_MAX = 1024
};

/* The process that a runtime is in. */
struct runtime_target {
    uint32_t pid;
    struct process_memory memory;
    struct place_writer *places;
    uint64_t symbols[RUNTIME_SYMBOLS_MAX]; /* the addresses of the class's `symbols` */
    /* `attach` may set these. */
    struct span capture_layout; /* for the BPF program that captures its frames */
    bool has_inexact_lines;
};

enum runtime_operation {
    RUNTIME_UNWIND,       /* from `state`, which is in generated code, to the next native frame */
    RUNTIME_NAME_CAPTURE, /* the frames in `capture` */
    RUNTIME_NAME_FIELD,   /* that holds `access`; the result has it as its one frame */
    RUNTIME_OPERATION_COUNT
};

struct runtime_query {
    enum runtime_operation operation;
    int64_t time_ns;  /* of the sample */
    bool keeps_sites; /* places have their addresses, and their code is kept */
    struct thread_state state;
    bool is_call;        /* its PC is a return address */
    struct span capture; /* what BPF read as the sample was taken */
    struct {
        uint64_t address;
        int32_t instruction; /* relative to the PC */
    } access;
};

struct runtime_frame {
    uint32_t place;         /* 0 if it has no name */
    uint64_t stack_address; /* if not 0, the native frame that holds this address runs the frames up to this one */
};

struct runtime_result {
    bool is_handled;
    bool has_caller; /* `caller` is the state of a native frame, whose PC is a return address */
    bool is_partial; /* frames may be missing */
    bool is_past_copy;
    struct thread_state caller;
    unsigned count;
    struct runtime_frame frames[RUNTIME_FRAMES_MAX]; /* innermost first */
};

static inline bool runtime_result_add(struct runtime_result *result, uint32_t place) {
    bool has_room = result->count < RUNTIME_FRAMES_MAX;
    if (has_room)
        result->frames[result->count++] = (struct runtime_frame){place};
    return has_room;
}

/* Work that a runtime did between two times on the recording clock. */
struct runtime_activity {
    uint32_t pid;
    enum runtime_work work;
    int64_t start_ns, end_ns, count, ns;
    char cause[C_STRING_SIZE]; /* may be empty */
};

struct runtime_class {
    const char *module;          /* the path of its frames' module */
    const char *const *binaries; /* patterns for the names of the files that may hold it */
    const char *const *symbols;  /* which that file exports */

    /* -EAGAIN if the runtime has not started yet. The target outlives the result. */
    int (*attach)(struct runtime_target *target, void **ret_vm);
    void (*detach)(void *vm);

    /* Each may be NULL. */
    void (*operations[RUNTIME_OPERATION_COUNT])(void *vm, const struct runtime_query *query,
                                                struct runtime_result *result);

    /* Appends the struct runtime_activity since the last call. It runs beside the operations, on one thread that may
     * block. May be NULL. */
    void (*poll)(void *vm, struct process_memory *memory, GArray *activities);
};

extern const struct runtime_class hotspot_runtime, python_runtime;
