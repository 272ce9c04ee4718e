#include "harness/result_file.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "harness/score_builder.h"

#define FILE_SIZE_MAX (16 * MIB)
#define SCORES_SIZE_MAX (192 * KIB) /* leaves room in the message of an iteration */
enum {
    LINES_MAX = 2000000,
    VALUES_MAX = 100,
    FAILURES_LISTED = 5
};

static size_t line_at(const char *text, const char *place) {
    size_t line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

/* Lines and JSON values take far more memory than their text, so both are counted before they are allocated. */
static uint64_t count_lines(const char *text) {
    uint64_t lines = 0;
    for (const char *at = text; *at; at++)
        lines += *at == '\n' || (*at == '\r' && at[1] != '\n');
    return lines;
}

static uint64_t estimate_json_memory(const char *text) {
    uint64_t memory = 0;
    for (const char *at = text; *at; at++)
        memory += *at == '{' ? DOC_MAP_WEIGHT : *at == '[' ? DOC_LIST_MEMORY : *at == ',' ? DOC_VALUE_MEMORY : 0;
    return memory;
}

/* Appending to a file puts one document after another. */
static int read_documents(struct score_builder *builder, const char *text, GError **error) {
    if (estimate_json_memory(text) > DOC_WEIGHT_MAX)
        return error_set(error, E2BIG, "its JSON would take more than %d MiB of memory", DOC_WEIGHT_MAX >> 20);
    int r = 0;
    const char *end = strchr(text, '\0');
    for (const char *at = text; r == 0 && *at; at += strspn(at, " \t\n")) {
        json_tokener *tokener = json_tokener_new();
        g_autoptr(json_object) document = json_tokener_parse_ex(tokener, at, (int)(end - at));
        enum json_tokener_error cause = json_tokener_get_error(tokener);
        at += json_tokener_get_parse_end(tokener);
        json_tokener_free(tokener);
        if (cause == json_tokener_continue)
            return error_set(error, EBADMSG, "its JSON is cut short, at line %zu", line_at(text, at));
        if (cause != json_tokener_success)
            return error_set(error, EBADMSG, "line %zu is not valid JSON: %s", line_at(text, at),
                             json_tokener_error_desc(cause));
        r = score_builder_read_json(builder, document, error);
    }
    return r;
}

enum format {
    FORMAT_JMH_CSV,
    FORMAT_GO,
    FORMAT_JSON,
    FORMAT_CARGO_BENCH,
    FORMAT_UNKNOWN
};

/* Go is tried before JSON, since a log line before its results may be JSON. No JSON line matches Go's pattern. */
static enum format format_of(const char *contents) {
    static const char *const patterns[] = {
        [FORMAT_JMH_CSV] = "^\\s*+\"?Benchmark\"?[,;\\t]",
        [FORMAT_GO] = "(?m)^[ \\t]*+(--- FAIL: Benchmark|Benchmark(?![a-z])\\S*+[ \\t]++(?!Mode\\b))",
        [FORMAT_JSON] = "^\\s*+(\\{|\\[\\s*+[{\\]]|\\[\\s*+$)",
        [FORMAT_CARGO_BENCH] = "time: ++\\[[\\d.]++ |\\.\\.\\. bench: "};
    enum format format = 0;
    while (format < FORMAT_UNKNOWN && !g_regex_match_simple(patterns[format], contents, G_REGEX_RAW, 0))
        format++;
    return format;
}

static int read_text(struct score_builder *builder, const char *coloured, GError **error) {
    g_autoptr(GRegex) colour = g_regex_new("\\e\\[[\\d;]*+m", G_REGEX_RAW, 0, NULL);
    g_autofree char *contents = g_regex_replace_literal(colour, coloured, -1, 0, "", 0, NULL);
    if (count_lines(contents) > LINES_MAX)
        return error_set(error, E2BIG, "it has more than %d lines", LINES_MAX);
    g_auto(GStrv) lines = text_split_lines(contents);
    g_autofree char *text = g_strjoinv("\n", lines);
    if (!text[strspn(text, " \t\n")])
        return error_set(error, EBADMSG, "it is empty");
    switch (format_of(text)) {
    case FORMAT_GO:
        return score_builder_read_go(builder, (const char *const *)lines, error);
    case FORMAT_JSON:
        return read_documents(builder, text, error);
    case FORMAT_JMH_CSV:
        return score_builder_read_jmh_csv(builder, text, error);
    case FORMAT_CARGO_BENCH:
        score_builder_read_cargo_bench(builder, (const char *const *)lines);
        return 0;
    default:
        return error_set(error, EBADMSG,
                         "it is not JSON, JMH's CSV, or the output of 'go test -bench' or 'cargo bench'; for JSON, use "
                         "--benchmark_out=FILE, hyperfine's --export-json FILE, JMH's -rf json -rff FILE, or pytest's "
                         "--benchmark-json FILE");
    }
}

static int check_builder(const struct score_builder *builder, GError **error) {
    if (builder->memory > SCORE_BUILDER_MEMORY_MAX)
        return error_set(error, E2BIG, "its values, each with its name, come to more than %d MiB; run fewer at a time",
                         SCORE_BUILDER_MEMORY_MAX >> 20);
    if (doc_length(builder->scores))
        return 0;
    g_autofree char *failures = text_join_some(builder->failures, FAILURES_LISTED);
    return builder->failures->len
               ? error_set(error, EBADMSG, "all its benchmarks failed or gave no number: %s", failures)
               : error_set(error, EBADMSG, "it holds no benchmark");
}

/* Reduces a score to VALUES_MAX batch means, which keep its mean and are closer to independent. */
static void reduce_to_batch_means(json_object *score) {
    json_object *values = doc_get(score, "values");
    size_t count = doc_length(values);
    if (count <= VALUES_MAX)
        return;
    json_object *means = json_object_new_array();
    for (size_t batch = 0; batch < VALUES_MAX; batch++) {
        size_t first = batch * count / VALUES_MAX, end = (batch + 1) * count / VALUES_MAX;
        double mean = 0;
        for (size_t i = first; i < end; i++)
            mean += json_object_get_double(doc_at(values, i)) / (double)(end - first);
        json_object_array_add(means, doc_new_double(mean));
    }
    doc_set(score, "values", means);
}

char *results_load(const char *path, GError **error) {
    char *contents = NULL;
    file_load_text(path, FILE_SIZE_MAX, &contents, error);
    return contents;
}

/* The offset of each line's end, or of a key that each of Google Benchmark's rows has. */
static GArray *find_row_offsets(const char *contents, size_t first, bool by_line) {
    GArray *offsets = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (const char *at = contents + first; (at = by_line ? strpbrk(at, "\r\n") : strstr(at, "\"run_type\":")); at++) {
        at += at[0] == '\r' && at[1] == '\n';
        g_array_append_vals(offsets, &(size_t){(size_t)(at - contents)}, 1);
    }
    return offsets;
}

static void locate_timings(const struct score_builder *builder, const char *contents, size_t first) {
    struct timings *timings = builder->timings;
    bool is_go = g_strcmp0(builder->harness, "go") == 0;
    g_autoptr(GArray) offsets = find_row_offsets(contents, first, is_go);
    bool is_known = is_go || offsets->len == builder->google_rows;
    timings->harness = builder->harness;
    timings->offset = first;
    for (struct timing *row = (void *)timings->rows->data, *end = row + timings->rows->len; row < end; row++)
        row->offset =
            is_known && row->position < offsets->len ? g_array_index(offsets, size_t, row->position) : UINT64_MAX;
}

static int read_file(struct score_builder *builder, const char *path, const char *earlier, GError **error) {
    g_autofree char *contents = results_load(path, error);
    if (!contents)
        return -EBADMSG;
    bool has_grown = earlier && strlen(contents) > strlen(earlier) && g_str_has_prefix(contents, earlier);
    size_t first = has_grown ? strlen(earlier) : 0;
    int r = read_text(builder, contents + first, error);
    if (r == 0 && builder->timings)
        locate_timings(builder, contents, first);
    return r;
}

int results_read(const char *path, const struct results_before *before, json_object **ret_scores, char **ret_remark,
                 GError **error) {
    return results_read_timed(path, before, NULL, ret_scores, ret_remark, error);
}

int results_read_timed(const char *path, const struct results_before *before, struct timings *timings,
                       json_object **ret_scores, char **ret_remark, GError **error) {
    g_autoptr(json_object) scores = json_object_new_array();
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) ordinals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) failures = g_ptr_array_new_with_free_func(g_free);
    struct score_builder builder = {.scores = scores, by_key, ordinals, failures, .timings = timings};
    int r = g_file_test(path, G_FILE_TEST_IS_DIR)
                ? score_builder_read_criterion_folder(&builder, path, before ? before->wall_ns : 0, error)
                : read_file(&builder, path, before ? before->text : NULL, error);
    r = r ?: check_builder(&builder, error);
    if (r != 0)
        return error_prefix(error, r, "cannot use the results in %s: ", path);
    for (size_t i = 0; i < doc_length(scores); i++)
        reduce_to_batch_means(doc_at(scores, i));
    g_autofree char *names = text_join_some(failures, FAILURES_LISTED);
    *ret_remark = failures->len ? g_strdup_printf("in %s, these failed or gave no number: %.500s", path, names) : NULL;
    *ret_scores = g_steal_pointer(&scores);
    return 0;
}

static bool fits(json_object *scores) {
    auto_bytes struct bytes encoded = {0};
    doc_encode(scores, &encoded);
    return encoded.size <= SCORES_SIZE_MAX;
}

int results_fit_iteration(const char *path, json_object **scores, char **remark, GError **error) {
    if (fits(*scores))
        return 0;
    g_autoptr(json_object) primary = json_object_new_array();
    for (size_t i = 0; i < doc_length(*scores); i++)
        if (!doc_bool(doc_at(*scores, i), "secondary"))
            json_object_array_add(primary, json_object_get(doc_at(*scores, i)));
    if (!fits(primary))
        return error_set(
            error, E2BIG,
            "cannot use the results in %s: its %zu scores take more than 192 KiB; run fewer benchmarks at a time", path,
            doc_length(primary));
    *remark = *remark ?: g_strdup_printf("the secondary metrics in %s were left out, to stay within 192 KiB", path);
    json_object_put(*scores);
    *scores = g_steal_pointer(&primary);
    return 0;
}
