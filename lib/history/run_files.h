/* Copies runs out of the rings: in brief as a summary, and in full as a bundle. */
#pragma once

#include "history/store_client.h"
#include "store/run.h"

/* Stores the summary of a run that has ended, unless it has one. */
int run_files_summarize(struct store_client *client, uint32_t run, GError **error);

/* Gives a summary to each run that is still in the rings, and a bundle to each that ended after `since_ns`, in Unix
 * time. A run that fails does not keep the others from theirs. */
int run_files_update(struct store_client *client, int64_t since_ns, GError **error);

/* Protects a run, with all the detail that it still has. -ENOSPC if the budget cannot hold it. */
int run_files_keep(struct store_client *client, const struct run *run, GError **error);
