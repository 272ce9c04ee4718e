#include "import/import.h"

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "import/convert.h"
#include "store/bundle_writer.h"
#include "writer/import_receiver.h"
#include "writer/run_writer.h"

#define SCRATCH_NAME "ringside-import-XXXXXX"
#define SCRATCH_BUDGET (UINT64_C(1) << 50)
#define WALL_MAX_NS (INT64_C(1) << 61)
enum {
    COPY_SIZE = 1 << 16,
    EVENTS_LISTED = 32
};

/* A recording is read more than once, so one from a pipe is copied first. */
static int spool(int fd, GError **error) {
    auto_fd int copy = open_scratch_file();
    g_autofree uint8_t *buffer = g_malloc(COPY_SIZE);
    int r = MIN(copy, 0);
    for (size_t total = 0; r == 0;) {
        size_t held = total < PERF_DATA_MAGIC_SIZE ? total : 0;
        ssize_t size = TEMP_FAILURE_RETRY(read(fd, buffer + held, COPY_SIZE - held));
        if (size <= 0)
            return size < 0 ? error_errno(error, "it cannot be read") : g_steal_fd(&copy);
        if (total < PERF_DATA_MAGIC_SIZE && total + (size_t)size >= PERF_DATA_MAGIC_SIZE &&
            perf_data_check_magic(span_of(buffer, PERF_DATA_MAGIC_SIZE), error) < 0)
            return -EMEDIUMTYPE;
        total += (size_t)size;
        r = fd_write_all(copy, buffer + held, (size_t)size);
    }
    return scratch_explain(r, error);
}

/* Unless perf recorded clock data, only the file's mtime relates its timestamps to wall time. */
static struct recording_time find_time_range(const struct prescan *prescan) {
    struct recording_time time = {prescan->start_ns ?: NS_PER_S, 0, prescan->data->wall_offset_ns};
    time.end_ns = 1 + (prescan->end_ns ?: time.start_ns + (int64_t)prescan->samples * CONVERT_STEP_NS);
    struct stat status = {0};
    fstat(prescan->data->fd, &status);
    int64_t written_ns = CLAMP(status.st_mtim.tv_sec, 0, WALL_MAX_NS / NS_PER_S) * NS_PER_S + status.st_mtim.tv_nsec;
    if (!prescan->start_ns || !time.wall_offset_ns || time.wall_offset_ns < -time.start_ns ||
        time.wall_offset_ns > WALL_MAX_NS)
        time.wall_offset_ns = MAX(written_ns - time.end_ns, -time.start_ns);
    return time;
}

static G_GNUC_PRINTF(2, 3) void add_text(json_object *list, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_object_array_add(list, json_object_new_string(text));
}

static void describe_events(const struct prescan *prescan, json_object *description) {
    json_object *list = doc_add_list(doc_get(description, "import"), "events");
    for (unsigned i = 0; i < prescan->data->events->len && doc_length(list) < EVENTS_LISTED; i++) {
        const struct prescanned_event *event = &prescan->events[i];
        const struct perf_event_attr *attr = &((const struct perf_data_event *)prescan->data->events->pdata[i])->attr;
        if (!event->samples)
            continue;
        json_object *row = doc_append_map(list);
        doc_set_string(row, "event", event->info.name);
        doc_set_int(row, "samples", (int64_t)event->samples);
        if (attr->freq && !doc_get(description, "freq_hz"))
            doc_set_int(description, "freq_hz", (int64_t)attr->sample_freq);
        doc_set_bool(row, "clock", event->is_clock);
        doc_set(row, "estimated_ns", event->estimated ? json_object_new_int64(event->interval_ns) : NULL);
    }
}

static void describe_damage(const struct prescan *prescan, json_object *description) {
    const struct perf_omissions *omissions = &prescan->omissions;
    json_object *import = doc_get(description, "import"), *damage = doc_add_list(import, "damage");
    doc_set_int(import, "unknown_records", (int64_t)omissions->unknown_records);
    doc_set_int(import, "damaged_records", (int64_t)omissions->damaged_records);
    doc_set_int(import, "damaged_bytes", (int64_t)omissions->damaged_bytes);
    if (prescan->data->damage)
        add_text(damage, "%s", prescan->data->damage);
    if (omissions->damaged_bytes)
        add_text(damage, "%" PRIu64 " bytes of the recording are cut short or damaged, and were left out",
                 omissions->damaged_bytes);
    if (omissions->damaged_records)
        add_text(damage, "damaged records that were left out: %" PRIu64, omissions->damaged_records);
    json_object *notes = doc_get(description, "notes");
    for (size_t i = 0; i < doc_length(damage); i++)
        json_object_array_add(notes, json_object_get(doc_at(damage, i)));
    if (omissions->unknown_records)
        add_text(notes, "records of unknown types that were skipped: %" PRIu64, omissions->unknown_records);
    if (omissions->trace_bytes)
        add_text(notes, "the recording's hardware trace (Intel PT, Arm SPE or the like) was not decoded");
}

static void describe_limits(const struct prescan *prescan, const struct conversion *conversion,
                            json_object *description) {
    json_object *notes = doc_get(description, "notes");
    doc_set_int(doc_get(description, "import"), "idle_samples", (int64_t)conversion->idle_samples);
    doc_set_bool(doc_get(description, "import"), "lacks_cpus", prescan->lacks_cpus);
    if (conversion->kernel_unnamed)
        add_text(notes, "kernel code has no names: the recorded kernel is not known to be the running one");
    if (prescan->lacks_cpus)
        add_text(notes,
                 "the recording does not name CPUs, so their numbers are made up; use 'perf record --sample-cpu'");
    if (!prescan->start_ns)
        add_text(notes, "the recording has no times, so its duration is made up; use 'perf record --timestamp'");
    if (conversion->late_records)
        add_text(notes, "records that were out of order and were given a later time: %" PRIu64,
                 conversion->late_records);
    if (!prescan->has_wakeups)
        add_text(doc_add_list(description, "sched_notes"), "%s",
                 prescan->switches
                     ? "perf's switch records have no wake-ups: the wait for a CPU after one counts as blocked "
                       "time, and wakers are unknown"
                     : "the recording has no switches; use 'perf sched record', or 'perf record --switch-events'");
}

static void describe(const struct prescan *prescan, struct recording_time time, json_object *description) {
    const struct perf_data *data = prescan->data;
    doc_set_int(description, "start_ns", time.start_ns);
    doc_set_int(description, "end_ns", time.end_ns);
    doc_set_int(description, "wall_offset_ns", time.wall_offset_ns);
    doc_add_list(description, "notes");
    json_object *command = doc_add_list(description, "command"), *import = doc_add_map(description, "import");
    for (unsigned i = 0; i < data->command->len; i++)
        add_text(command, "%s", (const char *)data->command->pdata[i]);
    doc_set_string(import, "host", data->host);
    doc_set_int(import, "samples", (int64_t)prescan->samples);
    doc_set_int(import, "switch_records", (int64_t)prescan->switches);
    describe_damage(prescan, description);
    describe_events(prescan, description);
}

static int fill_store(const struct store *store, struct prescan *prescan, struct debug_dir *debug_dir,
                      json_object *description) {
    struct recording_time time = find_time_range(prescan);
    describe(prescan, time, description);
    struct retention *retention = retention_new(store);
    retention_set_max_size(retention, SCRATCH_BUDGET);
    struct conversion conversion = {0};
    int r = convert_recording(prescan, time, debug_dir, store, retention, &conversion);
    doc_set_int(doc_get(description, "import"), "lost_events", (int64_t)conversion.lost);
    describe_limits(prescan, &conversion, description);
    g_autoptr(run) run = import_receiver_describe_run(description, geteuid());
    if (r == 0 && run) {
        run->id = retention_next_run(retention);
        r = run_write(retention, run);
    }
    retention_free(retention);
    return r;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

static int make_bundle(struct prescan *prescan, struct debug_dir *debug_dir, json_object *description) {
    auto_fd int fd = open_scratch_file();
    g_autofree char *folder = g_build_filename(g_get_tmp_dir(), SCRATCH_NAME, NULL);
    if (fd < 0 || !g_mkdtemp(folder))
        return fd < 0 ? fd : -errno;
    g_autoptr(store) store = NULL;
    int r = store_open_for_writing(folder, &store, NULL) ?: fill_store(store, prescan, debug_dir, description) ?: bundle_pack(store, fd);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return r < 0 ? r : g_steal_fd(&fd);
}

int import_perf_data(int fd, struct debug_dir *debug_dir, bool is_for_shared_store, struct progress *progress,
                     json_object *description, GError **error) {
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_errno(error, "it cannot be read");
    if (S_ISDIR(status.st_mode))
        return error_set(error, EISDIR, "it is a folder; name a file, from 'perf record' without --threads");
    auto_fd int copy = S_ISREG(status.st_mode) ? -1 : spool(fd, error);
    if (copy < 0 && !S_ISREG(status.st_mode))
        return copy;
    g_autoptr(perf_data) data = NULL;
    int r = perf_data_open(copy < 0 ? fd : copy, &data, error);
    if (r < 0)
        return r;
    g_autoptr(prescan) prescan = NULL;
    r = prescan_new(data, &prescan, error);
    if (r < 0)
        return r;
    if (!prescan->samples && !prescan->switches)
        return error_set(
            error, ENODATA, "it holds no %ssamples or switches",
            data->damage || prescan->omissions.damaged_bytes || prescan->omissions.damaged_records ? "whole " : "");
    prescan->progress = progress;
    prescan->is_for_shared_store = is_for_shared_store;
    progress_expect(progress, prescan->samples);
    r = make_bundle(prescan, debug_dir, description);
    g_autofree char *limit = format_size(convert_memory_max());
    if (r == -E2BIG)
        return error_set(error, E2BIG, "its tasks and mappings take more than %s of memory; record fewer processes",
                         limit);
    return r < 0 ? scratch_explain(r, error) : r;
}
