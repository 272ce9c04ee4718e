/* The reading side of the shared memory in which include/ringside.h stores the marks of one iteration. */
#pragma once

#include <ringside.h>

#include "base/autoptr.h"
#include "base/doc.h"

struct marks_shm {
    struct ringside_page_ *shared; /* untrusted: the benchmark can write anything there */
    int fd;
};

/* Creates the page for one iteration. A run's limit on phase changes is divided among its `iterations`. */
int marks_shm_new(uint64_t iterations, struct marks_shm **ret_page, GError **error);
void marks_shm_free(struct marks_shm *page);
DEFINE_AUTOPTR(marks_shm, marks_shm_free);

/* The value of RINGSIDE_MARKS with which other processes find the page. */
char *marks_shm_path(const struct marks_shm *page);

/* Operations and values count from now on. */
void marks_shm_start_measuring(struct marks_shm *page);

/* Applies a mark from the control socket: `name`, and `ops` or `value`. */
void marks_shm_apply(struct ringside_page_ *shared, json_object *mark);

/* Sets `marks` in an iteration that has its start_ns and end_ns, unless there were none. */
void marks_shm_collect(const struct marks_shm *page, json_object *iteration);
