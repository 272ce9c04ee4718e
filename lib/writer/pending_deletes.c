#include "writer/pending_deletes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_ENTRY_BYTES 128

uint64_t footprint(uint64_t size) {
    return size ? (size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK + FOLDER_ENTRY_BYTES : 0;
}

uint64_t footprint_at(int folder_fd, const char *name) {
    struct stat status;
    return fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? footprint((uint64_t)status.st_size) : 0;
}

void leftovers_init(struct leftovers *leftovers, int folder_fd) {
    *leftovers = (struct leftovers){folder_fd, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void leftovers_clear(struct leftovers *leftovers) {
    g_clear_pointer(&leftovers->names, g_hash_table_unref);
}

/* A read-only file system refuses even before it looks for the file. */
static bool try_deleting(struct leftovers *leftovers, const char *name) {
    if (unlinkat(leftovers->folder_fd, name, 0) == 0 || errno == ENOENT)
        return true;
    leftovers->failure = -errno;
    return faccessat(leftovers->folder_fd, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
}

void leftovers_delete(struct leftovers *leftovers, const char *name) {
    leftovers_forget(leftovers, name);
    if (try_deleting(leftovers, name))
        return;
    uint64_t bytes = footprint_at(leftovers->folder_fd, name);
    g_hash_table_insert(leftovers->names, g_strdup(name), GSIZE_TO_POINTER(bytes));
    leftovers->bytes += bytes;
}

static gboolean retry_one(void *name, void *bytes, void *context) {
    struct leftovers *leftovers = context;
    bool is_gone = try_deleting(leftovers, name);
    leftovers->bytes -= is_gone ? GPOINTER_TO_SIZE(bytes) : 0;
    return is_gone;
}

void leftovers_retry(struct leftovers *leftovers) {
    g_hash_table_foreach_remove(leftovers->names, retry_one, leftovers);
}

void leftovers_forget(struct leftovers *leftovers, const char *name) {
    leftovers->bytes -= GPOINTER_TO_SIZE(g_hash_table_lookup(leftovers->names, name));
    g_hash_table_remove(leftovers->names, name);
}
