#include "script.h"

#include <unistd.h>

#include "base/fd.h"
#include "format/dictionary_entry.h"
#include "program.h"
#include "replay.h"
#include "simulator.h"
#include "store/run_index.h"

#define MARGIN_NS (10 * NS_PER_MS) /* recorded before and after a run */
#define LOAD_ADDRESS UINT64_C(0x555555554000)
enum {
    CPUS_MAX = 256,
    COMM_LENGTH_MAX = 15
};

struct loaded_program {
    struct program *program;
    struct binary *binary;
    struct region region; /* all of its variables */
};

/* A time for which a thread has a CPU, and the state in which it leaves. */
struct time_slice {
    uint32_t tid;
    int64_t start_ns, end_ns;
    enum task_state state;
};

struct script_thread {
    struct script *script;
    struct loaded_program *loaded;
    uint32_t tid, pid, cpu;
    int64_t now_ns;
    unsigned slice; /* its last one on that CPU, counted from 1; 0 if it has not run since it woke */
    bool is_outsider;
};

struct script_run {
    struct script *script;
    struct run *run;
    json_object *iteration;
    int64_t cpu_ns_before;
};

struct script {
    struct store *store;
    struct idset *cpus;
    struct replay replay;
    int64_t period_ns;
    int64_t spawn_ns, latest_ns; /* when the next process starts; the end of all that has happened */
    int64_t cpu_ns;              /* of all but outsiders */
    uint32_t last_run;
    GArray *slices[CPUS_MAX];
    GHashTable *programs, *kernel_functions;
    GPtrArray *threads, *runs;
};

static void clear_event(void *pointer) {
    const struct replay_event *event = pointer;
    if (event->kind == REPLAY_SAMPLE)
        g_array_unref(event->sample.frames);
}

static void free_program(void *pointer) {
    program_free(((struct loaded_program *)pointer)->program);
    g_free(pointer);
}

static void add_event(struct script *script, struct replay_event event) {
    g_array_append_val(script->replay.events, event);
    script->latest_ns = MAX(script->latest_ns, event.time_ns);
}

struct script *script_new(const char *path, const char *cpus, int64_t start_ns) {
    struct script *script = g_new(struct script, 1);
    *script = (struct script){
        .period_ns = NS_PER_MS,
        .spawn_ns = start_ns,
        .latest_ns = start_ns,
        .programs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_program),
        .kernel_functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .threads = g_ptr_array_new_with_free_func(g_free),
        .runs = g_ptr_array_new_with_free_func(g_free),
    };
    g_autoptr(GError) error = NULL;
    if (store_open_for_writing(path, &script->store, &error) < 0 ||
        store_set_max_size(script->store, SIMULATION_MAX_SIZE, &error) < 0 ||
        idset_parse(cpus, &script->cpus, &error) < 0)
        g_error("%s", error->message);
    g_assert(script->cpus->ids[script->cpus->count - 1] < CPUS_MAX);
    g_autoptr(json_object) index = run_index_read(script->store);
    script->last_run = run_index_newest(index);
    script->replay = (struct replay){script->store,
                                     binary_table_new(),
                                     script->cpus,
                                     start_ns,
                                     .events = g_array_new(FALSE, FALSE, sizeof(struct replay_event)),
                                     .runs = g_ptr_array_new_with_free_func((GDestroyNotify)run_free)};
    g_array_set_clear_func(script->replay.events, clear_event);
    for (unsigned cpu = 0; cpu < CPUS_MAX; cpu++)
        script->slices[cpu] = g_array_new(FALSE, FALSE, sizeof(struct time_slice));
    return script;
}

void script_set_period(struct script *script, int64_t period_ns) {
    script->period_ns = period_ns;
}

void script_set_clock_back(struct script *script, int64_t ns) {
    script->replay.set_back_ns = ns;
}

int64_t script_pause(struct script *script, int64_t ns) {
    return script->spawn_ns = script->latest_ns += ns;
}

struct script_run *script_begin_run(struct script *script, const char *name) {
    struct run run = {++script->last_run, json_object_new_object(), SIMULATION_BOOT, SIMULATION_WALL_OFFSET_NS,
                      script_pause(script, MARGIN_NS)};
    g_autofree char *cpus = idset_format(script->cpus);
    doc_set_string(run.doc, "name", name);
    json_object_array_add(doc_add_list(run.doc, "command"), json_object_new_string(name));
    doc_set_int(run.doc, "uid", getuid());
    doc_set_int(run.doc, "freq_hz", NS_PER_S / script->period_ns);
    doc_set_bool(run.doc, "finished", true);
    doc_set_string(run.doc, "recorded_cpus", cpus);
    doc_set_string(doc_add_map(run.doc, "host"), "online_cpus", cpus);
    doc_add_list(run.doc, "iterations");
    add_event(script, (struct replay_event){REPLAY_BEGIN_RUN, run.start_ns, .run = run.id});
    struct script_run *open = g_memdup2(&(struct script_run){script, g_memdup2(&run, sizeof run)}, sizeof *open);
    g_ptr_array_add(script->replay.runs, open->run);
    g_ptr_array_add(script->runs, open);
    return open;
}

json_object *script_run_doc(const struct script_run *run) {
    return run->run->doc;
}

void script_end_run(struct script_run *run) {
    run->run->end_ns = script_pause(run->script, MARGIN_NS);
    add_event(run->script, (struct replay_event){REPLAY_END_RUN, run->run->end_ns, .run = run->run->id});
}

void script_begin_iteration(struct script_run *run) {
    run->iteration = doc_append_map(doc_get(run->run->doc, "iterations"));
    run->cpu_ns_before = run->script->cpu_ns;
    doc_set_int(run->iteration, "start_ns", script_pause(run->script, MARGIN_NS));
}

static void add_counter(json_object *counters, const char *event, int64_t value, int64_t wall_ns) {
    json_object *counter = doc_append_map(counters);
    doc_set_string(counter, "event", event);
    doc_set_string(counter, "source", "rusage");
    doc_set_int(counter, "value", value);
    doc_set_int(counter, "enabled_ns", wall_ns);
    doc_set_int(counter, "running_ns", wall_ns);
}

json_object *script_end_iteration(struct script_run *run) {
    int64_t end_ns = script_pause(run->script, 0), wall_ns = end_ns - doc_int(run->iteration, "start_ns");
    doc_set_int(run->iteration, "end_ns", end_ns);
    doc_set_int(run->iteration, "exit_code", 0);
    json_object *counters = doc_add_list(run->iteration, "counters");
    add_counter(counters, "task-clock", run->script->cpu_ns - run->cpu_ns_before, wall_ns);
    add_counter(counters, "page-faults", SCRIPT_FAULTS, wall_ns);
    return run->iteration;
}

void script_begin_phase(struct script_run *run, const char *name) {
    json_object *marks = doc_get(run->iteration, "marks") ?: doc_add_map(run->iteration, "marks");
    json_object *names = doc_get(marks, "names") ?: doc_add_list(marks, "names");
    json_object *phases = doc_get(marks, "phases") ?: doc_add_list(marks, "phases"), *pair = json_object_new_array();
    size_t index = 0;
    while (index < doc_length(names) && !g_str_equal(json_object_get_string(doc_at(names, index)), name))
        index++;
    json_object_array_put_idx(names, index, json_object_new_string(name));
    json_object_array_add(pair, json_object_new_int64((int64_t)index + 1));
    json_object_array_add(pair,
                          json_object_new_int64(script_pause(run->script, 0) - doc_int(run->iteration, "start_ns")));
    json_object_array_add(phases, pair);
}

static struct loaded_program *load(struct script *script, const char *path) {
    struct loaded_program *loaded = g_hash_table_lookup(script->programs, path);
    if (loaded)
        return loaded;
    loaded = g_new(struct loaded_program, 1);
    loaded->program = program_open(path);
    loaded->binary = binary_table_adopt(script->replay.binaries, path, NULL, open_regular_file(path));
    const struct module *module = &loaded->binary->module;
    loaded->region =
        (struct region){.name = module->path, .start = LOAD_ADDRESS, .object = module->object, .bias = LOAD_ADDRESS};
    entry_hash(ENTRY_REGION, &loaded->region.entry);
    g_hash_table_insert(script->programs, g_strdup(path), loaded);
    return loaded;
}

static void add_wake(const struct script_thread *thread, struct waker waker, uint32_t waker_tid, bool is_new) {
    add_event(thread->script, (struct replay_event){REPLAY_WAKE, thread->now_ns, thread->cpu, thread->tid,
                                                    .wake = {waker, waker_tid, is_new}});
}

static const char *comm_of(const char *name) {
    g_autofree char *comm = g_strndup(name, COMM_LENGTH_MAX);
    return g_intern_string(comm);
}

/* `thread.pid` is 0 for a new process. Ids go on from one script to the next. */
static struct script_thread *start_thread(struct script_thread thread, uint32_t parent_pid, uint32_t parent_tid,
                                          const char *name) {
    static uint32_t next_tid = 1000;
    g_assert(idset_contains(thread.script->cpus, thread.cpu));
    thread.tid = next_tid++;
    thread.pid = thread.pid ?: thread.tid;
    add_event(thread.script, (struct replay_event){REPLAY_FORK, thread.now_ns, thread.cpu, thread.tid,
                                                   .fork = {thread.pid, parent_pid, parent_tid, comm_of(name)}});
    add_wake(&thread, (struct waker){WAKER_TASK, .cpu = thread.cpu}, parent_tid, true);
    struct script_thread *started = g_memdup2(&thread, sizeof thread);
    g_ptr_array_add(thread.script->threads, started);
    return started;
}

static struct script_thread *spawn(struct script *script, const char *program, uint32_t cpu, uint32_t parent) {
    g_autofree char *name = g_path_get_basename(program);
    return start_thread((struct script_thread){script, load(script, program), .cpu = cpu, .now_ns = script->spawn_ns,
                                               .is_outsider = parent == SCRIPT_CRON_PID},
                        parent, parent, name);
}

struct script_thread *script_spawn(struct script *script, const char *program, uint32_t cpu) {
    return spawn(script, program, cpu, SCRIPT_RINGSIDE_PID);
}

struct script_thread *script_spawn_outsider(struct script *script, const char *program, uint32_t cpu) {
    return spawn(script, program, cpu, SCRIPT_CRON_PID);
}

struct script_thread *script_clone(struct script_thread *creator, const char *name, uint32_t cpu) {
    struct script_thread thread = *creator;
    thread.cpu = cpu;
    thread.slice = 0;
    return start_thread(thread, creator->pid, creator->tid, name);
}

void script_rename(struct script_thread *thread, const char *name) {
    add_event(thread->script, (struct replay_event){REPLAY_RENAME, thread->now_ns + 1, thread->cpu, thread->tid,
                                                    .comm = comm_of(name)});
}

uint32_t script_tid(const struct script_thread *thread) {
    return thread->tid;
}

static struct frame kernel_frame(struct script *script, const char *function) {
    struct module *module = g_hash_table_lookup(script->kernel_functions, function);
    if (!module) {
        module = g_new(struct module, 1);
        *module = (struct module){.kind = MODULE_KERNEL, .path = (char *)"[kernel]", .symbol = g_strdup(function)};
        entry_hash(ENTRY_MODULE, &module->entry);
        g_hash_table_insert(script->kernel_functions, module->symbol, module);
    }
    return (struct frame){module};
}

static void add_sample(const struct script_thread *thread, int64_t time_ns, const char *const *stack,
                       const char *variable, uint64_t offset, bool is_blocking) {
    struct loaded_program *loaded = thread->loaded;
    struct replay_event event = {REPLAY_SAMPLE, time_ns, thread->cpu, thread->tid,
                                 .sample = {g_array_new(FALSE, FALSE, sizeof(struct frame)),
                                            is_blocking ? 0 : thread->script->period_ns, is_blocking}};
    for (; *stack; stack++) {
        struct frame frame = g_str_has_prefix(*stack, "[kernel]")
                                 ? kernel_frame(thread->script, *stack + strlen("[kernel]"))
                                 : (struct frame){&loaded->binary->module, program_find_code(loaded->program, *stack)};
        g_array_prepend_val(event.sample.frames, frame);
    }
    if (variable) {
        event.sample.region = &loaded->region;
        event.sample.offset = program_find_variable(loaded->program, variable) + offset;
    }
    add_event(thread->script, event);
}

void script_write(struct script_thread *thread, int64_t ns, const char *const *stack, const char *variable,
                  uint64_t offset) {
    struct script *script = thread->script;
    GArray *slices = script->slices[thread->cpu];
    int64_t free_ns = slices->len ? g_array_index(slices, struct time_slice, slices->len - 1).end_ns : 0;
    int64_t start_ns = MAX(thread->now_ns, free_ns), period_ns = script->period_ns;
    thread->now_ns = start_ns + ns;
    thread->slice = g_array_append_vals(slices, &(struct time_slice){thread->tid, start_ns, thread->now_ns}, 1)->len;
    script->latest_ns = MAX(script->latest_ns, thread->now_ns);
    script->cpu_ns += thread->is_outsider ? 0 : ns;
    int64_t time_ns = start_ns - start_ns % period_ns + period_ns / 2 + thread->cpu;
    for (time_ns += time_ns < start_ns ? period_ns : 0; time_ns < thread->now_ns; time_ns += period_ns)
        add_sample(thread, time_ns, stack, variable, offset, false);
}

void script_compute(struct script_thread *thread, int64_t ns, const char *const *stack) {
    script_write(thread, ns, stack, NULL, 0);
}

static void leave_cpu(struct script_thread *thread, enum task_state state) {
    g_assert(thread->slice);
    g_array_index(thread->script->slices[thread->cpu], struct time_slice, thread->slice - 1).state = state;
    thread->slice = 0;
}

void script_steal(struct script_thread *thread, int64_t ns) {
    add_event(thread->script, (struct replay_event){REPLAY_STEAL, thread->now_ns - 1, thread->cpu, .stolen_ns = ns});
}

void script_sleep(struct script_thread *thread, int64_t ns) {
    leave_cpu(thread, STATE_SLEEPING);
    thread->now_ns += ns;
    add_wake(thread, (struct waker){WAKER_TIMER, .cpu = thread->cpu}, 0, false);
}

void script_time_out(struct script_thread *thread, int64_t ns, const char *const *stack) {
    leave_cpu(thread, STATE_SLEEPING);
    add_sample(thread, thread->now_ns, stack, NULL, 0, true);
    thread->now_ns += ns;
    add_wake(thread, (struct waker){WAKER_TIMER, .cpu = thread->cpu}, 0, false);
}

void script_wait(struct script_thread *thread, const char *const *stack, const char *variable,
                 const struct script_thread *waker) {
    g_assert(waker->now_ns > thread->now_ns);
    leave_cpu(thread, STATE_SLEEPING);
    if (stack)
        add_sample(thread, thread->now_ns, stack, variable, 0, true);
    thread->now_ns = waker->now_ns;
    add_wake(thread, (struct waker){WAKER_TASK, .cpu = waker->cpu}, waker->tid, false);
}

void script_exit(struct script_thread *thread) {
    struct script *script = thread->script;
    leave_cpu(thread, STATE_DEAD);
    add_event(script, (struct replay_event){REPLAY_EXIT, thread->now_ns, thread->cpu, thread->tid});
    if (thread->tid == thread->pid)
        script->spawn_ns = MAX(script->spawn_ns, thread->now_ns);
}

static void add_switch(struct script *script, uint32_t cpu, int64_t time_ns, struct time_slice from, uint32_t to) {
    add_event(script,
              (struct replay_event){REPLAY_SWITCH, time_ns, cpu,
                                    .context_switch = {from.tid, to, from.state, from.state != STATE_RUNNABLE}});
}

static void add_switches(struct script *script, uint32_t cpu) {
    struct time_slice last = {0};
    for (unsigned i = 0; i < script->slices[cpu]->len; i++) {
        struct time_slice slice = g_array_index(script->slices[cpu], struct time_slice, i);
        if (last.tid && last.end_ns < slice.start_ns) {
            add_switch(script, cpu, last.end_ns, last, 0);
            last = (struct time_slice){0};
        }
        if (last.tid != slice.tid)
            add_switch(script, cpu, slice.start_ns, last, slice.tid);
        last = slice;
    }
    if (last.tid)
        add_switch(script, cpu, last.end_ns, last, 0);
}

int64_t script_finish(struct script *script) {
    for (unsigned i = 0; i < script->runs->len; i++)
        if (!((struct script_run *)script->runs->pdata[i])->run->end_ns)
            script_end_run(script->runs->pdata[i]);
    for (uint32_t cpu = 0; cpu < CPUS_MAX; cpu++) {
        add_switches(script, cpu);
        g_array_unref(script->slices[cpu]);
    }
    int64_t end_ns = script->replay.end_ns = script_pause(script, MARGIN_NS);
    int r = replay_into_store(&script->replay);
    if (r < 0)
        g_error("cannot write the store: %s", g_strerror(-r));
    g_array_unref(script->replay.events);
    g_ptr_array_unref(script->replay.runs);
    g_ptr_array_unref(script->runs);
    g_ptr_array_unref(script->threads);
    g_hash_table_unref(script->kernel_functions);
    g_hash_table_unref(script->programs);
    binary_table_free(script->replay.binaries);
    idset_free(script->cpus);
    store_free(script->store);
    g_free(script);
    return end_ns;
}
