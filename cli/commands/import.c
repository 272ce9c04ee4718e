/* ringside import. */
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/commands/commands.h"
#include "cli/common/progress_line.h"
#include "cli/common/run_tags.h"
#include "cli/render/render.h"
#include "import/import.h"
#include "query/inspect/runs.h"
#include "wire/control.h"
#include "writer/import_receiver.h"

#define LOCK_WAIT_NS (60 * NS_PER_S)
enum {
    CHUNK_SIZE = FRAME_SIZE_MAX / 2,
    REPLY_WAIT_MS = 60000,
    LOCK_POLL_US = 10000
};

struct upload {
    const char *store;
    json_object *description;
    int bundle_fd;
    uint64_t size, offset;
    struct bytes chunk;
    uint32_t run; /* once it is in the store */
};

static int read_chunk(struct upload *upload, GError **error) {
    size_t size = MIN(upload->size - upload->offset, CHUNK_SIZE);
    upload->chunk.size = 0;
    if (!size || fd_read_at(upload->bundle_fd, bytes_reserve(&upload->chunk, size), size, upload->offset) < 0)
        return error_set(error, EIO, "cannot read the import back from %s", g_get_tmp_dir());
    upload->offset += upload->chunk.size = size;
    return 0;
}

static int send_to_daemon(struct upload *upload, GError **error) {
    auto_fd int fd = control_connect(upload->store, error);
    int r = fd < 0 ? fd : control_call(fd, upload->description, REPLY_WAIT_MS, NULL, error);
    for (upload->offset = 0; r == 0 && !upload->run;) {
        r = read_chunk(upload, error);
        if (r < 0)
            break;
        g_autoptr(json_object) request = control_request("piece"), reply = NULL;
        doc_set(request, "bytes", json_object_new_string_len((char *)upload->chunk.data, (int)upload->chunk.size));
        r = control_call(fd, request, REPLY_WAIT_MS, &reply, error);
        upload->run = (uint32_t)doc_int(reply, "run");
    }
    return r;
}

static int write_chunks(struct upload *upload, const struct store *store, struct retention *retention, GError **error) {
    g_autoptr(import_receiver) receiver = NULL;
    int r = import_receiver_new(store, retention, upload->description, geteuid(), upload->size, &receiver, error);
    for (upload->offset = 0; r == 0;)
        r = read_chunk(upload, error)
                ?: import_receiver_append(receiver, span_of(upload->chunk.data, upload->chunk.size), error);
    if (r > 0)
        upload->run = import_receiver_run_id(receiver);
    return MIN(r, 0);
}

static int write_to_store(struct upload *upload, GError **error) {
    g_autoptr(store) store = NULL;
    int r = store_open_for_writing(upload->store, &store, error);
    if (r < 0)
        return r;
    struct retention *retention = retention_new(store);
    retention_set_max_size(retention, store->max_size ?: STORE_DEFAULT_MAX_SIZE);
    r = write_chunks(upload, store, retention, error);
    retention_free(retention);
    return r;
}

/* A store that is locked and has no socket belongs to another import, or to a daemon that is starting or exiting. */
static int add_to_store(struct upload *upload, GError **error) {
    for (int64_t deadline_ns = clock_now_ns() + LOCK_WAIT_NS;; g_usleep(LOCK_POLL_US)) {
        int r = send_to_daemon(upload, error);
        if (r == -ECONNREFUSED) {
            g_clear_error(error);
            r = write_to_store(upload, error);
        }
        if (r != -EBUSY || clock_now_ns() > deadline_ns)
            return r;
        g_clear_error(error);
    }
}

static int report(const struct upload *upload, bool as_json, GError **error) {
    json_object *notes = doc_get(upload->description, "notes"), *import = doc_get(upload->description, "import");
    log_message("imported %" PRId64 " samples and %" PRId64
                " switch records as run %u (%s); see 'ringside top --run %u'",
                doc_int(import, "samples"), doc_int(import, "switch_records"), upload->run,
                doc_string(upload->description, "name"), upload->run);
    for (size_t i = 0; i < doc_length(notes); i++)
        log_message("%s", json_object_get_string(doc_at(notes, i)));
    if (!as_json)
        return 0;
    struct request request = request_of_run(upload->store, upload->run);
    g_autoptr(answer) answer = answer_new();
    int r = query_runs(&request, answer, error);
    if (r == 0)
        render(answer, (struct output){.format = OUTPUT_JSON, .limit = 1}, &runs_command);
    return r;
}

/* On some hosts all users have the same primary group. */
static bool is_own_group(gid_t id) {
    const struct group *group = getgrgid(id);
    return id == getegid() && (!group || (!group->gr_mem[0] && g_str_equal(group->gr_name, g_get_user_name())));
}

/* Whether other users can read the store. One that the import creates belongs to this user and their group. */
static bool is_shared(const char *store) {
    struct stat status;
    if (stat(store, &status) < 0)
        return !is_own_group(getegid());
    return status.st_uid != geteuid() || status.st_mode & S_ISGID ||
           (status.st_mode & S_IXGRP && !is_own_group(status.st_gid));
}

static int make_bundle(const struct options *options, const char *path, json_object *description, GError **error) {
    bool is_stdin = g_str_equal(path, "-");
    g_autofree char *base_name = g_path_get_basename(is_stdin ? "stdin" : path);
    struct debug_dir *debug_dir = NULL;
    int r = run_tags_describe(options, base_name, description, error);
    if (r < 0)
        return r;
    auto_fd int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    r = debug_dir_new(options->request.debug_dirs, &debug_dir, error);
    if (r < 0)
        return r;
    /* Each binary stays open, and so does a segment for each ring of each of the recorded CPUs. */
    fd_raise_limit();
    r = import_perf_data(fd, debug_dir, is_shared(options->request.store), progress_line_show("importing"), description,
                         error);
    debug_dir_free(debug_dir);
    return r < 0 ? error_prefix(error, r, "cannot import %s: ", is_stdin ? "the standard input" : path) : r;
}

static int execute(struct options *options, GError **error) {
    if (options->operand_count != 1)
        return error_set(error, ERROR_USAGE, "name one recording, as in 'ringside import perf.data'");
    g_autoptr(json_object) description = control_request("import");
    auto_fd int fd = make_bundle(options, options->operands[0], description, error);
    if (fd < 0)
        return fd;
    struct upload upload = {options->request.store, description, fd, (uint64_t)lseek(fd, 0, SEEK_END)};
    doc_set_int(description, "size", (int64_t)upload.size);
    progress_line_show("adding the run to the store");
    int r = add_to_store(&upload, error) ?: report(&upload, options->output.json, error);
    bytes_clear(&upload.chunk);
    return r;
}

const struct command import_command = {
    .name = "import",
    .summary = "Add a perf recording to the store as a run",
    .example = "ringside import --name before perf.data",
    .operands = "FILE|-",
    .operand_hints = {HINT_FILE},
    .flags =
        (const struct flag[]){
            {"name", TEXT(record.name), "NAME", "The run's name (default: the file's)"},
            {"tag", REPEATED(record.tags), "KEY=VALUE", "A label for the run"},
            {"json", SWITCH(output.json), "Print the run as JSON"},
            {0},
        },
    .symbolizes = true,
    .execute = execute,
};
