#include "cli/common/output_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"

/* Reopening the file behind stdout or stderr would overwrite what is printed there. */
static int find_std_stream(const char *path) {
    struct stat wanted, stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && stat(path, &wanted) == 0; fd++)
        if (fstat(fd, &stream) == 0 && stream.st_dev == wanted.st_dev && stream.st_ino == wanted.st_ino)
            return fd;
    return g_str_equal(path, "-") ? STDOUT_FILENO : -1;
}

bool output_path_is_terminal(const char *path) {
    return isatty(find_std_stream(path));
}

static bool is_special(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static char *path_of_fd(int fd) {
    return g_strdup_printf("/proc/self/fd/%d", fd);
}

/* Resolves a symlink to the path of a regular file, which need not exist yet. NULL for other targets, and for magic
 * links such as /dev/fd/3. The kernel follows the link, so fs.protected_symlinks applies. */
static char *follow_link(const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    auto_fd int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
    bool dangles = fd < 0 && errno == ENOENT;
    if (dangles)
        fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    g_autofree char *link = path_of_fd(fd);
    char *target = g_file_read_link(link, NULL);
    if (target && dangles && status.st_size == 0)
        unlink(target);
    return target;
}

static char *path_beside(const char *path, const char *name) {
    g_autofree char *folder = g_path_get_dirname(path);
    return g_build_filename(folder, name, NULL);
}

/* An unnamed file disappears however the process ends. It gets the permissions of the file that it will replace. */
static int open_unnamed(const char *path) {
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    if (!replaces && (errno != ENOENT || !*path))
        return -1;
    g_autofree char *folder = g_path_get_dirname(path), *scratch = path_beside(path, ".ringside-XXXXXX");
    int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EOPNOTSUPP && (fd = g_mkstemp_full(scratch, O_RDWR | O_CLOEXEC, 0666)) >= 0)
        unlink(scratch);
    if (fd >= 0 && replaces)
        fchmod(fd, old.st_mode & ACCESSPERMS);
    return fd;
}

int output_file_open(const char *path, struct output_file **ret_file, GError **error) {
    g_autoptr(output_file) file = g_new(struct output_file, 1);
    *file = (struct output_file){find_std_stream(path), g_strdup(path)};
    if (file->fd >= 0) {
        file->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
    } else {
        file->final_path = is_special(path) ? follow_link(path) : g_strdup(path);
        file->fd = file->final_path ? open_unnamed(file->final_path)
                                    : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    }
    if (file->fd < 0)
        return error_errno(error, "cannot write to %s", path);
    *ret_file = g_steal_pointer(&file);
    return 0;
}

static uint32_t id_from_sudo(const char *variable) {
    guint64 id = UINT32_MAX; /* chown leaves the id unchanged */
    g_ascii_string_to_unsigned(g_getenv(variable) ?: "", 10, 0, UINT32_MAX, &id, NULL);
    return (uint32_t)id;
}

void output_file_make_private(const struct output_file *file) {
    struct stat old;
    if (!file->final_path)
        return;
    if (stat(file->final_path, &old) < 0 || old.st_mode & S_IROTH)
        fchmod(file->fd, S_IRUSR | S_IWUSR);
    G_GNUC_UNUSED int r = geteuid() == 0 ? fchown(file->fd, id_from_sudo("SUDO_UID"), id_from_sudo("SUDO_GID")) : 0;
}

static int link_as(int fd, const char *path) {
    g_autofree char *link = path_of_fd(fd);
    return linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

/* For file systems, such as NFS and FAT, that cannot link an unnamed file. */
static int copy_as(int fd, const char *path) {
    struct stat status;
    auto_fd int copy =
        fstat(fd, &status) < 0 ? -1 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status.st_mode);
    if (copy < 0)
        return -1;
    G_GNUC_UNUSED int r = fchown(copy, status.st_uid, status.st_gid);
    for (off_t offset = 0; offset < status.st_size;)
        if (sendfile(copy, fd, &offset, (size_t)(status.st_size - offset)) <= 0)
            return -1;
    return fdatasync(copy);
}

/* Only rename() replaces a file atomically, and it needs a temporary name. Signals are blocked while that exists. */
static int replace(const struct output_file *file, GError **error) {
    g_autofree char *unique = g_uuid_string_random(), *name = g_strconcat(".ringside-", unique, NULL);
    g_autofree char *scratch = path_beside(file->final_path, name);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int r = 0;
    if ((link_as(file->fd, scratch) < 0 && copy_as(file->fd, scratch) < 0) || rename(scratch, file->final_path) < 0) {
        r = error_errno(error, "cannot write to %s", file->path);
        unlink(scratch);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return r;
}

int output_file_commit(struct output_file *file, const char *text, GError **error) {
    fflush(stdout);
    /* Some file systems report a full disk only when they write the data out. */
    if ((text && fd_write_all(file->fd, text, strlen(text)) < 0) ||
        (file->final_path && fdatasync(file->fd) < 0 && errno != EINVAL))
        return error_errno(error, "cannot write to %s", file->path);
    return !file->final_path || link_as(file->fd, file->final_path) == 0 ? 0 : replace(file, error);
}

void output_file_free(struct output_file *file) {
    if (!file)
        return;
    fd_close(&file->fd);
    g_free(file->final_path);
    g_free(file->path);
    g_free(file);
}

int output_file_check(const char *path, GError **error) {
    g_autoptr(output_file) file = NULL;
    bool is_existing_special =
        g_file_test(path, G_FILE_TEST_EXISTS) && is_special(path) && !g_file_test(path, G_FILE_TEST_IS_DIR);
    return is_existing_special ? 0 : output_file_open(path, &file, error);
}

int output_file_write(const char *path, const char *text, GError **error) {
    g_autoptr(output_file) file = NULL;
    int r = output_file_open(path, &file, error);
    return r != 0 ? r : output_file_commit(file, text, error);
}
