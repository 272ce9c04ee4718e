/* "planted KIND [slow]": fixed work, which one known cause makes slow. It writes in the current folder.
 * "planted outsider spin|cache|disk": a neighbour that is busy whenever the file "planted" exists. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

#define MIB ((size_t)1 << 20)

static bool is_slow;
static char block[MIB];

OPAQUE static void decode(int rounds) {
    mix(1, rounds);
}

OPAQUE static void encode(int rounds) {
    mix(2, rounds);
}

OPAQUE static void rebuild_index(void) {
    mix(3, 50000000);
}

static void compute(void) {
    decode(30000000);
    encode(30000000);
}

static void new_code(void) {
    compute();
    if (is_slow)
        rebuild_index();
}

static void more_work(void) {
    decode(is_slow ? 70000000 : 30000000);
    encode(30000000);
}

static char *map(size_t size) {
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    harness_require(memory != MAP_FAILED, "map memory");
    return memory;
}

OPAQUE static void fill_buffer(void) {
    volatile char *buffer = map(4 * MIB);
    for (int round = 0; round < 50; round++) {
        for (size_t at = 0; at < 4 * MIB; at += 4096)
            buffer[at] = 1;
        if (is_slow)
            madvise((void *)buffer, 4 * MIB, MADV_DONTNEED);
    }
}

static void faults(void) {
    compute();
    fill_buffer();
}

static int open_scratch(void) {
    int fd = open(".", O_TMPFILE | O_RDWR, 0600);
    harness_require(fd >= 0, "make a file");
    return fd;
}

OPAQUE static void append_log(int syncs) {
    int fd = open_scratch();
    for (int i = 0; i < syncs; i++)
        harness_require(write(fd, block, 4096) > 0 && fsync(fd) == 0, "write a file");
    close(fd);
}

static void syncs(void) {
    compute();
    append_log(is_slow ? 600 : 2);
}

static void logging(void) {
    compute();
    append_log(60);
}

OPAQUE static void scan_table(void) {
    int fd = open_scratch();
    for (int i = 0; i < 48; i++)
        harness_require(write(fd, block, MIB) > 0, "write a file");
    for (off_t i = 0; i < (off_t)5 * 48; i++)
        harness_require(pread(fd, block, MIB, i % 48 * (off_t)MIB) > 0, "read a file");
    close(fd);
}

static void scan(void) {
    compute();
    scan_table();
}

static void in_threads(void *(*work)(void *), long count) {
    static long ids[] = {0, 1, 2, 3};
    pthread_t threads[4];
    for (long i = 0; i < count; i++)
        harness_require(pthread_create(&threads[i], NULL, work, &ids[i]) == 0, "start a thread");
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

OPAQUE static void serve_requests(void) {
    for (int i = 0; i < 20000; i++) {
        pthread_mutex_lock(&table_lock);
        decode(100);
        pthread_mutex_unlock(&table_lock);
        encode(3000);
    }
}

OPAQUE static void checkpoint(void) {
    harness_sleep(0.03);
    pthread_mutex_lock(&table_lock);
    if (is_slow)
        harness_sleep(0.15);
    pthread_mutex_unlock(&table_lock);
}

static void *serve_or_checkpoint(void *id) {
    (*(long *)id ? checkpoint : serve_requests)();
    return NULL;
}

static void lock(void) {
    in_threads(serve_or_checkpoint, 2);
}

OPAQUE static void *update_table(void *unused) {
    for (int i = 0; i < 4000; i++) {
        pthread_mutex_lock(&table_lock);
        decode(is_slow ? 8000 : 100);
        pthread_mutex_unlock(&table_lock);
        decode(is_slow ? 100 : 8000);
    }
    return unused;
}

static void convoy(void) {
    in_threads(update_table, 4);
}

static ISOLATED _Atomic long hits[64];

OPAQUE static void *count_hits(void *id) {
    _Atomic long *own = &hits[*(long *)id * (is_slow ? 1 : 32)];
    harness_pin(*(long *)id);
    for (int i = 0; i < 12000000; i++) {
        atomic_fetch_add(own, 1);
        mix((uint64_t)i, 4);
    }
    return NULL;
}

static void sharing(void) {
    in_threads(count_hits, 2);
}

OPAQUE static void look_up(void) {
    enum {
        LINES = 1 << 17,
        STRIDE = 16
    };
    uint32_t *next = (void *)map((size_t)LINES * STRIDE * sizeof *next), at = 0;
    for (size_t i = 0; i < LINES; i++)
        next[i * STRIDE] = (uint32_t)((i * 1664525 + 1013904223) % LINES * STRIDE);
    for (int i = 0; i < 8000000; i++)
        at = next[at];
    KEEP(at);
}

static void lookups(void) {
    decode(15000000);
    look_up();
}

static void be_outsider(const char *how) {
    volatile char *memory = map(256 * MIB);
    int fd = open_scratch();
    for (size_t round = 0;; round++) {
        if (access("planted", F_OK) != 0) {
            harness_sleep(0.005);
        } else if (strcmp(how, "disk") == 0) {
            for (off_t i = 0; i < 32; i++)
                harness_require(pwrite(fd, block, MIB, i * (off_t)MIB) > 0, "write a file");
            fdatasync(fd);
        } else if (strcmp(how, "cache") == 0) {
            for (size_t at = 0; at < 32 * MIB; at += 64)
                memory[round % 8 * 32 * MIB + at]++;
        } else {
            decode(100000);
        }
    }
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*work)(void);
    } kinds[] = {{"compute", compute}, {"code", new_code},   {"work", more_work}, {"faults", faults},
                 {"syncs", syncs},     {"logging", logging}, {"scan", scan},      {"lock", lock},
                 {"convoy", convoy},   {"sharing", sharing}, {"lookups", lookups}};
    harness_init(2, (char *[]){argv[0], (char[]){"1"}, NULL});
    is_slow = argc > 2;
    if (argc > 2 && strcmp(argv[1], "outsider") == 0)
        be_outsider(argv[2]);
    for (size_t i = 0; argc > 1 && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(argv[1], kinds[i].name) == 0) {
            kinds[i].work();
            return 0;
        }
    }
    return 2;
}
