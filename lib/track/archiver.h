/* Copies what queries need of sampled binaries into the store, on threads of its own, so that a large or slow file
 * never holds up the draining of the rings. All calls come from one other thread. */
#pragma once

#include "track/binary.h"
#include "writer/retention.h"

/* Details are a binary's debug information and its code. */
enum archive_need {
    NEED_SYMBOLS,
    NEED_DETAILS,
    NEED_DETAILS_FOR_RUN, /* they go first, and the end of a run waits for them */
};

/* Whose code is kept. That of a binary which is not public is kept in a file that only its readers can open. */
enum archive_code {
    ARCHIVE_ALL_CODE,
    ARCHIVE_READABLE_CODE, /* of binaries whose own mode lets all read them */
    ARCHIVE_PUBLIC_CODE    /* and whose folders do too */
};

struct archiver;

/* The store and the retention must outlive it. */
struct archiver *archiver_new(const struct store *store, struct retention *retention);

/* Finishes what has been asked for. */
void archiver_free(struct archiver *archiver);

/* For a store that will be handed on, without the permissions of its files. */
void archiver_limit_code(struct archiver *archiver, enum archive_code code);

/* For the daemon: works at idle priority, and leaves binaries out rather than let more and more wait. */
void archiver_work_in_background(struct archiver *archiver);

/* Each archives what the store does not have of an object. */
void archiver_add_binary(struct archiver *archiver, struct binary *binary, enum archive_need need);
void archiver_add_kernel(struct archiver *archiver, const char *key);

/* The watcher of JIT code, which lives as long as the archiver. */
struct jit_watcher *archiver_jits(const struct archiver *archiver);

/* While a run is in progress, details and large symbol tables wait, even if they were begun. What a run needs goes on
 * at its end. */
void archiver_begin_run(struct archiver *archiver);
void archiver_end_run(struct archiver *archiver, bool has_other_run);

/* Whether all symbols, and the details that are needed at least so much, are in the store, paused for a run, or have
 * failed. Call it often while waiting: that lifts the urgent ones from idle priority. */
bool archiver_await(struct archiver *archiver, enum archive_need least);

/* Whether one of its threads is at work, and so may hold a lock. */
bool archiver_is_working(struct archiver *archiver);
