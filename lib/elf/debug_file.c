#include "elf/debug_file.h"

#include <errno.h>
#include <lzma.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define CODE_SIZE_MAX (512 * MIB)
#define CHECKSUMMED_SIZE_MAX (2 * GIB)
enum {
    LINK_SIZE_MAX = 4096,
    COPY_BUFFER_SIZE = 256 << 10
};

/* The folders searched for a debuglink, as a prefix and a suffix to the binary's folder. */
static const char *const link_folders[][2] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};

/* The string that starts a section, and what follows it. */
static const char *read_link(const struct elf_file *file, const char *section, struct span *ret_rest) {
    GElf_Shdr header;
    *ret_rest = elf_section_span(elf_file_section(file, section, &header), LINK_SIZE_MAX);
    const char *link = (const char *)ret_rest->at;
    return link && !span_take(ret_rest, strnlen(link, span_left(ret_rest)) + 1).failed ? link : NULL;
}

const char *debug_link_of(const struct elf_file *file, uint32_t *ret_crc) {
    struct span rest;
    const char *name = read_link(file, ".gnu_debuglink", &rest);
    if (!name || strchr(name, '/') || span_left(&rest) < sizeof *ret_crc)
        return NULL;
    memcpy(ret_crc, rest.end - sizeof *ret_crc, sizeof *ret_crc);
    return name;
}

char *debug_alt_link_of(const struct elf_file *file, const char **ret_path) {
    struct span rest;
    *ret_path = read_link(file, ".gnu_debugaltlink", &rest);
    return *ret_path && span_left(&rest) > 1 ? hex_encode(rest.at, span_left(&rest)) : NULL;
}

int copy_file_part(int fd, uint64_t offset, uint64_t size, copy_sink *sink, void *context) {
    g_autofree uint8_t *buffer = g_malloc(MIN(size, COPY_BUFFER_SIZE));
    int r = 0;
    for (uint64_t done = 0; done < size && r == 0; done += COPY_BUFFER_SIZE) {
        size_t chunk = MIN(size - done, COPY_BUFFER_SIZE);
        r = fd_read_at(fd, buffer, chunk, offset + done) ?: sink(context, buffer, chunk);
    }
    return r;
}

static int add_to_crc(void *crc, const void *data, size_t size) {
    *(uint32_t *)crc = lzma_crc32(data, size, *(uint32_t *)crc);
    return 0;
}

bool debug_file_has_crc(int fd, uint32_t crc) {
    struct stat status;
    uint32_t actual = 0;
    return fstat(fd, &status) == 0 && (uint64_t)status.st_size <= CHECKSUMMED_SIZE_MAX &&
           copy_file_part(fd, 0, (uint64_t)status.st_size, add_to_crc, &actual) == 0 && actual == crc;
}

bool debug_file_has_dwarf(const struct elf_file *file) {
    GElf_Shdr header;
    return elf_file_section(file, ".debug_info", &header) || elf_file_section(file, ".zdebug_info", &header);
}

struct elf_file *debug_file_open_linked(const struct elf_file *referrer, int root_fd, const char *path) {
    auto_fd int fd = open_regular_file_in(root_fd, path);
    struct stat referrer_stat, target_stat;
    if (fd < 0 || fstat(referrer->fd, &referrer_stat) < 0 || fstat(fd, &target_stat) < 0 ||
        !(target_stat.st_mode & S_IROTH || target_stat.st_uid == referrer->owner) ||
        (target_stat.st_ino == referrer_stat.st_ino && target_stat.st_dev == referrer_stat.st_dev))
        return NULL;
    return elf_file_adopt(g_steal_fd(&fd));
}

static struct elf_file *open_with_id(const struct elf_file *referrer, int root_fd, const char *path, const char *id) {
    g_autofree char *standard = g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2);
    g_autoptr(elf_file) file = debug_file_open_linked(referrer, root_fd, path ?: standard);
    return file && g_strcmp0(file->build_id, id) == 0 ? g_steal_pointer(&file) : NULL;
}

struct elf_file *debug_file_find(const struct elf_file *binary, int root_fd, const char *path) {
    struct elf_file *found = binary->build_id ? open_with_id(binary, root_fd, NULL, binary->build_id) : NULL;
    uint32_t crc = 0;
    const char *name = debug_link_of(binary, &crc);
    g_autofree char *folder = g_path_get_dirname(path);
    for (size_t i = 0; !found && name && i < G_N_ELEMENTS(link_folders); i++) {
        g_autofree char *candidate = g_strconcat(link_folders[i][0], folder, link_folders[i][1], "/", name, NULL);
        g_autoptr(elf_file) file = debug_file_open_linked(binary, root_fd, candidate);
        if (file &&
            (binary->build_id ? g_strcmp0(file->build_id, binary->build_id) == 0 : debug_file_has_crc(file->fd, crc)))
            found = g_steal_pointer(&file);
    }
    return found;
}

struct elf_file *debug_file_find_alt(const struct elf_file *debug, int root_fd, const char *binary_path) {
    const char *path = NULL;
    g_autofree char *id = debug_alt_link_of(debug, &path), *folder = g_path_get_dirname(binary_path);
    if (!id)
        return NULL;
    /* A relative path is relative to the debug file. In distributions it leads up to the .dwz folder. */
    g_autofree char *shared =
        strstr(path, "/.dwz/") ? g_strconcat(DEBUG_ROOT, strstr(path, "/.dwz/"), NULL) : g_strdup(path);
    struct elf_file *found = open_with_id(debug, root_fd, NULL, id) ?: open_with_id(debug, root_fd, shared, id);
    /* By default dwz writes the path as it was typed, so the file may also be beside the debug file. */
    g_autofree char *name = g_path_get_basename(path);
    for (size_t i = 0; !found && i < 2 * G_N_ELEMENTS(link_folders); i++) {
        g_autofree char *candidate =
            g_strconcat(link_folders[i / 2][0], folder, link_folders[i / 2][1], "/", i % 2 ? name : path, NULL);
        found = open_with_id(debug, root_fd, candidate, id);
    }
    return found;
}

int copy_code(const struct elf_file *file, copy_sink *sink, void *context) {
    uint64_t total = 0;
    int r = 0;
    for (unsigned i = 0; i < file->segments->len && r == 0; i++) {
        const struct elf_segment *segment = &g_array_index(file->segments, struct elf_segment, i);
        if (!segment->executable)
            continue;
        total += MIN(segment->file_size, CODE_SIZE_MAX + 1);
        r = total > CODE_SIZE_MAX ? -EFBIG
                                  : copy_file_part(file->fd, segment->offset, segment->file_size, sink, context);
    }
    return r;
}
