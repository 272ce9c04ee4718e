/* Records what recording costs, and keeps that within max-overhead between runs. */
#include <unistd.h>

#include "base/fd.h"
#include "daemon/collect/overhead_budget.h"
#include "daemon/sources/sources.h"

#define CHECK "overhead"

/* The daemon's work on scheduler events takes about as long as the kernel's. */
enum {
    SCHED_COST_FACTOR = 2
};

/* Sums that only grow. */
struct spent {
    struct overhead kernel;
    int64_t daemon_ns, archiver_ns; /* the first includes the second */
};

struct overhead_source {
    struct collector *collector;
    struct spent spent;
    struct overhead_budget budget;
    struct overhead_interval unjudged;
    int statm_fd;
};

static struct spent spent_so_far(const struct collector *collector) {
    return (struct spent){collector->overhead, clock_read_ns(CLOCK_PROCESS_CPUTIME_ID),
                          archiver_cpu_ns(collector->archiver)};
}

static uint64_t resident_bytes(const struct overhead_source *source) {
    char text[128] = "";
    const char *pages = pread(source->statm_fd, text, sizeof text - 1, 0) > 0 ? strchr(text, ' ') : NULL;
    return g_ascii_strtoull(pages ?: "", NULL, 10) * (uint64_t)getpagesize();
}

static void report(const struct overhead_source *source) {
    collector_report(source->collector, CHECK, true, NULL, "%s %g%% of the host%s",
                     source->budget.is_exceeded ? "scheduler events would cost over"
                                                : "between runs, scheduler events may cost",
                     100 * source->collector->config->max_overhead,
                     source->budget.is_exceeded ? ", so only totals are recorded between runs" : "");
}

/* Archiving is left out, since it runs at idle priority. A query's flush makes a short interval, which is added to the
 * next. */
static void keep_budget(struct overhead_source *source, struct spent now, int64_t length_ns) {
    struct collector *collector = source->collector;
    const struct spent *before = &source->spent;
    struct overhead_interval *interval = &source->unjudged;
    interval->length_ns += length_ns;
    interval->allowed_ns += (int64_t)(collector->config->max_overhead * (double)length_ns * collector->cpu_count);
    interval->cost_ns += now.kernel.kernel_ns - before->kernel.kernel_ns + now.daemon_ns - before->daemon_ns -
                         (now.archiver_ns - before->archiver_ns);
    interval->sched_ns += SCHED_COST_FACTOR * (now.kernel.sched_ns - before->kernel.sched_ns);
    interval->switches += now.kernel.switches - before->kernel.switches;
    bool is_in_run = collector->cpus[0].stays_awake;
    if (interval->length_ns < NS_PER_S / 2 && !is_in_run)
        return;
    if (is_in_run)
        source->budget = (struct overhead_budget){0};
    collector->is_over_budget = !is_in_run && overhead_budget_update(&source->budget, *interval);
    *interval = (struct overhead_interval){0};
}

static void summarize(void *pointer, int64_t start_ns, int64_t end_ns) {
    struct overhead_source *source = pointer;
    struct collector *collector = source->collector;
    struct spent now = spent_so_far(collector);
    ring_writer_add(collector_first_cpu(collector)->rings[RING_SUMMARY],
                    &(struct record){RECORD_COST, end_ns, end_ns - start_ns,
                                     .cost = {now.daemon_ns - source->spent.daemon_ns, resident_bytes(source),
                                              now.kernel.kernel_ns - source->spent.kernel.kernel_ns}});
    bool was_over_budget = collector->is_over_budget;
    if (!collector->config->is_private)
        keep_budget(source, now, end_ns - start_ns);
    if (collector->is_over_budget != was_over_budget)
        report(source);
    source->spent = now;
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    (void)error;
    struct overhead_source *source = *ret_source = g_new(struct overhead_source, 1);
    *source =
        (struct overhead_source){collector, spent_so_far(collector), .statm_fd = open_regular_file("/proc/self/statm")};
    collector->is_over_budget = false;
    if (!collector->config->is_private)
        report(source);
    return 0;
}

static void stop(void *pointer) {
    struct overhead_source *source = pointer;
    fd_close(&source->statm_fd);
    g_free(source);
}

const struct source_class overhead_source = {.name = CHECK, .start = start, .stop = stop, .summarize = summarize};
