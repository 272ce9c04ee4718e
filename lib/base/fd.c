#include "base/fd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "base/units.h"

void fd_close(int *fd) {
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_read_at(int fd, void *buffer, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done)));
        if (n <= 0)
            return n < 0 ? -errno : -ENODATA;
        done += (size_t)n;
    }
    return 0;
}

int fd_write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (n < 0)
            return -errno;
        done += (size_t)n;
    }
    return 0;
}

GPtrArray *fd_list_folder(int parent_fd, const char *name) {
    struct dirent **entries = NULL;
    int count = scandirat(parent_fd, name, &entries, NULL, versionsort);
    if (count < 0)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < count; i++) {
        if (!g_str_equal(entries[i]->d_name, ".") && !g_str_equal(entries[i]->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

char *file_read_text(const char *path_format, ...) {
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

int file_load_text(const char *path, uint64_t size_max, char **ret_text, GError **error) {
    /* With O_NONBLOCK, a FIFO without a writer reads as empty instead of blocking the open. */
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0)
        return error_errno(error, "it cannot be opened");
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *limit = format_size(size_max);
    char chunk[1 << 14];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk))) != 0;) {
        if (size < 0)
            return error_errno(error, "it cannot be read");
        if (memchr(chunk, '\0', (size_t)size))
            return error_set(error, EBADMSG,
                             "it has zero bytes, as UTF-16 and compressed files do; save it as UTF-8 text");
        if (g_string_append_len(text, chunk, size)->len > size_max)
            return error_set(error, EFBIG, "it is larger than %s", limit);
    }
    *ret_text = g_string_free(g_steal_pointer(&text), FALSE);
    return 0;
}

int fd_reopen_regular(int path_fd) {
    auto_fd int owned = path_fd;
    struct stat status;
    if (owned < 0 || fstat(owned, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    char link[32];
    g_snprintf(link, sizeof link, "/proc/self/fd/%d", owned);
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_regular_file_in(int root_fd, const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return fd_reopen_regular((int)syscall(SYS_openat2, root_fd, path, &how, sizeof how));
}

int open_regular_file(const char *path) {
    return fd_reopen_regular(open(path, O_PATH | O_CLOEXEC));
}

int open_scratch_file(void) {
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "ringside-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EROFS)
        return (fd = memfd_create("scratch", MFD_CLOEXEC)) < 0 ? -errno : fd;
    return fd < 0 || unlink(path) < 0 ? -errno : fd;
}

int scratch_explain(int r, GError **error) {
    return error_set(error, -r, "cannot write to %s: %s; set TMPDIR to another folder", g_get_tmp_dir(),
                     g_strerror(-r));
}

void fd_raise_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool file_looks_the_same(const struct stat *a, const struct stat *b) {
    return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

bool file_is_unchanged(int fd, const struct stat *status) {
    struct stat now;
    return fstat(fd, &now) == 0 && file_looks_the_same(&now, status);
}

static bool is_world_accessible(const char *path, mode_t permissions, struct stat *ret_status) {
    return lstat(path, ret_status) == 0 && (ret_status->st_mode & permissions) == permissions &&
           lgetxattr(path, "system.posix_acl_access", NULL, 0) < 0;
}

bool file_is_public(int fd) {
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd), *path = g_file_read_link(link, NULL);
    struct stat opened, named;
    if (!path || *path != '/' || fstat(fd, &opened) < 0 || !is_world_accessible(path, S_IRGRP | S_IROTH, &named) ||
        named.st_dev != opened.st_dev || named.st_ino != opened.st_ino)
        return false;
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        if (!is_world_accessible(*path ? path : "/", S_IXGRP | S_IXOTH, &named))
            return false;
    }
    return true;
}

int fd_copy_range(int out_fd, int in_fd, uint64_t offset, uint64_t size) {
    for (off_t at = (off_t)offset, end = at + (off_t)size; at < end;) {
        ssize_t copied = sendfile(out_fd, in_fd, &at, (size_t)(end - at));
        if (copied == 0 || (copied < 0 && errno != EINTR))
            return copied ? -errno : -ENODATA;
    }
    return 0;
}
