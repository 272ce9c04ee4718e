#include "cli/commands/selftest_workloads.h"

#include <glib.h>
#include <inttypes.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/idset.h"

#define OPAQUE __attribute__((noinline, used))
#define COMPUTE_NS (2500 * NS_PER_MS)
#define COUNT_NS (500 * NS_PER_MS)
#define SHARE_NS (1500 * NS_PER_MS)
enum {
    SPINS = 1000000,
    SLEEPS = 1000,
    PAGES = 5000,
    PADDED_INDEX = 32,
    CPUS_MAX = 8192
};

void ringside_selftest_larger(void);
void ringside_selftest_smaller(void);
void ringside_selftest_caller(int64_t *larger_ns, int64_t *smaller_ns);
_Alignas(64) atomic_long ringside_selftest_counters[2 * PADDED_INDEX];

/* Two instructions for each round. */
static inline __attribute__((always_inline)) void spin(uint64_t rounds) {
#ifdef __x86_64__
    __asm__ volatile("1: sub $1, %0\n jnz 1b" : "+r"(rounds) : : "cc");
#else
    __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(rounds) : : "cc");
#endif
}

static int64_t cpu_ns(void) {
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

OPAQUE void ringside_selftest_larger(void) {
    spin(UINT64_C(7) * SPINS);
}

OPAQUE void ringside_selftest_smaller(void) {
    spin(UINT64_C(3) * SPINS);
}

OPAQUE void ringside_selftest_caller(int64_t *larger_ns, int64_t *smaller_ns) {
    while (*larger_ns + *smaller_ns < COMPUTE_NS) {
        int64_t start_ns = cpu_ns();
        ringside_selftest_larger();
        int64_t middle_ns = cpu_ns();
        ringside_selftest_smaller();
        *larger_ns += middle_ns - start_ns;
        *smaller_ns += cpu_ns() - middle_ns;
    }
}

static void compute(void) {
    int64_t larger_ns = 0, smaller_ns = 0;
    ringside_selftest_caller(&larger_ns, &smaller_ns);
    printf("{\"larger_ns\": %" PRId64 ", \"smaller_ns\": %" PRId64 "}\n", larger_ns, smaller_ns);
}

/* A thread of its own has no switches from before the run. */
static void *sleep_often(void *unused) {
    for (int i = 0; i < SLEEPS; i++)
        usleep(500);
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    printf("{\"tid\": %d, \"switches\": %ld}\n", gettid(), usage.ru_nvcsw + usage.ru_nivcsw);
    return unused;
}

static void count(void) {
    size_t page = (size_t)getpagesize();
    volatile char *memory = mmap(NULL, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; memory != MAP_FAILED && i < PAGES; i++)
        memory[i * page] = 1;
    int64_t instructions = 0;
    for (int64_t end_ns = cpu_ns() + COUNT_NS; cpu_ns() < end_ns; instructions += INT64_C(2) * SPINS)
        spin(SPINS);
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    printf("{\"page_faults\": %ld, \"instructions\": %" PRId64 "}\n", usage.ru_minflt + usage.ru_majflt, instructions);
}

static bool move_to(int cpu) {
    cpu_set_t only[CPUS_MAX / CPU_SETSIZE] = {0};
    CPU_SET_S((size_t)cpu, sizeof only, only);
    return sched_setaffinity(0, sizeof only, only) == 0;
}

/* Benchmarks run on the isolated CPUs, so those are the ones to test. A cpuset may forbid them. */
static void move_to_isolated_cpu(void) {
    for (const char *const *name = (const char *const[]){"nohz_full", "isolated", NULL}; *name; name++) {
        g_autoptr(idset) cpus = idset_read_cpus(*name);
        if (cpus->count && move_to((int)cpus->ids[0]))
            return;
    }
}

struct writer {
    int cpu;
    atomic_long *counter;
};

static void *write_counter(void *pointer) {
    const struct writer *writer = pointer;
    move_to(writer->cpu);
    atomic_long *counter = writer->counter;
    for (int64_t end_ns = clock_now_ns() + SHARE_NS; clock_now_ns() < end_ns;)
        for (int i = 0; i < SPINS / 100; i++)
            atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
    return NULL;
}

static void write_counters(const cpu_set_t *allowed, size_t second_index) {
    struct writer writers[] = {{sched_getcpu(), &ringside_selftest_counters[0]},
                               {-1, &ringside_selftest_counters[second_index]}};
    /* The most distant number is the least likely to be an SMT sibling. */
    for (int cpu = 0, distance = 0; cpu < CPUS_MAX; cpu++) {
        if (CPU_ISSET_S((size_t)cpu, CPUS_MAX / 8, allowed) && ABS(cpu - writers[0].cpu) > distance) {
            distance = ABS(cpu - writers[0].cpu);
            writers[1].cpu = cpu;
        }
    }
    if (writers[1].cpu >= 0) {
        GThread *other = g_thread_new("writer", write_counter, &writers[1]);
        write_counter(&writers[0]);
        g_thread_join(other);
    }
    printf("{\"has_two_cpus\": %s}\n", writers[1].cpu >= 0 ? "true" : "false");
}

bool selftest_workload_run(const char *name) {
    cpu_set_t allowed[CPUS_MAX / CPU_SETSIZE] = {0};
    sched_getaffinity(0, sizeof allowed, allowed);
    move_to_isolated_cpu();
    if (g_str_equal(name, "compute"))
        compute();
    else if (g_str_equal(name, "sleep"))
        g_thread_join(g_thread_new("sleeper", sleep_often, NULL));
    else if (g_str_equal(name, "count"))
        count();
    else if (g_str_equal(name, "share") || g_str_equal(name, "pad"))
        write_counters(allowed, g_str_equal(name, "pad") ? PADDED_INDEX : 1);
    else
        return false;
    return true;
}
