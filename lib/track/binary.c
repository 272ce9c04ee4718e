#include "track/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "format/dictionary_entry.h"
#include "track/decode_cache.h"
#include "track/procfs.h"

#define IDLE_NS (3 * NS_PER_S)
#define CACHE_MEMORY_MAX (24 * MIB)

/* Build products are small and new, and `cp` overwrites them in place. */
#define COPY_SIZE_MAX (2 * MIB)
#define COPY_AGE_MAX_NS (600 * NS_PER_S)
#define COPIES_SIZE_MAX (16 * MIB)

struct binary_table {
    GHashTable *by_inode; /* to a GPtrArray of binaries, since devices and versions share inode numbers */
    struct binary *vdso;
    uint64_t copied_bytes;
    unsigned on_volumes;
};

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
static bool open_mapped_file(struct binary *binary, const struct mapped_file *file) {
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

static void copy_if_new(struct binary_table *table, struct binary *binary) {
    uint64_t size = (uint64_t)binary->status.st_size;
    if (size > COPY_SIZE_MAX || table->copied_bytes + size > COPIES_SIZE_MAX ||
        clock_read_ns(CLOCK_REALTIME) - timespec_ns(binary->status.st_ctim) > COPY_AGE_MAX_NS)
        return;
    binary->copy_fd = memfd_create("binary", MFD_CLOEXEC);
    if (sendfile(binary->copy_fd, binary->fd, &(off_t){0}, size) == (ssize_t)size && binary_is_unchanged(binary))
        table->copied_bytes += size;
    else
        fd_close(&binary->copy_fd);
}

static struct binary *binary_new(const char *path) {
    struct binary *binary = g_new(struct binary, 1);
    *binary = (struct binary){
        .fd = -1, .root_fd = -1, .copy_fd = -1, .module = {.kind = MODULE_FILE, .path = g_strdup(path)}};
    return binary;
}

static void drop_caches(struct binary *binary) {
    g_clear_pointer(&binary->cfi, cfi_free);
    g_clear_pointer(&binary->plans, decode_cache_free);
}

static void binary_free(void *pointer) {
    struct binary *binary = pointer;
    drop_caches(binary);
    elf_file_free(binary->elf);
    fd_close(&binary->fd);
    fd_close(&binary->root_fd);
    fd_close(&binary->copy_fd);
    entry_clear(ENTRY_MODULE, &binary->module.entry);
    g_free(binary);
}

static bool was_current_at(struct binary *binary, int64_t time_ns) {
    if (time_ns < binary->current_since_ns || time_ns <= binary->verified_ns)
        return time_ns >= binary->current_since_ns;
    /* Compute the key now: without a build id, only the key tells the copy from a file that replaced it. */
    if (binary->copy_fd >= 0)
        binary_identify(binary);
    return binary_is_unchanged(binary);
}

static bool is_on_volume(const struct binary *binary) {
    struct statx file, root, own_root;
    return statx(binary->fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &file) < 0 ||
           statx(binary->root_fd, "", AT_EMPTY_PATH, STATX_MNT_ID | STATX_INO, &root) < 0 ||
           statx(AT_FDCWD, "/", 0, STATX_INO, &own_root) < 0 || file.stx_mnt_id != root.stx_mnt_id ||
           root.stx_ino != own_root.stx_ino || root.stx_dev_major != own_root.stx_dev_major ||
           root.stx_dev_minor != own_root.stx_dev_minor;
}

/* `tid` is 0, or a thread that mapped the file and so could traverse its path. */
static void describe_file(struct binary *binary, uint32_t tid) {
    binary->version = file_version_of(binary->fd, &binary->status);
    binary->is_public = file_is_public(binary->fd);
    binary->readers[0] = binary->status.st_uid;
    binary->readers[1] = !binary->is_public && tid && binary->status.st_mode & S_IROTH ? procfs_read_owner(tid) : 0;
}

static void add_binary(struct binary_table *table, struct binary *binary) {
    GPtrArray *versions = g_hash_table_lookup(table->by_inode, GSIZE_TO_POINTER(binary->inode));
    if (!versions) {
        versions = g_ptr_array_new_with_free_func(binary_free);
        g_hash_table_insert(table->by_inode, GSIZE_TO_POINTER(binary->inode), versions);
    }
    g_ptr_array_add(versions, binary);
}

struct binary *binary_table_open(struct binary_table *table, const struct mapped_file *file) {
    GPtrArray *versions = g_hash_table_lookup(table->by_inode, GSIZE_TO_POINTER(file->inode));
    for (unsigned i = 0; versions && i < versions->len; i++) {
        struct binary *binary = versions->pdata[i];
        if (binary->device == file->device && g_str_equal(binary->module.path, file->path) &&
            (!binary->generation || !file->generation || binary->generation == file->generation) &&
            was_current_at(binary, file->time_ns)) {
            binary->mapped_ns = MAX(binary->mapped_ns, file->time_ns);
            binary->idle_since_ns = 0;
            return binary;
        }
    }
    struct binary *binary = binary_new(file->path);
    binary->verified_ns = clock_now_ns();
    if (!open_mapped_file(binary, file)) {
        binary_free(binary);
        return NULL;
    }
    binary->device = file->device;
    binary->inode = file->inode;
    binary->generation = file->generation;
    binary->mapped_ns = file->time_ns;
    binary->current_since_ns = MIN(timespec_ns(binary->status.st_ctim) - clock_wall_offset_ns(), file->time_ns);
    binary->is_on_volume = is_on_volume(binary);
    table->on_volumes += binary->is_on_volume;
    describe_file(binary, file->tid);
    copy_if_new(table, binary);
    add_binary(table, binary);
    return binary;
}

struct binary *binary_table_adopt(struct binary_table *table, const char *path, const char *build_id, int fd) {
    struct binary *binary = binary_new(path);
    binary->users = 1;
    binary->fd = fd;
    if (fd >= 0 && fstat(fd, &binary->status) == 0) {
        binary->root_fd = procfs_open_root(0);
        describe_file(binary, 0);
    }
    binary_identify(binary);
    binary->module.build_id = binary->module.build_id ?: g_strdup(build_id);
    entry_hash(ENTRY_MODULE, &binary->module.entry);
    add_binary(table, binary);
    return binary;
}

struct binary *binary_table_vdso(struct binary_table *table) {
    const Elf64_Ehdr *image = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
    if (table->vdso || !image)
        return table->vdso;
    struct binary *binary = binary_new("[vdso]");
    binary->users = 1;
    binary->fd = memfd_create("vdso", MFD_CLOEXEC);
    fd_write_all(binary->fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
    fstat(binary->fd, &binary->status);
    binary->version = file_version_of(binary->fd, &binary->status);
    binary->is_public = true;
    binary->root_fd = procfs_open_root(0);
    add_binary(table, binary);
    return table->vdso = binary;
}

static GPtrArray *all_binaries(const struct binary_table *table) {
    GPtrArray *all = g_ptr_array_new();
    GHashTableIter inodes;
    g_hash_table_iter_init(&inodes, table->by_inode);
    for (void *versions = NULL; g_hash_table_iter_next(&inodes, NULL, &versions);)
        g_ptr_array_extend(all, versions, NULL, NULL);
    return all;
}

struct binary *binary_table_find(const struct binary_table *table, const char *key) {
    g_autoptr(GPtrArray) all = all_binaries(table);
    for (unsigned i = 0; i < all->len; i++) {
        struct binary *binary = all->pdata[i];
        if (g_strcmp0(binary->module.object, key) == 0 && binary_contents(binary) >= 0)
            return binary;
    }
    return NULL;
}

static void close_binary(struct binary_table *table, struct binary *binary) {
    void *inode = GSIZE_TO_POINTER(binary->inode);
    GPtrArray *versions = g_hash_table_lookup(table->by_inode, inode);
    if (binary->copy_fd >= 0)
        table->copied_bytes -= (uint64_t)binary->status.st_size;
    table->on_volumes -= binary->is_on_volume;
    g_ptr_array_remove(versions, binary);
    if (versions->len == 0)
        g_hash_table_remove(table->by_inode, inode);
}

static size_t cache_memory(const struct binary *binary) {
    return (binary->cfi ? cfi_memory(binary->cfi) : 0) + (binary->plans ? decode_cache_memory(binary->plans) : 0);
}

/* libelf keeps what it has read until the file is closed, so giving memory back means opening it again. */
static void release_memory(struct binary *binary) {
    drop_caches(binary);
    struct elf_file *fresh = NULL;
    if (binary->elf && binary_contents(binary) >= 0 && elf_file_open(binary_contents(binary), &fresh) == 0) {
        elf_file_free(binary->elf);
        binary->elf = fresh;
    }
}

void binary_table_tidy(struct binary_table *table, int64_t now_ns) {
    g_autoptr(GPtrArray) all = all_binaries(table);
    size_t memory = 0;
    for (unsigned i = 0; i < all->len; i++)
        memory += cache_memory(all->pdata[i]);
    for (unsigned i = 0; i < all->len; i++) {
        struct binary *binary = all->pdata[i];
        if (cache_memory(binary) && memory > (binary->recently_used ? 4 * CACHE_MEMORY_MAX : CACHE_MEMORY_MAX)) {
            memory -= cache_memory(binary);
            release_memory(binary);
        }
        binary->recently_used = false;
        binary->idle_since_ns = binary->users ? 0 : binary->idle_since_ns ?: now_ns;
        if (!binary->users && now_ns - binary->idle_since_ns > IDLE_NS)
            close_binary(table, binary);
    }
}

bool binary_table_holds_volumes(const struct binary_table *table) {
    return table->on_volumes > 0;
}

void binary_table_release_volumes(struct binary_table *table, int64_t time_ns) {
    g_autoptr(GPtrArray) all = all_binaries(table);
    for (unsigned i = 0; i < all->len; i++) {
        struct binary *binary = all->pdata[i];
        if (binary->is_on_volume && !binary->users && binary->mapped_ns <= time_ns)
            close_binary(table, binary);
    }
}

struct binary_table *binary_table_new(void) {
    struct binary_table *table = g_new0(struct binary_table, 1);
    table->by_inode = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    return table;
}

void binary_table_free(struct binary_table *table) {
    if (table)
        g_hash_table_unref(table->by_inode);
    g_free(table);
}

bool binary_is_unchanged(struct binary *binary) {
    int64_t now_ns = clock_now_ns();
    if (!file_version_matches(&binary->version, binary->fd, binary->module.object))
        return false;
    binary->verified_ns = now_ns;
    return true;
}

int binary_contents(struct binary *binary) {
    return binary->copy_fd >= 0 ? binary->copy_fd : binary_is_unchanged(binary) ? binary->fd : -1;
}

void binary_identify(struct binary *binary) {
    if (binary->identified)
        return;
    binary->identified = true;
    int fd = binary_contents(binary);
    if (fd >= 0 && elf_file_open(fd, &binary->elf) == 0) {
        binary->module.object = elf_file_key(binary->elf);
        binary->module.build_id = g_strdup(binary->elf->build_id);
    }
    entry_hash(ENTRY_MODULE, &binary->module.entry);
}

struct cfi *binary_cfi(struct binary *binary) {
    binary->recently_used = true;
    if (G_UNLIKELY(!binary->cfi) && binary->elf && binary_contents(binary) >= 0)
        binary->cfi = cfi_new(binary->elf);
    return binary->cfi;
}

static int contents_of(void *binary) {
    return binary_contents(binary);
}

const struct access_plan *binary_access_plan(struct binary *binary, uint64_t offset) {
    if (!binary_cfi(binary))
        return NULL;
    if (G_UNLIKELY(!binary->plans))
        binary->plans = decode_cache_new(binary->elf, binary->cfi, contents_of, binary);
    return decode_cache_get(binary->plans, offset);
}
