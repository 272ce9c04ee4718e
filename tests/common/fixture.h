/* What every test of the built programs starts with. The fixture owns whatever these functions return, and they fail
 * the test rather than return an error. Each test has a process of its own. */
#pragma once

#include <criterion/criterion.h>
#include <signal.h>

#include "base/doc.h"
#include "support/paths.h"
#include "support/query.h"
#include "support/servers.h"

#define SUITE(name) TestSuite(name, .init = fixture_setup, .fini = fixture_teardown, .timeout = 120)

/* A suite whose tests all record, and so skip without the right to. */
#define LIVE_SUITE(name) TestSuite(name, .init = fixture_setup_live, .fini = fixture_teardown, .timeout = 120)

extern const char *scratch; /* a folder for the test's files */
extern const char *store;   /* a path in it, with nothing there yet */

void fixture_setup(void);
void fixture_setup_live(void);
void fixture_teardown(void);

/* These skip the test if the host falls short. Recording takes root, perf events and, for BPF, the kernel's BTF. */
void need_recording(void);
void need_two_cpus(void);
void need_program(const char *name);

/* The path of a file in the folder "shared" beside the checkout, which has public recordings. Skips if it is absent. */
const char *need_public_file(const char *name);

/* The CPU that workloads use as their first (0) or second (1), in decimal. */
const char *cpu_name(int slot);

const char *text_of(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *epoch_time(int64_t wall_ns); /* as --since and --until take it */
const char *write_file(const char *name, const char *contents);
const char *read_file(const char *path);

/* Hands a child to the fixture, which kills it at the end. */
struct child *own(struct child *process);

/* Waits for a child, which must exit with 0. */
struct child *succeed(struct child *process);

/* Starts the store's daemon, which records every event unless `flags` set a budget. They may be NULL. */
struct child *start_daemon(const char *const *flags);
void stop_daemon(struct child *daemon);

/* Runs a workload, not as a run, to its end. */
struct child *run_workload(const char *name, const char *seconds);

/* Records a workload as a run of the same name. */
struct child *record(const char *name, const char *seconds);

/* Has `make` record into a folder that all tests share, unless an earlier test has. That becomes `scratch` and `store`,
 * which the test must not change. Returns a child with only the `out` of the one that `make` returned. */
struct child *record_once(const char *key, struct child *(*make)(void));

/* The same for a workload, as a run of its name. */
struct child *record_workload_once(const char *name, const char *seconds);

/* Runs ringside on the store, whatever comes of it. */
#define RINGSIDE(...) own(ringside_run(store, ARGS(__VA_ARGS__)))

/* Runs ringsided on the store to its end, with a config file and more flags. */
#define RINGSIDED(...) own(child_run(ARGS(path_ringsided(), "--store", store, "--config", __VA_ARGS__)))

/* A query's whole JSON, or its rows. */
#define QUERY(...) query(ARGS(__VA_ARGS__))
#define ROWS(...) json_member(QUERY(__VA_ARGS__), "rows")
json_object *query(const char *const *args);

json_object *gaps_of(json_object *result);

/* A document, which must be JSON. */
json_object *parsed(const char *text);

#define FOR_EACH_ROW(row, rows)                                                       \
    for (json_object *all_##row = (rows), *(row) = NULL; all_##row; all_##row = NULL) \
        for (size_t index_##row = 0; ((row) = json_item(all_##row, index_##row)); index_##row++)

/* The first row whose `key` is `value`, which must exist. */
json_object *row_where(json_object *rows, const char *key, const char *value);
size_t count_where(json_object *rows, const char *key, const char *value);
/* Adds up the rows of `top` that agree with `row` on `key`: a task has one for each program that it ran. */
int64_t samples_like(json_object *rows, json_object *row, const char *key);

/* Adds up the causes of a row of `explain` whose `key` is `value`. */
int64_t lost_to(json_object *row, const char *key, const char *value);

/* The number after `label` in what a workload printed. */
int64_t printed_number(const struct child *workload, const char *label);

/* The CPU time that a child took, once it has ended. */
int64_t cpu_ns_of(const struct child *process);

/* What this process and the descendants that were waited for have read from files and pipes. */
int64_t bytes_read(void);
#define READ_BYTES_MAX (INT64_C(2) << 30) /* far more than a test needs, and far less than an enormous file holds */

/* What a thread of the workload "switcher" says of itself. */
struct thread_truth {
    int64_t tid, voluntary, involuntary, cpu_ns, rounds;
};
struct thread_truth thread_truth(const struct child *switcher, const char *name);

#define expect_int(value, truth) expect_near(#value, value, truth, 0, 0)

/* Within `share` of the truth, or within `slack` of it if that is more. */
void expect_near(const char *what, int64_t value, int64_t truth, double share, int64_t slack);

/* The status, nothing on stdout, and one line on stderr that holds `words`. */
void expect_refusal(const struct child *process, int status, const char *words);
