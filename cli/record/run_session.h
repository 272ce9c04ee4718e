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
    struct spawn_config spawn;
    uint64_t warmup, repeat, done;
    uint64_t extra_repeat; /* iterations that an undecided gate added */
    json_object *begin;
    struct daemon_client *client; /* NULL before run_session_begin, and if the command runs unrecorded */
    uint32_t run;
    struct jit_files *jit_files; /* with --jit, once it has begun */
    int status, stop_signal; /* of the last execution: its exit status, and the signal that asked to stop or -errno */
    GError *start_failure;   /* the command could not be started */
    bool has_bad_results, has_stale_results;
    struct answer *explanation; /* set by run_session_summarize; may be NULL */
};

/* Checks the flags. `repeat` and `warmup` are the defaults. */
int run_session_new(const struct options *options, const char *const *arguments, uint64_t repeat, uint64_t warmup,
                    struct run_session **ret_session, GError **error);
void run_session_free(struct run_session *session);
DEFINE_AUTOPTR(run_session, run_session_free);

/* Begins the run in a daemon. If that fails, run_session_step runs the command unrecorded. */
int run_session_begin(struct run_session *session, GError **error);

/* Whether executions remain, and none has failed or been stopped. */
bool run_session_has_next(const struct run_session *session);

/* Runs the command once. Fails if the daemon has gone; later steps are then unrecorded. */
int run_session_step(struct run_session *session, GError **error);

/* Ends the run. `cut_short` means that a signal prevented the remaining executions. */
int run_session_end(struct run_session *session, bool cut_short, GError **error);

/* Sends the ended run's summary to the daemon, and disconnects. */
void run_session_summarize(struct run_session *session);
