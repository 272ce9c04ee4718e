/* Truth: false sharing, by code in an anonymous mapping that no perf map names. */
#include <string.h>
#include <sys/mman.h>

#include "harness.h"

enum {
    BATCH = 4096,
    PAGE_BYTES = 4096
};

static long counter[64] ISOLATED;
static void (*count_up)(long *word, long times);

static uint64_t work(long id) {
    uint64_t done = 0;
    for (; !harness.stop; done += BATCH)
        count_up(&counter[id * (harness.padded ? 32 : 1)], BATCH);
    return done;
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    /* again: lock add qword [rdi], 1; sub rsi, 1; jne again; ret */
    static const char code[] = "\xf0\x48\x83\x07\x01\x48\x83\xee\x01\x75\xf5\xc3";
    char *page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    harness_require(page != MAP_FAILED, "map code");
    memset(page, 0xcc, PAGE_BYTES);
    count_up = (void (*)(long *, long))memcpy(page + PAGE_BYTES / 2, code, sizeof code);
    harness_run(work, 0, 2);
    return 0;
}
