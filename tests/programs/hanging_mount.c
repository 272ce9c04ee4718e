/* hanging_mount FOLDER MILLISECONDS PROGRAM [ARGUMENT...]
 *
 * Runs a single-threaded program from a FUSE mount on FOLDER, in a mount namespace of its own. After so many
 * milliseconds, the mount answers nobody but that program. Prints "ignored COUNT" at the end. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    FILE_NODE = 2,
    BUFFER_BYTES = 1 << 20
};

static int device, file;

static void reply(const struct fuse_in_header *request, int error, const void *data, size_t size) {
    struct fuse_out_header header = {(uint32_t)(sizeof header + size), -error, request->unique};
    if (writev(device, (struct iovec[]){{&header, sizeof header}, {(void *)data, size}}, 2) < 0 && errno != ENOENT)
        err(1, "cannot reply");
}

static struct fuse_attr attributes_of(uint64_t node) {
    return (struct fuse_attr){.ino = node,
                              .size = (uint64_t)lseek(file, 0, SEEK_END),
                              .mode = (node == FILE_NODE ? S_IFREG : S_IFDIR) | 0755,
                              .nlink = 1};
}

static void answer(const struct fuse_in_header *request) {
    static char data[BUFFER_BYTES];
    const struct fuse_read_in *range = (const void *)(request + 1);
    switch (request->opcode) {
    case FUSE_INIT:
        reply(request, 0, &(struct fuse_init_out){FUSE_KERNEL_VERSION, 26, .max_write = 4096},
              sizeof(struct fuse_init_out));
        break;
    case FUSE_LOOKUP:
        reply(request, 0, &(struct fuse_entry_out){FILE_NODE, .attr = attributes_of(FILE_NODE)},
              sizeof(struct fuse_entry_out));
        break;
    case FUSE_GETATTR:
        reply(request, 0, &(struct fuse_attr_out){.attr = attributes_of(request->nodeid)},
              sizeof(struct fuse_attr_out));
        break;
    case FUSE_OPEN:
        reply(request, 0, &(struct fuse_open_out){.open_flags = FOPEN_KEEP_CACHE}, sizeof(struct fuse_open_out));
        break;
    case FUSE_READ:
        reply(request, 0, data, (size_t)pread(file, data, range->size, (off_t)range->offset));
        break;
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
    case FUSE_INTERRUPT:
        break;
    default: /* not ENOSYS, after which the kernel would stop asking */
        reply(request, request->opcode == FUSE_FLUSH || request->opcode == FUSE_RELEASE ? 0 : EOPNOTSUPP, NULL, 0);
    }
}

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(int argc, char **argv) {
    char text[4096];
    device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    file = argc > 3 ? open(argv[3], O_RDONLY | O_CLOEXEC) : -1;
    (void)snprintf(text, sizeof text, "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device);
    if (device < 0 || file < 0 || unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("hanging", argv[1], "fuse", 0, text) < 0)
        err(1, "cannot mount");
    long hang_ms = now_ms() + strtol(argv[2], NULL, 10), ignored = 0;
    (void)snprintf(text, sizeof text, "%s/mounted", argv[1]);
    pid_t child = fork();
    if (child == 0) {
        execv(text, argv + 3);
        err(1, "cannot run %s", text);
    }
    static uint64_t buffer[BUFFER_BYTES / sizeof(uint64_t)];
    const struct fuse_in_header *request = (const void *)buffer;
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (poll(&(struct pollfd){device, POLLIN}, 1, 20) <= 0 || read(device, buffer, sizeof buffer) <= 0)
            continue;
        if (now_ms() < hang_ms || request->opcode == FUSE_INIT || !request->pid || request->pid == (uint32_t)child)
            answer(request);
        else
            ignored++;
    }
    printf("ignored %ld\n", ignored);
    return status != 0;
}
