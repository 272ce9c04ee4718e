/* Copies what queries need of sampled binaries into the store, on threads of its own, so that a large or slow file
 * never holds up the draining of the rings. */
#pragma once

#include "track/binary.h"
#include "writer/retention.h"

/* What to archive of a binary. Each level includes those before it. */
enum archive_need {
    NEED_SYMBOLS,
    NEED_DETAILS,
    NEED_DETAILS_FOR_RUN, /* done first, and the end of a run waits for it */
};

/* Which binaries' code is archived. A non-public binary's code goes in a file that only its readers can open. */
enum archive_code {
    ARCHIVE_ALL_CODE,
    ARCHIVE_READABLE_CODE, /* world-readable by the file's own mode */
    ARCHIVE_PUBLIC_CODE    /* and by the folders on its path too */
};

struct archiver;

/* The store and the retention must outlive it. */
struct archiver *archiver_new(const struct store *store, struct retention *retention);

/* Finishes what has been asked for. */
void archiver_free(struct archiver *archiver);

/* For a store that will be passed on, where file permissions no longer protect the code. */
void archiver_limit_code(struct archiver *archiver, enum archive_code code);

/* For the daemon: works at idle priority, and skips binaries once the queue is full. */
void archiver_work_in_background(struct archiver *archiver);

/* Each queues the parts of an object that the store lacks. */
void archiver_add_binary(struct archiver *archiver, struct binary *binary, enum archive_need need);
void archiver_add_kernel(struct archiver *archiver, const char *key);

/* The watcher of JIT code, which lives as long as the archiver. */
struct jit_watcher *archiver_jits(const struct archiver *archiver);

/* Debug info, code and large symbol tables pause during a run, even in mid-job. The jobs that a run needs resume at its
 * end. */
void archiver_begin_run(struct archiver *archiver);
void archiver_end_run(struct archiver *archiver, bool has_other_run);

/* Whether all symbol jobs, and the other jobs with a need of at least `least`, are done, paused for a run, or failed.
 * Call it repeatedly while waiting: each call raises the urgent jobs from idle priority. */
bool archiver_await(struct archiver *archiver, enum archive_need least);

/* Whether a worker is running a job, and so may hold a lock. */
bool archiver_is_working(struct archiver *archiver);

/* The CPU time of its workers so far. */
int64_t archiver_cpu_ns(struct archiver *archiver);
