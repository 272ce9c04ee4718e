/* A host on which exactly what a test says happens, recorded through the daemon's own tracking, writer and archiver.
 *
 * Each thread and each CPU has its own clock. A thread computes as soon as both it and its CPU are free, so the order
 * of the calls is the order on that CPU, and a thread that comes late has waited for it. Each CPU is sampled in the
 * middle of every period: N whole periods of computing give N samples. A mistake in a script ends the process. */
#pragma once

#include "base/clock.h"
#include "base/doc.h"
#include "format/record.h"

struct script;
struct script_thread;
struct script_run;

/* Frames from the outermost, each a place as program_find_code takes it, or "[kernel]FUNCTION". */
#define STACK(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    SCRIPT_RINGSIDE_PID = 900, /* the parent of what belongs to runs */
    SCRIPT_CRON_PID = 901,     /* the parent of outsiders */
    SCRIPT_FAULTS = 100        /* the page faults of an iteration, and of a core in each summary */
};

/* Adds to the store at `path`, or makes it. `cpus` is a list such as "0,2". Times are those of SIMULATION_START_NS. */
struct script *script_new(const char *path, const char *cpus, int64_t start_ns);

/* Ends the open runs, writes everything and frees the script. Returns the time at which the recording ends. */
int64_t script_finish(struct script *script);

/* The sample period from now on; 1 ms at first. */
void script_set_period(struct script *script, int64_t period_ns);

/* The wall clock is so far behind throughout the script, which must have no runs. */
void script_set_clock_back(struct script *script, int64_t ns);

/* Lets so much time pass after all that has happened. Returns the time then. */
int64_t script_pause(struct script *script, int64_t ns);

/* The open runs get the processes that are spawned. `doc` is the run's document of docs/internals/format.md, to add
 * keys to. */
struct script_run *script_begin_run(struct script *script, const char *name);
json_object *script_run_doc(const struct script_run *run);
void script_end_run(struct script_run *run);

/* An iteration ends when all that has happened does. Returns its document, with exit code 0, to add keys to. */
void script_begin_iteration(struct script_run *run);
json_object *script_end_iteration(struct script_run *run);

/* Begins a phase of the iteration, after all that has happened. */
void script_begin_phase(struct script_run *run, const char *name);

/* A process starts at the last pause, mark of a run or exit of a process. It is named after its program. */
struct script_thread *script_spawn(struct script *script, const char *program, uint32_t cpu);
struct script_thread *script_spawn_outsider(struct script *script, const char *program, uint32_t cpu);

/* Another thread of that process, which starts at the creator's time. */
struct script_thread *script_clone(struct script_thread *creator, const char *name, uint32_t cpu);

/* Takes effect a nanosecond into what the thread does next. */
void script_rename(struct script_thread *thread, const char *name);
uint32_t script_tid(const struct script_thread *thread);

void script_compute(struct script_thread *thread, int64_t ns, const char *const *stack);

/* The same, and every sample is stalled by an atomic write of 8 bytes, at an offset in a global variable. */
void script_write(struct script_thread *thread, int64_t ns, const char *const *stack, const char *variable,
                  uint64_t offset);

/* The hypervisor took so much of what the thread has just computed. */
void script_steal(struct script_thread *thread, int64_t ns);

/* These three must follow some computing. A timer ends a sleep. A wait on the futex in a global variable lasts until
 * the waker's present time; without a stack, it is not sampled. */
void script_sleep(struct script_thread *thread, int64_t ns);
void script_wait(struct script_thread *thread, const char *const *stack, const char *variable,
                 const struct script_thread *waker);
void script_exit(struct script_thread *thread);

/* A sleep or a timeout whose stack is sampled. */
void script_time_out(struct script_thread *thread, int64_t ns, const char *const *stack);
