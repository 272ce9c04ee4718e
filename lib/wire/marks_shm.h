/* The recorder's side of the memory in which include/ringside.h leaves the marks of one iteration. */
#pragma once

#include <ringside.h>

#include "base/autoptr.h"
#include "base/doc.h"

struct mark_page {
    struct ringside_page_ *shared; /* a program may have written anything there */
    int fd;
};

/* A page for one of so many iterations, which share a run's allowance of phases. */
int mark_page_new(uint64_t iterations, struct mark_page **ret_page, GError **error);
void mark_page_free(struct mark_page *page);
DEFINE_AUTOPTR(mark_page, mark_page_free);

/* What RINGSIDE_MARKS has to be for other processes to find the page. */
char *mark_page_path(const struct mark_page *page);

/* Operations and values count from now on. */
void mark_page_start_measuring(struct mark_page *page);

/* Applies a mark as the control socket has it: `name`, and `ops` or `value`. */
void mark_page_apply(struct ringside_page_ *shared, json_object *mark);

/* Sets `marks` in an iteration that has its start_ns and end_ns, unless there were none. */
void mark_page_collect(const struct mark_page *page, json_object *iteration);
