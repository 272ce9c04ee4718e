/* Truth: touches fresh pages for SECONDS, and prints its own count of page faults as "faults COUNT". */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "harness.h"

/* The area is too small for a huge page. */
enum {
    PAGE_BYTES = 4096,
    AREA_BYTES = 1 << 20
};

static OPAQUE void work(void) {
    char *area = mmap(NULL, AREA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    harness_require(area != MAP_FAILED, "map memory");
    for (int at = 0; at < AREA_BYTES; at += PAGE_BYTES)
        ((volatile char *)area)[at] = 1;
    munmap(area, AREA_BYTES);
}

int main(int argc, char **argv) {
    harness_init(argc, argv);
    double end = clock_seconds(CLOCK_MONOTONIC) + harness.seconds;
    while (clock_seconds(CLOCK_MONOTONIC) < end)
        work();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("faults %ld\n", usage.ru_minflt + usage.ru_majflt);
    return 0;
}
