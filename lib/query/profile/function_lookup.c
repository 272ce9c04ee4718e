#include "query/profile/function_lookup.h"

#include "base/error.h"
#include "base/order.h"
#include "base/short_name.h"
#include "base/text.h"
#include "base/text_width.h"

enum {
    NAMES_LISTED = 8,
    LISTED_WIDTH = 72
};

bool function_name_matches(const char *function, const char *name) {
    static const char *const suffixes[] = {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."};
    if (!g_str_has_prefix(function, name))
        return false;
    const char *rest = function + strlen(name);
    for (size_t i = 0; *rest == '.' && i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_prefix(rest, suffixes[i]))
            return true;
    return !*rest;
}

static bool has_word(const char *function, const char *word) {
    for (const char *at = function; (at = strstr(at, word)); at++)
        if ((at == function || strchr(":.*~^ ", at[-1])) && strchr("<( ", at[strlen(word)]))
            return true;
    return false;
}

static bool has_substring(const char *function, const char *part) {
    return strstr(function, part);
}

static bool shortens_to(const char *function, const char *typed) {
    g_autofree char *shortened = short_name_matches(function, typed) ? short_name(function, text_width(typed)) : NULL;
    return g_strcmp0(shortened, typed) == 0;
}

/* Long names are shortened, with a tag by which they can be given. */
static char *list_names(const GPtrArray *functions) {
    const char *first[NAMES_LISTED + 1] = {0};
    for (unsigned i = 0; i < MIN(functions->len, NAMES_LISTED); i++)
        first[i] = functions->pdata[i];
    g_auto(GStrv) shown = short_names(first, NAME_FUNCTION, LISTED_WIDTH);
    g_autoptr(GPtrArray) listed = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; shown[i]; i++) {
        bool needs_tag = strstr(shown[i], ELLIPSIS) && !strstr(shown[i], " #");
        g_ptr_array_add(listed, needs_tag ? short_name_with_tag(shown[i], first[i]) : g_strdup(shown[i]));
    }
    g_ptr_array_set_size(listed, (int)functions->len);
    return text_join_some(listed, NAMES_LISTED);
}

static void count_functions(void *context, const struct stack_totals *totals) {
    for (unsigned i = 0; i < totals->depth; i++) {
        gsize samples = GPOINTER_TO_SIZE(g_hash_table_lookup(context, totals->locations[i]->function));
        g_hash_table_insert(context, (char *)totals->locations[i]->function,
                            GSIZE_TO_POINTER(samples + (i == 0 ? (gsize)totals->samples : 0)));
    }
}

static int compare_samples(const void *left, const void *right, void *samples) {
    gsize a = GPOINTER_TO_SIZE(g_hash_table_lookup(samples, *(void *const *)left));
    gsize b = GPOINTER_TO_SIZE(g_hash_table_lookup(samples, *(void *const *)right));
    return ORDER_OF(b, a) ?: strcmp(*(char *const *)left, *(char *const *)right);
}

int function_name_resolve(struct query_plan *plan, struct symbolizer *symbolizer, const char *typed,
                          const char **ret_name, GError **error) {
    g_autoptr(GHashTable) samples = g_hash_table_new(NULL, NULL);
    stack_aggregate(plan, symbolizer, count_functions, samples);
    g_array_set_size(plan->gaps, 0); /* the caller's own pass reports the gaps again */
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    GHashTableIter names;
    g_hash_table_iter_init(&names, samples);
    for (void *name = NULL; g_hash_table_iter_next(&names, &name, NULL);)
        g_ptr_array_add(all, name);
    g_ptr_array_sort_with_data(all, compare_samples, samples);

    static bool (*const tests[])(const char *, const char *) = {function_name_matches, has_word, has_substring,
                                                                shortens_to, short_name_matches};
    for (size_t test = 0; *typed && test < G_N_ELEMENTS(tests); test++) {
        g_autoptr(GPtrArray) found = g_ptr_array_new();
        for (unsigned i = 0; i < all->len; i++)
            if (tests[test](all->pdata[i], typed))
                g_ptr_array_add(found, all->pdata[i]);
        g_autofree char *list = list_names(found);
        if (found->len > 1 && test > 0)
            return error_set(error, ESRCH, "'%s' could be any of: %s", typed, list);
        if (found->len) {
            *ret_name = test == 0 ? typed : found->pdata[0];
            return 0;
        }
    }
    g_autofree char *list = list_names(all);
    return error_set(error, ESRCH, "no function '%s' is in the selected stacks; the hottest are: %s", typed, list);
}
