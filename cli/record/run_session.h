/* A command that is being recorded as a run, one execution at a time. `run` has one, and `compare` two. */
#pragma once

#include "cli/common/command.h"
#include "cli/record/daemon_client.h"
#include "cli/record/spawn.h"
#include "store/run.h"

/* The flags that say how a command is recorded. */
extern const struct flag recording_flags[];

struct run_session {
    const struct options *options; /* the caller's */
    struct iteration_plan plan;
    uint64_t warmup, repeat, done;
    uint64_t added; /* to `repeat`, by a gate that was undecided */
    json_object *begin;
    struct daemon_client *client; /* NULL before the beginning, and if the command runs unrecorded */
    uint32_t run;
    struct jit_files *jit_files; /* with --jit, once it has begun */
    int status, stop;      /* of the last execution: its exit status, and the signal that asked to stop or -errno */
    GError *start_failure; /* the command could not be started */
    bool has_bad_results, has_stale_results;
    struct answer *explanation; /* once it is summed up; may be NULL */
};

/* Checks the flags. `repeat` and `warmup` are the defaults. */
int run_session_new(const struct options *options, const char *const *arguments, uint64_t repeat, uint64_t warmup,
                    struct run_session **ret_recording, GError **error);
void run_session_free(struct run_session *recording);
DEFINE_AUTOPTR(run_session, run_session_free);

/* Has a daemon begin the run. Without it, the steps below only run the command. */
int run_session_begin(struct run_session *recording, GError **error);

/* Whether executions remain, and none has failed or been stopped. */
bool run_session_goes_on(const struct run_session *recording);

/* Runs the command once. If the daemon has gone, that is an error, and later steps go without it. */
int run_session_step(struct run_session *recording, GError **error);

/* Ends the run. `cut_short` if executions were left undone for a signal. */
int run_session_end(struct run_session *recording, bool cut_short, GError **error);

/* Has the daemon keep the summary of a run that has ended, and leaves it. */
void run_session_sum_up(struct run_session *recording);
