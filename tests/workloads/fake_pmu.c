/* Preloaded, this stands in for a PMU: hardware events become the kernel's clocks, so that a cycle takes 1 ns. Each
 * that opens is told on stderr. $FAKE_PMU picks a flaw:
 *
 *   ENOENT, EOPNOTSUPP  opening fails so
 *   silent              cycles count, and never fire
 *   taken               another's pinned events have the counters for half of the time
 *   slow                samplers with stacks see a clock of half the rate
 *   counters:N          a CPU has so many counters, and tells on stderr how many are in use
 *   hybrid:P:E          CPU E has a PMU of its own, and half the speed. Threads are taken to keep to P and E */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name) ((typeof(&(name)))dlsym(RTLD_NEXT, #name))
enum {
    ATOM_TYPE = 10,
    FD_LIMIT = 1 << 16,
    CPU_LIMIT = 4096
};

static struct event {
    int cpu;
    bool is_halved, is_of_cpu, is_on, is_waiting;
} events[FD_LIMIT];
static int counters_used[CPU_LIMIT];

static bool has_flaw(const char *name) {
    return strncmp(getenv("FAKE_PMU") ?: "", name, strlen(name)) == 0;
}

static long refuse(int code) {
    errno = code;
    return -1;
}

static void turn(int fd, bool is_on) {
    struct event *event = fd >= 0 && fd < FD_LIMIT ? &events[fd] : NULL;
    if (!event || !event->is_of_cpu || event->is_on == is_on || !has_flaw("counters:"))
        return;
    event->is_on = is_on;
    int used = counters_used[event->cpu] += is_on ? 1 : -1;
    event->is_waiting = is_on && used > strtol(strchr(getenv("FAKE_PMU") ?: ":", ':') + 1, NULL, 10);
    dprintf(STDERR_FILENO, "fake PMU: CPU %d uses %d\n", event->cpu, used);
}

static long open_hardware(struct perf_event_attr attr, int pid, int cpu, int leader_fd, long flags) {
    if (has_flaw("ENOENT") || has_flaw("EOPNOTSUPP"))
        return refuse(has_flaw("ENOENT") ? ENOENT : EOPNOTSUPP);
    bool is_atom = has_flaw("hybrid") && attr.config >> PERF_PMU_TYPE_SHIFT == ATOM_TYPE;
    if (has_flaw("hybrid")) {
        char *rest = strchr(getenv("FAKE_PMU") ?: ":", ':');
        int core_cpu = (int)strtol(rest + 1, &rest, 10), atom_cpu = (int)strtol(rest + 1, NULL, 10);
        if (cpu >= 0 && is_atom != (cpu == atom_cpu))
            return refuse(ENOENT);
        if (cpu < 0)
            cpu = is_atom ? atom_cpu : core_cpu;
    }
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = pid < 0 ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK;
    attr.exclude_idle = 1;
    attr.sample_period <<= has_flaw("silent") ? 20 : is_atom || (has_flaw("slow") && attr.sample_stack_user);
    long fd = REAL(syscall)(SYS_perf_event_open, &attr, pid, cpu, leader_fd, flags);
    if (fd < 0 || fd >= FD_LIMIT)
        return fd;
    events[fd] = (struct event){cpu, is_atom || (has_flaw("taken") && !attr.pinned), pid < 0 && cpu < CPU_LIMIT};
    turn((int)fd, !attr.disabled);
    dprintf(STDERR_FILENO, "fake PMU: a %s %s\n", attr.pinned || attr.exclusive || leader_fd >= 0 ? "firm" : "yielding",
            attr.sample_period ? "sampler" : "counter");
    return fd;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved ones
long syscall(long number, ...) {
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    const struct perf_event_attr *attr = first;
    if (number == SYS_perf_event_open && attr->type == PERF_TYPE_HARDWARE)
        return open_hardware(*attr, (int)rest[0], (int)rest[1], (int)rest[2], rest[3]);
    return REAL(syscall)(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

ssize_t read(int fd, void *buffer, size_t size) {
    ssize_t got = REAL(read)(fd, buffer, size);
    uint64_t *counted = buffer; /* the value, the time enabled and the time running */
    if (got == 3 * sizeof *counted && fd < FD_LIMIT && events[fd].is_waiting)
        counted[0] = counted[2] = 0;
    if (got == 3 * sizeof *counted && fd < FD_LIMIT && events[fd].is_halved) {
        counted[0] /= 2;
        counted[2] /= has_flaw("taken") ? 2 : 1;
    }
    return got;
}

int close(int fd) {
    turn(fd, false);
    if (fd >= 0 && fd < FD_LIMIT && (events[fd].is_halved || events[fd].is_of_cpu))
        events[fd] = (struct event){0};
    return REAL(close)(fd);
}

int ioctl(int fd, unsigned long request, ...) {
    va_list list;
    va_start(list, request);
    void *argument = va_arg(list, void *);
    va_end(list);
    if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE)
        turn(fd, request == PERF_EVENT_IOC_ENABLE);
    return REAL(ioctl)(fd, request, argument);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
