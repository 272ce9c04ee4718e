/* Go's benchmark format: lines of a name, a count of iterations, and pairs of a value and its unit. */
#include <stdio.h>

#include "base/error.h"
#include "harness/score_builder.h"

#define BLANKS " \t"
#define WORDS_MAX 4096

/* Returns at most WORDS_MAX + 1 words, so that the caller can detect an excess. */
static GStrv split_words(const char *line) {
    GPtrArray *words = g_ptr_array_new();
    for (; *(line += strspn(line, BLANKS)) && words->len <= WORDS_MAX; line += strcspn(line, BLANKS))
        g_ptr_array_add(words, g_strndup(line, strcspn(line, BLANKS)));
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

static bool is_benchmark_name(const char *word) {
    return word && g_str_has_prefix(word, "Benchmark") && !g_ascii_islower(word[strlen("Benchmark")]);
}

static bool is_measurement(char **words) {
    /* A log line may start with "Benchmark 3 of". */
    return words[0] && words[1] && !g_ascii_islower(*words[1]) &&
           g_ascii_string_to_unsigned(words[0], 10, 0, G_MAXUINT64, NULL, NULL);
}

/* After its first trial, a benchmark's name is already on the line. */
static const char *failed_benchmark(char **words) {
    for (; words[0] && words[1]; words++)
        if (g_str_has_suffix(words[0], "---") && g_str_equal(words[1], "FAIL:") && is_benchmark_name(words[2]))
            return words[2];
    return NULL;
}

/* "/elem" of "ms/elem", and "" of "ms" and "ms/op". NULL if the unit is not a time. */
static const char *time_denominator(const char *unit) {
    const char *denominator = strchrnul(unit, '/');
    g_autofree char *numerator = g_strndup(unit, (size_t)(denominator - unit));
    return score_unit_in_ns(numerator) <= 0 ? NULL : g_str_equal(denominator, "/op") ? "" : denominator;
}

static int read_values(struct score_builder *builder, const char *name, char **pairs, size_t line, GError **error) {
    g_autoptr(GHashTable) denominators = g_hash_table_new(g_str_hash, g_str_equal);
    for (char **first = pairs; *pairs; pairs += 2) {
        char *end = NULL;
        double value = g_ascii_strtod(pairs[0], &end);
        if (*end)
            return error_set(error, EBADMSG, "line %zu has '%.40s' where a number belongs", line, pairs[0]);
        if (!pairs[1])
            return error_set(error, EBADMSG, "line %zu ends without the unit of %.40s; is the file cut short?", line,
                             pairs[0]);
        /* All times are converted to ns, so a second time metric needs its own name or it would merge with the first.
         */
        const char *per = time_denominator(pairs[1]);
        bool is_other_time = per && (!g_hash_table_add(denominators, (char *)per) || (!*per && pairs != first));
        const char *full_name = builder->full_name;
        g_autofree char *own_name = is_other_time ? g_strconcat(name, " ", pairs[1], NULL) : NULL;
        g_autofree char *own_full_name =
            is_other_time && full_name ? g_strconcat(full_name, " ", pairs[1], NULL) : NULL;
        builder->full_name = own_full_name ?: full_name;
        score_builder_add(builder, own_name ?: name, pairs[1], value);
        builder->full_name = full_name;
        if (!score_builder_charge(builder, 0))
            break;
    }
    return 0;
}

static const char *package_of(char **words) {
    return g_strv_length(words) == 2 && g_str_equal(words[0], "pkg:") ? words[1] : NULL;
}

/* The benchmark names that occur in several packages. Only those are qualified by package, so that adding a package
 * renames no others. */
static GHashTable *find_shared_names(const char *const *lines) {
    GHashTable *shared = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) packages_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GStringChunk) packages = g_string_chunk_new(BUFSIZ);
    char *package = g_string_chunk_insert_const(packages, "");
    for (; *lines; lines++) {
        g_auto(GStrv) words = split_words(*lines);
        if (package_of(words))
            package = g_string_chunk_insert_const(packages, package_of(words));
        if (!is_benchmark_name(words[0]))
            continue;
        const char *first = g_hash_table_lookup(packages_by_name, words[0]);
        if (!first)
            g_hash_table_insert(packages_by_name, g_strdup(words[0]), package);
        else if (first != package)
            g_hash_table_add(shared, g_strdup(words[0]));
    }
    return shared;
}

static void read_directions(struct score_builder *builder, const char *const *lines) {
    for (; *lines; lines++) {
        g_auto(GStrv) words = g_str_has_prefix(*lines, "Unit") ? split_words(*lines) : NULL;
        for (unsigned i = 2, count = words ? g_strv_length(words) : 0; i < count; i++)
            if (g_str_equal(words[i], "better=higher") || g_str_equal(words[i], "better=lower"))
                score_builder_set_direction(builder, words[1], words[i] + strlen("better="));
    }
}

int score_builder_read_go(struct score_builder *builder, const char *const *lines, GError **error) {
    builder->harness = "go";
    g_autoptr(GHashTable) shared = find_shared_names(lines);
    g_autofree char *package = NULL, *name = NULL, *full_name = NULL;
    unsigned machine = 0;
    for (size_t i = 0; lines[i] && score_builder_charge(builder, full_name ? strlen(full_name) : 0); i++) {
        g_auto(GStrv) words = split_words(lines[i]);
        unsigned count = g_strv_length(words);
        bool is_named = is_benchmark_name(words[0]);
        if (count == 2 && package_of(words)) {
            g_free(package);
            package = g_strconcat(words[1], ".", NULL);
        } else if (g_strcmp0(words[0], "cpu:") == 0) {
            machine = g_str_hash(lines[i]);
        } else if (failed_benchmark(words)) {
            score_builder_add_failure(builder, failed_benchmark(words));
            g_clear_pointer(&name, g_free);
        } else if (is_named) {
            g_free(name);
            g_free(full_name);
            g_autofree char *qualified = g_strconcat(package ?: "", words[0], NULL);
            full_name = score_builder_name(builder, qualified, machine);
            size_t skipped = package && *full_name && !g_hash_table_contains(shared, words[0]) ? strlen(package) : 0;
            name = g_strdup(full_name + skipped);
        }
        /* A benchmark's own output comes between its name and its figures, which then have a line of their own. */
        if (!name || !is_measurement(words + is_named) || (!is_named && (count < 3 || !g_str_equal(words[2], "ns/op"))))
            continue;
        if (count > WORDS_MAX)
            return error_set(error, E2BIG, "line %zu has more than %d words", i + 1, WORDS_MAX);
        builder->work = g_ascii_strtod(words[is_named], NULL);
        builder->full_name = g_str_equal(name, full_name) ? NULL : full_name;
        int r = read_values(builder, name, words + is_named + 1, i + 1, error);
        builder->full_name = NULL;
        if (r != 0)
            return r;
        char **first = words + is_named + 1;
        double op_ns = g_str_equal(first[1], "ns/op") ? g_ascii_strtod(first[0], NULL) : 0;
        timings_add(builder->timings, (struct timing){name, NULL, i, builder->work, builder->work * op_ns});
        g_clear_pointer(&name, g_free);
    }
    read_directions(builder, lines);
    return 0;
}
