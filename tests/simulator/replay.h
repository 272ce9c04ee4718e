/* Gives the events of a scripted host to the daemon's tracking, writer and archiver, in time order. */
#pragma once

#include "base/idset.h"
#include "store/run.h"
#include "track/binary.h"
#include "track/sched_tracker.h"

enum replay_kind {
    REPLAY_BEGIN_RUN,
    REPLAY_FORK,
    REPLAY_WAKE,
    REPLAY_RENAME,
    REPLAY_EXIT,
    REPLAY_SWITCH,
    REPLAY_SAMPLE,
    REPLAY_STEAL,
    REPLAY_END_RUN
};

struct replay_event {
    enum replay_kind kind;
    int64_t time_ns;
    uint32_t cpu, tid;
    union {
        uint32_t run;
        int64_t stolen_ns;
        struct {
            uint32_t pid, parent_pid, parent_tid;
            const char *comm;
        } fork;
        struct {
            struct waker waker;
            uint32_t waker_tid;
            bool is_new;
        } wake;
        const char *comm;
        struct switch_event context_switch;
        struct {
            GArray *frames; /* struct frame, innermost first; the event owns it */
            int64_t period_ns;
            bool is_blocking;
            const struct region *region; /* of its access, if it has one */
            uint64_t offset;
        } sample;
    };
};

struct replay {
    const struct store *store;
    struct binary_table *binaries;
    const struct idset *cpus;
    int64_t start_ns, end_ns;
    GArray *events;      /* struct replay_event, in any order */
    GPtrArray *runs;     /* struct run */
    int64_t set_back_ns; /* how far the wall clock is behind that of a simulation */
};

/* Returns the negative errno of a write that failed. */
int replay_into_store(const struct replay *replay);
