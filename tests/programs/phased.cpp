// Two Google Benchmarks that prepare before their loops. With SLOW=1, an operation of the first also calls culprit.
#include <benchmark/benchmark.h>
#include <cstdlib>
#include <unistd.h>

#define WORK(name)                                        \
    extern "C" __attribute__((noipa)) void name(long n) { \
        for (long i = 0; i < n; i++)                      \
            benchmark::DoNotOptimize(i);                  \
    }
WORK(prepare)
WORK(steady)
WORK(culprit)

static const bool is_slow = *std::getenv("SLOW") == '1';

static void stir(benchmark::State &state) {
    usleep(100000); // the row before may be seen late
    prepare(100000000);
    for (auto _ : state) {
        steady(100000);
        if (is_slow && state.range(0) == 1)
            culprit(300000);
    }
}

BENCHMARK(stir)->Name("first")->Arg(1)->Iterations(2000);
BENCHMARK(stir)->Name("second")->Arg(2)->Iterations(4000);
BENCHMARK_MAIN();
