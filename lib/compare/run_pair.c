#include "compare/run_pair.h"

#include <math.h>

#include "base/error.h"
#include "compare/metric_delta.h"

enum {
    LEFT_OUT_ONE_IN = 3
};

/* An iteration is slow by itself if it takes this much longer than the median, even without its noise. */
#define SLOW_SHARE 0.05

#define NOISE_SHARE_MAX 0.99

/* The accepted risk of mistaking random noise for noise that one side causes. */
#define ONE_SIDED_NOISE_RISK 0.002

bool run_pair_is_interleaved(const struct measurements *base, const struct measurements *candidate) {
    return base->pairing && json_object_equal(base->pairing, candidate->pairing) &&
           doc_int(base->run, "id") != doc_int(candidate->run, "id");
}

int run_pair_check_alike(const struct measurements *base, const struct measurements *candidate, GError **error) {
    if (base->is_file || candidate->is_file)
        return 0;
    json_object_object_foreach (base->selection, flag, value)
        if (!json_object_equal(value, doc_get(candidate->selection, flag)))
            return error_set(
                error, EINVAL,
                "the two sides differ in --%s, and so are not comparable; make both with the same selection", flag);
    return 0;
}

void run_pair_set_incomplete(struct answer *answer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!doc_get(answer->doc, "incomplete"))
        doc_set_string(answer->doc, "incomplete", reason);
}

void run_pair_check_complete(const struct measurements *run, const char *side, bool may_be_open,
                             struct answer *answer) {
    if (run->has_stale_results)
        run_pair_set_incomplete(answer, "the %s's command did not write its --results file", side);
    if (run->lacks_marks)
        run_pair_set_incomplete(answer, "marks of the %s were lost; mark fewer phases, or run fewer iterations", side);
    if (doc_int(run->run, "exit_code"))
        run_pair_set_incomplete(answer, "the %s's command exited with %" PRId64, side, doc_int(run->run, "exit_code"));
    if (doc_is(run->run, "state", "cut short") || (doc_is(run->run, "state", "open") && !may_be_open))
        run_pair_set_incomplete(answer, "the %s's run did not finish; record it again", side);
}

/* A program uses up a CPU quota by itself, so the wait that follows is its own cost. */
static double noise_of(const struct measurements *run, unsigned index) {
    const struct iteration_facts *facts = &run->iterations[index];
    return facts->disturbed ? CLAMP(facts->noise_share - facts->throttled_share, 0, NOISE_SHARE_MAX) : 0;
}

static double noise_free_ns_of(const struct measurements *run, unsigned index) {
    return (double)run->iterations[index].wall_ns * (1 - noise_of(run, index));
}

static double median_over(const struct measurements *run, double (*value_of)(const struct measurements *, unsigned)) {
    g_autofree double *values = g_new(double, run->count + 1);
    for (unsigned i = 0; i < run->count; i++)
        values[i] = run->iterations[i].left_out ? (double)NAN : value_of(run, i);
    return median_of_values(values, run->count);
}

/* Long iterations are the likeliest to be disturbed, so leaving them out for that would hide the program's own cost. */
static bool is_slow_by_itself(const struct measurements *run, unsigned index, double median_ns) {
    double noise_free_ns = noise_free_ns_of(run, index);
    return noise_free_ns - median_ns >
           MAX(SLOW_SHARE * median_ns, (double)run->iterations[index].wall_ns - noise_free_ns);
}

/* Excludes the noisiest iterations. In interleaved runs, a pair is as noisy as its worse iteration. Without a partner,
 * pass the run twice. */
static void choose_left_out(struct measurements *run, struct measurements *partner) {
    unsigned count = MIN(run->count, partner->count);
    double median_ns = median_over(run, noise_free_ns_of), partner_median_ns = median_over(partner, noise_free_ns_of);
    g_autofree double *noise = g_new(double, count + 1);
    for (unsigned i = 0; i < count; i++)
        noise[i] = is_slow_by_itself(run, i, median_ns) || is_slow_by_itself(partner, i, partner_median_ns)
                       ? 0
                       : MAX(noise_of(run, i), noise_of(partner, i));
    for (unsigned i = 0; i < count; i++) {
        unsigned worse = 0;
        for (unsigned j = 0; j < count; j++)
            worse += noise[j] > noise[i] || (noise[j] == noise[i] && j < i);
        run->iterations[i].left_out = partner->iterations[i].left_out =
            noise[i] > 0 && worse < count / LEFT_OUT_ONE_IN && worse + ITERATIONS_NEEDED < count;
    }
}

static void discount_noise(struct measurements *run, unsigned index) {
    for (unsigned i = 0; i < run->metrics->len; i++) {
        struct metric *metric = run->metrics->pdata[i];
        if (run->iterations[index].left_out)
            metric->values[index] = NAN;
        else if (metric->kind == METRIC_WALL || metric->kind == METRIC_PER_OP)
            metric->values[index] *= 1 - noise_of(run, index);
    }
}

static double mean_noise_of(const struct measurements *run) {
    double noise_ns = 0, wall_ns = 0;
    for (unsigned i = 0; i < run->count; i++) {
        double ns = run->iterations[i].left_out ? 0 : (double)run->iterations[i].wall_ns;
        noise_ns += ns * noise_of(run, i);
        wall_ns += ns;
    }
    return wall_ns > 0 ? noise_ns / wall_ns : 0;
}

/* Noise that recurs on one side, even in a few rounds, may be work that this side causes in other tasks. */
static double one_sided_noise(const struct measurements *base, const struct measurements *candidate) {
    unsigned count = MIN(base->count, candidate->count);
    g_autofree double *differences = g_new(double, count + 1);
    for (unsigned i = 0; i < count; i++)
        differences[i] = log1p(-noise_of(base, i)) - log1p(-noise_of(candidate, i));
    struct interval mean = sample_mean_interval(sample_mean_of_all(differences, count, 0), ONE_SIDED_NOISE_RISK);
    return mean.low > 0 || mean.high < 0 ? fabs(mean.value) : 0;
}

/* Interleaving spreads noise evenly, unless it is one-sided. Without interleaving, all noise may pass for a change. */
double run_pair_noise_margin(const struct measurements *base, const struct measurements *candidate) {
    if (!run_pair_is_interleaved(base, candidate))
        return -log1p(-MAX(mean_noise_of(base), mean_noise_of(candidate)));
    double margin = fabs(log1p(-median_over(base, noise_of)) - log1p(-median_over(candidate, noise_of)));
    return MAX(isnan(margin) ? 0 : margin, one_sided_noise(base, candidate));
}

static void describe_iterations(struct measurements *run, const char *side, struct answer *answer) {
    json_object *doc = doc_get(answer->doc, side), *rows = doc_add_list(doc, "iterations");
    unsigned kept_disturbed = 0, unjudged = 0, used = 0;
    for (unsigned i = 0; i < run->count; i++) {
        const struct iteration_facts *facts = &run->iterations[i];
        bool left_out = facts->left_out;
        json_object *row = doc_append_map(rows);
        doc_set_int(row, "iteration", i + 1);
        doc_set(row, "wall_ns", run->is_file ? NULL : json_object_new_int64(facts->wall_ns));
        doc_set_string(row, "verdict", facts->unjudged ? "unknown" : facts->disturbed ? "disturbed" : "quiet");
        doc_set_double(row, "noise_share", facts->unjudged ? (double)NAN : facts->noise_share);
        doc_set_string(row, "cause", facts->disturbed ? facts->cause : NULL);
        doc_set_bool(row, "left_out", left_out || facts->exit_code);
        discount_noise(run, i);
        kept_disturbed += facts->disturbed && !left_out;
        unjudged += facts->unjudged;
        used += !left_out && !facts->exit_code;
        if (facts->exit_code)
            answer_note(answer, "%s: iteration %u exited with %d, so its times were left out", side, i + 1,
                        facts->exit_code);
        if (facts->lacks_samples)
            answer_note(answer, "%s: iterations that lack some of their samples were left out for functions", side);
    }
    doc_set_int(doc, "used", used);
    doc_set_double(doc, "noise_share", mean_noise_of(run));
    if (kept_disturbed)
        answer_note(answer, "%s: disturbed iterations were kept, without the time that they lost to outside causes",
                    side);
    if (unjudged && !run->is_file)
        answer_note(answer, "%s: for %u iterations it is not known whether they were disturbed", side, unjudged);
}

static void describe_side(struct measurements *run, const char *side, struct answer *answer) {
    json_object *doc = doc_add_map(answer->doc, side), *quality = run->profile->quality;
    DOC_SHARE(doc, run->run, "id", "name", "start", "tags", "command", "exit_code", "state");
    doc_set(doc, "window", json_object_get(run->profile->window));
    doc_set(doc, "quality", json_object_get(quality));
    describe_iterations(run, side, answer);
    for (const char *const *key = (const char *const[]){"lost_events", "unresolved_frames", NULL}; *key; key++)
        row_add(answer->quality, *key, doc_int(quality, *key));
    json_object *gaps = doc_get(quality, "gaps");
    for (size_t i = 0; i < doc_length(gaps); i++) {
        doc_set_string(doc_at(gaps, i), "side", side);
        json_object_array_add(doc_get(answer->quality, "gaps"), json_object_get(doc_at(gaps, i)));
    }
}

static void copy_notes(const struct measurements *run, const struct measurements *other, const char *prefix,
                       struct answer *answer) {
    json_object *notes = doc_get(run->profile->quality, "notes");
    for (size_t i = 0; i < doc_length(notes); i++)
        answer_note(answer, "%s%s",
                    answer_has_note(other->profile, json_object_get_string(doc_at(notes, i))) ? "" : prefix,
                    json_object_get_string(doc_at(notes, i)));
}

static void note_difference(struct answer *answer, const char *what, json_object *base, json_object *candidate) {
    if (json_object_equal(base, candidate))
        return;
    json_object *row = doc_append_map(doc_get(answer->doc, "differences"));
    doc_set_string(row, "what", what);
    doc_set(row, "base", json_object_get(base));
    doc_set(row, "candidate", json_object_get(candidate));
    answer_note(answer, "the runs differ in %s, which may itself make a change: %s, then %s", what,
                json_object_get_string(base) ?: "none", json_object_get_string(candidate) ?: "none");
}

static void note_host_differences(struct answer *answer, const char *prefix, json_object *base,
                                  json_object *candidate) {
    if (!json_object_is_type(base, json_type_object) || !json_object_is_type(candidate, json_type_object)) {
        answer_note(answer, "the state of a run's host is not known, so the hosts may differ");
        return;
    }
    json_object_object_foreach (base, key, value) {
        g_autofree char *what = g_strconcat(prefix, key, NULL), *inner = g_strconcat(what, ".", NULL);
        if (json_object_is_type(value, json_type_object))
            note_host_differences(answer, inner, value, doc_get(candidate, key));
        else
            note_difference(answer, what, value, doc_get(candidate, key));
    }
}

static void note_differences(const struct measurements *base, const struct measurements *candidate,
                             struct answer *answer) {
    json_object *base_event = doc_get(base->profile->quality, "sample_event");
    json_object *candidate_event = doc_get(candidate->profile->quality, "sample_event");
    doc_add_list(answer->doc, "differences");
    doc_set(answer->quality, "sample_event", json_object_get(candidate_event ?: base_event));
    if (base->is_file || candidate->is_file)
        return;
    note_host_differences(answer, "host.", doc_get(base->run, "host"), doc_get(candidate->run, "host"));
    if (base_event && candidate_event)
        note_difference(answer, "sample_event", base_event, candidate_event);
    for (const char *const *key = (const char *const[]){"freq_hz", "reach", "delay_ns", NULL}; *key; key++)
        note_difference(answer, *key, doc_get(base->run, *key), doc_get(candidate->run, *key));
}

void run_pair_describe(struct measurements *base, struct measurements *candidate, struct answer *answer) {
    bool paired = run_pair_is_interleaved(base, candidate);
    choose_left_out(base, paired ? candidate : base);
    if (!paired)
        choose_left_out(candidate, candidate);
    describe_side(base, "base", answer);
    describe_side(candidate, "candidate", answer);
    json_object *first = base->profile->window, *second = candidate->profile->window;
    bool base_starts = g_strcmp0(doc_string(first, "start"), doc_string(second, "start")) <= 0;
    bool base_ends = g_strcmp0(doc_string(first, "end"), doc_string(second, "end")) > 0;
    DOC_SHARE(answer->window, base_starts ? first : second, "start");
    DOC_SHARE(answer->window, base_ends ? first : second, "end");
    doc_set(answer->quality, "truncated_stacks", NULL); /* only the innermost frames are used */
    note_differences(base, candidate, answer);
    copy_notes(base, candidate, "base: ", answer);
    copy_notes(candidate, base, "candidate: ", answer);
    if (base->is_file || candidate->is_file)
        answer_note(answer, "a result file does not show whether its host was quiet, or the same on both sides");
    else if (json_object_equal(base->run, candidate->run))
        answer_note(answer,
                    "both sides are the same run; a name stands for its newest run, and 'ringside runs' has the ids");
    else if (!paired)
        answer_note(answer, "the runs were not interleaved, so a drift of the host between them counts as a change");
}
