/* Mapped executable files, held open so that they survive deletion or a rebuild. A path only helps to find a file: the
 * file must also be the inode that was mapped, and unchanged since then. */
#pragma once

#include <sys/stat.h>

#include "format/record.h"
#include "track/file_version.h"
#include "unwind/cfi.h"
#include "x86/memory_access.h"

/* What the kernel said of one executable mapping. */
struct mapped_file {
    uint64_t device, inode;
    uint64_t generation; /* 0 if unknown */
    const char *path;    /* as the process sees it */
    uint64_t start, end;
    uint32_t tid;        /* a thread of the process */
    uint32_t parent_pid; /* a way into the mount namespace after the process has exited; 0 if unknown */
    int64_t time_ns;
};

struct binary {
    unsigned users;
    int64_t idle_since_ns;
    uint64_t device, inode, generation;
    int fd, root_fd;    /* the file, and the root folder of the first process that mapped it */
    int copy_fd;        /* its contents in memory, for a small new file that may be overwritten in place; else -1 */
    struct stat status; /* when it was opened */
    struct file_version version;
    int64_t current_since_ns, verified_ns; /* the file had these contents between these times */
    int64_t mapped_ns;                     /* of its latest mapping */
    bool is_on_volume;                     /* `fd` or `root_fd` is on a mount that may be unmounted */
    bool is_public;                        /* every user can read it */
    uid_t readers[2];                      /* else two who can: its owner, and a mapping process's user */
    struct module module;

    uint32_t archived_for_run; /* the last run for which its debug info and code were queued */

    /* From binary_identify. */
    bool identified;
    struct elf_file *elf; /* NULL if it is not usable as ELF */

    /* Caches. */
    struct cfi *cfi;
    struct decode_cache *plans;
    bool recently_used;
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

/* Closes the binaries that nobody has used for a while, and drops caches that have grown too large. */
void binary_table_tidy(struct binary_table *table, int64_t now_ns);

/* Whether any binary keeps a volume from being unmounted. */
bool binary_table_holds_volumes(const struct binary_table *table);

/* Closes the unused binaries on volumes. All mappings up to `time_ns` must have been applied. */
void binary_table_release_volumes(struct binary_table *table, int64_t time_ns);

/* Reads the headers and completes `module`, once. */
void binary_identify(struct binary *binary);

/* The descriptor to read the contents from; -1 if the file has been overwritten since it was mapped. */
int binary_contents(struct binary *binary);

/* Whether `fd` itself still has the contents. */
bool binary_is_unchanged(struct binary *binary);

/* The call frame information of an identified binary, or NULL. */
struct cfi *binary_cfi(struct binary *binary);

/* What the code around a file offset of an identified binary accesses, or NULL. */
const struct access_plan *binary_access_plan(struct binary *binary, uint64_t offset);
