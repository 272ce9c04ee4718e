/* Saved files: a bundle with only the selected part of a store. */
#pragma once

#include "query/request/request.h"

/* Writes the request's selection to an empty file or a pipe. The answer gets its window, and notes. */
int save_selection(const struct request *request, int out_fd, struct answer *answer, GError **error);
