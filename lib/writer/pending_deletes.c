#include "writer/pending_deletes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/offload.h"

#define FOLDER_ENTRY_BYTES 128
#define LARGE_FILE_SIZE (16 * DISK_BLOCK)

uint64_t disk_size(uint64_t size) {
    return size ? (size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK + FOLDER_ENTRY_BYTES : 0;
}

uint64_t disk_size_at(int folder_fd, const char *name) {
    struct stat status;
    return fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? disk_size((uint64_t)status.st_size) : 0;
}

void pending_deletes_init(struct pending_deletes *deletes, int folder_fd) {
    *deletes = (struct pending_deletes){folder_fd, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void pending_deletes_clear(struct pending_deletes *deletes) {
    g_clear_pointer(&deletes->names, g_hash_table_unref);
}

/* Returns whether the file is gone. A read-only file system gives EROFS even for a file that does not exist. */
static bool try_deleting(struct pending_deletes *deletes, const char *name) {
    /* Freeing a large file's blocks is the slow part, and happens when its last descriptor is closed. */
    int fd = disk_size_at(deletes->folder_fd, name) > LARGE_FILE_SIZE
                 ? openat(deletes->folder_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                 : -1;
    int r = unlinkat(deletes->folder_fd, name, 0) == 0 || errno == ENOENT ? 0 : -errno;
    offload_close(&fd);
    if (r == 0)
        return true;
    deletes->failure = r;
    return faccessat(deletes->folder_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
}

void pending_deletes_delete(struct pending_deletes *deletes, const char *name) {
    pending_deletes_forget(deletes, name);
    if (try_deleting(deletes, name))
        return;
    uint64_t bytes = disk_size_at(deletes->folder_fd, name);
    g_hash_table_insert(deletes->names, g_strdup(name), GSIZE_TO_POINTER(bytes));
    deletes->bytes += bytes;
}

static gboolean retry_one(void *name, void *bytes, void *context) {
    struct pending_deletes *deletes = context;
    bool is_gone = try_deleting(deletes, name);
    deletes->bytes -= is_gone ? GPOINTER_TO_SIZE(bytes) : 0;
    return is_gone;
}

void pending_deletes_retry(struct pending_deletes *deletes) {
    g_hash_table_foreach_remove(deletes->names, retry_one, deletes);
}

void pending_deletes_forget(struct pending_deletes *deletes, const char *name) {
    deletes->bytes -= GPOINTER_TO_SIZE(g_hash_table_lookup(deletes->names, name));
    g_hash_table_remove(deletes->names, name);
}
