#include "daemon/runs/sample_rates.h"

struct idset *sample_rates_set_rates(const GPtrArray *runs, struct collector *collector, uint64_t usual_hz) {
    struct idset *busy = idset_new();
    unsigned counters = 0; /* runs seldom share a core at the same moment */
    for (unsigned i = 0; i < runs->len; i++)
        counters = MAX(counters, ((const struct active_run *)runs->pdata[i])->counters);
    for (struct cpu_state *core = collector->cores; core < collector->cores + collector->core_count; core++) {
        uint64_t freq_hz = 0;
        for (unsigned i = 0; i < runs->len; i++) {
            const struct active_run *run = runs->pdata[i];
            freq_hz = idset_contains(run->cpus, core->cpu) ? MAX(freq_hz, run->freq_hz) : freq_hz;
        }
        if (freq_hz)
            idset_add(busy, core->cpu);
        core->freq_hz = collector->per_process ? collector->per_process->freq_hz : freq_hz ?: usual_hz;
        core->stays_awake = runs->len > 0; /* a command may move to any core */
        core->yields_pmu = counters > core->free_counters;
    }
    return busy;
}

bool sample_rates_widen(const GPtrArray *runs, const struct collector *collector) {
    bool widened = false;
    for (const struct cpu_state *core = collector->cores; core < collector->cores + collector->core_count; core++) {
        for (unsigned i = 0; i < runs->len; i++) {
            struct active_run *run = runs->pdata[i];
            for (int j = 0; j < TASK_RUNS_MAX; j++) {
                if (core->seen_runs[j] == run->run.id && !idset_contains(run->cpus, core->cpu)) {
                    idset_add(run->cpus, core->cpu);
                    widened = true;
                }
            }
        }
    }
    return widened;
}
