/* Opens and reads the file behind an executable mapping. Any of these calls may block for as long as its file system
 * does. A path only helps to find a file: the file must also be the inode that was mapped, and unchanged since then. */
#pragma once

#include <sys/stat.h>

#include "elf/elf_file.h"
#include "track/file_version.h"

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

struct binary_file {
    int fd, root_fd;    /* the file, and the root folder of the first process that mapped it */
    int copy_fd;        /* its contents in memory, for a small new file that may be overwritten in place; else -1 */
    struct stat status; /* when it was opened */
    struct file_version version;
    bool is_on_volume; /* `fd` or `root_fd` is on a mount that may be unmounted */
    bool is_remote;    /* its file system may hang, as one on a server or in user space can */
    bool is_public;    /* every user can read it */
    uid_t readers[2];  /* else two who can: its owner, and a mapping process's user */
};

#define BINARY_FILE_NONE ((struct binary_file){-1, -1, -1})

/* Copies it into memory if it is new, and no larger than `copy_size_max`. BINARY_FILE_NONE if it cannot be reached. */
struct binary_file binary_file_open(const struct mapped_file *file, uint64_t copy_size_max);

/* Takes over `fd`, which may be -1. */
struct binary_file binary_file_adopt(int fd);

/* Does not block. */
void binary_file_close(struct binary_file *file);

/* A file in memory with all of an ELF file that unwinding reads, at the same offsets; or -1. */
int binary_file_copy_code(const struct elf_file *elf);
