#include "track/archiver.h"

#include <errno.h>
#include <fcntl.h>

#include "base/fd.h"
#include "base/units.h"
#include "symbols/elf_symbols.h"
#include "symbols/kallsyms.h"

/* Reading the symbols of a file up to this size takes a few milliseconds. */
#define SMALL_FILE_SIZE (8 * MIB)

struct job {
    char *key;
    int fd; /* -1 for the kernel */
    struct stat status;
};

struct archiver {
    const struct store *store;
    struct retention *retention;
    GThreadPool *pool;
    bool holding;
    GPtrArray *held;
    GMutex mutex;
    GHashTable *unfinished; /* the keys of the jobs that are held, queued or running; under `mutex` */
};

static int gather_symbols(const struct job *job, struct bytes *out) {
    g_autoptr(symtab_builder) builder = symtab_builder_new();
    g_autoptr(json_object) facts = json_object_new_object();
    g_autoptr(elf_file) file = NULL;
    int r = job->fd < 0 ? kallsyms_add(builder) : elf_file_open(job->fd, &file);
    if (r < 0)
        return r;
    if (file) {
        doc_set_bool(facts, "stripped", !elf_symbols_add(file, builder));
        if (!file_is_unchanged(job->fd, &job->status))
            return -ESTALE;
    }
    symtab_builder_finish(builder, file ? file->segments : NULL, facts, out);
    return 0;
}

static void archive_symbols(const struct archiver *archiver, const struct job *job) {
    auto_bytes struct bytes symbols = {0};
    g_autoptr(object_writer) writer = NULL;
    if (gather_symbols(job, &symbols) == 0 &&
        object_writer_new(archiver->store, archiver->retention, job->key, OBJECT_SYMBOLS, &writer) == 0 &&
        object_writer_append(writer, symbols.data, symbols.size) == 0)
        object_writer_commit(writer);
}

static void run_job(void *pointer, void *context) {
    g_autofree struct job *job = pointer;
    struct archiver *archiver = context;
    archive_symbols(archiver, job);
    fd_close(&job->fd);
    g_mutex_lock(&archiver->mutex);
    g_hash_table_remove(archiver->unfinished, job->key);
    g_mutex_unlock(&archiver->mutex);
}

static void add_job(struct archiver *archiver, const char *key, int fd) {
    g_mutex_lock(&archiver->mutex);
    struct job *job = NULL;
    if (!g_hash_table_contains(archiver->unfinished, key) &&
        !retention_has_object(archiver->retention, key, OBJECT_SYMBOLS)) {
        job = g_new0(struct job, 1);
        job->key = g_strdup(key);
        g_hash_table_add(archiver->unfinished, job->key);
    }
    g_mutex_unlock(&archiver->mutex);
    if (!job)
        return;
    job->fd = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
    fstat(job->fd, &job->status);
    if (archiver->holding && (uint64_t)job->status.st_size > SMALL_FILE_SIZE)
        g_ptr_array_add(archiver->held, job);
    else
        g_thread_pool_push(archiver->pool, job, NULL);
}

void archiver_add_binary(struct archiver *archiver, const struct binary *binary) {
    int fd = binary_contents(binary);
    if (fd >= 0)
        add_job(archiver, binary->module.object, fd);
}

void archiver_add_kernel(struct archiver *archiver, const char *key) {
    add_job(archiver, key, -1);
}

void archiver_hold(struct archiver *archiver, bool hold) {
    archiver->holding = hold;
    while (!hold && archiver->held->len)
        g_thread_pool_push(archiver->pool, g_ptr_array_steal_index(archiver->held, 0), NULL);
}

bool archiver_is_idle(struct archiver *archiver) {
    g_mutex_lock(&archiver->mutex);
    bool idle = g_hash_table_size(archiver->unfinished) == archiver->held->len;
    g_mutex_unlock(&archiver->mutex);
    return idle;
}

struct archiver *archiver_new(const struct store *store, struct retention *retention) {
    struct archiver *archiver = g_new0(struct archiver, 1);
    archiver->store = store;
    archiver->retention = retention;
    archiver->pool = g_thread_pool_new(run_job, archiver, 1, TRUE, NULL);
    archiver->held = g_ptr_array_new();
    archiver->unfinished = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_mutex_init(&archiver->mutex);
    return archiver;
}

void archiver_free(struct archiver *archiver) {
    if (!archiver)
        return;
    archiver_hold(archiver, false);
    g_thread_pool_free(archiver->pool, FALSE, TRUE);
    g_ptr_array_unref(archiver->held);
    g_hash_table_unref(archiver->unfinished);
    g_mutex_clear(&archiver->mutex);
    g_free(archiver);
}
