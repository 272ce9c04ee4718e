/* A run in progress, and what its untrusted client may put in its document. */
#pragma once

#include <sys/socket.h>

#include "daemon/collect/source.h"
#include "store/run.h"

struct timed_run;

struct active_run {
    struct run run;
    uint64_t freq_hz;
    uint8_t counters;   /* the hardware events that its client counts */
    struct idset *cpus; /* those that it may use, and those that it has been seen on */
    size_t size, marks_size, scores_size;
    size_t stored_iterations; /* in its file */
    int64_t watched_ns;
    struct timed_run *timed_run; /* NULL for the run of a command */
};

/* The sample rate that a run is granted. */
uint64_t active_run_rate(const struct config *config, json_object *description);

/* `stamp` has the run's id and clock; `description` is what the client says of it. */
struct active_run *active_run_new(struct run stamp, const struct config *config, const struct ucred *peer,
                                  json_object *description);
void active_run_free(struct active_run *run);

/* Adds the client's account of one measured execution of the command. */
int active_run_add_iteration(struct active_run *run, json_object *iteration, GError **error);

/* Ends the last iteration when its command did, at `end_ns`, if the client noticed that only later. 0 changes nothing.
 */
void active_run_correct_end(struct active_run *run, int64_t end_ns);

/* Brings its file up to date, as far as the disk allows. */
void active_run_store_iterations(struct active_run *run, struct retention *retention);

/* Keeps what a collector without privileges cannot see. */
void active_run_note_reach(struct active_run *run, const struct collector *collector);

/* Keeps the checks that are not ok, for the run's queries to repeat. */
void active_run_note_shortcomings(struct active_run *run, json_object *checks);

/* Adds the summary of a request to the file of a run of `peer` that has ended. */
int run_keep_summary(const struct store *store, struct retention *retention, const struct ucred *peer,
                     json_object *request, GError **error);

/* Whether `peer` is the run's user, or root. */
bool run_obeys(const struct run *run, const struct ucred *peer);
