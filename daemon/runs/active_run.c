#include "daemon/runs/active_run.h"

#include <inttypes.h>

#include "base/error.h"
#include "daemon/common/affinity.h"
#include "writer/run_writer.h"

enum {
    RUN_SIZE_MAX = 1 << 20,
    MARKS_SIZE_MAX = 1 << 20,
    SCORES_SIZE_MAX = 4 << 20,
    SUMMARY_SIZE_MAX = 128 << 10
};

uint64_t active_run_rate(const struct config *config, json_object *description) {
    uint64_t wanted_hz = (uint64_t)MAX(doc_int(description, "freq_hz"), 0);
    return wanted_hz ? MIN(wanted_hz, config->max_freq_hz) : MAX(config->run_freq_hz, config->freq_hz);
}

struct active_run *active_run_new(struct run initial, const struct config *config, const struct ucred *peer,
                                  json_object *description) {
    uint64_t wanted_hz = (uint64_t)MAX(doc_int(description, "freq_hz"), 0);
    struct active_run *run = g_new(struct active_run, 1);
    *run = (struct active_run){
        .run = initial,
        .freq_hz = active_run_rate(config, description),
        .has_default_rate = !wanted_hz && !config->has_fixed_run_freq,
        .counters = (uint8_t)CLAMP(doc_int(description, "counters"), 0, UINT8_MAX),
        .cpus = affinity_of(peer->pid),
    };
    json_object *doc = run->run.doc = json_object_new_object();
    DOC_SHARE_PRESENT(doc, description, "name", "command", "tags", "warmup", "delay_ns", "host", "pairing", "looks",
                      "also");
    doc_set_int(doc, "uid", peer->uid);
    doc_set_int(doc, "freq_hz", (int64_t)run->freq_hz);
    doc_add_list(doc, "iterations");
    json_object *notes = doc_add_list(doc, "notes");
    g_autofree char *capped = g_strdup_printf("sample rate: lowered from %" PRIu64 " to %" PRIu64 " Hz; raise max-freq",
                                              wanted_hz, run->freq_hz);
    if (wanted_hz > run->freq_hz)
        json_object_array_add(notes, json_object_new_string(capped));
    return run;
}

void active_run_free(struct active_run *run) {
    if (!run)
        return;
    json_object_put(run->run.doc);
    idset_free(run->cpus);
    g_free(run);
}

static size_t encoded_size(json_object *doc) {
    auto_bytes struct bytes encoded = {0};
    if (doc)
        doc_encode(doc, &encoded);
    return encoded.size;
}

/* Marks over the size limit are counted as lost. The rest of the iteration is kept. */
static void keep_marks(struct active_run *run, json_object *marks, json_object *kept) {
    size_t size = encoded_size(marks);
    if (run->marks_size + size <= MARKS_SIZE_MAX) {
        run->marks_size += size;
        doc_set(kept, "marks", json_object_get(marks));
        return;
    }
    if (doc_get(marks, "harness")) {
        doc_set_string(kept, "phases_note", "a run holds 1 MiB of phases, so the later iterations have none");
        return;
    }
    size_t count = doc_length(doc_get(marks, "phases")) + doc_length(doc_get(marks, "ops"));
    for (size_t i = 0; i < doc_length(doc_get(marks, "values")); i++)
        count += (uint32_t)doc_int(doc_at(doc_get(marks, "values"), i), "count");
    doc_set_int(doc_add_map(kept, "marks"), "lost", (int64_t)count + (uint32_t)doc_int(marks, "lost"));
}

static void keep_scores(struct active_run *run, json_object *scores, json_object *kept) {
    run->scores_size += encoded_size(scores);
    if (run->scores_size <= SCORES_SIZE_MAX)
        doc_set(kept, "scores", json_object_get(scores));
    else
        doc_set_string(kept, "results_note", "a run holds 4 MiB of scores, so the later iterations' were left out");
}

int active_run_add_iteration(struct active_run *run, json_object *iteration, GError **error) {
    json_object *iterations = doc_get(run->run.doc, "iterations");
    run->size += encoded_size(iteration) - encoded_size(doc_get(iteration, "marks")) -
                 encoded_size(doc_get(iteration, "scores"));
    if (doc_length(iterations) >= RUN_ITERATIONS_MAX || run->size > RUN_SIZE_MAX)
        return error_set(error, E2BIG, "a run holds at most %d iterations, in 1 MiB", RUN_ITERATIONS_MAX);
    /* The client's timestamps are more exact than ours, but are clamped to its run. */
    int64_t now_ns = clock_now_ns(), earliest_ns = run->run.start_ns;
    int64_t start_ns = CLAMP(doc_int(iteration, "start_ns"), earliest_ns, now_ns);
    json_object *kept = doc_append_map(iterations);
    doc_set_int(kept, "start_ns", start_ns);
    doc_set_int(kept, "end_ns", CLAMP(doc_int(iteration, "end_ns"), start_ns, now_ns));
    DOC_SHARE_PRESENT(kept, iteration, "exit_code", "counters", "watch", "delayed", "results_note", "phases_note");
    if (doc_get(iteration, "scores"))
        keep_scores(run, doc_get(iteration, "scores"), kept);
    if (doc_get(iteration, "marks"))
        keep_marks(run, doc_get(iteration, "marks"), kept);
    return 0;
}

void active_run_correct_end(struct active_run *run, int64_t end_ns) {
    json_object *iterations = doc_get(run->run.doc, "iterations");
    size_t count = doc_length(iterations);
    json_object *last = doc_at(iterations, count - 1);
    int64_t start_ns = doc_int(last, "start_ns"), delay_ns = CLAMP(doc_int(run->run.doc, "delay_ns"), 0, start_ns);
    int64_t earliest_ns = MAX(start_ns - delay_ns, doc_int(doc_at(iterations, count - 2), "end_ns"));
    if (end_ns <= earliest_ns || end_ns >= doc_int(last, "end_ns"))
        return;
    doc_set_int(last, "start_ns", MIN(start_ns, end_ns));
    doc_set_int(last, "end_ns", end_ns);
}

void active_run_store_iterations(struct active_run *run, struct retention *retention) {
    json_object *iterations = doc_get(run->run.doc, "iterations");
    size_t count = doc_length(iterations);
    if (run->stored_iterations == count)
        return;
    bool is_appended = run->stored_iterations == count - 1 &&
                       run_append_iteration(retention, &run->run, doc_at(iterations, count - 1)) == 0;
    if (is_appended || run_write(retention, &run->run) == 0)
        run->stored_iterations = count;
}

static void note_cpus(struct active_run *run, const struct collector *collector) {
    g_autoptr(idset) cpus = idset_new();
    for (const struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++)
        if (cpu->recorded)
            idset_add(cpus, cpu->cpu);
    g_autofree char *list = idset_format(cpus);
    doc_set_string(run->run.doc, "recorded_cpus", list);
}

void active_run_note_recording_mode(struct active_run *run, const struct collector *collector) {
    const struct per_process_events *per_process = collector->per_process;
    note_cpus(run, collector);
    if (!per_process && !collector->has_switch_records)
        return;
    doc_set_string(run->run.doc, "reach",
                   !per_process             ? "no BPF"
                   : per_process->user_only ? "own user code"
                                            : "own processes");
    doc_set_int(run->run.doc, "freq_hz", (int64_t)(per_process ? per_process->freq_hz : run->freq_hz));
    g_autofree char *note = g_strconcat(
        per_process ? "without root, only the command's own processes were recorded; not measured: other tasks, "
                      "the CPUs' counters, "
                    : "BPF could not be used, which takes CAP_BPF and a kernel with BTF; not measured: ",
        per_process && per_process->user_only ? "samples in the kernel, " : "",
        "interrupts, steal, wake-ups and the stacks of waits", NULL);
    json_object_array_add(doc_get(run->run.doc, "notes"), json_object_new_string(note));
    json_object_array_add(
        doc_add_list(run->run.doc, "sched_notes"),
        json_object_new_string("without wake-ups, the wait for a CPU after one counts as blocked time"));
}

void active_run_note_failed_checks(struct active_run *run, json_object *checks) {
    json_object *notes = doc_get(run->run.doc, "notes");
    json_object_object_foreach (checks, name, check) {
        g_autofree char *note =
            g_strdup_printf("%s: %s; %s", name, doc_string(check, "detail"), doc_string(check, "remedy") ?: "");
        if (!doc_bool(check, "ok"))
            json_object_array_add(notes, json_object_new_string(note));
    }
}

bool run_allows_peer(const struct run *run, const struct ucred *peer) {
    return peer->uid == 0 || peer->uid == doc_int(run->doc, "uid");
}

int run_keep_summary(const struct store *store, struct retention *retention, const struct ucred *peer,
                     json_object *request, GError **error) {
    g_autoptr(run) run = NULL;
    uint32_t id = (uint32_t)doc_int(request, "run");
    if (run_read(store, id, &run) != 0 || !run->end_ns)
        return error_set(error, ESRCH, "no run %u has ended", id);
    if (!run_allows_peer(run, peer))
        return error_set(error, EPERM, "run %u is another user's", id);
    if (encoded_size(doc_get(request, "summary")) > SUMMARY_SIZE_MAX)
        return error_set(error, E2BIG, "a summary has at most %d bytes", SUMMARY_SIZE_MAX);
    /* Keep the first summary: a later one may have been computed after data was evicted. */
    if (doc_get(run->doc, "summary"))
        return 0;
    DOC_SHARE_PRESENT(run->doc, request, "summary");
    int r = run_write(retention, run);
    return r < 0 ? error_set(error, -r, "cannot write to %s: %s", store->path, g_strerror(-r)) : 0;
}
