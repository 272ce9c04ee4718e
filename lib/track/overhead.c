#include "track/overhead.h"

/* The fixed id is no more likely to collide than one from entry_hash. */
static const struct event_info tracing = {.entry = {.id = 5}, .name = (char *)"ringside"};

void overhead_charge(struct overhead *overhead, struct cpu_state *cpu, int64_t time_ns, int64_t ns) {
    overhead->kernel_ns += ns;
    cpu->unrecorded_overhead_ns += ns;
    if (cpu->unrecorded_overhead_ns < INTERRUPT_RECORD_NS || !cpu->rings[RING_SCHED])
        return;
    ring_writer_add(cpu->rings[RING_SCHED], &(struct record){RECORD_INTERRUPT, time_ns, cpu->unrecorded_overhead_ns,
                                                             .interrupt = {&tracing, INTERRUPT_TRACING}});
    cpu->unrecorded_overhead_ns = 0;
}
