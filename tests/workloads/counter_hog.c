/* "counter_hog N": takes N hardware counters of every CPU, as the NMI watchdog takes one, and keeps them. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE, .size = sizeof attr, .config = PERF_COUNT_HW_INSTRUCTIONS, .pinned = 1};
    for (long cpu = 0; argc == 2 && cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
        for (long i = 0; i < strtol(argv[1], NULL, 10); i++)
            if (syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0) < 0)
                return 1;
    puts("taken");
    fflush(stdout);
    return pause();
}
