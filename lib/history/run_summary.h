/* A run's summary: what is left of it once its raw data is gone. */
#pragma once

#include "base/bytes.h"

/* Appends the contents of the file, for a run that has ended. */
int run_summary_encode(const char *store, uint32_t run, struct bytes *out, GError **error);
