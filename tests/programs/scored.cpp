// A Google Benchmark with a case that does WORK units of work, one that fails, and one that reports only aggregates.
#include <benchmark/benchmark.h>
#include <cstdlib>

static void stir(benchmark::State &state) {
    const long rounds = 1000 * std::strtol(std::getenv("WORK"), nullptr, 10);
    unsigned long value = 1;
    for (auto _ : state) {
        for (long i = 0; i < rounds; i++) {
            value = value * 31 + (value >> 7);
            benchmark::DoNotOptimize(value);
        }
    }
    state.SetItemsProcessed(state.iterations());
}

static void broken(benchmark::State &state) {
    state.SkipWithError("as it must");
}

BENCHMARK(stir)->Unit(benchmark::kMicrosecond)->Iterations(2000);
BENCHMARK(broken);
BENCHMARK(stir)->Name("summed")->Iterations(10)->ReportAggregatesOnly();
BENCHMARK_MAIN();
