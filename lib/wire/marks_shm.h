/* The recorder's side of the memory in which include/ringside.h leaves the marks of one iteration. */
#pragma once

#include <ringside.h>

#include "base/autoptr.h"
#include "base/doc.h"

struct marks_shm {
    struct ringside_page_ *shared; /* a program may have written anything there */
    int fd;
};

/* A page for one of so many iterations, which share a run's allowance of phases. */
int marks_shm_new(uint64_t iterations, struct marks_shm **ret_page, GError **error);
void marks_shm_free(struct marks_shm *page);
DEFINE_AUTOPTR(marks_shm, marks_shm_free);

/* What RINGSIDE_MARKS has to be for other processes to find the page. */
char *marks_shm_path(const struct marks_shm *page);

/* Operations and values count from now on. */
void marks_shm_start_measuring(struct marks_shm *page);

/* Applies a mark as the control socket has it: `name`, and `ops` or `value`. */
void marks_shm_apply(struct ringside_page_ *shared, json_object *mark);

/* Sets `marks` in an iteration that has its start_ns and end_ns, unless there were none. */
void marks_shm_collect(const struct marks_shm *page, json_object *iteration);
