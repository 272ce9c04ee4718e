/* Runs: named recordings of a command. Each is one document in the store, whose keys docs/internals/format.md lists. */
#pragma once

#include "format/block.h"
#include "store/store.h"

enum {
    RUN_ITERATIONS_MAX = 1000
};

/* The prefix of an iteration's `results_note` if its command did not modify the --results file. */
#define RUN_STALE_RESULTS_NOTE "the command did not write "

struct run {
    uint32_t id;
    json_object *doc;
    struct boot_id boot;
    int64_t wall_offset_ns, start_ns;
    int64_t end_ns; /* 0 while it runs; after a daemon crash, 0 until the next daemon starts */
};

void run_free(struct run *run);
DEFINE_AUTOPTR(run, run_free);

/* Appends the contents of the run's file to `out`. */
void run_encode(const struct run *run, struct bytes *out);

/* -ENOENT if it has been deleted, -EBADMSG if it is damaged. */
int run_read(const struct store *store, uint32_t id, struct run **ret_run);

/* Whether an iteration has RUN_STALE_RESULTS_NOTE. If so, its scores predate the run. */
bool run_has_stale_results(json_object *iteration);

/* The CPUs that were online, or being recorded, when the run began. NULL if the run's file does not say. */
struct idset *run_online_cpus(const struct run *run);
struct idset *run_recorded_cpus(const struct run *run);

/* The ids of the runs in a store, oldest first, as uint32_t. */
GArray *run_list(const struct store *store);
