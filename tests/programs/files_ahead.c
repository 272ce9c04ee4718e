/* A library to preload, by which every file seems to have been written in the future, as on a server whose clock is
 * ahead. */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FUTURE_S 8000000000

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */
int fstat64(int fd, struct stat64 *status) {
    int r = (int)syscall(SYS_fstat, fd, status);
    status->st_mtim.tv_sec = status->st_ctim.tv_sec = FUTURE_S;
    return r;
}
