/* Mapped executable files, held open so that they survive deletion or a rebuild. Helper threads do what may block, and
 * a caller waits for them only briefly. Until a helper is done, its binary has no names.
 *
 * While samples are stored on other threads, calls need the code lock, except binary_table_open and the last three. */
#pragma once

#include <stdatomic.h>

#include "format/record.h"
#include "track/binary_file.h"
#include "unwind/cfi.h"
#include "x86/memory_access.h"

/* Guards binaries, and the lazily computed fields of mappings. */
extern GRecMutex code_lock;
#define HOLD_CODE_LOCK G_GNUC_UNUSED g_autoptr(GRecMutexLocker) code_locker = g_rec_mutex_locker_new(&code_lock)

/* The most threads that store samples. */
enum {
    SAMPLE_THREADS_MAX = 8
};

/* One thread's caches. libelf and libdw cannot share a file between threads. */
struct binary_caches {
    struct elf_file *elf;
    struct cfi *cfi;
    struct decode_cache *plans;
    bool recently_used;
};

struct binary {
    struct binary_table *table;
    unsigned users;
    int64_t idle_since_ns;
    uint64_t device, inode, generation;
    struct binary_file file;
    struct file_call *call;                /* one that has outlasted its caller's wait; or NULL */
    int64_t current_since_ns, verified_ns; /* the file had these contents between these times */
    int64_t mapped_ns;                     /* of its latest mapping */
    struct module module;

    _Atomic uint32_t archived_for_run; /* the last run for which its debug info and code were queued */

    /* From binary_identify. */
    bool identified;
    struct elf_file *elf; /* NULL if it is not usable as ELF. For a remote file, it reads a copy in memory */

    struct binary_caches caches[SAMPLE_THREADS_MAX];
};

struct binary_table;

struct binary_table *binary_table_new(void);
void binary_table_free(struct binary_table *table);

/* The binary behind a mapping, or NULL if it can no longer be reached. It stays open for some seconds, and for as
 * long as it has users. */
struct binary *binary_table_open(struct binary_table *table, const struct mapped_file *file);

/* Adds a binary that an imported recording calls `path`. Takes over `fd`, which is -1 if the file is missing. */
struct binary *binary_table_adopt(struct binary_table *table, const char *path, const char *build_id, int fd);

/* The vDSO, which is the same in every 64-bit process. May be NULL. */
struct binary *binary_table_vdso(struct binary_table *table);

/* An identified binary by its key in the archive, or NULL. */
struct binary *binary_table_find(const struct binary_table *table, const char *key);

/* Closes the binaries that nobody has used for a while, and drops caches that have grown too large. No sample may be in
 * progress. */
void binary_table_tidy(struct binary_table *table, int64_t now_ns);

/* Whether any binary keeps a volume from being unmounted. */
bool binary_table_holds_volumes(const struct binary_table *table);

/* Closes the unused binaries on volumes. All mappings up to `time_ns` must have been applied. */
void binary_table_release_volumes(struct binary_table *table, int64_t time_ns);

/* Reads the headers and completes `module`, once. False if that is still in progress. */
bool binary_identify(struct binary *binary);

/* The descriptor to read the contents from; -1 if the file has been overwritten since it was mapped. */
int binary_contents(struct binary *binary);

/* Whether `file.fd` itself still has the contents. */
bool binary_is_unchanged(struct binary *binary);

/* The descriptor that `elf` reads, which does not hang; -1 if it no longer has the contents. */
int binary_code(struct binary *binary);

/* The call frame information of an identified binary, or NULL. `thread` tells the callers' threads apart. */
struct cfi *binary_cfi(struct binary *binary, unsigned thread);

/* What the code around a file offset of an identified binary accesses, or NULL. With `is_call`, the offset is that of a
 * call's last byte. */
const struct access_plan *binary_access_plan(struct binary *binary, unsigned thread, uint64_t offset, bool is_call);
