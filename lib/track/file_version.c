#include "track/file_version.h"

#include <unistd.h>
#include <xxhash.h>

#include "base/fd.h"
#include "elf/elf_file.h"

/* The ELF headers and any build id lie within this many bytes. */
enum {
    HEAD_SIZE = 4096
};

static uint64_t hash_head(int fd) {
    char head[HEAD_SIZE];
    ssize_t size = pread(fd, head, sizeof head, 0);
    return XXH3_64bits(head, (size_t)MAX(size, 0));
}

struct file_version file_version_of(int fd, const struct stat *status) {
    return (struct file_version){*status, hash_head(fd)};
}

/* A huge file without a build id has no key of its contents. It passes only if a new link count explains the ctime. */
static bool may_have_key(int fd, const char *key, bool is_relinked) {
    g_autoptr(elf_file) file = NULL;
    return !key || (elf_file_open(fd, &file) == 0 &&
                    (elf_file_key_is_of_contents(file) ? elf_file_has_key(file, key) : is_relinked));
}

static bool has_same_ctime(const struct stat *a, const struct stat *b) {
    return a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

bool file_version_has_same_status(const struct file_version *version, int fd) {
    struct stat now;
    return fstat(fd, &now) == 0 && file_looks_the_same(&now, &version->status) &&
           has_same_ctime(&now, &version->status);
}

bool file_version_matches(struct file_version *version, int fd, const char *key) {
    struct stat now;
    if (version->has_changed || fstat(fd, &now) < 0 || !file_looks_the_same(&now, &version->status))
        return false;
    if (has_same_ctime(&now, &version->status))
        return true;
    bool is_relinked = now.st_nlink != version->status.st_nlink;
    version->status.st_ctim = now.st_ctim;
    version->status.st_nlink = now.st_nlink;
    version->has_changed = hash_head(fd) != version->head_hash || !may_have_key(fd, key, is_relinked);
    return !version->has_changed;
}
