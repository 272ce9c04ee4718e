// Google Benchmarks with untimed work after and within their loops, and one with 10 page faults in each operation.
#include <benchmark/benchmark.h>
#include <sys/mman.h>

#define WORK(name)                                        \
    extern "C" __attribute__((noipa)) void name(long n) { \
        for (long i = 0; i < n; i++)                      \
            benchmark::DoNotOptimize(i);                  \
    }
WORK(timed)
WORK(untimed)

static void cleans_up(benchmark::State &state) {
    for (auto _ : state)
        timed(100000);
    untimed(50000 * state.iterations());
}

static void faults(benchmark::State &state) {
    for (auto _ : state) {
        char *pages = static_cast<char *>(mmap(nullptr, 10 * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        for (int i = 0; i < 10; i++)
            pages[i * 4096] = 1;
        munmap(pages, 10 * 4096);
    }
}

static void pauses(benchmark::State &state) {
    for (auto _ : state) {
        state.PauseTiming();
        untimed(10000000);
        state.ResumeTiming();
        timed(20000000);
    }
}

BENCHMARK(cleans_up);
BENCHMARK(faults);
BENCHMARK(pauses);
BENCHMARK_MAIN();
