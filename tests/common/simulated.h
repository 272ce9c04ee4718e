/* Simulated recordings in the test's store, on CPUs 0 and 1 with a sample every millisecond. Each one follows the last
 * after a second in which nothing is recorded. */
#pragma once

#include "programs.h"
#include "simulator/script.h"

#define MS(count) ((int64_t)(count)*NS_PER_MS)

struct script *begin_script(void);
struct script *begin_script_at_hour(void); /* a whole one of Unix time */
void end_script(struct script *script);

/* A script with one run of one iteration, which holds all that is spawned. */
struct one_run {
    struct script *script;
    struct script_run *run;
};
struct one_run begin_one_run(const char *name);
void end_one_run(struct one_run recording);

/* A time of a script, as --since and --until take it. */
const char *script_time(int64_t time_ns);

const char *tid_of(const struct script_thread *thread);

/* A whole process of a workload, on CPU 0. A round of split is 70 ms in burn_seventy and 30 ms in burn_thirty, both in
 * the inlined burn_until. mangled is in geometry::Mesh::refine. */
struct script_thread *run_split(struct script *script, int rounds);
struct script_thread *run_mangled(struct script *script, int ms);

/* The same for a build of tests/programs/hot.c, whose hot function has that name. */
struct script_thread *run_hot(struct script *script, const char *program, const char *function, int ms);

/* The same for "bare", a stripped copy of a program, which is in a function that the program names. */
void run_stripped(struct script *script, const char *program, const char *function, int ms);

/* A place of STACK in the form "+0xOFFSET", for another file with the same code. */
const char *offset_in(const char *program, const char *place);

/* A process of mangled that is not the run's takes CPU 0 as soon as that is free. */
struct script_thread *run_neighbour(struct script *script, int ms);

/* A process of quarters: 30 ms in decode, `validate_ms` in validate, 30 in transform and 20 in encode. */
void run_quarters(struct script *script, int validate_ms);

/* Runs with one process. Its thread has the name given. */
void simulate_split(const char *run, int rounds);
void simulate_named(const char *run, const char *thread_name);

/* Two threads of p_atomic, one on each CPU, stall on the words at offset 0 and `distance` of "counter". */
void run_atomics(struct script *script, int ms, uint64_t distance);
void simulate_false_sharing(const char *run, int ms);

/* In each round of 5 ms, "holder" computes on CPU 0, and "wanter" computes for 1 ms on CPU 1 and then waits for it on
 * ledger_lock, in the function take. */
void simulate_locks(const char *run, int rounds);

/* In each round of 10 ms, "sleeper" computes for 1 ms on CPU 0 and sleeps for 7. "spinner-a" and then "spinner-b" get
 * 4 and 5 ms there. On CPU 1, "ping" computes for 1 ms and sleeps for 9. The main thread runs first and last. */
struct switcher {
    const char *pid, *sleeper, *spinner_a, *ping;
};
struct switcher simulate_switcher(const char *run, int rounds);

/* Two threads on CPU 0 switch so often, every 5 µs. */
void simulate_storm(const char *run, int switches);

/* The runs PREFIXbase and PREFIXcandidate of quarters, which took turns. In iteration I from 0, validate takes 20 + I %
 * 3 ms, and in the candidate `extra_ms` more. */
void simulate_comparison(const char *prefix, int iterations, int extra_ms);

/* A run whose iterations are each what `execute` spawns. Returns the run's document, which lasts as the script does. */
json_object *simulate_repeats(struct script *script, const char *name, int iterations,
                              void (*execute)(struct script *script, int index));
