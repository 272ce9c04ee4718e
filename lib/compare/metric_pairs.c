#include "compare/metric_pairs.h"

#include <inttypes.h>

struct pairing_side {
    const struct measurements *measurements;
    GHashTable *name_counts; /* how many scores have a unit and a name, their " #2" aside */
    const char *cpu_suffix;  /* the "-8" that several Go benchmarks end with, if all do; or NULL */
};

/* Normalizes a metric's name for pairing. NULL if the rule does not apply to the metric. */
typedef char *naming_rule(const struct pairing_side *side, const struct metric *metric);

static bool is_from(const struct metric *metric, const char *harness) {
    return metric->kind == METRIC_SCORE && g_strcmp0(metric->module, harness) == 0;
}

static char *by_full_name(G_GNUC_UNUSED const struct pairing_side *side, const struct metric *metric) {
    return g_strdup(metric->full_name ?: metric->name);
}

static char *by_name(G_GNUC_UNUSED const struct pairing_side *side, const struct metric *metric) {
    return g_strdup(metric->name);
}

/* The last `mark` and the digits after it, if the name ends so; else its end. */
static const char *number_suffix(const char *name, const char *mark) {
    const char *last = g_strrstr(name, mark), *digits = last ? last + strlen(mark) : "";
    return *digits && !digits[strspn(digits, G_CSET_DIGITS)] ? last : name + strlen(name);
}

/* Go appends GOMAXPROCS, unless it is 1. A sub-benchmark's own name may end in a number too. */
static char *without_cpu_count(const struct pairing_side *side, const struct metric *metric, const char *name) {
    const char *suffix = number_suffix(name, "-");
    bool is_count = !strchr(strstr(name, "Benchmark") ?: name, '/') || g_strcmp0(suffix, side->cpu_suffix) == 0;
    return is_from(metric, "go") ? g_strndup(name, is_count ? (size_t)(suffix - name) : strlen(name)) : NULL;
}

static char *by_full_name_without_cpus(const struct pairing_side *side, const struct metric *metric) {
    return without_cpu_count(side, metric, metric->full_name ?: metric->name);
}

static char *by_name_without_cpus(const struct pairing_side *side, const struct metric *metric) {
    return without_cpu_count(side, metric, metric->name);
}

/* hyperfine names a score after its command, and two builds are in two folders. */
static char *by_basenames(G_GNUC_UNUSED const struct pairing_side *side, const struct metric *metric) {
    if (!is_from(metric, "hyperfine"))
        return NULL;
    g_auto(GStrv) words = g_strsplit(metric->name, " ", -1);
    GString *name = g_string_new(NULL);
    for (char **word = words; *word; word++)
        g_string_append_printf(name, "%s ", strrchr(*word, '/') ? strrchr(*word, '/') + 1 : *word);
    return g_string_free(name, FALSE);
}

/* Only for sides with one command each. Among several, one that is left over may have replaced the other. */
static char *by_sole_command(G_GNUC_UNUSED const struct pairing_side *side, const struct metric *metric) {
    return is_from(metric, "hyperfine") ? g_strdup("") : NULL;
}

static char *count_key(const struct metric *score) {
    const char *name = score->full_name ?: score->name;
    return g_strdup_printf("%s\n%.*s", score->unit, (int)(number_suffix(name, " #") - name), name);
}

static struct pairing_side side_of(const struct measurements *measurements) {
    struct pairing_side side = {measurements, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    const char *first = NULL;
    bool are_several = false, share_suffix = true;
    for (unsigned i = 0; i < measurements->metrics->len; i++) {
        const struct metric *metric = measurements->metrics->pdata[i];
        if (metric->kind != METRIC_SCORE)
            continue;
        char *key = count_key(metric);
        g_hash_table_insert(side.name_counts, key,
                            GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(side.name_counts, key)) + 1));
        if (!is_from(metric, "go") || strchr(metric->name, ' '))
            continue;
        first = first ?: metric->name;
        are_several |= !g_str_equal(first, metric->name);
        share_suffix &= g_str_equal(number_suffix(first, "-"), number_suffix(metric->name, "-"));
    }
    side.cpu_suffix = are_several && share_suffix ? number_suffix(first, "-") : NULL;
    return side;
}

/* Scores that differ only in position are paired only if the other side has as many. */
static unsigned count_same_name(const struct pairing_side *side, const struct metric *metric) {
    g_autofree char *key = metric->kind == METRIC_SCORE ? count_key(metric) : NULL;
    return key ? GPOINTER_TO_UINT(g_hash_table_lookup(side->name_counts, key)) : 0;
}

/* The same for both of a pair of benchmarks. */
static uintptr_t benchmark_id(const struct metric *metric, GHashTable *pairs) {
    return MAX((uintptr_t)metric->benchmark, (uintptr_t)g_hash_table_lookup(pairs, metric->benchmark));
}

/* Indexes the unpaired metrics by unit and normalized name. An ambiguous key maps to NULL. */
static GHashTable *index_unpaired(const struct pairing_side *side, enum metric_kind kind, naming_rule *rule,
                                  GHashTable *pairs) {
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < side->measurements->metrics->len; i++) {
        struct metric *metric = side->measurements->metrics->pdata[i];
        bool is_candidate = metric->kind == kind && (rule == by_sole_command || !g_hash_table_contains(pairs, metric));
        g_autofree char *name = is_candidate ? rule(side, metric) : NULL;
        char *key = name ? g_strdup_printf("%" PRIxPTR " %u %s\n%s", benchmark_id(metric, pairs),
                                           count_same_name(side, metric), metric->unit, name)
                         : NULL;
        if (key)
            g_hash_table_insert(index, key, g_hash_table_contains(index, key) ? NULL : metric);
    }
    return index;
}

/* Whether a looser rule would pair scores of two packages, two files or two sets of parameters. */
static bool full_names_conflict(naming_rule *rule, const struct metric *first, const struct metric *second) {
    if (first->kind != METRIC_SCORE || !first->full_name || !second->full_name || rule == by_full_name ||
        rule == by_full_name_without_cpus)
        return false;
    if (rule == by_sole_command)
        return g_strcmp0(strchr(first->full_name, '\t'), strchr(second->full_name, '\t')) != 0;
    return rule != by_basenames || g_str_equal(first->name, second->name);
}

static void pair_metrics(const struct pairing_side *sides, enum metric_kind kind, GHashTable *pairs) {
    static naming_rule *const rules[] = {
        by_full_name, by_full_name_without_cpus, by_name, by_name_without_cpus, by_basenames, by_sole_command};
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        g_autoptr(GHashTable) first = index_unpaired(&sides[0], kind, rules[i], pairs);
        g_autoptr(GHashTable) second = index_unpaired(&sides[1], kind, rules[i], pairs);
        GHashTableIter all;
        g_hash_table_iter_init(&all, first);
        for (void *key = NULL, *metric = NULL; g_hash_table_iter_next(&all, &key, &metric);) {
            struct metric *other = g_hash_table_lookup(second, key);
            if (!metric || !other || full_names_conflict(rules[i], metric, other))
                continue;
            g_hash_table_insert(pairs, metric, other);
            g_hash_table_insert(pairs, other, metric);
        }
    }
}

/* A benchmark has the name of its score. */
static void pair_benchmarks(const struct measurements *base, const struct measurements *candidate, GHashTable *pairs) {
    for (unsigned i = 0; i < base->metrics->len; i++) {
        const struct metric *score = base->metrics->pdata[i], *other = g_hash_table_lookup(pairs, score);
        struct measured_benchmark *first = other ? measurements_find_benchmark(base, score->name) : NULL;
        struct measured_benchmark *second = other ? measurements_find_benchmark(candidate, other->name) : NULL;
        if (!first || !second || !first->executions || !second->executions)
            continue;
        g_hash_table_insert(pairs, first, second);
        g_hash_table_insert(pairs, second, first);
    }
}

GHashTable *metric_pairs_find(const struct measurements *base, const struct measurements *candidate) {
    GHashTable *pairs = g_hash_table_new(NULL, NULL);
    const struct pairing_side sides[] = {side_of(base), side_of(candidate)};
    pair_metrics(sides, METRIC_SCORE, pairs);
    pair_benchmarks(base, candidate, pairs);
    pair_metrics(sides, METRIC_FUNCTION, pairs);
    g_hash_table_unref(sides[0].name_counts);
    g_hash_table_unref(sides[1].name_counts);
    return pairs;
}
