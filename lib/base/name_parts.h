/* Ranks the characters of a C++, Rust, Go, Java or Python function's name by how much they tell. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The rank of the function's own name, which is above all others. */
#define NAME_RANK_OWN (1 << 28)

/* Sets a rank from 1 up for each character. From the lowest: nested template arguments, other template arguments,
 * parameters, and each scope from the outermost. Takes any text, in linear time. */
void name_parts_rank(const gunichar *name, int length, int *ret_ranks);

static inline bool name_char_is_in_word(gunichar c) {
    return c == '_' || c == '$' || g_unichar_isalnum(c);
}
