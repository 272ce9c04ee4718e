#include "track/binary_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/offload.h"
#include "base/units.h"
#include "track/procfs.h"

/* Build products are small and new, and `cp` overwrites them in place. */
#define COPY_SIZE_MAX (2 * MIB)
#define COPY_AGE_MAX_NS (600 * NS_PER_S)

#define CODE_COPY_MAX (256 * MIB)
#define ZFS_SUPER_MAGIC 0x2fc12fc1

/* How a file was reached, which decides how strictly it is checked against the mapping. */
enum route {
    ROUTE_STILL_MAPPED,
    ROUTE_OWN_NAMESPACE,
    ROUTE_ELSEWHERE
};

/* Whether a file's timestamp is after `time_ns` and not in the future. A future one proves nothing. */
static bool is_since(struct timespec stamp, int64_t time_ns) {
    return timespec_ns(stamp) > time_ns + clock_wall_offset_ns() && timespec_ns(stamp) <= clock_read_ns(CLOCK_REALTIME);
}

static bool is_mapped_file(int fd, const struct mapped_file *file, enum route route, struct stat *ret_status) {
    if (fd < 0 || fstat(fd, ret_status) < 0 || ret_status->st_ino != file->inode)
        return false;
    /* A file system reuses inode numbers, but with a new generation. */
    unsigned long generation = 0;
    bool has_generation = file->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0;
    if (has_generation && (uint32_t)generation != (uint32_t)file->generation)
        return false;
    /* btrfs and overlayfs report different devices to stat and to perf, so a mismatch alone proves nothing. */
    if (route == ROUTE_ELSEWHERE && !has_generation && ret_status->st_dev != file->device)
        return false;
    /* Unlinking changes ctime too, but a file that is still mapped is the right one even then. */
    return !is_since(ret_status->st_ctim, file->time_ns) ||
           (route == ROUTE_STILL_MAPPED && !is_since(ret_status->st_mtim, file->time_ns));
}

/* The path comes first: map_files waits for the process's mmap lock, which a preempted thread may hold for seconds. */
static bool open_mapped_file(struct binary_file *binary, const struct mapped_file *file) {
    binary->root_fd = procfs_open_root(file->tid);
    binary->fd = open_regular_file_in(binary->root_fd, file->path);
    if (is_mapped_file(binary->fd, file, ROUTE_ELSEWHERE, &binary->status))
        return true;
    char link[96];
    g_snprintf(link, sizeof link, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, file->tid, file->start, file->end);
    auto_fd int by_path = binary->fd;
    binary->fd = fd_reopen_regular(open(link, O_PATH | O_CLOEXEC));
    if (is_mapped_file(binary->fd, file, ROUTE_STILL_MAPPED, &binary->status))
        return true;
    fd_close(&binary->fd);
    binary->fd = g_steal_fd(&by_path);
    if (is_mapped_file(binary->fd, file, ROUTE_OWN_NAMESPACE, &binary->status))
        return true;
    const uint32_t root_pids[] = {file->parent_pid, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(root_pids); i++) {
        fd_close(&binary->fd);
        fd_close(&binary->root_fd);
        binary->root_fd = procfs_open_root(root_pids[i]);
        binary->fd = open_regular_file_in(binary->root_fd, file->path);
        if (is_mapped_file(binary->fd, file, ROUTE_ELSEWHERE, &binary->status))
            return true;
    }
    return false;
}

static bool is_on_volume(const struct binary_file *binary) {
    struct statx file, root, own_root;
    return statx(binary->fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &file) < 0 ||
           statx(binary->root_fd, "", AT_EMPTY_PATH, STATX_MNT_ID | STATX_INO, &root) < 0 ||
           statx(AT_FDCWD, "/", 0, STATX_INO, &own_root) < 0 || file.stx_mnt_id != root.stx_mnt_id ||
           root.stx_ino != own_root.stx_ino || root.stx_dev_major != own_root.stx_dev_major ||
           root.stx_dev_minor != own_root.stx_dev_minor;
}

/* `tid` is 0, or a thread that mapped the file and so could traverse its path. */
static void describe_file(struct binary_file *binary, uint32_t tid) {
    binary->version = file_version_of(binary->fd, &binary->status);
    binary->is_public = file_is_public(binary->fd);
    binary->readers[0] = binary->status.st_uid;
    binary->readers[1] = !binary->is_public && tid && binary->status.st_mode & S_IROTH ? procfs_read_owner(tid) : 0;
}

static bool is_remote(int fd) {
    static const uint32_t local[] = {EXT4_SUPER_MAGIC,      XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,   ZFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC,      TMPFS_MAGIC,     RAMFS_MAGIC,         HUGETLBFS_MAGIC,
                                     OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC,  EROFS_SUPER_MAGIC_V1};
    struct statfs system = {0};
    fstatfs(fd, &system);
    for (size_t i = 0; i < G_N_ELEMENTS(local); i++)
        if ((uint32_t)system.f_type == local[i])
            return false;
    return true;
}

static bool copy_range(int to_fd, int from_fd, uint64_t offset, uint64_t size) {
    return lseek(to_fd, (off_t)offset, SEEK_SET) >= 0 &&
           sendfile(to_fd, from_fd, &(off_t){(off_t)offset}, size) == (ssize_t)size;
}

static void copy_if_new(struct binary_file *binary, uint64_t size_max) {
    uint64_t size = (uint64_t)binary->status.st_size;
    if (size > MIN(size_max, COPY_SIZE_MAX) ||
        clock_read_ns(CLOCK_REALTIME) - timespec_ns(binary->status.st_ctim) > COPY_AGE_MAX_NS)
        return;
    binary->copy_fd = memfd_create("binary", MFD_CLOEXEC);
    if (!copy_range(binary->copy_fd, binary->fd, 0, size) || !file_version_matches(&binary->version, binary->fd, NULL))
        fd_close(&binary->copy_fd);
}

struct binary_file binary_file_open(const struct mapped_file *file, uint64_t copy_size_max) {
    struct binary_file binary = BINARY_FILE_NONE;
    if (!open_mapped_file(&binary, file)) {
        fd_close(&binary.fd);
        fd_close(&binary.root_fd);
        return BINARY_FILE_NONE;
    }
    binary.is_on_volume = is_on_volume(&binary);
    binary.is_remote = is_remote(binary.fd);
    describe_file(&binary, file->tid);
    copy_if_new(&binary, copy_size_max);
    return binary;
}

struct binary_file binary_file_adopt(int fd) {
    struct binary_file binary = {fd, -1, -1};
    if (fd >= 0 && fstat(fd, &binary.status) == 0) {
        binary.root_fd = procfs_open_root(0);
        describe_file(&binary, 0);
    }
    return binary;
}

void binary_file_close(struct binary_file *file) {
    (file->is_remote ? offload_close : fd_close)(&file->fd);
    fd_close(&file->root_fd);
    fd_close(&file->copy_fd);
}

/* Debug info takes most of a file, and is one run of sections. */
int binary_file_copy_code(const struct elf_file *elf) {
    struct stat status;
    if (fstat(elf->fd, &status) < 0)
        return -1;
    uint64_t size = (uint64_t)status.st_size, skipped_from = size, skipped_until = size;
    GElf_Shdr header, frames = {0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->elf, section)) && gelf_getshdr(section, &header);) {
        const char *name = elf_file_section_name(elf, &header);
        bool is_debug =
            g_str_has_prefix(name, ".debug_") && header.sh_offset <= size && header.sh_size <= size - header.sh_offset;
        if (is_debug && (skipped_from == size || header.sh_offset - skipped_until <= MAX(header.sh_addralign, 1))) {
            skipped_from = MIN(skipped_from, header.sh_offset);
            skipped_until = header.sh_offset + header.sh_size;
        }
        frames = is_debug && g_str_equal(name, ".debug_frame") ? header : frames;
    }
    auto_fd int fd = size - (skipped_until - skipped_from) + frames.sh_size <= CODE_COPY_MAX
                         ? memfd_create("code", MFD_CLOEXEC)
                         : -1;
    bool is_copied = fd >= 0 && ftruncate(fd, status.st_size) == 0 && copy_range(fd, elf->fd, 0, skipped_from) &&
                     copy_range(fd, elf->fd, frames.sh_offset, frames.sh_size) &&
                     copy_range(fd, elf->fd, skipped_until, size - skipped_until);
    return is_copied ? g_steal_fd(&fd) : -1;
}
