/* The memory of a tiny JVM or Python, in a file that stands for /proc/PID/mem. */
#pragma once

#include "runtime/hotspot_layout.h"

enum {
    MOCK_SIZE = 1 << 16,
    MOCK_STATICS = 0x1000 /* the object that holds the JVM's static fields */
};

struct mock_process {
    const struct runtime_class *class;
    struct runtime_target target;
    void *vm; /* NULL until it is attached */
    uint8_t *bytes;
    uint64_t used;
    GArray *words; /* the address of each that has been written, as uint64_t */
    uint64_t stack, registers, capture, capture_size;

    /* Of a JVM: the method `run`, the code of `outer`, and the values of the counters. */
    uint64_t run, outer_code, counters;
    uint64_t loaded, unloaded, collections, collection_ns, entered, left, safepoints, safepoint_ns, stopping_ns;
};

/* A JVM of a version. Its sample is in a stub, below `inner` at line 11, inlined into `outer` at line 21, which the
 * interpreted `run` calls at line 31. All are in demo.Shop. The sample accesses the field `total`. */
struct mock_process *mock_jvm_new(unsigned version);

/* Python 3.MINOR. Its capture holds `total`, at line 8 of shop.py. */
struct mock_process *mock_python_new(unsigned minor);

void mock_process_free(struct mock_process *mock);
typedef struct mock_process mock_process;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(mock_process, mock_process_free)

void mock_put(struct mock_process *mock, uint64_t address, uint64_t word);
void mock_set(struct mock_process *mock, uint64_t object, enum hotspot_item field, uint64_t value);

/* Makes the Method at an address one of that name, whose lines start after `line`. */
void mock_define_method(struct mock_process *mock, uint64_t method, const char *name, uint8_t line);

/* Each of these first writes the bytes to the file. */
int mock_attach(struct mock_process *mock);
void mock_ask(struct mock_process *mock, enum runtime_operation operation, int64_t time_ns,
              struct runtime_result *ret_result);
void mock_poll(struct mock_process *mock, GArray *activities);

/* The places of a result, as "NAME:LINE ...", with "?:0" for one that has no name. */
char *mock_describe(const struct mock_process *mock, const struct runtime_result *result);
