/* A run in progress, and what its untrusted client may put in its document. */
#pragma once

#include <sys/socket.h>

#include "daemon/collect/source.h"
#include "store/run.h"

struct timed_run;

struct active_run {
    struct run run;
    uint64_t freq_hz;
    bool has_default_rate;
    unsigned halvings;  /* of that rate, in a long iteration */
    uint8_t counters;   /* the hardware events that its client counts */
    struct idset *cpus; /* its affinity, plus the CPUs that it was sampled on */
    size_t size, marks_size, scores_size;
    size_t stored_iterations; /* in its file */
    int64_t watched_ns;
    struct timed_run *timed_run; /* NULL for the run of a command */
};

/* The sample rate that a run is granted. */
uint64_t active_run_rate(const struct config *config, json_object *description);

/* `initial` has the run's id and clock. `description` is the client's request. */
struct active_run *active_run_new(struct run initial, const struct config *config, const struct ucred *peer,
                                  json_object *description);
void active_run_free(struct active_run *run);

/* Adds an iteration that the client reports. */
int active_run_add_iteration(struct active_run *run, json_object *iteration, GError **error);

/* Moves the last iteration's end back to `end_ns`, when its command exited, if the client noticed that late. An
 * `end_ns` of 0 changes nothing. */
void active_run_correct_end(struct active_run *run, int64_t end_ns);

/* Writes the iterations that the run's file lacks, if the disk allows. */
void active_run_store_iterations(struct active_run *run, struct retention *retention);

/* Notes the recorded CPUs, and what could not be measured for lack of privileges or BPF. */
void active_run_note_recording_mode(struct active_run *run, const struct collector *collector);

/* Adds the failed checks to the run's notes, which its queries print. */
void active_run_note_failed_checks(struct active_run *run, json_object *checks);

/* Adds a request's summary to the file of an ended run, which `peer` must own. */
int run_keep_summary(const struct store *store, struct retention *retention, const struct ucred *peer,
                     json_object *request, GError **error);

/* Whether `peer` is the run's user, or root. */
bool run_allows_peer(const struct run *run, const struct ucred *peer);
