/* A command that is being recorded as a run, one execution at a time. `run` has one, and `compare` two. */
#pragma once

#include "cli/common/command.h"
#include "cli/record/daemon_client.h"
#include "cli/record/spawn.h"
#include "store/run.h"

/* The flags that say how a command is recorded. */
extern const struct flag recording_flags[];

struct recording {
    json_object *request; /* the caller's */
    struct iteration_plan plan;
    uint64_t warmup, repeat, done;
    uint64_t added; /* to `repeat`, by a gate that was undecided */
    json_object *begin;
    struct recorder *recorder; /* NULL before the beginning, and if the command runs unrecorded */
    uint32_t run;
    struct jit_files *jit_files; /* with --jit, once it has begun */
    int status, stop;      /* of the last execution: its exit status, and the signal that asked to stop or -errno */
    GError *start_failure; /* the command could not be started */
    bool has_bad_results, has_stale_results;
    struct answer *explanation; /* once it is summed up; may be NULL */
};

/* Checks the flags. `arguments` is a list of strings, and `repeat` and `warmup` are the defaults. */
int recording_new(json_object *request, json_object *arguments, uint64_t repeat, uint64_t warmup,
                  struct recording **ret_recording, GError **error);
void recording_free(struct recording *recording);
DEFINE_AUTOPTR(recording, recording_free);

/* Has a daemon begin the run. Without it, the steps below only run the command. */
int recording_begin(struct recording *recording, GError **error);

/* Whether executions remain, and none has failed or been stopped. */
bool recording_goes_on(const struct recording *recording);

/* Runs the command once. If the daemon has gone, that is an error, and later steps go without it. */
int recording_step(struct recording *recording, GError **error);

/* Ends the run. `cut_short` if executions were left undone for a signal. */
int recording_end(struct recording *recording, bool cut_short, GError **error);

/* Has the daemon keep the summary of a run that has ended, and leaves it. */
void recording_sum_up(struct recording *recording);
