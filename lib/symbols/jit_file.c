#include "symbols/jit_file.h"

#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"

#define MAP_SIZE_MAX (256 * MIB)
#define SYMBOL_SIZE_MAX GIB

/* A file's mtime comes from the last tick of a coarse clock. */
#define FILE_CLOCK_LAG_NS (10 * NS_PER_MS)

enum {
    NAME_LENGTH_MAX = 1024,
    BUFFER_SIZE = 64 << 10,
    FINGERPRINT_SIZE = 1024,
    RECORDS_PER_READ_MAX = 2 << 20,
    DUMP_MAGIC = 0x4A695444,
    DUMP_FLAG_OWN_CLOCK = 1,
    DUMP_CODE_LOAD = 0,
    DUMP_CODE_MOVE = 1,
};

struct dump_header {
    uint32_t magic, version, size, machine, padding, pid;
    uint64_t time_ns, flags;
};

struct dump_record {
    uint32_t type, size;
    uint64_t time_ns;
    uint32_t pid, tid;
    uint64_t mapped_at;
    union {
        struct {
            uint64_t address, size, index;
            char name[NAME_LENGTH_MAX];
        } load;
        struct {
            uint64_t old_address, address, size;
        } move;
    };
};

/* One read of the file: the interval in which the new data was written, and the limit on the file's `memory`. */
struct read_pass {
    int64_t earliest_ns, latest_ns;
    size_t memory_limit;
};

static int64_t mtime_ns(const struct stat *status) {
    return MIN(status->st_mtim.tv_sec, INT32_MAX * INT64_C(2)) * NS_PER_S + status->st_mtim.tv_nsec -
           clock_wall_offset_ns();
}

/* Hashes the start and the end of what has been read, to tell a rewritten file from one that grew. */
static uint64_t fingerprint(const struct jit_file *file) {
    uint8_t ends[2][FINGERPRINT_SIZE] = {0};
    size_t size = MIN(file->offset, FINGERPRINT_SIZE);
    fd_read_at(file->fd, ends[0], size, 0);
    fd_read_at(file->fd, ends[1], size, file->offset - size);
    return XXH3_64bits(ends, sizeof ends);
}

void jit_file_replace(struct jit_file *file, int fd, int64_t process_start_ns) {
    fd_close(&file->fd);
    file->fd = fd;
    fstat(fd, &file->status);
    bool stale = mtime_ns(&file->status) + 2 * FILE_CLOCK_LAG_NS < process_start_ns;
    file->offset = stale ? (uint64_t)file->status.st_size : 0;
    file->status.st_size = stale ? file->status.st_size : -1;
    file->fingerprint = fingerprint(file);
    file->ends_in_partial_line = false;
}

static bool add_entry(struct jit_file *file, struct jit_entry entry, size_t name_length, const struct read_pass *pass) {
    if (!entry.symbol.size || entry.symbol.size > SYMBOL_SIZE_MAX)
        return true;
    name_length = MIN(name_length, NAME_LENGTH_MAX);
    if (file->memory + sizeof entry + name_length > pass->memory_limit)
        return false;
    file->memory += sizeof entry + name_length;
    file->entries = file->entries ?: g_array_new(FALSE, FALSE, sizeof entry);
    file->names = file->names ?: g_string_chunk_new(BUFFER_SIZE);
    entry.symbol.name = g_string_chunk_insert_len(file->names, entry.symbol.name, (gssize)name_length);
    entry.symbol.from_dump = file->is_dump;
    g_array_append_val(file->entries, entry);
    return true;
}

/* Parses "ADDRESS SIZE NAME", with the numbers in hex, and skips any other line. A partial line gives no name, but
 * shows that the addresses were reused. */
static bool add_line(struct jit_file *file, char *line, bool is_complete, const struct read_pass *pass) {
    char *size = NULL, *name = NULL;
    struct jit_symbol symbol = {g_ascii_strtoull(line, &size, 16), 0, pass->earliest_ns, pass->latest_ns};
    symbol.size = g_ascii_strtoull(size, &name, 16);
    if (size == line || name == size || !g_ascii_isspace(*name))
        return true;
    if (file->entries && file->ends_in_partial_line) {
        const struct jit_symbol *partial =
            &g_array_index(file->entries, struct jit_entry, file->entries->len - 1).symbol;
        symbol.earliest_ns = partial->earliest_ns;
        symbol.latest_ns = partial->latest_ns;
        g_array_set_size(file->entries, file->entries->len - 1);
        file->memory -= sizeof(struct jit_entry);
    }
    symbol.name = is_complete ? g_strstrip(name) : "";
    size_t memory = file->memory;
    bool fits = add_entry(file, (struct jit_entry){symbol}, strlen(symbol.name), pass);
    file->ends_in_partial_line = !is_complete && file->memory > memory;
    return fits;
}

static bool read_map(struct jit_file *file, const struct read_pass *pass) {
    g_autofree char *buffer = g_malloc(BUFFER_SIZE + 1);
    uint64_t end = (uint64_t)file->status.st_size;
    for (uint64_t at = file->offset; at < end;) {
        size_t size = MIN(end - at, BUFFER_SIZE);
        if (end > MAP_SIZE_MAX || fd_read_at(file->fd, buffer, size, at) < 0)
            return end <= MAP_SIZE_MAX;
        char *line = buffer;
        for (char *newline; (newline = memchr(line, '\n', size - (size_t)(line - buffer))); line = newline + 1) {
            *newline = '\0';
            /* If neither holds, this is the tail of a line that was too long. */
            if ((line > buffer || at == file->offset) && !add_line(file, line, true, pass))
                return false;
        }
        buffer[size] = '\0';
        if (line == buffer && at == file->offset && !add_line(file, line, false, pass))
            return false;
        at += line > buffer ? (uint64_t)(line - buffer) : size;
        file->offset = line > buffer ? at : file->offset;
    }
    return true;
}

static bool add_move(struct jit_file *file, const struct dump_record *record, struct jit_symbol moved,
                     const struct read_pass *pass) {
    for (unsigned i = file->entries ? file->entries->len : 0; i-- > 0;) {
        const struct jit_entry *old = &g_array_index(file->entries, struct jit_entry, i);
        if (old->symbol.address != record->move.old_address)
            continue;
        moved.address = record->move.address;
        moved.size = MIN(record->move.size, old->symbol.size);
        moved.name = old->symbol.name;
        return add_entry(file, (struct jit_entry){moved, old->code_offset}, strlen(moved.name), pass);
    }
    return true;
}

static bool add_record(struct jit_file *file, const struct dump_record *record, const struct read_pass *pass) {
    int64_t time_ns = (int64_t)record->time_ns;
    bool timed = !file->has_own_clock && time_ns > 0 && time_ns <= clock_now_ns();
    struct jit_symbol symbol = {record->load.address, record->load.size, timed ? time_ns : pass->earliest_ns,
                                timed ? time_ns : pass->latest_ns, record->load.name};
    if (record->type == DUMP_CODE_MOVE)
        return add_move(file, record, symbol, pass);
    size_t name_at = offsetof(struct dump_record, load.name);
    if (record->type != DUMP_CODE_LOAD || record->size <= name_at)
        return true;
    size_t name_length = strnlen(symbol.name, MIN(record->size - name_at, NAME_LENGTH_MAX));
    bool has_code = symbol.size < record->size - name_at - name_length;
    return add_entry(file, (struct jit_entry){symbol, has_code ? file->offset + record->size - symbol.size : 0},
                     name_length, pass);
}

static bool read_dump(struct jit_file *file, const struct read_pass *pass) {
    uint64_t end = (uint64_t)file->status.st_size;
    struct dump_header header;
    if (file->offset == 0 && fd_read_at(file->fd, &header, sizeof header, 0) == 0) {
        if (header.magic != DUMP_MAGIC || header.size < sizeof header)
            return false;
        file->has_own_clock = header.flags & DUMP_FLAG_OWN_CLOCK;
        file->offset = header.size;
    }
    size_t prefix_size = offsetof(struct dump_record, pid);
    for (unsigned count = 0, moves = 0; file->offset && file->offset + prefix_size <= end; count++) {
        struct dump_record record = {0};
        if (pread(file->fd, &record, sizeof record, (off_t)file->offset) < (ssize_t)prefix_size ||
            record.size > end - file->offset)
            break;
        /* A move costs a linear search, so moves have a much lower limit. */
        moves += record.type == DUMP_CODE_MOVE;
        if (record.size < prefix_size || count > RECORDS_PER_READ_MAX || moves > RECORDS_PER_READ_MAX / 1024 ||
            !add_record(file, &record, pass))
            return false;
        file->offset += record.size;
    }
    return true;
}

bool jit_file_read(struct jit_file *file, size_t memory_left) {
    int64_t last_check_ns = file->checked_ns;
    struct stat before = file->status;
    file->checked_ns = clock_now_ns();
    if (file->fd < 0 || file->unread_since_ns || fstat(file->fd, &file->status) < 0 ||
        file_is_unchanged(file->fd, &before)) {
        file->status = before;
        return false;
    }
    if (file->status.st_size <= before.st_size || fingerprint(file) != file->fingerprint) {
        file->offset = 0;
        file->ends_in_partial_line = false;
    }
    int64_t now_ns = clock_now_ns(), written_ns = CLAMP(mtime_ns(&file->status), last_check_ns, now_ns);
    struct read_pass pass = {last_check_ns, MIN(written_ns + FILE_CLOCK_LAG_NS, now_ns), file->memory + memory_left};
    unsigned count = file->entries ? file->entries->len : 0;
    if (!(file->is_dump ? read_dump(file, &pass) : read_map(file, &pass)))
        file->unread_since_ns = MAX(last_check_ns, 1);
    file->fingerprint = fingerprint(file);
    /* The file's mtime is when its last line was written. */
    if (!file->is_dump && file->entries && file->entries->len > count &&
        (file->offset == (uint64_t)file->status.st_size || file->ends_in_partial_line))
        g_array_index(file->entries, struct jit_entry, file->entries->len - 1).symbol.earliest_ns = written_ns;
    return true;
}

void jit_file_clear(struct jit_file *file) {
    fd_close(&file->fd);
    g_clear_pointer(&file->entries, g_array_unref);
    g_clear_pointer(&file->names, g_string_chunk_free);
}
