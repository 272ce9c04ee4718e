#include "simulated.h"

#include <inttypes.h>

#include "simulator/program.h"
#include "simulator/simulator.h"

static int64_t next_start_ns = SIMULATION_START_NS;

struct script *begin_script(void) {
    return script_new(store, "0-1", next_start_ns);
}

struct script *begin_script_at_hour(void) {
    next_start_ns += NS_PER_HOUR - (next_start_ns + SIMULATION_WALL_OFFSET_NS) % NS_PER_HOUR;
    return begin_script();
}

void end_script(struct script *script) {
    next_start_ns = script_finish(script) + NS_PER_S;
}

struct one_run begin_one_run(const char *name) {
    struct script *script = begin_script();
    struct script_run *run = script_begin_run(script, name);
    script_begin_iteration(run);
    return (struct one_run){script, run};
}

void end_one_run(struct one_run recording) {
    script_end_iteration(recording.run);
    end_script(recording.script);
}

const char *script_time(int64_t time_ns) {
    return epoch_time(time_ns + SIMULATION_WALL_OFFSET_NS);
}

const char *tid_of(const struct script_thread *thread) {
    return text_of("%" PRIu32, script_tid(thread));
}

struct script_thread *run_split(struct script *script, int rounds) {
    struct script_thread *thread = script_spawn(script, path_workload("split"), 0);
    for (int i = 0; i < rounds; i++) {
        script_compute(thread, MS(70), STACK("main@work();", "work@burn_seventy(", "burn_seventy@mix("));
        script_compute(thread, MS(30), STACK("main@work();", "work@burn_thirty(", "burn_thirty@mix("));
    }
    script_exit(thread);
    return thread;
}

static struct script_thread *refine(struct script_thread *thread, int ms) {
    script_compute(thread, MS(ms), STACK("work@refine(", "_ZN8geometry4Mesh6refineEi@mix("));
    script_exit(thread);
    return thread;
}

struct script_thread *run_mangled(struct script *script, int ms) {
    return refine(script_spawn(script, path_workload("mangled"), 0), ms);
}

struct script_thread *run_neighbour(struct script *script, int ms) {
    return refine(script_spawn_outsider(script, path_workload("mangled"), 0), ms);
}

struct script_thread *run_hot(struct script *script, const char *program, const char *function, int ms) {
    struct script_thread *thread = script_spawn(script, path_join(scratch, program), 0);
    script_compute(thread, MS(ms), STACK("main", "outer", function));
    script_exit(thread);
    return thread;
}

const char *offset_in(const char *program, const char *place) {
    struct program *opened = program_open(program);
    const char *offset = text_of("+0x%" PRIx64, program_find_code(opened, place));
    program_free(opened);
    return offset;
}

void run_stripped(struct script *script, const char *program, const char *function, int ms) {
    need_program("strip");
    shell(text_of("[ -e bare ] || strip -o bare '%s'", program));
    struct script_thread *thread = script_spawn(script, path_join(scratch, "bare"), 0);
    script_compute(thread, MS(ms), STACK(offset_in(program, "main"), offset_in(program, function)));
    script_exit(thread);
}

void run_quarters(struct script *script, int validate_ms) {
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    script_compute(thread, MS(30), STACK("main", "decode"));
    script_compute(thread, MS(validate_ms), STACK("main", "validate"));
    script_compute(thread, MS(30), STACK("main", "transform"));
    script_compute(thread, MS(20), STACK("main", "encode"));
    script_exit(thread);
}

void simulate_split(const char *run, int rounds) {
    struct one_run recording = begin_one_run(run);
    run_split(recording.script, rounds);
    end_one_run(recording);
}

void simulate_named(const char *run, const char *thread_name) {
    struct one_run recording = begin_one_run(run);
    struct script_thread *thread = script_spawn(recording.script, path_workload("named"), 0);
    script_rename(thread, thread_name);
    script_compute(thread, MS(100), STACK("work"));
    script_exit(thread);
    end_one_run(recording);
}

void run_atomics(struct script *script, int ms, uint64_t distance) {
    struct script_thread *first = script_spawn(script, path_workload("p_atomic"), 0);
    struct script_thread *second = script_clone(first, "p_atomic", 1);
    script_write(first, MS(ms), STACK("work@__atomic_fetch_add"), "counter", 0);
    script_write(second, MS(ms), STACK("work@__atomic_fetch_add"), "counter", distance);
    script_exit(second);
    script_exit(first);
}

void simulate_false_sharing(const char *run, int ms) {
    struct one_run recording = begin_one_run(run);
    run_atomics(recording.script, ms, sizeof(long));
    end_one_run(recording);
}

void simulate_locks(const char *run, int rounds) {
    struct one_run recording = begin_one_run(run);
    struct script_thread *holder = script_spawn(recording.script, path_workload("locks"), 0);
    struct script_thread *wanter = script_clone(holder, "wanter", 1);
    script_rename(holder, "holder");
    for (int i = 0; i <= rounds; i++) {
        script_compute(holder, MS(i < rounds ? 5 : 1), STACK("work"));
        script_compute(wanter, MS(1), STACK("work"));
        if (i < rounds)
            script_wait(wanter, STACK("work", "take", "[kernel]__x64_sys_futex", "[kernel]futex_wait"), "ledger_lock",
                        holder);
    }
    script_exit(wanter);
    script_exit(holder);
    end_one_run(recording);
}

struct switcher simulate_switcher(const char *run, int rounds) {
    struct one_run recording = begin_one_run(run);
    struct script_thread *leader = script_spawn(recording.script, path_workload("switcher"), 0);
    script_compute(leader, MS(1), STACK("main"));
    struct script_thread *threads[] = {script_clone(leader, "sleeper", 0), script_clone(leader, "spinner-a", 0),
                                       script_clone(leader, "spinner-b", 0), script_clone(leader, "ping", 1)};
    static const int compute_ms[] = {1, 4, 5, 1}, sleep_ms[] = {7, 0, 0, 9};
    script_sleep(leader, MS(10 * rounds));
    for (int round = 1; round <= rounds; round++) {
        for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
            script_compute(threads[i], MS(compute_ms[i]),
                           STACK("role_main", sleep_ms[i] ? "sleep_round" : "spin_round"));
            if (round == rounds)
                script_exit(threads[i]);
            else if (sleep_ms[i])
                script_sleep(threads[i], MS(sleep_ms[i]));
        }
    }
    script_compute(leader, MS(1), STACK("main"));
    script_exit(leader);
    struct switcher ids = {tid_of(leader), tid_of(threads[0]), tid_of(threads[1]), tid_of(threads[3])};
    end_one_run(recording);
    return ids;
}

void simulate_storm(const char *run, int switches) {
    struct one_run recording = begin_one_run(run);
    struct script_thread *threads[2] = {script_spawn(recording.script, path_workload("storm"), 0)};
    threads[1] = script_clone(threads[0], "storm", 0);
    for (int i = 0; i < switches; i++)
        script_compute(threads[i % 2], 5 * NS_PER_US, STACK(i % 2 ? "echo" : "work"));
    script_exit(threads[1]);
    script_exit(threads[0]);
    end_one_run(recording);
}

void simulate_comparison(const char *prefix, int iterations, int extra_ms) {
    struct script *script = begin_script();
    struct script_run *runs[] = {script_begin_run(script, text_of("%sbase", prefix)),
                                 script_begin_run(script, text_of("%scandidate", prefix))};
    for (int i = 0; i < 2 * iterations; i++) {
        doc_set_string(script_run_doc(runs[i % 2]), "pairing", "these two");
        script_begin_iteration(runs[i % 2]);
        run_quarters(script, 20 + i / 2 % 3 + i % 2 * extra_ms);
        script_end_iteration(runs[i % 2]);
    }
    end_script(script);
}

json_object *simulate_repeats(struct script *script, const char *name, int iterations,
                              void (*execute)(struct script *script, int index)) {
    struct script_run *run = script_begin_run(script, name);
    for (int i = 0; i < iterations; i++) {
        script_begin_iteration(run);
        execute(script, i);
        script_end_iteration(run);
    }
    script_end_run(run);
    return script_run_doc(run);
}
