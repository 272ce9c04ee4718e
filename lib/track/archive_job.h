/* The archiving of one binary or kernel, in two stages. The archiver decides when each runs. */
#pragma once

#include "track/binary.h"
#include "writer/retention.h"

struct archive_job {
    const struct store *store;
    struct retention *retention;
    char *key, *path;
    int fd, root_fd;             /* -1 for the kernel */
    struct file_version version; /* of `fd`, which may be a copy */
    int64_t modified_ns;         /* of the binary itself */
    uid_t owner;                 /* likewise */
    bool keeps_code, is_public;
    uid_t readers[2];
    struct elf_file *file, *separate; /* the binary, and its debug file or NULL */

    /* Called between steps, with no lock held. It may block. */
    void (*pause)(void *context);
    void *context;
};

/* Makes the job read the binary from a duplicate of the descriptor `contents`. False on failure. */
bool archive_job_attach(struct archive_job *job, const struct binary *binary, int contents);

/* Closes its files. */
void archive_job_close(struct archive_job *job);

void archive_job_clear(struct archive_job *job);

/* The two stages. Each writes only the parts that the store lacks. */
void archive_job_write_symbols(struct archive_job *job);
void archive_job_write_debug_and_code(struct archive_job *job);
