#include "daemon/control/manager.h"

#include <malloc.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"
#include "daemon/common/affinity.h"
#include "daemon/common/log.h"
#include "daemon/control/compactor.h"
#include "daemon/control/disk_state.h"
#include "daemon/runs/sample_rates.h"
#include "daemon/runs/timed_run.h"
#include "daemon/runs/watchpoint_hits.h"
#include "daemon/sources/sources.h"
#include "perf/event.h"
#include "writer/run_writer.h"

/* The offset is measured to within a few microseconds; more than this is a step or a suspend. */
#define WALL_STEP_NS NS_PER_MS
#define TRIM_INTERVAL_NS (10 * NS_PER_S)
#define WATCH_INTERVAL_NS (2 * NS_PER_MS)

struct manager {
    struct config *config;
    struct config *next_config; /* waits for the runs to end; or NULL */
    struct store *store;
    struct retention *retention;
    struct store_writer *writer;
    struct archiver *archiver;
    struct compactor *compactor; /* NULL in a private daemon */
    struct collector *collector; /* NULL while not collecting */
    GPtrArray *runs;
    struct idset *home_cpus; /* the affinity that the daemon was started with */
    struct boot_id boot;
    int64_t wall_offset_ns, checked_ns, trimmed_ns;
    struct disk_state disk;
    bool is_per_process; /* it lacks the privilege to record whole CPUs */
};

/* Applies the runs' sample rates, and moves the daemon off the runs' CPUs if it can. */
static void apply_runs(struct manager *manager) {
    g_autoptr(idset) busy = sample_rates_apply(manager->runs, manager->collector, manager->config->freq_hz);
    affinity_avoid(manager->home_cpus, busy);
    collector_maintain(manager->collector);
}

static bool has_clock_stepped(const struct manager *manager) {
    return ABS(clock_wall_offset_ns() - manager->wall_offset_ns) > WALL_STEP_NS;
}

static void check_wall_clock(struct manager *manager, int64_t now_ns) {
    if (has_clock_stepped(manager))
        store_writer_set_wall_offset(manager->writer, now_ns, manager->wall_offset_ns = clock_wall_offset_ns());
}

static void retry_writes(struct manager *manager) {
    disk_state_update(&manager->disk, manager->retention, manager->writer);
    for (unsigned i = 0; i < manager->runs->len; i++) {
        struct active_run *run = manager->runs->pdata[i];
        (run->timed_run ? timed_run_store_marks : active_run_store_iterations)(run, manager->retention);
    }
}

/* Restarts the collector if the CPUs have changed. After a failed restart it has no CPUs, and each call retries. */
static void check_cpus(struct manager *manager) {
    struct collector *collector = manager->collector;
    g_autoptr(GError) error = NULL;
    if (collector->cpu_count && !collector_check_cpus(collector))
        return;
    if (collector_restart(collector, manager->config, &error) < 0)
        collector_report(collector, "recording", false, "the daemon tries again every second",
                         "stopped since the set of CPUs changed: %s", error->message);
    else
        json_object_object_del(collector->checks, "recording");
    apply_runs(manager);
}

/* Without trimming, each malloc arena stays at the peak size of its dictionaries, caches and symbol tables. */
static void trim_heap(struct manager *manager, int64_t now_ns) {
    /* Trimming takes every arena's lock, which a thread at idle priority may hold for long. */
    if (now_ns - manager->trimmed_ns < TRIM_INTERVAL_NS || archiver_is_working(manager->archiver))
        return;
    manager->trimmed_ns = now_ns;
    malloc_trim(0);
}

/* A suspend both restarts CPUs and steps the clock. The CPUs' loss began before the step, so it is written first. */
static void check_host(struct manager *manager) {
    check_cpus(manager);
    check_wall_clock(manager, manager->collector->drained_ns);
}

static void on_drained(void *context) {
    struct manager *manager = context;
    int64_t now_ns = manager->collector->drained_ns;
    bool has_widened = sample_rates_widen(manager->runs, manager->collector);
    if (sample_rates_decay(manager->runs, manager->collector) || has_widened)
        apply_runs(manager);
    if (!manager->runs->len)
        collector_release_volumes(manager->collector, NS_PER_S); /* for so long, BPF reports no further exec */
    if (now_ns - manager->checked_ns < NS_PER_S && !has_clock_stepped(manager))
        return;
    manager->checked_ns = now_ns;
    retry_writes(manager);
    check_host(manager);
    trim_heap(manager, now_ns);
}

/* `per_process_hz` is the sample rate when recording per process. */
static int start_collecting(struct manager *manager, uint64_t per_process_hz, GError **error) {
    if (manager->collector)
        return 0;
    check_wall_clock(manager, clock_now_ns());
    return collector_new(source_classes, manager->config,
                         manager->is_per_process ? per_process_events_new(per_process_hz) : NULL, manager->writer,
                         manager->archiver, on_drained, manager, &manager->collector, error);
}

/* A store keeps its budget until it is given another, so that a daemon started without one deletes nothing. */
static int apply_to_store(struct manager *manager, const struct config *config, GError **error) {
    uint64_t max_size = config->max_size ?: store_budget(manager->store);
    uint64_t needed = retention_size_for_kept(manager->retention);
    g_autofree char *needed_text = format_size(needed);
    if (max_size < needed && max_size < manager->store->max_size)
        return error_set(error, ERROR_USAGE, "max-size must be at least %s for the runs that are kept; or forget some",
                         needed_text);
    /* Records wait for up to a second before they are written at all. */
    syncer_set_delay(manager->store->syncer, config->sync_interval_ns - NS_PER_S);
    retention_set_max_size(manager->retention, max_size);
    return store_set_max_size(manager->store, max_size, error);
}

int manager_new(struct config *config, struct manager **ret_manager, GError **error) {
    g_autoptr(manager) manager = g_new(struct manager, 1);
    *manager = (struct manager){.config = config,
                                .runs = g_ptr_array_new(),
                                .home_cpus = affinity_of(0),
                                .boot = clock_boot_id(),
                                .wall_offset_ns = clock_wall_offset_ns()};
    int r = config_check_host(config, error);
    if (r == 0)
        r = perf_probe_privilege(config->is_private ? NULL : error);
    manager->is_per_process = r != 0 && r != -ERROR_USAGE && config->is_private;
    if (manager->is_per_process)
        r = per_process_events_probe(error);
    if (r == 0)
        r = store_open_for_writing(config->store, &manager->store, error);
    if (r != 0)
        return r;
    affinity_avoid(manager->home_cpus, &(struct idset){0});
    manager->retention = retention_new(manager->store);
    r = apply_to_store(manager, config, error);
    if (r != 0)
        return r;
    run_close_abandoned(manager->store, manager->retention);
    manager->writer = store_writer_new(manager->store, manager->retention, manager->boot, manager->wall_offset_ns);
    manager->archiver = archiver_new(manager->store, manager->retention);
    archiver_work_in_background(manager->archiver);
    manager->compactor = config->is_private ? NULL : compactor_new(manager->retention, manager->runs);
    r = config->runs_only ? 0 : start_collecting(manager, 0, error);
    if (r != 0)
        return r;
    *ret_manager = g_steal_pointer(&manager);
    return 0;
}

static void end_timed_run(struct manager *manager, struct active_run *run, bool finished) {
    g_autoptr(GError) error = NULL;
    if (manager_end_run(manager, run, finished, &error) < 0)
        log_line(LOG_ERR, "%s", error->message);
}

static void on_timed_run_expired(void *context, struct active_run *run) {
    end_timed_run(context, run, true);
    manager_handle_no_runs(context);
}

void manager_free(struct manager *manager) {
    if (!manager)
        return;
    while (manager->runs->len)
        end_timed_run(manager, manager->runs->pdata[0], false);
    compactor_free(manager->compactor);
    collector_finish(manager->collector);
    collector_free(manager->collector);
    archiver_free(manager->archiver);
    store_writer_free(manager->writer);
    disk_state_clear(&manager->disk);
    retention_free(manager->retention);
    store_free(manager->store);
    config_free(manager->config);
    config_free(manager->next_config);
    idset_free(manager->home_cpus);
    g_ptr_array_unref(manager->runs);
    g_free(manager);
}

struct retention *manager_retention(const struct manager *manager) {
    return manager->retention;
}

struct store *manager_store(const struct manager *manager) {
    return manager->store;
}

static int use_config(struct manager *manager, struct config *config, GError **error) {
    manager->config = config;
    if (!manager->collector)
        return config->runs_only ? 0 : start_collecting(manager, 0, error);
    int r = collector_restart(manager->collector, config, error);
    apply_runs(manager);
    return r;
}

static int replace_config(struct manager *manager, struct config *config, GError **error) {
    g_autoptr(config) unused = config;
    struct config *old = manager->config;
    int r = use_config(manager, config, error);
    if (r == 0)
        r = apply_to_store(manager, config, error);
    if (r < 0)
        use_config(manager, old, NULL);
    else
        unused = old;
    return r;
}

/* Restarting the sources leaves a gap, so a new config waits until no run is in progress. */
static void use_next_config(struct manager *manager) {
    g_autoptr(GError) error = NULL;
    if (!manager->next_config || manager->runs->len)
        return;
    if (replace_config(manager, g_steal_pointer(&manager->next_config), &error) < 0)
        log_line(LOG_ERR, "keeping the old settings: %s", error->message);
    else
        log_line(LOG_INFO, "reloaded the settings");
}

void manager_handle_no_runs(struct manager *manager) {
    use_next_config(manager);
    if (manager->config->runs_only && manager->runs->len == 0)
        g_clear_pointer(&manager->collector, collector_free);
}

int manager_reconfigure(struct manager *manager, struct config *config, GError **error) {
    g_autoptr(config) unused = config;
    if (!g_str_equal(config->store, manager->config->store))
        return error_set(error, ERROR_USAGE, "the store can change only with a restart");
    int r = config_check_host(config, error);
    if (r == 0 && manager->runs->len)
        r = apply_to_store(manager, config, error);
    if (r < 0)
        return r;
    g_clear_pointer(&manager->next_config, config_free);
    if (manager->runs->len) {
        manager->next_config = g_steal_pointer(&unused);
        return 1;
    }
    r = replace_config(manager, g_steal_pointer(&unused), error);
    manager_handle_no_runs(manager);
    return r;
}

static int write_run(struct manager *manager, const struct active_run *run, GError **error) {
    int r = run_write(manager->retention, &run->run);
    return r < 0 ? error_set(error, -r, "cannot write the run to %s: %s", manager->store->path, g_strerror(-r)) : 0;
}

static void remove_run(struct manager *manager, struct active_run *run) {
    task_table_end_run(manager->collector->tasks, run->run.id);
    g_ptr_array_remove(manager->runs, run);
    timed_run_free(run->timed_run);
    active_run_free(run);
    apply_runs(manager);
}

/* The client of a nested run has already inherited the events. */
static int follow_peer(struct collector *collector, uint32_t pid, GError **error) {
    collector_flush(collector);
    const struct task *task = task_table_find(collector->tasks, pid);
    return task && task->info.runs[0] && !task->exited_ns
               ? 0
               : per_process_events_follow(collector->per_process, pid, error);
}

int manager_begin_run(struct manager *manager, const struct ucred *peer, json_object *description, bool is_timed_run,
                      struct active_run **ret_run, GError **error) {
    use_next_config(manager);
    if (manager->runs->len >= manager->config->max_runs)
        return error_set(error, EBUSY, "%u runs are in progress, which is the daemon's max-runs", manager->runs->len);
    struct active_run *same_name = NULL;
    const char *name = doc_string(description, "name") ?: "";
    if (is_timed_run && timed_run_find(manager->runs, &(struct ucred){0}, name, &same_name, NULL) == 0)
        return error_set(error, EEXIST, "run %u (%s) is in progress; stop it, or choose another name",
                         same_name->run.id, name);
    if (peer->pid == 0 && !is_timed_run)
        return error_set(error, ESRCH, "the daemon cannot see this process: it is in another PID namespace");
    if (manager->is_per_process && is_timed_run)
        return perf_probe_privilege(error);
    int r = start_collecting(manager, active_run_rate(manager->config, description), error);
    if (r == 0 && manager->is_per_process)
        r = follow_peer(manager->collector, (uint32_t)peer->pid, error);
    if (r < 0)
        return r;
    check_host(manager);
    struct run initial = {
        .id = retention_next_run(manager->retention), .boot = manager->boot, .wall_offset_ns = manager->wall_offset_ns};
    struct active_run *run = active_run_new(initial, manager->config, peer, description);
    active_run_note_recording_mode(run, manager->collector);
    for (unsigned i = 0; is_timed_run && i < manager->collector->cpu_count; i++)
        idset_add(run->cpus, manager->collector->cpus[i].cpu);
    g_ptr_array_add(manager->runs, run);
    compactor_interrupt(manager->compactor);
    apply_runs(manager);
    collector_request_counters(manager->collector);
    run->run.start_ns = clock_now_ns();
    if (is_timed_run)
        r = timed_run_open(run, description, on_timed_run_expired, manager, error);
    else
        task_table_begin_run(manager->collector->tasks, run->run.id, (uint32_t)peer->pid, run->run.start_ns);
    r = r ?: write_run(manager, run, error);
    if (r != 0) {
        remove_run(manager, run);
        return r;
    }
    archiver_begin_run(manager->archiver);
    *ret_run = run;
    return 0;
}

int manager_begin_import(struct manager *manager, const struct ucred *peer, json_object *description,
                         struct import_receiver **ret_receiver, GError **error) {
    return import_receiver_new(manager->store, manager->retention, description, peer->uid,
                               (uint64_t)doc_int(description, "size"), ret_receiver, error);
}

int manager_add_iteration(struct manager *manager, struct active_run *run, json_object *iteration, GError **error) {
    int r = active_run_add_iteration(run, iteration, error);
    if (r != 0)
        return r;
    collector_drain(manager->collector);
    active_run_correct_end(run, task_table_command_end(manager->collector->tasks, run->run.id));
    active_run_store_iterations(run, manager->retention);
    return 0;
}

int manager_add_watchpoint_hits(struct manager *manager, struct active_run *run, json_object *request, GError **error) {
    if (clock_now_ns() - run->watched_ns < WATCH_INTERVAL_NS)
        return error_set(error, EBUSY, "watchpoint hits come too often");
    run->watched_ns = clock_now_ns();
    return watchpoint_hits_store(manager->collector, run->run.id, doc_get(request, "hits"), error);
}

int manager_end_run(struct manager *manager, struct active_run *run, bool finished, GError **error) {
    if (run->timed_run)
        timed_run_close(run);
    run->run.end_ns = clock_now_ns();
    doc_set_bool(run->run.doc, "finished", finished);
    collector_flush(manager->collector);
    active_run_note_failed_checks(run, manager->collector->checks);
    int r = write_run(manager, run, error);
    if (r < 0)
        disk_state_keep_run(&manager->disk, &run->run);
    remove_run(manager, run);
    collector_release_volumes(manager->collector, 0);
    archiver_end_run(manager->archiver, manager->runs->len > 0);
    return r;
}

const GPtrArray *manager_runs(const struct manager *manager) {
    return manager->runs;
}

int manager_keep_summary(struct manager *manager, const struct ucred *peer, json_object *request, GError **error) {
    return run_keep_summary(manager->store, manager->retention, peer, request, error);
}

void manager_flush(struct manager *manager) {
    if (!manager->collector || !manager->collector->cpu_count)
        return;
    collector_flush(manager->collector);
    check_host(manager);
}

bool manager_is_archived(struct manager *manager, bool for_run) {
    return archiver_await(manager->archiver, for_run ? NEED_DETAILS_FOR_RUN : NEED_DETAILS);
}

void manager_describe_disk(struct manager *manager, json_object *reply) {
    disk_state_update(&manager->disk, manager->retention, manager->writer);
    disk_state_describe(&manager->disk, manager->writer, reply);
}

void manager_describe(struct manager *manager, json_object *reply) {
    doc_set_int(reply, "pid", getpid());
    doc_set_string(reply, "mode", manager->config->runs_only ? "runs" : "always");
    doc_set_int(reply, "runs", manager->runs->len);
    manager_describe_disk(manager, reply);
    if (manager->collector)
        doc_set(reply, "checks", json_object_get(manager->collector->checks));
}
