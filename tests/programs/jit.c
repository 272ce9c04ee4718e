/* "jit MODE": a small x86-64 JIT. It runs "first_code" from first_period, then "second_code" at the same address from
 * second_period, so a sample's caller tells which name is right. MODE is how it publishes those names. */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "spin.h"

#define SECONDS 0.4

/* push %rbp; mov %rsp,%rbp; 1: xor or imul; dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t codes[2][16] = {
    {0x55, 0x48, 0x89, 0xe5, 0x90, 0x48, 0x31, 0xf8, 0x48, 0xff, 0xcf, 0x75, 0xf7, 0x5d, 0xc3, 0xcc},
    {0x55, 0x48, 0x89, 0xe5, 0x48, 0x0f, 0xaf, 0xc7, 0x48, 0xff, 0xcf, 0x75, 0xf7, 0x5d, 0xc3, 0xcc},
};
static const char names[2][16] = {"first_code", "second_code"};

static uint8_t *page;
static const char *mode;

static bool is_mode(const char *name) {
    return strcmp(mode, name) == 0;
}

static void write_noise(int fd) {
    uint64_t noise[8192], state = 1;
    for (size_t i = 0; i < sizeof noise / sizeof *noise; i++)
        noise[i] = state = mix(state, 1);
    require(write(fd, noise, sizeof noise) > 0, "write");
}

static void write_map(int period) {
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    if (period == 0 || is_mode("map-replaced"))
        unlink(path);
    if (is_mode("map-fifo")) {
        mkfifo(path, 0644);
        return;
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | (is_mode("map-rewritten") ? O_TRUNC : O_APPEND), 0644);
    require(fd >= 0, path);
    if (is_mode("map-noise"))
        write_noise(fd);
    else if (is_mode("map-enormous"))
        require(ftruncate(fd, (off_t)(period + 1) << 36) == 0, "ftruncate");
    else if (is_mode("map-half-line") && period == 1)
        dprintf(fd, "%lx 10 second_c", (unsigned long)page);
    else
        dprintf(fd, "%lx 10 %s\n", (unsigned long)page, names[period]);
    close(fd);
}

/* In the working folder. */
static int open_dump(void) {
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
    const uint32_t header[10] = {0x4A695444, 1, sizeof header, EM_X86_64, 0, (uint32_t)getpid()};
    require(write(fd, header, sizeof header) > 0, path);
    require(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED, "mmap");
    return fd;
}

static void write_dump(int fd, int period) {
    struct {
        uint32_t type, size;
        uint64_t time_ns;
        uint32_t pid, tid;
        uint64_t mapped_at, address, code_size, index;
        char name[sizeof *names];
        uint8_t code[sizeof *codes];
    } load = {.size = sizeof load,
              .time_ns = (uint64_t)(clock_seconds(CLOCK_MONOTONIC) * 1e9),
              .address = (uintptr_t)page,
              .code_size = sizeof *codes};
    memcpy(load.name, names[period], sizeof load.name);
    memcpy(load.code, codes[period], sizeof load.code);
    if (is_mode("dump-noise"))
        write_noise(fd);
    else if (is_mode("dump-enormous"))
        require(ftruncate(fd, (off_t)(period + 1) << 36) == 0, "ftruncate");
    else
        require(write(fd, &load, sizeof load) > 0, "write");
}

OPAQUE static void first_period(void) {
    FOR_CPU_SECONDS(SECONDS) {
        ((void (*)(long))page)(1000000);
    }
}

OPAQUE static void second_period(void) {
    FOR_CPU_SECONDS(SECONDS) {
        ((void (*)(long))page)(1000000);
    }
}

int main(int argc, char **argv) {
    require(argc == 2, "arguments");
    mode = argv[1];
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(page != MAP_FAILED, "mmap");
    int dump_fd = strncmp(mode, "dump", 4) == 0 ? open_dump() : -1;
    for (int period = 0; period < 2; period++) {
        memcpy(page, codes[period], sizeof *codes);
        if (dump_fd >= 0)
            write_dump(dump_fd, period);
        else if (!is_mode("silent"))
            write_map(period);
        (period ? second_period : first_period)();
    }
    return 0;
}
