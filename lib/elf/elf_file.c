#include "elf/elf_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

enum {
    SECTIONS_MAX = 4096,
    SEGMENTS_MAX = 256,
    NOTES_SIZE_MAX = 65536,
    BUILD_ID_MIN = 8,
    BUILD_ID_MAX = 64
};
#define SECTION_NAMES_MAX MIB
#define HASHED_SIZE_MAX (64 * MIB)
#define HASHED_PREFIX_SIZE (64 * KIB)

/* libelf allocates memory for every section when it opens a file, so the count is checked first. */
static bool section_count_is_sane(int fd) {
    union {
        Elf32_Ehdr elf32;
        Elf64_Ehdr elf64;
    } header;
    if (fd_read_at(fd, &header, sizeof header, 0) < 0 || header.elf64.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    bool is_64bit = header.elf64.e_ident[EI_CLASS] == ELFCLASS64;
    unsigned sections = is_64bit ? header.elf64.e_shnum : header.elf32.e_shnum;
    uint64_t table = is_64bit ? header.elf64.e_shoff : header.elf32.e_shoff;
    return sections <= SECTIONS_MAX && (sections > 0 || table == 0); /* 0 with a table means "more than 65279" */
}

static char *build_id_in(Elf_Data *notes) {
    GElf_Nhdr note;
    size_t name_at = 0, id_at = 0;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name_at, &id_at)) > 0;)
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
            memcmp((const char *)notes->d_buf + name_at, "GNU", sizeof "GNU") == 0 && note.n_descsz >= BUILD_ID_MIN &&
            note.n_descsz <= BUILD_ID_MAX)
            return hex_encode((const uint8_t *)notes->d_buf + id_at, note.n_descsz);
    return NULL;
}

static void read_program_headers(struct elf_file *file) {
    GElf_Phdr header;
    for (int i = 0; i < file->header.e_phnum && gelf_getphdr(file->elf, i, &header); i++) {
        struct elf_segment segment = {header.p_offset, header.p_vaddr, header.p_filesz, header.p_memsz,
                                      header.p_flags & PF_X};
        if (header.p_type == PT_LOAD)
            g_array_append_val(file->segments, segment);
        if (header.p_type == PT_NOTE && !file->build_id && header.p_filesz <= NOTES_SIZE_MAX)
            file->build_id = build_id_in(elf_getdata_rawchunk(file->elf, (int64_t)header.p_offset, header.p_filesz,
                                                              header.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR));
    }
}

int elf_file_open(int fd, struct elf_file **ret_file) {
    struct stat status;
    if (fstat(fd, &status) < 0 || !section_count_is_sane(fd))
        return -ENOEXEC;
    elf_version(EV_CURRENT);
    g_autoptr(elf_file) file = g_new0(struct elf_file, 1);
    file->fd = fd;
    file->owner = status.st_uid;
    file->segments = g_array_new(FALSE, FALSE, sizeof(struct elf_segment));
    file->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!file->elf || !gelf_getehdr(file->elf, &file->header) || file->header.e_phnum > SEGMENTS_MAX)
        return -ENOEXEC;
    size_t names_index = 0;
    GElf_Shdr names;
    if (elf_getshdrstrndx(file->elf, &names_index) == 0 && gelf_getshdr(elf_getscn(file->elf, names_index), &names) &&
        (names.sh_size > SECTION_NAMES_MAX || names.sh_flags & SHF_COMPRESSED))
        return -ENOEXEC;
    read_program_headers(file);
    GElf_Shdr note;
    if (!file->build_id) /* a separate debug file's program headers may point at no data */
        file->build_id =
            build_id_in(elf_section_data(elf_file_section(file, ".note.gnu.build-id", &note), NOTES_SIZE_MAX));
    *ret_file = g_steal_pointer(&file);
    return 0;
}

struct elf_file *elf_file_adopt(int fd) {
    struct elf_file *file = NULL;
    if (fd >= 0 && elf_file_open(fd, &file) == 0)
        file->owns_fd = true;
    else
        fd_close(&fd);
    return file;
}

void elf_file_free(struct elf_file *file) {
    if (!file)
        return;
    elf_end(file->elf);
    if (file->owns_fd)
        fd_close(&file->fd);
    g_array_unref(file->segments);
    g_free(file->build_id);
    g_free(file);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header) {
    size_t names = 0;
    return (elf_getshdrstrndx(file->elf, &names) == 0 ? elf_strptr(file->elf, names, header->sh_name) : NULL) ?: "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *ret_header) {
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            g_str_equal(elf_file_section_name(file, &header), name)) {
            *ret_header = header;
            return section;
        }
    }
    return NULL;
}

Elf_Data *elf_section_data(Elf_Scn *section, uint64_t max_size) {
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header) || header.sh_size > max_size || header.sh_flags & SHF_COMPRESSED)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

struct span elf_section_span(Elf_Scn *section, uint64_t max_size) {
    const Elf_Data *data = elf_section_data(section, max_size);
    return data ? span_of(data->d_buf, data->d_size) : (struct span){0};
}

bool elf_segments_address(const GArray *segments, uint64_t offset, uint64_t *ret_address) {
    for (unsigned i = 0; i < segments->len; i++) {
        const struct elf_segment *segment = &g_array_index(segments, struct elf_segment, i);
        if (segment->executable && offset - segment->offset < segment->file_size) {
            *ret_address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

bool elf_segments_offset(const GArray *segments, uint64_t address, uint64_t *ret_offset) {
    for (unsigned i = 0; i < segments->len; i++) {
        const struct elf_segment *segment = &g_array_index(segments, struct elf_segment, i);
        if (segment->executable && address - segment->address < segment->file_size) {
            *ret_offset = address - segment->address + segment->offset;
            return true;
        }
    }
    return false;
}

static char *key_from_hash(XXH128_hash_t hash) {
    XXH128_canonical_t bytes;
    XXH128_canonicalFromHash(&bytes, hash);
    return hex_encode(bytes.digest, sizeof bytes.digest);
}

size_t elf_file_read_code(const struct elf_file *file, uint64_t address, void *ret_code, size_t size) {
    uint64_t offset = 0;
    ssize_t done =
        elf_segments_offset(file->segments, address, &offset) ? pread(file->fd, ret_code, size, (off_t)offset) : 0;
    return (size_t)MAX(done, 0);
}

bool elf_file_has_code(const struct elf_file *file, uint64_t address, const char *bytes) {
    char code[16] = "";
    elf_file_read_code(file, address, code, sizeof code - 1);
    return g_str_has_prefix(code, bytes);
}

char *object_key_of(const void *data, size_t size) {
    return key_from_hash(XXH3_128bits(data, size));
}

static void hash_contents(XXH3_state_t *state, int fd, const struct stat *status, uint64_t huge_prefix_size) {
    bool huge = (uint64_t)status->st_size > HASHED_SIZE_MAX;
    uint64_t end = huge ? huge_prefix_size : HASHED_SIZE_MAX;
    char buffer[65536];
    ssize_t size = 0;
    for (uint64_t at = 0; at < end && (size = pread(fd, buffer, sizeof buffer, (off_t)at)) > 0; at += (uint64_t)size)
        XXH3_128bits_update(state, buffer, (size_t)size);
    /* Hashing all of a huge file would keep the daemon from draining the perf rings. Its inode and ctime are hashed in
     * place of the rest. */
    if (huge) {
        XXH3_128bits_update(state, &status->st_ino, sizeof status->st_ino);
        XXH3_128bits_update(state, &status->st_ctim, sizeof status->st_ctim);
    }
}

static char *key_of(const struct elf_file *file, uint64_t huge_prefix_size) {
    struct stat status = {0};
    fstat(file->fd, &status);
    XXH3_state_t *state = XXH3_createState();
    /* The size distinguishes a stripped binary from its original, which has the same build id. */
    XXH3_128bits_reset_withSeed(state, (uint64_t)status.st_size);
    if (file->build_id)
        XXH3_128bits_update(state, file->build_id, strlen(file->build_id));
    else
        hash_contents(state, file->fd, &status, huge_prefix_size);
    char *key = key_from_hash(XXH3_128bits_digest(state));
    XXH3_freeState(state);
    return key;
}

char *elf_file_key(const struct elf_file *file) {
    return key_of(file, HASHED_PREFIX_SIZE);
}

bool elf_file_key_is_of_contents(const struct elf_file *file) {
    struct stat status;
    return file->build_id || (fstat(file->fd, &status) == 0 && (uint64_t)status.st_size <= HASHED_SIZE_MAX);
}

bool elf_file_has_key(const struct elf_file *file, const char *key) {
    g_autofree char *usual = elf_file_key(file);
    struct stat status;
    if (g_strcmp0(usual, key) == 0)
        return true;
    if (fstat(file->fd, &status) < 0 || (uint64_t)status.st_size <= HASHED_SIZE_MAX)
        return false;
    g_autofree char *longer = key_of(file, HASHED_SIZE_MAX);
    return g_strcmp0(longer, key) == 0;
}
