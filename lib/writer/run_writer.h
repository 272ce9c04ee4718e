/* Writes runs and their index, within the budget. */
#pragma once

#include "store/run.h"
#include "writer/retention.h"

/* Writes the run, in place of its earlier state. */
int run_write(struct retention *retention, const struct run *run);

/* Adds an iteration to the file of a run that has not ended, which must have all the earlier ones. */
int run_append_iteration(struct retention *retention, const struct run *run, json_object *iteration);

/* Deletes a run, so that its name stands for the one before. Its id is not used again. */
int run_forget(struct retention *retention, uint32_t id);

/* For a new writer: closes the runs that the previous writer left open, at the time of their last data. */
void run_close_abandoned(const struct store *store, struct retention *retention);
