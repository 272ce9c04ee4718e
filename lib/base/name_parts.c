#include "base/name_parts.h"

#include <string.h>

enum {
    RANK_NESTED_ARGUMENTS = 1,
    RANK_ARGUMENTS,
    RANK_PARAMETERS,
    RANK_INNER_SCOPE, /* of a type in Rust's "<Type as Trait>" */
    RANK_FIRST_SCOPE
};

struct name {
    const gunichar *chars;
    int length;
    int *ranks;
    GArray *scope_ends; /* the position of each "::", "." or "/" outside of all brackets */
};

struct bracket {
    gunichar opener;
    int rank; /* of what it holds */
};

static bool is_one_of(gunichar c, const char *set) {
    return c && c < 0x80 && strchr(set, (int)c);
}

static gunichar char_at(const struct name *name, int at) {
    return at >= 0 && at < name->length ? name->chars[at] : 0;
}

/* The length of the first of `texts` that stands at a position; or 0. */
static int match(const struct name *name, int at, const char *const *texts) {
    for (; *texts; texts++) {
        int i = 0;
        while ((*texts)[i] && char_at(name, at + i) == (gunichar)(*texts)[i])
            i++;
        if (!(*texts)[i])
            return i;
    }
    return 0;
}

#define MATCH(name, at, ...) match(name, at, (const char *const[]){__VA_ARGS__, NULL})

/* The length of a token whose brackets enclose nothing that can be left out; or 0. */
static int token_length(const struct name *name, int at) {
    int keyword = name_char_is_in_word(char_at(name, at - 1)) ? 0 : MATCH(name, at, "operator");
    if (keyword)
        return keyword + MATCH(name, at + keyword, "()", "[]", "<=>", "<<", ">>", "->", "<", ">", "/");
    return MATCH(name, at, "(anonymous namespace)", "->");
}

/* Brackets that start a part of the name hold no arguments: "<init>", "<Type as Trait>", "(*Type)" and " (file.c)". */
static int rank_in_bracket(const struct name *name, int at, int outside) {
    gunichar opener = name->chars[at], before = char_at(name, at - 1);
    bool follows_operator = before == ' ' && opener == '<' && is_one_of(char_at(name, at - 2), "<>");
    if (opener == '{' || !before ||
        (is_one_of(before, ":./ <") && !follows_operator && outside == NAME_RANK_OWN &&
         !(before == '<' && opener == '(')))
        return outside;
    if (opener == '(')
        return MIN(outside, RANK_PARAMETERS);
    return outside <= RANK_ARGUMENTS ? RANK_NESTED_ARGUMENTS : RANK_ARGUMENTS;
}

static struct bracket innermost(const GArray *open) {
    return open->len ? g_array_index(open, struct bracket, open->len - 1) : (struct bracket){0, NAME_RANK_OWN};
}

/* A "<" that is still open at another closing bracket was a comparison. */
static void close_bracket(GArray *open, gunichar closer) {
    while (closer != '>' && innermost(open).opener == '<')
        g_array_set_size(open, open->len - 1);
    if (open->len && (closer != '>' || innermost(open).opener == '<'))
        g_array_set_size(open, open->len - 1);
}

static void rank_inner_scope(struct name *name, int end) {
    name->ranks[end] = name->ranks[end + 1] = RANK_INNER_SCOPE;
    for (int at = end - 1; name_char_is_in_word(char_at(name, at)); at--)
        name->ranks[at] = RANK_INNER_SCOPE;
}

static void rank_brackets(struct name *name) {
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(struct bracket));
    for (int at = 0, size; at < name->length; at += size) {
        gunichar c = name->chars[at];
        int token = token_length(name, at), colons = MATCH(name, at, "::");
        size = token ?: colons ?: 1;
        if (!token && is_one_of(c, ">)]}"))
            close_bracket(open, c);
        int rank = innermost(open).rank;
        for (int i = 0; i < size; i++)
            name->ranks[at + i] = rank;
        if (!token && is_one_of(c, "<([{"))
            g_array_append_vals(open, &(struct bracket){c, rank_in_bracket(name, at, rank)}, 1);
        else if (!open->len && (colons || is_one_of(c, "./")))
            g_array_append_val(name->scope_ends, at);
        else if (colons && rank == NAME_RANK_OWN)
            rank_inner_scope(name, at);
    }
}

/* Whether the part after a separator means nothing without the one before: a lambda, a constructor, or a suffix. */
static bool is_dependent(const struct name *name, int separator) {
    int at = separator + (MATCH(name, separator, "::") ?: 1), closure = MATCH(name, at, "func", "gowrap");
    int suffix = MATCH(name, at, "cold", "part", "isra", "constprop", "lto_priv", "llvm", "so");
    return g_unichar_isdigit(char_at(name, at + closure)) ||
           (suffix && !name_char_is_in_word(char_at(name, at + suffix))) ||
           MATCH(name, at, "{", "<", "'lambda", "$_", "lambda$", "operator()");
}

/* A slash after the last scope begins an argument of a benchmark. */
static void rank_scopes(struct name *name) {
    const int *ends = (const int *)(void *)name->scope_ends->data;
    int count = (int)name->scope_ends->len;
    while (count > 0 && (is_dependent(name, ends[count - 1]) || name->chars[ends[count - 1]] == '/'))
        count--;
    for (int scope = 0, at = 0; scope < count; scope++)
        for (; at < ends[scope]; at++)
            name->ranks[at] = MIN(name->ranks[at], RANK_FIRST_SCOPE + scope);
}

void name_parts_rank(const gunichar *name, int length, int *ret_ranks) {
    g_autoptr(GArray) scope_ends = g_array_new(FALSE, FALSE, sizeof(int));
    struct name parsed = {name, length, .scope_ends = scope_ends};
    parsed.ranks = ret_ranks;
    rank_brackets(&parsed);
    rank_scopes(&parsed);
}
