#include "track/binary.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/offload.h"
#include "base/units.h"
#include "format/dictionary_entry.h"
#include "track/decode_cache.h"

#define IDLE_NS (3 * NS_PER_S)
#define CACHE_MEMORY_MAX (24 * MIB)
#define COPIES_SIZE_MAX (16 * MIB)

/* Less than the rings last, so that waiting loses no samples. */
#define CALL_WAIT_NS (300 * NS_PER_MS)
#define STALLED_WAIT_NS (3 * NS_PER_MS)
#define HUNG_AFTER_NS (5 * NS_PER_S)

GRecMutex code_lock;

struct binary_table {
    GHashTable *by_inode; /* to a GPtrArray of binaries, since devices and versions share inode numbers */
    struct binary *vdso;
    uint64_t copied_bytes;
    unsigned on_volumes;
    GPtrArray *late; /* the binaries that have a call */
};

/* A helper thread's work on a binary. It uses only these fields, and a descriptor that stays open meanwhile. */
struct file_call {
    struct offload *offload;
    void (*finish)(struct binary *binary, struct file_call *call); /* takes the results */
    struct mapped_file mapped;
    uint64_t copy_size_max;
    struct binary_file opened;
    int fd;
    bool is_remote, matches;
    struct file_version version;
    char *key;
    struct elf_file *elf;
    int64_t start_ns;
};

static struct file_call *file_call_new(void (*finish)(struct binary *binary, struct file_call *call)) {
    return g_memdup2(&(struct file_call){.finish = finish, .opened = BINARY_FILE_NONE}, sizeof(struct file_call));
}

static void file_call_free(void *pointer) {
    struct file_call *call = pointer;
    g_free((char *)call->mapped.path);
    binary_file_close(&call->opened);
    g_free(call->key);
    elf_file_free(call->elf);
    g_free(call);
}

/* Returns whether the binary has no call in progress, after waiting for so long. */
static bool settle(struct binary *binary, int64_t timeout_ns) {
    if (!binary->call || !offload_wait(binary->call->offload, timeout_ns))
        return !binary->call;
    struct file_call *call = g_steal_pointer(&binary->call);
    g_ptr_array_remove_fast(binary->table->late, binary);
    call->finish(binary, call);
    offload_release(call->offload);
    return true;
}

/* Returns whether it has finished. A file system that has made one caller wait in vain makes the others wait only
 * briefly, and once it seems to hang not at all. */
static bool make_call(struct binary *binary, void (*run)(void *call), struct file_call *call) {
    GPtrArray *late = binary->table->late;
    int64_t wait_ns = CALL_WAIT_NS, now_ns = clock_now_ns();
    for (unsigned i = late->len; i-- > 0;) {
        struct binary *other = late->pdata[i];
        if (other->device == binary->device && !settle(other, 0))
            wait_ns = MIN(wait_ns, now_ns - other->call->start_ns < HUNG_AFTER_NS ? STALLED_WAIT_NS : 0);
    }
    binary->call = call;
    call->start_ns = now_ns;
    call->offload = offload_start(run, file_call_free, call);
    g_ptr_array_add(late, binary);
    return settle(binary, wait_ns);
}

static struct binary *binary_new(struct binary_table *table, const char *path, struct binary_file file) {
    struct binary *binary = g_new(struct binary, 1);
    *binary = (struct binary){table, .file = file, .module = {.kind = MODULE_FILE, .path = g_strdup(path)}};
    return binary;
}

/* libelf keeps what it has read until the file is closed. */
static void clear_caches(struct binary_caches *caches) {
    g_clear_pointer(&caches->cfi, cfi_free);
    g_clear_pointer(&caches->plans, decode_cache_free);
    g_clear_pointer(&caches->elf, elf_file_free);
}

/* A binary has a call only as the daemon stops recording. That call keeps the descriptors for good. */
static void binary_free(void *pointer) {
    struct binary *binary = pointer;
    for (unsigned thread = 0; thread < SAMPLE_THREADS_MAX; thread++)
        clear_caches(&binary->caches[thread]);
    elf_file_free(binary->elf);
    if (binary->call)
        offload_release(binary->call->offload);
    else
        binary_file_close(&binary->file);
    entry_clear(ENTRY_MODULE, &binary->module.entry);
    g_free(binary);
}

static bool was_current_at(struct binary *binary, int64_t time_ns) {
    if (settle(binary, 0) && binary->file.fd < 0)
        return false;
    if (time_ns < binary->current_since_ns || time_ns <= binary->verified_ns)
        return time_ns >= binary->current_since_ns;
    /* Compute the key now: without a build id, only the key tells the copy from a file that replaced it. */
    if (binary->file.copy_fd >= 0)
        binary_identify(binary);
    return binary_is_unchanged(binary);
}

static void add_binary(struct binary_table *table, struct binary *binary) {
    GPtrArray *versions = g_hash_table_lookup(table->by_inode, GSIZE_TO_POINTER(binary->inode));
    if (!versions) {
        versions = g_ptr_array_new_with_free_func(binary_free);
        g_hash_table_insert(table->by_inode, GSIZE_TO_POINTER(binary->inode), versions);
    }
    g_ptr_array_add(versions, binary);
}

static void close_binary(struct binary *binary) {
    struct binary_table *table = binary->table;
    void *inode = GSIZE_TO_POINTER(binary->inode);
    GPtrArray *versions = g_hash_table_lookup(table->by_inode, inode);
    if (binary->file.copy_fd >= 0)
        table->copied_bytes -= (uint64_t)binary->file.status.st_size;
    table->on_volumes -= binary->file.is_on_volume;
    g_ptr_array_remove(versions, binary);
    if (versions->len == 0)
        g_hash_table_remove(table->by_inode, inode);
}

static void run_open(void *pointer) {
    struct file_call *call = pointer;
    call->opened = binary_file_open(&call->mapped, call->copy_size_max);
}

static void finish_open(struct binary *binary, struct file_call *call) {
    binary->file = call->opened;
    call->opened = BINARY_FILE_NONE;
    binary->current_since_ns =
        MIN(timespec_ns(binary->file.status.st_ctim) - clock_wall_offset_ns(), call->mapped.time_ns);
    binary->table->on_volumes += binary->file.is_on_volume;
    binary->table->copied_bytes += binary->file.copy_fd >= 0 ? (uint64_t)binary->file.status.st_size : 0;
}

struct binary *binary_table_open(struct binary_table *table, const struct mapped_file *file) {
    HOLD_CODE_LOCK;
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
    struct binary *binary = binary_new(table, file->path, BINARY_FILE_NONE);
    binary->verified_ns = clock_now_ns();
    binary->device = file->device;
    binary->inode = file->inode;
    binary->generation = file->generation;
    binary->mapped_ns = binary->current_since_ns = file->time_ns;
    struct file_call *call = file_call_new(finish_open);
    call->mapped = *file;
    call->mapped.path = g_strdup(file->path);
    call->copy_size_max = COPIES_SIZE_MAX - MIN(table->copied_bytes, COPIES_SIZE_MAX);
    if (make_call(binary, run_open, call) && binary->file.fd < 0) {
        binary_free(binary);
        return NULL;
    }
    add_binary(table, binary);
    return binary;
}

static void run_identify(void *pointer) {
    struct file_call *call = pointer;
    if (call->fd < 0 || elf_file_open(call->fd, &call->elf) != 0)
        return;
    call->key = elf_file_key(call->elf);
    if (!call->is_remote)
        return;
    struct elf_file *copy = elf_file_adopt(binary_file_copy_code(call->elf));
    if (!copy) {
        call->elf->fd = -1; /* its headers still give names, without callers */
        return;
    }
    elf_file_free(call->elf);
    call->elf = copy;
}

static void finish_identify(struct binary *binary, struct file_call *call) {
    binary->identified = true;
    binary->elf = g_steal_pointer(&call->elf);
    binary->module.object = g_steal_pointer(&call->key);
    binary->module.build_id = binary->elf ? g_strdup(binary->elf->build_id) : NULL;
    entry_hash(ENTRY_MODULE, &binary->module.entry);
}

bool binary_identify(struct binary *binary) {
    if (binary->identified || !settle(binary, 0) || binary->identified)
        return binary->identified;
    int fd = binary_contents(binary);
    if (binary->call)
        return false;
    struct file_call *call = file_call_new(finish_identify);
    call->fd = fd;
    call->is_remote = binary->file.is_remote && fd != binary->file.copy_fd;
    return make_call(binary, run_identify, call);
}

struct binary *binary_table_adopt(struct binary_table *table, const char *path, const char *build_id, int fd) {
    struct binary *binary = binary_new(table, path, binary_file_adopt(fd));
    struct file_call call = {.fd = fd};
    binary->users = 1;
    run_identify(&call);
    finish_identify(binary, &call);
    binary->module.build_id = binary->module.build_id ?: g_strdup(build_id);
    entry_hash(ENTRY_MODULE, &binary->module.entry);
    add_binary(table, binary);
    return binary;
}

struct binary *binary_table_vdso(struct binary_table *table) {
    const Elf64_Ehdr *image = GSIZE_TO_POINTER(getauxval(AT_SYSINFO_EHDR));
    if (table->vdso || !image)
        return table->vdso;
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    fd_write_all(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
    table->vdso = binary_table_adopt(table, "[vdso]", NULL, fd);
    table->vdso->file.is_public = true;
    return table->vdso;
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

static size_t cache_memory(const struct binary_caches *caches) {
    return (caches->cfi ? cfi_memory(caches->cfi) : 0) + (caches->plans ? decode_cache_memory(caches->plans) : 0);
}

/* Each thread's caches have the limit to themselves. */
static void limit_caches(const GPtrArray *all, unsigned thread) {
    size_t memory = 0;
    for (unsigned i = 0; i < all->len; i++)
        memory += cache_memory(&((const struct binary *)all->pdata[i])->caches[thread]);
    for (unsigned i = 0; memory && i < all->len; i++) {
        struct binary_caches *caches = &((struct binary *)all->pdata[i])->caches[thread];
        if (cache_memory(caches) && memory > (caches->recently_used ? 4 * CACHE_MEMORY_MAX : CACHE_MEMORY_MAX)) {
            memory -= cache_memory(caches);
            clear_caches(caches);
        }
        caches->recently_used = false;
    }
}

void binary_table_tidy(struct binary_table *table, int64_t now_ns) {
    g_autoptr(GPtrArray) all = all_binaries(table);
    for (unsigned thread = 0; thread < SAMPLE_THREADS_MAX; thread++)
        limit_caches(all, thread);
    for (unsigned i = 0; i < all->len; i++) {
        struct binary *binary = all->pdata[i];
        binary->idle_since_ns = binary->users ? 0 : binary->idle_since_ns ?: now_ns;
        if (settle(binary, 0) && !binary->users && now_ns - binary->idle_since_ns > IDLE_NS)
            close_binary(binary);
    }
}

bool binary_table_holds_volumes(const struct binary_table *table) {
    return table->on_volumes > 0;
}

void binary_table_release_volumes(struct binary_table *table, int64_t time_ns) {
    g_autoptr(GPtrArray) all = all_binaries(table);
    for (unsigned i = 0; i < all->len; i++) {
        struct binary *binary = all->pdata[i];
        if (settle(binary, 0) && binary->file.is_on_volume && !binary->users && binary->mapped_ns <= time_ns)
            close_binary(binary);
    }
}

struct binary_table *binary_table_new(void) {
    struct binary_table *table = g_new0(struct binary_table, 1);
    table->by_inode = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    table->late = g_ptr_array_new();
    return table;
}

void binary_table_free(struct binary_table *table) {
    if (!table)
        return;
    g_hash_table_unref(table->by_inode);
    g_ptr_array_unref(table->late);
    g_free(table);
}

static void run_verify(void *pointer) {
    struct file_call *call = pointer;
    call->matches = file_version_matches(&call->version, call->fd, call->key);
}

static void finish_verify(struct binary *binary, struct file_call *call) {
    binary->file.version = call->version;
    binary->file.version.has_changed |= !call->matches;
}

/* A file that cannot be asked is taken to be unchanged. */
bool binary_is_unchanged(struct binary *binary) {
    int64_t now_ns = clock_now_ns();
    if (!settle(binary, 0))
        return true;
    if (binary->file.version.has_changed || binary->file.fd < 0)
        return false;
    if (binary->file.is_remote || !file_version_has_same_status(&binary->file.version, binary->file.fd)) {
        struct file_call *call = file_call_new(finish_verify);
        call->fd = binary->file.fd;
        call->version = binary->file.version;
        call->key = g_strdup(binary->module.object);
        if (!make_call(binary, run_verify, call) || binary->file.version.has_changed)
            return !binary->file.version.has_changed;
    }
    binary->verified_ns = now_ns;
    return true;
}

int binary_contents(struct binary *binary) {
    return binary->file.copy_fd >= 0 ? binary->file.copy_fd : binary_is_unchanged(binary) ? binary->file.fd : -1;
}

int binary_code(struct binary *binary) {
    HOLD_CODE_LOCK;
    return !binary->elf ? -1 : binary->file.is_remote ? binary->elf->fd : binary_contents(binary);
}

struct cfi *binary_cfi(struct binary *binary, unsigned thread) {
    struct binary_caches *caches = &binary->caches[thread];
    if (G_UNLIKELY(!caches->recently_used))
        caches->recently_used = true;
    int fd = G_UNLIKELY(!caches->cfi) && binary->elf ? binary_code(binary) : -1;
    if (fd >= 0 && elf_file_open(fd, &caches->elf) == 0)
        caches->cfi = cfi_new(caches->elf);
    return caches->cfi;
}

static int code_of(void *binary) {
    return binary_code(binary);
}

const struct access_plan *binary_access_plan(struct binary *binary, unsigned thread, uint64_t offset, bool is_call) {
    struct binary_caches *caches = &binary->caches[thread];
    if (!binary_cfi(binary, thread))
        return NULL;
    if (G_UNLIKELY(!caches->plans))
        caches->plans = decode_cache_new(caches->elf, caches->cfi, code_of, binary);
    return (is_call ? decode_cache_get_call : decode_cache_get)(caches->plans, offset);
}
