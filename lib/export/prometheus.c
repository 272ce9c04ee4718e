/* Prometheus's text format, for node_exporter's textfile collector. Every metric is a gauge over one window, and what
 * was not measured has no sample. Task and symbol names are left out, since more people see metrics than the store. */
#include "base/clock.h"
#include "export/formats.h"
#include "query/contention/contention.h"
#include "query/inspect/store_status.h"
#include "query/sched/sched.h"

#include <math.h>

#define DEFAULT_WINDOW_NS (60 * NS_PER_S)

struct metric_writer {
    FILE *out;
    const char *name, *help; /* of the current metric; `help` is NULL once it has been printed */
};

static void begin(struct metric_writer *writer, const char *name, const char *help) {
    *writer = (struct metric_writer){writer->out, name, help};
}

/* `labels` alternates names and values. */
static void add_sample(struct metric_writer *writer, double value, const char *const *labels) {
    if (writer->help)
        fprintf(writer->out, "# HELP ringside_%s %s\n# TYPE ringside_%s gauge\n", writer->name, writer->help,
                writer->name);
    writer->help = NULL;
    fprintf(writer->out, "ringside_%s", writer->name);
    for (const char *const *label = labels; *label; label += 2) {
        g_autofree char *plain = g_strcanon(g_ascii_strdown(label[1] ?: "", -1), G_CSET_a_2_z G_CSET_DIGITS, '_');
        fprintf(writer->out, "%c%s=\"%s\"", label == labels ? '{' : ',', label[0], plain);
    }
    fprintf(writer->out, "%s %.15g\n", *labels ? "}" : "", value);
}

#define SAMPLE(writer, value, ...) add_sample(writer, value, (const char *const[]){__VA_ARGS__, NULL})

static void add_single(struct metric_writer *writer, const char *name, const char *help, double value) {
    begin(writer, name, help);
    SAMPLE(writer, value, NULL);
}

enum cpu_figure {
    RECORDED,
    BUSY,
    VOLUNTARY,
    INVOLUNTARY,
    MIGRATIONS,
    DELAY,
    WAITING,
    INTERRUPTS
};

/* A row without a name adds to the metric above it. */
static const struct cpu_metric {
    const char *name, *help;
    enum cpu_figure figure;
    const char *label, *label_value;
    double percentile; /* of a delay */
} cpu_metrics[] = {
    {"cpu_recorded_seconds", "How much of the window has scheduler data.", RECORDED},
    {"cpu_busy_ratio", "The share of the time in which the CPU ran a task.", BUSY},
    {"cpu_switches_per_second", "Times that a task left the CPU.", VOLUNTARY, "kind", "voluntary"},
    {NULL, NULL, INVOLUNTARY, "kind", "involuntary"},
    {"cpu_migrations_per_second", "Moves of a task to the CPU.", MIGRATIONS},
    {"cpu_runqueue_delay_seconds", "How long a task was runnable before it ran on the CPU.", DELAY, "stat", "p50", 0.5},
    {NULL, NULL, DELAY, "stat", "p90", 0.9},
    {NULL, NULL, DELAY, "stat", "p99", 0.99},
    {NULL, NULL, DELAY, "stat", "max", 1},
    {"cpu_waiting_tasks", "The mean number of tasks that waited for the CPU.", WAITING},
    {"cpu_steal_ratio", "The share of the time that the hypervisor took.", INTERRUPTS, NULL, "steal"},
    {"cpu_interrupt_ratio", "The share of the time in interrupt handlers.", INTERRUPTS, "kind", "irq"},
    {NULL, NULL, INTERRUPTS, "kind", "softirq"},
};

/* Negative if it was not measured. */
static double figure_of(const struct cpu_metric *metric, const struct sched_row *row) {
    double ns = row->cpu ? (double)(row->cpu->busy_ns + row->cpu->idle_ns) : 0, seconds = ns / NS_PER_S;
    if (!row->cpu || ns <= 0)
        return -1;
    switch (metric->figure) {
    case RECORDED:
        return seconds;
    case BUSY:
        return (double)row->cpu->busy_ns / ns;
    case VOLUNTARY:
        return (double)row->sum.voluntary / seconds;
    case INVOLUNTARY:
        return (double)row->sum.involuntary / seconds;
    case MIGRATIONS:
        return (double)row->sum.migrations / seconds;
    case DELAY:
        return (double)sparse_histogram_percentile(&row->sum.histograms.delay, metric->percentile) / NS_PER_S;
    case WAITING:
        return (double)row->sum.ns[ACTIVITY_WAITING] / ns;
    default:
        return (double)cpu_totals_interrupt_ns(row->cpu, metric->label_value) / ns;
    }
}

static void add_cpus(struct metric_writer *writer, const GArray *cpus) {
    for (const struct cpu_metric *metric = cpu_metrics; metric < cpu_metrics + G_N_ELEMENTS(cpu_metrics); metric++) {
        if (metric->name)
            begin(writer, metric->name, metric->help);
        for (const struct sched_row *row = (const void *)cpus->data, *end = row + cpus->len; row < end; row++) {
            g_autofree char *cpu = g_strdup_printf("%u", row->group.cpu);
            if (figure_of(metric, row) >= 0)
                SAMPLE(writer, figure_of(metric, row), "cpu", cpu, metric->label, metric->label_value);
        }
    }
}

static bool is_used_on(const struct candidate_line *line, uint32_t cpu) {
    for (unsigned i = 0; i < line->accesses->len; i++)
        if (idset_contains(((const struct access *)line->accesses->pdata[i])->cpus, cpu))
            return true;
    return false;
}

static double share_of_kind(const GArray *lines, enum sharing kind) {
    double share = 0;
    for (const struct contended_line *line = (const void *)lines->data, *end = line + lines->len; line < end; line++)
        share += line->sharing.sharing == kind && !isnan(line->share) ? line->share : 0;
    return share;
}

static double count_lines(const GArray *lines, enum sharing kind, uint32_t cpu) {
    double count = 0;
    for (const struct contended_line *line = (const void *)lines->data, *end = line + lines->len; line < end; line++)
        count += line->sharing.sharing == kind && is_used_on(line->evidence, cpu) ? (double)line->sharing.lines : 0;
    return count;
}

static void add_contention(struct metric_writer *writer, const struct contention_result *contention,
                           const GArray *cpus) {
    bool is_measured = contention_is_conclusive(contention);
    add_single(writer, "contention_measured", "Whether the window has enough samples to measure contention.",
               is_measured);
    if (!is_measured)
        return;
    begin(writer, "contention_ratio", "The share of the samples that are at contended cache lines.");
    for (enum sharing kind = SHARING_FALSE; kind <= SHARING_UNKNOWN_KIND; kind++)
        SAMPLE(writer, share_of_kind(contention->lines, kind), "kind", sharing_kind_name(kind) ?: "unknown");
    begin(writer, "cpu_contended_lines", "The contended cache lines that the CPU accessed.");
    for (enum sharing kind = SHARING_FALSE; kind <= SHARING_UNKNOWN_KIND; kind++) {
        for (const struct sched_row *row = (const void *)cpus->data, *end = row + cpus->len; row < end; row++) {
            g_autofree char *cpu = g_strdup_printf("%u", row->group.cpu);
            SAMPLE(writer, count_lines(contention->lines, kind, row->group.cpu), "cpu", cpu, "kind",
                   sharing_kind_name(kind) ?: "unknown");
        }
    }
}

static void add_daemon(struct metric_writer *writer, json_object *status) {
    add_single(writer, "daemon_up", "Whether the daemon answered.", doc_int(status, "pid") != 0);
    if (!doc_int(status, "pid"))
        return;
    add_single(writer, "daemon_runs", "Runs in progress.", doc_double(status, "runs"));
    add_single(writer, "daemon_write_failing", "Whether events are being lost because the store cannot be written.",
               doc_string(status, "write_error") != NULL);
    if (!json_object_is_type(doc_get(status, "checks"), json_type_object))
        return;
    begin(writer, "daemon_check_ok", "The daemon's checks, as 'ringside status' explains them.");
    json_object_object_foreach (doc_get(status, "checks"), name, check)
        SAMPLE(writer, doc_bool(check, "ok"), "check", name);
}

static void add_store(struct metric_writer *writer, const struct store_status *store, bool with_cost) {
    if (with_cost && store->daemon_cost.wall_ns > 0) {
        add_single(writer, "daemon_cpu_ratio",
                   "The daemon's CPU time in the last minute recorded, as a share of one CPU.",
                   (double)store->daemon_cost.cpu_ns / (double)store->daemon_cost.wall_ns);
        add_single(writer, "kernel_cpu_ratio",
                   "An estimate of the kernel's CPU time for recording in that minute, as a share of one CPU.",
                   (double)store->daemon_cost.kernel_ns / (double)store->daemon_cost.wall_ns);
        add_single(writer, "overhead_ratio", "Both together, as a share of the recorded CPUs.",
                   store_status_overhead(store));
        add_single(writer, "daemon_resident_bytes", "The daemon's peak resident memory in that minute.",
                   (double)store->daemon_cost.resident_bytes);
    }
    add_single(writer, "store_budget_bytes", "The store's size limit.", (double)store->budget_bytes);
    begin(writer, "history_bytes", "The size of a ring.");
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        if (store->rings[ring].start_ns <= store->rings[ring].end_ns)
            SAMPLE(writer, (double)store->rings[ring].bytes, "ring", ring_kind_name(ring));
    begin(writer, "history_seconds", "The time from a ring's oldest record to its newest.");
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        if (store->rings[ring].start_ns <= store->rings[ring].end_ns)
            SAMPLE(writer, (double)(store->rings[ring].end_ns - store->rings[ring].start_ns) / NS_PER_S, "ring",
                   ring_kind_name(ring));
}

static void add_window(struct metric_writer *writer, const struct sched_result *sched,
                       const struct contention_result *contention) {
    double seconds = (double)plan_window_ns(sched->plan) / NS_PER_S;
    int64_t lost_switches = plan_lost_events(sched->plan), lost_samples = plan_lost_events(contention->plan);
    add_single(writer, "window_seconds", "The time that the other metrics cover.", seconds);
    begin(writer, "lost_events", "Events in the window that were not recorded.");
    if (seconds > 0 || lost_switches || lost_samples) {
        SAMPLE(writer, (double)lost_switches, "ring", "sched");
        SAMPLE(writer, (double)lost_samples, "ring", "samples");
    }
    add_cpus(writer, sched->rows);
    add_contention(writer, contention, sched->rows);
}

int export_prometheus(const struct request *request, FILE *out, struct answer *answer, GError **error) {
    struct request recent = *request, whole = request_of(request->store);
    const struct selection *selection = &request->selection;
    bool is_saved = g_file_test(request->store, G_FILE_TEST_IS_REGULAR);
    json_object *daemon = is_saved ? NULL : request->daemon_status;
    if (!selection->run && !selection->typed.since && !selection->typed.until && !is_saved)
        recent.selection.since_ns = clock_read_ns(CLOCK_REALTIME) - DEFAULT_WINDOW_NS;
    recent.by = BY_CPU;
    g_autoptr(answer) of_samples = answer_new(), of_store = answer_new();
    g_autoptr(sched_result) sched = NULL;
    g_autoptr(contention_result) contention = NULL;
    struct store_status store = {0};
    int r = sched_analyze(&recent, answer, &sched, error);
    r = r ?: contention_analyze(&recent, of_samples, &contention, error);
    r = r ?: store_status_read(&whole, of_store, &store, error);
    if (r != 0)
        return r;
    struct metric_writer writer = {out};
    add_single(&writer, "export_timestamp_seconds", "When this was written.",
               (double)clock_read_ns(CLOCK_REALTIME) / NS_PER_S);
    add_window(&writer, sched, contention);
    if (daemon)
        add_daemon(&writer, daemon);
    add_store(&writer, &store, !daemon || doc_int(daemon, "pid"));
    return 0;
}
