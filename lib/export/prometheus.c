/* Prometheus's text format, for node_exporter's textfile collector. Every metric is a gauge over one window, and what
 * was not measured has no sample. No name of a task or of code is in it, since more people see it than the store. */
#include "base/clock.h"
#include "base/units.h"
#include "export/formats.h"
#include "query/contention/contention.h"
#include "query/inspect/store_status.h"
#include "query/sched/sched.h"

#define DEFAULT_SINCE "-60s"

struct document {
    FILE *out;
    const char *name, *help; /* of the current metric; `help` is NULL once it has been printed */
};

static void begin(struct document *document, const char *name, const char *help) {
    *document = (struct document){document->out, name, help};
}

/* `labels` has names and values in turn. */
static void add_sample(struct document *document, double value, const char *const *labels) {
    if (document->help)
        fprintf(document->out, "# HELP ringside_%s %s\n# TYPE ringside_%s gauge\n", document->name, document->help,
                document->name);
    document->help = NULL;
    fprintf(document->out, "ringside_%s", document->name);
    for (const char *const *label = labels; *label; label += 2) {
        g_autofree char *plain = g_strcanon(g_ascii_strdown(label[1] ?: "", -1), G_CSET_a_2_z G_CSET_DIGITS, '_');
        fprintf(document->out, "%c%s=\"%s\"", label == labels ? '{' : ',', label[0], plain);
    }
    fprintf(document->out, "%s %.15g\n", *labels ? "}" : "", value);
}

#define SAMPLE(document, value, ...) add_sample(document, value, (const char *const[]){__VA_ARGS__, NULL})

static void add_single(struct document *document, const char *name, const char *help, double value) {
    begin(document, name, help);
    SAMPLE(document, value, NULL);
}

static double seconds_of(json_object *doc, const char *key) {
    return doc_double(doc, key) / NS_PER_S;
}

static const char *cpu_of(json_object *row) {
    return json_object_get_string(doc_get(row, "cpu"));
}

enum scale {
    AS_IT_IS,
    IN_SECONDS,
    PER_SECOND,
    PER_NS
};

/* A row without a name adds to the metric above it. */
static const struct core_metric {
    const char *name, *help, *key;
    enum scale scale;
    const char *label, *label_value;
} core_metrics[] = {
    {"cpu_recorded_seconds", "How much of the window has scheduler data.", "recorded_ns", IN_SECONDS},
    {"cpu_busy_ratio", "The share of the time in which the core ran a task.", "busy_share", AS_IT_IS},
    {"cpu_switches_per_second", "Times that a task left the core.", "voluntary", PER_SECOND, "kind", "voluntary"},
    {NULL, NULL, "involuntary", PER_SECOND, "kind", "involuntary"},
    {"cpu_migrations_per_second", "Moves of a task to the core.", "migrations", PER_SECOND},
    {"cpu_runqueue_delay_seconds", "How long a task was runnable before a turn on the core.", "delay_p50_ns",
     IN_SECONDS, "stat", "p50"},
    {NULL, NULL, "delay_p90_ns", IN_SECONDS, "stat", "p90"},
    {NULL, NULL, "delay_p99_ns", IN_SECONDS, "stat", "p99"},
    {NULL, NULL, "delay_max_ns", IN_SECONDS, "stat", "max"},
    {"cpu_waiting_tasks", "The mean number of tasks that waited for the core.", "waiting_ns", PER_NS},
    {"cpu_steal_ratio", "The share of the time that the hypervisor took.", "steal_ns", PER_NS},
    {"cpu_interrupt_ratio", "The share of the time in interrupt handlers.", "irq_ns", PER_NS, "kind", "irq"},
    {NULL, NULL, "softirq_ns", PER_NS, "kind", "softirq"},
};

static void add_cores(struct document *document, json_object *cores) {
    for (const struct core_metric *metric = core_metrics; metric < core_metrics + G_N_ELEMENTS(core_metrics);
         metric++) {
        if (metric->name)
            begin(document, metric->name, metric->help);
        for (size_t i = 0; i < doc_length(cores); i++) {
            json_object *core = doc_at(cores, i);
            double ns = doc_double(core, "recorded_ns");
            double divisors[] = {[AS_IT_IS] = 1, [IN_SECONDS] = NS_PER_S, [PER_SECOND] = ns / NS_PER_S, [PER_NS] = ns};
            if (ns > 0 && doc_get(core, metric->key))
                SAMPLE(document, doc_double(core, metric->key) / divisors[metric->scale], "cpu", cpu_of(core),
                       metric->label, metric->label_value);
        }
    }
}

static bool is_used_on(json_object *line, int64_t cpu) {
    for (size_t i = 0; i < doc_length(doc_get(line, "accesses")); i++) {
        json_object *cpus = doc_get(doc_at(doc_get(line, "accesses"), i), "cpus");
        for (size_t j = 0; j < doc_length(cpus); j++)
            if (json_object_get_int64(doc_at(cpus, j)) == cpu)
                return true;
    }
    return false;
}

/* Over the lines of one kind that a core uses, or that any does if `core` is NULL. */
static double sum_lines(json_object *lines, const char *kind, json_object *core, const char *key) {
    double sum = 0;
    for (size_t i = 0; i < doc_length(lines); i++) {
        json_object *line = doc_at(lines, i);
        if (g_str_equal(doc_string(line, "kind") ?: "unknown", kind) &&
            (!core || is_used_on(line, doc_int(core, "cpu"))))
            sum += doc_double(line, key);
    }
    return sum;
}

static void add_contention(struct document *document, const struct answer *contention, json_object *cores) {
    static const char *const kinds[] = {"false", "true", "unknown"};
    bool is_measured = contention_is_settled(contention);
    add_single(document, "contention_measured", "Whether the window's samples can tell about contention.", is_measured);
    begin(document, "contention_ratio", "The share of the samples that are at contended cache lines.");
    for (size_t i = 0; is_measured && i < G_N_ELEMENTS(kinds); i++)
        SAMPLE(document, sum_lines(contention->rows, kinds[i], NULL, "share"), "kind", kinds[i]);
    begin(document, "cpu_contended_lines", "The contended cache lines that the core accessed.");
    for (size_t i = 0; is_measured && i < G_N_ELEMENTS(kinds); i++)
        for (size_t j = 0; j < doc_length(cores); j++)
            SAMPLE(document, sum_lines(contention->rows, kinds[i], doc_at(cores, j), "lines"), "cpu",
                   cpu_of(doc_at(cores, j)), "kind", kinds[i]);
}

static void add_daemon(struct document *document, json_object *status) {
    add_single(document, "daemon_up", "Whether the daemon answered.", doc_int(status, "pid") != 0);
    if (!doc_int(status, "pid"))
        return;
    add_single(document, "daemon_runs", "Runs in progress.", doc_double(status, "runs"));
    add_single(document, "daemon_write_failing", "Whether events are being lost because the store cannot be written.",
               doc_string(status, "write_error") != NULL);
    if (!json_object_is_type(doc_get(status, "checks"), json_type_object))
        return;
    begin(document, "daemon_check_ok", "The daemon's checks, as 'ringside status' explains them.");
    json_object_object_foreach (doc_get(status, "checks"), name, check)
        SAMPLE(document, doc_bool(check, "ok"), "check", name);
}

static void add_history(struct document *document, json_object *checks, bool with_cost) {
    static const struct {
        const char *name, *help, *key;
        double divisor;
    } metrics[] = {{"daemon_cpu_ratio", "The daemon's CPU time in the last minute recorded, as a share of a core.",
                    "cpu_share", 1},
                   {"daemon_resident_bytes", "The daemon's most memory in that minute.", "resident_bytes", 1},
                   {"store_budget_bytes", "The most that the store may hold.", "budget_bytes", 1},
                   {"history_bytes", "What a ring holds.", "bytes", 1},
                   {"history_seconds", "From a ring's oldest record to its newest.", "span_ns", NS_PER_S}};
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        if (!with_cost && g_str_has_prefix(metrics[i].name, "daemon_"))
            continue;
        begin(document, metrics[i].name, metrics[i].help);
        for (size_t j = 0; j < doc_length(checks); j++) {
            json_object *check = doc_at(checks, j);
            if (doc_get(check, metrics[i].key))
                SAMPLE(document, doc_double(check, metrics[i].key) / metrics[i].divisor,
                       doc_get(check, "ring") ? "ring" : NULL, doc_string(check, "ring"));
        }
    }
}

static void add_window(struct document *document, const struct answer *sched, const struct answer *contention) {
    double seconds = seconds_of(sched->window, doc_get(sched->window, "selected_ns") ? "selected_ns" : "duration_ns");
    add_single(document, "window_seconds", "The time that the other metrics cover.", seconds);
    begin(document, "lost_events", "Events in the window that were not recorded.");
    if (seconds > 0 || doc_int(sched->quality, "lost_events") || doc_int(contention->quality, "lost_events")) {
        SAMPLE(document, doc_double(sched->quality, "lost_events"), "ring", "sched");
        SAMPLE(document, doc_double(contention->quality, "lost_events"), "ring", "samples");
    }
    add_cores(document, sched->rows);
    add_contention(document, contention, sched->rows);
}

int export_prometheus(json_object *request, FILE *out, struct answer *answer, GError **error) {
    g_autoptr(answer) contention = answer_new(), history = answer_new();
    g_autoptr(json_object) whole = json_object_new_object();
    doc_set_string(whole, "store", doc_string(request, "store"));
    bool is_saved = g_file_test(doc_string(request, "store"), G_FILE_TEST_IS_REGULAR);
    json_object *daemon = is_saved ? NULL : doc_get(request, "daemon");
    if (!doc_get(request, "run") && !doc_get(request, "since") && !doc_get(request, "until") && !is_saved)
        doc_set_string(request, "since", DEFAULT_SINCE);
    doc_set_string(request, "by", "cpu");
    int r = query_sched(request, answer, error) ?: query_contention(request, contention, error);
    if (r == 0)
        r = query_history(whole, history, error);
    if (r != 0)
        return r;
    struct document document = {out};
    add_single(&document, "export_timestamp_seconds", "When this was written.",
               (double)clock_read_ns(CLOCK_REALTIME) / NS_PER_S);
    add_window(&document, answer, contention);
    if (daemon)
        add_daemon(&document, daemon);
    add_history(&document, history->rows, !daemon || doc_int(daemon, "pid"));
    return 0;
}
