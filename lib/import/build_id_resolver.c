#include "import/build_id_resolver.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"

/* perf keeps at most 20 bytes of a build id. */
enum {
    RECORDED_ID_LENGTH = 40
};

/* perf's clock may drift from the monotonic one by one part in this many. */
#define DRIFT_ONE_IN 5000

struct build_id_resolver {
    const struct prescan *prescan;
    int64_t wall_offset_ns;
    struct binary_table *binaries;
    struct debug_dir *debug_dir;
    GHashTable *known; /* from build id or inode, and path, to binary */
    bool is_kernel_running;
};

void build_id_resolver_free(struct build_id_resolver *resolver) {
    if (resolver)
        g_hash_table_unref(resolver->known);
    g_free(resolver);
}

static bool ids_match(const char *a, const char *b) {
    return a && b && strncmp(a, b, RECORDED_ID_LENGTH) == 0;
}

/* A new descriptor of the file if it is the binary, and not only its debug file; else -1. */
static int dup_if_match(const struct elf_file *file, const char *build_id) {
    GElf_Shdr header;
    bool matches = file && ids_match(file->build_id, build_id) && elf_file_section(file, ".text", &header);
    return matches ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
}

static int open_if_match(const char *path, const char *build_id) {
    g_autoptr(elf_file) file = elf_file_adopt(open_regular_file(path));
    return dup_if_match(file, build_id);
}

static int open_in_perf_cache(const char *build_id) {
    int fd = -1;
    for (const char *const *suffix = (const char *const[]){"/elf", "/vdso", "", NULL}; fd < 0 && *suffix; suffix++) {
        g_autofree char *path =
            g_strdup_printf("%s/.debug/.build-id/%.2s/%s%s", g_get_home_dir(), build_id, build_id + 2, *suffix);
        fd = open_if_match(path, build_id);
    }
    return fd;
}

static int open_binary(struct build_id_resolver *resolver, const char *path, const char *build_id) {
    int fd = *path == '/' ? open_if_match(path, build_id) : -1;
    struct binary *vdso = g_str_equal(path, "[vdso]") ? binary_table_vdso(resolver->binaries) : NULL;
    if (vdso) {
        binary_identify(vdso);
        fd = dup_if_match(vdso->elf, build_id);
    }
    fd = fd < 0 ? open_in_perf_cache(build_id) : fd;
    g_autoptr(GPtrArray) found =
        fd < 0 ? debug_dir_find(resolver->debug_dir, (struct binary_identity){build_id, .wants_code = true}) : NULL;
    for (unsigned i = 0; found && fd < 0 && i < found->len; i++)
        fd = dup_if_match(found->pdata[i], build_id);
    return fd;
}

/* An upper bound on the wall time of `time_ns`. The recording's date may be that of a later copy, but its clock counts
 * from a boot that was no later than the current one. */
static int64_t latest_wall_time(const struct build_id_resolver *resolver, int64_t time_ns) {
    int64_t since_boot_ns = time_ns + time_ns / DRIFT_ONE_IN + clock_wall_offset_ns() + NS_PER_S;
    int64_t by_date_ns = time_ns + resolver->wall_offset_ns;
    return resolver->prescan->start_ns ? MIN(by_date_ns, since_boot_ns) : by_date_ns;
}

/* A new hard link updates ctime, and perf record links binaries into its cache. mtime then decides, unless it predates
 * the file's creation: then a program such as cp -p set it, and it proves nothing. */
static bool is_unwritten_since(int fd, const struct stat *status, int64_t wall_ns) {
    struct statx extended;
    if (timespec_ns(status->st_ctim) <= wall_ns)
        return true;
    if (status->st_nlink < 2 || statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &extended) < 0 ||
        !(extended.stx_mask & STATX_BTIME))
        return false;
    struct timespec created = {extended.stx_btime.tv_sec, extended.stx_btime.tv_nsec};
    return timespec_ns(created) <= timespec_ns(status->st_mtim) && timespec_ns(status->st_mtim) <= wall_ns;
}

/* btrfs and overlayfs report different devices to stat and to perf, so a local recording's device may differ. */
static int open_if_unchanged(const struct build_id_resolver *resolver, const char *path,
                             const struct perf_mapping *mapped, int64_t time_ns) {
    struct binary *vdso = g_str_equal(path, "[vdso]") && mapped->start > UINT32_MAX && resolver->is_kernel_running
                              ? binary_table_vdso(resolver->binaries)
                              : NULL;
    if (vdso)
        return fcntl(vdso->file.fd, F_DUPFD_CLOEXEC, 0);
    auto_fd int fd = *path == '/' && mapped->inode ? open_regular_file(path) : -1;
    struct stat status;
    unsigned long generation = 0;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_ino != mapped->inode ||
        (status.st_dev != mapped->device && !prescan_is_local(resolver->prescan)) ||
        (mapped->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
         (uint32_t)generation != (uint32_t)mapped->generation))
        return -1;
    return is_unwritten_since(fd, &status, latest_wall_time(resolver, time_ns)) ? g_steal_fd(&fd) : -1;
}

static struct binary *find_binary(struct build_id_resolver *resolver, const char *path,
                                  const struct perf_mapping *mapped, int64_t time_ns) {
    g_autofree char *build_id = span_left(&mapped->build_id)
                                    ? hex_encode(mapped->build_id.at, span_left(&mapped->build_id))
                                    : g_strdup(g_hash_table_lookup(resolver->prescan->data->build_ids, mapped->path));
    g_autofree char *key = build_id
                               ? g_strconcat(build_id, " ", path, NULL)
                               : g_strdup_printf("%" PRIu64 ":%" PRIu64 " %s", mapped->inode, mapped->generation, path);
    struct binary *binary = g_hash_table_lookup(resolver->known, key);
    if (binary)
        return binary;
    int fd = build_id ? open_binary(resolver, path, build_id) : open_if_unchanged(resolver, path, mapped, time_ns);
    if (!build_id && fd < 0)
        return NULL;
    binary = binary_table_adopt(resolver->binaries, path, build_id, fd);
    g_hash_table_insert(resolver->known, g_steal_pointer(&key), binary);
    return binary;
}

void build_id_resolver_map(struct build_id_resolver *resolver, struct address_space *space,
                           const struct perf_mapping *mapped, int64_t time_ns) {
    /* The inode distinguishes a file from anonymous memory, but PERF_RECORD_MMAP and records with a build id lack
     * it. */
    struct perf_mapping with_inode = *mapped;
    if (!with_inode.inode && *with_inode.path == '/' && !g_str_has_prefix(with_inode.path, "//"))
        with_inode.inode = (uint64_t)g_str_hash(with_inode.path) + 1;
    struct mapping *mapping = address_space_map(space, &with_inode, time_ns);
    if (!mapping)
        return;
    mapping->searched = true; /* prevents a lookup in this host's /proc */
    mapping->binary = mapping->executable ? find_binary(resolver, mapping->file.path, mapped, time_ns) : NULL;
    if (mapping->binary)
        mapping->binary->users++;
}

static char *running_build_id(void) {
    g_autofree char *contents = NULL;
    size_t size = 0;
    g_file_get_contents("/sys/kernel/notes", &contents, &size, NULL);
    for (struct span notes = span_of(contents, size); span_left(&notes);) {
        Elf64_Nhdr note;
        span_read(&notes, &note, sizeof note);
        struct span name = span_take(&notes, (note.n_namesz + UINT64_C(3)) / 4 * 4);
        struct span value = span_take(&notes, (note.n_descsz + UINT64_C(3)) / 4 * 4);
        if (!notes.failed && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(name.at, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return hex_encode(value.at, note.n_descsz);
    }
    return NULL;
}

/* 0 if there is no such symbol, or the kernel hides it. */
static uint64_t running_address_of(const char *symbol) {
    g_autofree char *ending = g_strconcat(" ", symbol, "\n", NULL);
    FILE *file = fopen("/proc/kallsyms", "re");
    if (!file)
        return 0;
    uint64_t address = 0;
    for (char line[1024]; !address && fgets(line, sizeof line, file);)
        address = g_str_has_suffix(line, ending) ? g_ascii_strtoull(line, NULL, 16) : 0;
    fclose(file);
    return address;
}

/* Without a build id, the recording must have been made on this host since the last boot. */
static bool is_running_kernel(const struct prescan *prescan, int64_t wall_offset_ns) {
    g_autofree char *build_id = running_build_id();
    int64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
    bool is_same = prescan->kernel_build_id
                       ? ids_match(build_id, prescan->kernel_build_id)
                       : prescan_is_local(prescan) && prescan->start_ns + wall_offset_ns >= boot_ns;
    return is_same && prescan->kernel_address && running_address_of(prescan->kernel_symbol) == prescan->kernel_address;
}

struct build_id_resolver *build_id_resolver_new(const struct prescan *prescan, int64_t wall_offset_ns,
                                                struct binary_table *binaries, struct debug_dir *debug_dir) {
    struct build_id_resolver resolver = {prescan, wall_offset_ns, binaries, debug_dir,
                                         .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    resolver.is_kernel_running = is_running_kernel(prescan, wall_offset_ns);
    return g_memdup2(&resolver, sizeof resolver);
}

bool build_id_resolver_kernel_is_running(const struct build_id_resolver *resolver) {
    return resolver->is_kernel_running;
}
