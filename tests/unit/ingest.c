/* Scheduler events from the rings to the disk: their order, and that the batches and threads store just what happened.
 */
#include "daemon/sources/sched_sort.h"
#include "fixture.h"
#include "format/dictionary_entry.h"
#include "simulator/simulator.h"

TestSuite(ingest, .init = scratch_enter, .fini = scratch_leave);

struct observed_totals {
    struct model_totals core, *threads;
    const struct model_truth *truth;
    uint32_t running;
    int64_t since_ns;
};

#define COUNT(observed, tid, field, amount) \
    ((observed)->core.field += (amount), (observed)->threads[(tid)-MODEL_FIRST_TID].field += (amount))

static void hand_core_to(struct observed_totals *observed, const struct task_info *task, int64_t time_ns) {
    time_ns = MIN(time_ns, observed->truth->end_ns);
    if (observed->running)
        COUNT(observed, observed->running, run_ns, time_ns - observed->since_ns);
    observed->running = task ? task->tid : 0;
    observed->since_ns = time_ns;
}

static void count(void *context, const struct record *record) {
    struct observed_totals *observed = context;
    if (record->type == RECORD_WAKEUP)
        COUNT(observed, record->task->tid, wakeups, 1);
    if (record->type == RECORD_MIGRATE)
        COUNT(observed, record->task->tid, migrations, 1);
    if (record->type == RECORD_RUNNING)
        hand_core_to(observed, record->task, record->time_ns);
    if (record->type != RECORD_SWITCH)
        return;
    const struct task_info *next = record->context_switch.next;
    if (record->task)
        COUNT(observed, record->task->tid, switches, 1);
    if (next) {
        COUNT(observed, next->tid, blocked_ns, record->context_switch.offcpu.blocked_ns);
        COUNT(observed, next->tid, waiting_ns, record->context_switch.offcpu.waiting_ns);
    }
    hand_core_to(observed, next, record->time_ns);
}

/* Returns how many segments each core has. */
static unsigned assert_stored_as_simulated(struct simulation simulation) {
    auto_simulation_result struct simulation_result result = {0};
    cr_assert_eq(simulate(simulation, "store", &result, NULL), 0);
    g_autofree struct model_totals *threads = g_new0(struct model_totals, simulation.threads);
    struct readback found = {0};
    for (uint32_t cpu = 0; cpu < simulation.cores; cpu++) {
        struct observed_totals observed = {.threads = threads, .truth = &result.truth};
        found = read_back_into(cpu, RING_SCHED, (struct readback){.visit = count, .context = &observed});
        hand_core_to(&observed, NULL, INT64_MAX);
        cr_assert(found.indexed == found.segments && found.bad_blocks + found.unnamed + found.lost == 0);
        const struct model_totals *truth = &result.truth.cores[cpu];
        cr_assert(truth->switches > 0 && observed.core.switches == truth->switches &&
                  observed.core.run_ns == truth->run_ns);
        cr_assert(observed.core.wakeups == truth->wakeups && observed.core.migrations == truth->migrations);
        cr_assert(observed.core.waiting_ns == truth->waiting_ns && observed.core.blocked_ns == truth->blocked_ns);
    }
    cr_assert(memcmp(threads, result.truth.threads, simulation.threads * sizeof *threads) == 0);
    return found.segments;
}

Test(ingest, a_small_host_is_stored_as_it_ran) {
    cr_assert_gt(assert_stored_as_simulated((struct simulation){3, 50, .events = 200000, .max_size = 4 * MIB}), 2);
}

Test(ingest, threads_store_a_large_host_as_it_ran) {
    struct simulation simulation = {66, 2000, 2000, SEED, .events = 500000, .max_size = 24 * MIB};
    cr_assert_gt(assert_stored_as_simulated(simulation), 2);
}

Test(ingest, threads_keep_a_small_budget_without_losses) {
    struct simulation simulation = {8, 600, 200000, .events = 1500000, .max_size = retention_min_size(8)};
    auto_simulation_result struct simulation_result result = {0};
    cr_assert_eq(simulate(simulation, "store", &result, NULL), 0);
    cr_assert_leq(disk_usage("store"), simulation.max_size);
    struct readback found = read_back(0, RING_SCHED);
    cr_assert(found.start_ns > result.truth.start_ns && found.end_ns >= result.truth.end_ns);
    cr_assert_eq(found.records[RECORD_LOST], 0);
}

static void check_name(void *context, const struct record *record) {
    (void)context;
    g_autofree char *name = g_strdup_printf("name %u", record->migrate.from_cpu);
    if (!g_str_equal(record->task->comm, name))
        cr_assert_fail("%s is stored as %s", name, record->task->comm);
}

Test(ingest, a_waiting_record_keeps_the_name_that_its_task_had) {
    enum {
        CPUS = 8,
        RECORDS = 40000
    };
    struct recorder recorder = recorder_open(GIB);
    for (uint32_t i = 0; i < RECORDS; i++) {
        g_autofree char *name = g_strdup_printf("name %u", i / 100);
        struct task_info task = {.tid = 7, .comm = name};
        entry_hash(ENTRY_TASK, &task.entry);
        ring_writer_add(recorder_begin(&recorder, i % CPUS, RING_SCHED, START_NS),
                        &(struct record){RECORD_MIGRATE, START_NS + i, .task = &task, .migrate = {i / 100}});
    }
    store_writer_flush(recorder.writer, START_NS + RECORDS, true);
    for (uint32_t cpu = 0; cpu < CPUS; cpu++)
        cr_assert_eq(read_back_into(cpu, RING_SCHED, (struct readback){.visit = check_name}).records[RECORD_MIGRATE],
                     RECORDS / CPUS);
    recorder_close(&recorder);
}

enum {
    CORES = 5,
    SLOTS = 1 << 14
};

/* Fills the rings with pauses, bursts and ties, and numbers each core's events. One in 500 reports a loss. */
static void fill_rings(GRand *random, struct sched_control *controls, struct sched_event *events) {
    uint64_t time_ns = START_NS;
    int shift = 0;
    for (unsigned cpu = 0; controls[cpu].head < SLOTS; cpu = g_rand_int_range(random, 0, CORES)) {
        shift = g_rand_int_range(random, 0, 15000) ? shift : g_rand_int_range(random, 0, 4) * 10;
        time_ns += g_rand_int_range(random, 0, 1 << shift);
        uint32_t number = controls[cpu].head++, type = number % 500 ? SCHED_EVENT_SWITCH : SCHED_EVENT_SYNC;
        events[cpu * SLOTS + number] = (struct sched_event){time_ns, type << SCHED_ID_BITS, number};
    }
}

static void assert_ordered(GRand *random, bool has_thread) {
    struct sched_control controls[CORES] = {0};
    struct cpu_state cores[CORES] = {{0}, {1}, {2}, {3}, {4}};
    g_autofree struct sched_event *events = g_new0(struct sched_event, (size_t)CORES * SLOTS);
    fill_rings(random, controls, events);
    struct sched_sort *order = sched_sort_new((struct sched_rings){controls, events, SLOTS}, cores, CORES, has_thread);
    uint32_t taken[CORES] = {0}, losses[CORES] = {0};
    int64_t last_ns = 0, horizon_ns = START_NS;
    for (struct sched_slice slice; (slice = sched_sort_take(order, horizon_ns)).count || slice.next_ns != INT64_MAX;) {
        for (const struct ordered_event *event = slice.events; event < slice.events + slice.count; event++) {
            bool is_loss = event->task >> SCHED_ID_BITS == SCHED_EVENT_LOSS;
            int64_t due_ns = (int64_t)events[event->cpu * SLOTS + taken[event->cpu] - is_loss].time_ns;
            if (event->other != taken[event->cpu] || due_ns != event->due_ns || due_ns < last_ns || due_ns > horizon_ns)
                cr_assert_fail("event %u of core %u is out of place", event->other, event->cpu);
            (is_loss ? losses : taken)[event->cpu]++;
            last_ns = due_ns;
        }
        horizon_ns = slice.count ? horizon_ns : slice.next_ns + (int64_t)(random_number(random) >> 24);
    }
    for (unsigned cpu = 0; cpu < CORES; cpu++)
        cr_assert(taken[cpu] == controls[cpu].head && controls[cpu].tail == taken[cpu] &&
                  losses[cpu] == (taken[cpu] - 1) / 500);
    sched_sort_free(order);
}

Test(ingest, events_come_in_time_order_and_a_loss_where_it_starts) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (int round = 0; round < 8; round++)
        assert_ordered(random, round % 2);
}
