#include "daemon/runs/sample_rates.h"

struct idset *sample_rates_apply(const GPtrArray *runs, struct collector *collector, uint64_t default_hz) {
    struct idset *busy = idset_new();
    unsigned counters = 0; /* runs seldom share a CPU at the same moment */
    for (unsigned i = 0; i < runs->len; i++)
        counters = MAX(counters, ((const struct active_run *)runs->pdata[i])->counters);
    for (struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++) {
        uint64_t freq_hz = 0;
        for (unsigned i = 0; i < runs->len; i++) {
            const struct active_run *run = runs->pdata[i];
            freq_hz = idset_contains(run->cpus, cpu->cpu) ? MAX(freq_hz, run->freq_hz) : freq_hz;
        }
        if (freq_hz)
            idset_add(busy, cpu->cpu);
        cpu->freq_hz = collector->per_process ? collector->per_process->freq_hz : freq_hz ?: default_hz;
        cpu->stays_awake = runs->len > 0; /* a command may move to any CPU */
        cpu->yields_pmu = counters > cpu->free_counters;
    }
    return busy;
}

bool sample_rates_widen(const GPtrArray *runs, const struct collector *collector) {
    bool widened = false;
    for (const struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++) {
        for (unsigned i = 0; i < runs->len; i++) {
            struct active_run *run = runs->pdata[i];
            for (int j = 0; j < TASK_RUNS_MAX; j++) {
                if (cpu->seen_runs[j] == run->run.id && !idset_contains(run->cpus, cpu->cpu)) {
                    idset_add(run->cpus, cpu->cpu);
                    widened = true;
                }
            }
        }
    }
    return widened;
}
