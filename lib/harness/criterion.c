/* Rust's criterion: its folder of samples, cargo-criterion's messages, and what `cargo bench` prints. */
#include <fts.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "harness/score_builder.h"

#define SAMPLE_FILE "sample.json"
#define FILE_SIZE_MAX MIB
#define INTERVAL_IN_STANDARD_ERRORS 3.92 /* the width of its 95% interval */

/* The samples are in GROUP/FUNCTION/VALUE/new at the deepest. */
enum {
    DEPTH_MAX = 5,
    ENTRIES_MAX = 200000
};

/* Each sample is the total time of a number of iterations. */
static int read_samples(struct score_builder *builder, const char *name, const char *unit, json_object *counts,
                        json_object *totals, GError **error) {
    if (!name || !doc_length(counts) || doc_length(counts) != doc_length(totals))
        return error_set(error, EBADMSG, "one of criterion's benchmarks lacks its name, its counts or its times");
    builder->harness = "criterion";
    int r = 0;
    for (size_t i = 0; r == 0 && i < doc_length(counts); i++) {
        double total = 0;
        r = score_number_of(doc_at(counts, i), name, "a count", &builder->work, error)
                ?: score_number_of(doc_at(totals, i), name, "a time", &total, error);
        if (r == 0)
            score_builder_add(builder, name, unit, total / builder->work);
    }
    return r;
}

int score_builder_read_criterion_message(struct score_builder *builder, json_object *message, GError **error) {
    return doc_is(message, "reason", "benchmark-complete")
               ? read_samples(builder, doc_string(message, "id"), doc_string(message, "unit") ?: "ns",
                              doc_get(message, "iteration_count"), doc_get(message, "measured_values"), error)
               : 0;
}

static int load_json(const char *folder, const char *name, json_object **ret_document, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL), *text = NULL;
    int r = file_load_text(path, FILE_SIZE_MAX, &text, error);
    if (r == 0 && !(*ret_document = json_tokener_parse(text)))
        r = error_set(error, EBADMSG, "it is not valid JSON");
    return r != 0 ? error_prefix(error, r, "%s: ", path) : 0;
}

static int read_benchmark(struct score_builder *builder, const char *folder, GError **error) {
    g_autoptr(json_object) metadata = NULL, sample = NULL;
    return load_json(folder, "benchmark.json", &metadata, error)
               ?: load_json(folder, SAMPLE_FILE, &sample, error)
               ?: read_samples(builder, doc_string(metadata, "full_id"), "ns", doc_get(sample, "iters"),
                               doc_get(sample, "times"), error);
}

static int compare_entries(const FTSENT **left, const FTSENT **right) {
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FTS, fts_close)

/* The siblings of "new" are saved baselines, which are read only if the user names one directly. */
static bool is_sample(const FTSENT *entry) {
    return entry->fts_info == FTS_F && g_str_equal(entry->fts_name, SAMPLE_FILE) &&
           (entry->fts_level == 1 || g_str_equal(entry->fts_parent->fts_name, "new"));
}

int score_builder_read_criterion_folder(struct score_builder *builder, const char *path, int64_t after_ns,
                                        GError **error) {
    g_autoptr(FTS) walk =
        fts_open((char *const[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_entries);
    unsigned entries = 0, stale = 0;
    int r = 0;
    for (FTSENT *entry; r == 0 && walk && score_builder_charge(builder, 0) && (entry = fts_read(walk));) {
        if (++entries > ENTRIES_MAX)
            return error_set(error, E2BIG, "it holds more than %d files; name criterion's own folder", ENTRIES_MAX);
        if (entry->fts_level >= DEPTH_MAX)
            fts_set(walk, entry, FTS_SKIP);
        if (!is_sample(entry))
            continue;
        g_autofree char *folder = g_path_get_dirname(entry->fts_path);
        if (timespec_ns(entry->fts_statp->st_ctim) > after_ns)
            r = read_benchmark(builder, folder, error);
        else
            stale++;
    }
    if (r != 0 || doc_length(builder->scores) || builder->failures->len)
        return r;
    return stale ? error_set(error, ESTALE, "all its samples are older than the command's start")
                 : error_set(error, ENOENT, "it is a folder, but has no new/" SAMPLE_FILE " of criterion's");
}

static double number_at(const GMatchInfo *match, int group) {
    g_autofree char *text = g_match_info_fetch(match, group);
    g_autoptr(GString) digits = g_string_new(text);
    g_string_replace(digits, ",", "", 0);
    return g_ascii_strtod(digits->str, NULL);
}

/* Each figure has its own unit, in the group after it. */
static double ns_at(const GMatchInfo *match, int group) {
    g_autofree char *unit = g_match_info_fetch(match, group + 1);
    return number_at(match, group) * score_unit_in_ns(unit);
}

/* `file` is NULL if the text lacks cargo's "Running" lines, which go to stderr. */
static void add_printed(struct score_builder *builder, const char *file, const char *given, uint64_t position,
                        double ns, double standard_error) {
    g_autofree char *name = score_builder_name(builder, given, position);
    g_autofree char *qualified = file ? g_strconcat(file, ": ", given, NULL) : NULL;
    g_autofree char *full_name = file ? score_builder_name(builder, qualified, position) : NULL;
    builder->full_name = full_name;
    score_builder_add_estimate(builder, name, "ns", ns, standard_error);
    builder->full_name = NULL;
}

/* criterion puts a long name on a line of its own. */
void score_builder_read_cargo_bench(struct score_builder *builder, const char *const *lines) {
#define FIGURE "([\\d.]++) (\\S{0,2}s)"
    g_autoptr(GRegex) interval = g_regex_new("time: ++\\[" FIGURE " " FIGURE " " FIGURE "\\]", G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) bencher = g_regex_new(
        "^test (.{1,1000}?) \\.\\.\\. bench: ++([\\d,.]++) ns/iter \\(\\+/- ([\\d,.]++)\\)", G_REGEX_RAW, 0, NULL);
    builder->harness = "criterion";
    const char *previous = "";
    g_autofree char *file = NULL;
    for (uint64_t number = 0; *lines && score_builder_charge(builder, 0); lines++, number++) {
        g_autoptr(GMatchInfo) timed = NULL, tested = NULL;
        int start = 0;
        if (g_str_has_prefix(*lines + strspn(*lines, " "), "Running ")) {
            const char *path = strstr(*lines, "Running ") + strlen("Running ");
            g_free(file);
            file = strstr(path, " (") ? g_strndup(path, (size_t)(strstr(path, " (") - path)) : NULL;
        }
        if (g_regex_match(interval, *lines, 0, &timed) && g_match_info_fetch_pos(timed, 0, &start, NULL)) {
            g_autofree char *own = g_strstrip(g_strndup(*lines, (size_t)start));
            g_autofree char *given = g_strstrip(g_strdup(*own ? own : previous));
            add_printed(builder, file, given, number, ns_at(timed, 3),
                        (ns_at(timed, 5) - ns_at(timed, 1)) / INTERVAL_IN_STANDARD_ERRORS);
        } else if (g_regex_match(bencher, *lines, 0, &tested)) {
            g_autofree char *given = g_strstrip(g_match_info_fetch(tested, 1));
            /* This is the spread of single samples, of which there are at least ten. */
            add_printed(builder, file, given, number, number_at(tested, 2), number_at(tested, 3) / 3);
        }
        previous = (*lines)[strspn(*lines, " ")] ? *lines : previous;
    }
}
