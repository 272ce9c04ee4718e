#include "daemon/runs/sample_rates.h"

/* After so long, an iteration has thousands of samples of each busy thread. */
#define HALVING_INTERVAL_NS (3 * NS_PER_S)

/* The share of a CPU that its timer interrupts may take without the rate being halved. */
#define INTERRUPT_SHARE_MAX 0.004

enum {
    HALVINGS_MAX = 2
};

struct idset *sample_rates_apply(const GPtrArray *runs, struct collector *collector, uint64_t default_hz) {
    struct idset *busy = idset_new();
    unsigned counters = 0; /* runs seldom share a CPU at the same moment */
    for (unsigned i = 0; i < runs->len; i++)
        counters = MAX(counters, ((const struct active_run *)runs->pdata[i])->counters);
    for (struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++) {
        uint64_t freq_hz = 0;
        for (unsigned i = 0; i < runs->len; i++) {
            const struct active_run *run = runs->pdata[i];
            freq_hz = idset_contains(run->cpus, cpu->cpu) ? MAX(freq_hz, run->freq_hz >> run->halvings) : freq_hz;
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

/* Each iteration starts at the full rate again, so that all of them are slowed alike. */
bool sample_rates_decay(const GPtrArray *runs, const struct collector *collector) {
    bool has_changed = false;
    for (unsigned i = 0; i < runs->len && !collector->per_process; i++) {
        struct active_run *run = runs->pdata[i];
        int64_t start_ns = task_table_command_start(collector->tasks, run->run.id) ?: run->run.start_ns;
        unsigned halvings = 0;
        while (run->has_default_rate &&
               halvings < MIN(HALVINGS_MAX, (collector->drained_ns - start_ns) / HALVING_INTERVAL_NS) &&
               run->freq_hz >> (halvings + 1) >= collector->config->freq_hz &&
               (double)(run->freq_hz >> halvings) * (double)collector->overhead.costs.interrupt_ns >
                   INTERRUPT_SHARE_MAX * NS_PER_S)
            halvings++;
        has_changed |= halvings != run->halvings;
        run->halvings = halvings;
    }
    return has_changed;
}
