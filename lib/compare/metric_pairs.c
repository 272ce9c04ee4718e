#include "compare/metric_pairs.h"

/* What is left of a name under a rule, or NULL if the rule is not for it. */
typedef char *naming_rule(const struct metric *metric);

static bool is_from(const struct metric *metric, const char *harness) {
    return metric->kind == METRIC_SCORE && g_strcmp0(metric->module, harness) == 0;
}

static char *in_full(const struct metric *metric) {
    return g_strdup(metric->full_name ?: metric->name);
}

static char *as_shown(const struct metric *metric) {
    return g_strdup(metric->name);
}

/* Go appends GOMAXPROCS, unless it is 1. */
static char *without_cpu_count(const struct metric *metric, const char *name) {
    const char *dash = strrchr(name, '-');
    bool has_count = dash && dash[1] && !dash[1 + strspn(dash + 1, G_CSET_DIGITS)];
    return is_from(metric, "go") ? g_strndup(name, has_count ? (size_t)(dash - name) : strlen(name)) : NULL;
}

static char *in_full_on_any_host(const struct metric *metric) {
    return without_cpu_count(metric, metric->full_name ?: metric->name);
}

static char *as_shown_on_any_host(const struct metric *metric) {
    return without_cpu_count(metric, metric->name);
}

/* hyperfine names a score after its command, and two builds are in two folders. */
static char *without_folders(const struct metric *metric) {
    if (!is_from(metric, "hyperfine"))
        return NULL;
    g_auto(GStrv) words = g_strsplit(metric->name, " ", -1);
    GString *name = g_string_new(NULL);
    for (char **word = words; *word; word++)
        g_string_append_printf(name, "%s ", strrchr(*word, '/') ? strrchr(*word, '/') + 1 : *word);
    return g_string_free(name, FALSE);
}

/* Only for sides with one command each. Among several, one that is left over may have replaced the other. */
static char *as_any_command(const struct metric *metric) {
    return is_from(metric, "hyperfine") ? g_strdup("") : NULL;
}

/* The metrics without a counterpart, by their unit and what the rule leaves of their name. NULL stands for several. */
static GHashTable *index_unpaired(const struct measurements *side, naming_rule *rule, GHashTable *pairs) {
    GHashTable *index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < side->metrics->len; i++) {
        struct metric *metric = side->metrics->pdata[i];
        bool is_open = (metric->kind == METRIC_SCORE || metric->kind == METRIC_FUNCTION) &&
                       (rule == as_any_command || !g_hash_table_contains(pairs, metric));
        g_autofree char *name = is_open ? rule(metric) : NULL;
        char *key = name ? g_strdup_printf("%d %s\n%s", metric->kind, metric->unit, name) : NULL;
        if (key)
            g_hash_table_insert(index, key, g_hash_table_contains(index, key) ? NULL : metric);
    }
    return index;
}

/* Of two that the rules with full names have left unpaired. */
static bool are_of_two_packages(const struct metric *first, const struct metric *second) {
    return first->kind == METRIC_SCORE && first->full_name && second->full_name;
}

GHashTable *metric_pairs_find(const struct measurements *base, const struct measurements *candidate) {
    static naming_rule *const rules[] = {in_full,         in_full_on_any_host, as_shown, as_shown_on_any_host,
                                         without_folders, as_any_command};
    GHashTable *pairs = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        g_autoptr(GHashTable) first = index_unpaired(base, rules[i], pairs);
        g_autoptr(GHashTable) second = index_unpaired(candidate, rules[i], pairs);
        GHashTableIter all;
        g_hash_table_iter_init(&all, first);
        for (void *key = NULL, *metric = NULL; g_hash_table_iter_next(&all, &key, &metric);) {
            struct metric *other = g_hash_table_lookup(second, key);
            bool goes_by_shown_name = rules[i] == as_shown || rules[i] == as_shown_on_any_host;
            if (!metric || !other || (goes_by_shown_name && are_of_two_packages(metric, other)))
                continue;
            g_hash_table_insert(pairs, metric, other);
            g_hash_table_insert(pairs, other, metric);
        }
    }
    return pairs;
}
