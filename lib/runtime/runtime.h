/* A language runtime in a process, whose frames are named from the process's own memory. Thread-safe. */
#pragma once

#include "base/doc.h"
#include "runtime/runtime_class.h"

enum runtime_kind {
    RUNTIME_NONE,
    RUNTIME_HOTSPOT,
    RUNTIME_PYTHON,
    RUNTIME_KIND_COUNT
};

/* The runtime that a file of that name may hold. */
enum runtime_kind runtime_kind_of(const char *path);

/* A mapped file that may hold the runtime. */
struct runtime_binary {
    int fd;
    uint64_t bias; /* added to an address in the file, gives the address in the process */
};

struct runtime;

/* Takes over `binaries`, an array of struct runtime_binary, with their descriptors. Does not block. */
struct runtime *runtime_new(enum runtime_kind kind, uint32_t pid, GArray *binaries);

/* Accepts NULL. */
void runtime_free(struct runtime *runtime);

/* The module of its frames. */
const struct module *runtime_module(const struct runtime *runtime);

/* Attaches, if that is still to do. Returns NULL unless the runtime is known and has started. Only the fields that
 * `attach` sets may be used. */
const struct runtime_target *runtime_prepare(struct runtime *runtime, int64_t time_ns);

/* The result is not `is_handled` if the process could not be read in time. Waits only briefly. */
void runtime_ask(struct runtime *runtime, const struct runtime_query *query, struct runtime_result *ret_result);

/* Whether it has been prepared or asked since the last call. */
bool runtime_take_use(struct runtime *runtime);

bool runtime_is_attached(const struct runtime *runtime);

/* Whether it has activities, or may once it is attached. */
bool runtime_has_activities(const struct runtime *runtime);

/* Appends the struct runtime_activity since the last call. For one thread, which may block. */
void runtime_poll(struct runtime *runtime, GArray *activities);

/* Grows whenever runtime_encode would write more. */
size_t runtime_encoded_size(struct runtime *runtime);

/* Fills two empty buffers with the parts of its module's object. `code` stays empty if there is none. */
void runtime_encode(struct runtime *runtime, struct bytes *places, struct bytes *code);
